"""from_pretrained, for the model classes of transformers and diffusers."""

import inspect
import re
from collections.abc import Callable
from contextlib import suppress
from os import PathLike
from typing import Any

import torch
from torch import nn

import hoist
from hoist.torch import _hub
from hoist.torch._dtypes import FLOATS, from_name, parse_float
from hoist.torch._empty import empty_weights
from hoist.torch._hub import Repository
from hoist.torch._offload import offload
from hoist.torch._place import DeviceLike, Role, find_place
from hoist.torch._policy import dtypes_for

_OFFLOAD_OPTIONS = (
    *("prefix", "names", "strict", "blocks", "packed", "patches"),
    *("host_memory", "priority", "stays", "full", "prefetch"),
)
_REPLACED = ("device_map", "max_memory", "offload_folder", "quantization_config", "gguf_file")


def from_pretrained(
    cls: Any,
    name: str | PathLike[str],
    *,
    device: DeviceLike | None = None,
    role: Role = "main",
    memory: int | str | None = None,
    dtype: torch.dtype | str | None = None,
    runtime: hoist.Runtime | None = None,
    checkpoint: hoist.Checkpoint | str | PathLike[str] | None = None,
    subfolder: str = "",
    variant: str | None = None,
    **options: Any,
) -> Any:
    """Like `cls.from_pretrained(name)`, but the weights stay in their files and are streamed.

    Args:
        cls: A model class of transformers or diffusers, or an auto class.
        name: A folder, or a model's name on the Hugging Face Hub.
        dtype: By default what the library would use. "auto" asks Hoist's policy.
        checkpoint: Weights to use instead of the model's own, such as a quantized file.
        options: Those of offload; the Hub's, such as revision and token; and for the model's
            configuration, such as attn_implementation.
    """
    if replaced := [key for key in _REPLACED if options.get(key) is not None]:
        raise hoist.InvalidArgumentError(
            f"{replaced[0]} does not apply; use device=, memory= and checkpoint= instead"
        )
    library = _library_of(cls)
    place = find_place(device, role, runtime)
    dtype = options.pop("torch_dtype", None) or dtype
    ours = {key: options.pop(key) for key in _OFFLOAD_OPTIONS if key in options}
    hub = {key: options.pop(key) for key in _hub.OPTIONS if key in options}
    for needless in (*_REPLACED, "low_cpu_mem_usage", "use_safetensors"):
        options.pop(needless, None)

    repository = Repository(name, subfolder, hub)
    stem, read_config = _LIBRARIES[library]
    build = read_config(cls, repository, options)
    if not isinstance(checkpoint, hoist.Checkpoint):
        checkpoint = hoist.Checkpoint.open(checkpoint or repository.weights(stem, variant))
    if dtype == "auto":
        ours["dtype"] = "auto"  # the weights may be held in something narrower
        dtype = dtypes_for(checkpoint, None, place, role, memory)[1]
    with empty_weights():
        model = build(None if dtype is None else parse_float(dtype), checkpoint)

    label = f"{name}/{subfolder}".removesuffix("/")
    offload(
        model.eval(), checkpoint, device=place.device, role=role, memory=memory, name=label, **ours
    )
    return model


_Build = Callable[[torch.dtype | None, hoist.Checkpoint], Any]


def _library_of(cls: Any) -> str:
    roots = {base.__module__.partition(".")[0] for base in getattr(cls, "__mro__", ())}
    is_model = inspect.isclass(cls) and (
        issubclass(cls, nn.Module) or ("transformers" in roots and hasattr(cls, "from_config"))
    )
    for library in _LIBRARIES:
        if is_model and library in roots:
            return library
    raise TypeError(
        f"{getattr(cls, '__name__', cls)} is no model class of transformers or diffusers; use "
        "offload for any other module, and from_pretrained for each model of a pipeline"
    )


def _keep_in_f32(model: nn.Module, keeps: Callable[[str], object]) -> None:
    for name, tensor in model.state_dict(keep_vars=True).items():
        if torch.is_tensor(tensor) and tensor.is_floating_point() and keeps(name):
            tensor.data = tensor.data.float()


def _stored_dtype(checkpoint: hoist.Checkpoint) -> torch.dtype:
    weights = (t for t in checkpoint.tensors if checkpoint.role_of(t.name) == "weight")
    dtypes = (from_name(tensor.dtype) for tensor in weights)
    return next((dtype for dtype in dtypes if dtype in FLOATS), torch.float32)


def _transformers(cls: Any, repository: Repository, options: dict[str, Any]) -> _Build:
    import transformers

    where = {"subfolder": repository.subfolder, **repository.options}
    is_auto = not issubclass(cls, nn.Module)
    trust = {"trust_remote_code": options.pop("trust_remote_code", None)} if is_auto else {}
    config = options.pop("config", None)
    if config is None:
        reader = transformers.AutoConfig if is_auto else cls.config_class
        config, options = reader.from_pretrained(
            repository.name, return_unused_kwargs=True, **where, **trust, **options
        )
        options = {key: value for key, value in options.items() if key != "name_or_path"}
    config.name_or_path = repository.name
    if getattr(config, "quantization_config", None):
        raise hoist.UnsupportedError(
            f"{repository.name} is quantized for kernels that transformers brings in, and not in a "
            "layout that Hoist reads; docs/quantization.md lists those"
        )

    def build(dtype: torch.dtype | None, checkpoint: hoist.Checkpoint) -> Any:
        dtype = dtype or getattr(config, "dtype", None) or _stored_dtype(checkpoint)
        make = cls.from_config if is_auto else cls._from_config
        model = make(config, dtype=dtype, **trust, **options)
        model.tie_weights()
        kept = [*(getattr(model, "_keep_in_fp32_modules_strict", None) or ())]
        kept += model._keep_in_fp32_modules or () if dtype == torch.float16 else ()
        _keep_in_f32(
            model, lambda name: any(re.search(key.replace("*", ".*"), name) for key in kept)
        )
        if model.can_generate():
            with suppress(OSError):  # then it keeps what its configuration implies
                model.generation_config = transformers.GenerationConfig.from_pretrained(
                    repository.name, **where
                )
            model.generation_config.disable_compile = True  # that would record CUDA graphs
        return model

    return build


def _diffusers(cls: Any, repository: Repository, options: dict[str, Any]) -> _Build:
    config = cls.load_config(
        repository.name, subfolder=repository.subfolder or None, **repository.options
    )

    def build(dtype: torch.dtype | None, checkpoint: hoist.Checkpoint) -> Any:
        before = torch.get_default_dtype()
        torch.set_default_dtype(dtype or torch.float32)
        try:
            model = cls.from_config(config, **options)
        finally:
            torch.set_default_dtype(before)
        for tensor in model.state_dict(keep_vars=True).values():  # some have a dtype of their own
            if dtype and tensor.is_floating_point():
                tensor.data = tensor.data.to(dtype)
        kept = set(model._keep_in_fp32_modules or ())
        _keep_in_f32(model, lambda name: kept.intersection(name.split(".")))
        model.register_to_config(_name_or_path=repository.name)
        return model

    return build


_LIBRARIES = {
    "transformers": ("model", _transformers),
    "diffusers": ("diffusion_pytorch_model", _diffusers),
}
