"""Applies the core's policy to PyTorch. Nothing here happens unless it is asked for."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel

import hoist
from hoist.torch._dtypes import FLOATS, parse_float
from hoist.torch._place import DeviceLike, Place, Role, find_place

_ATTENTION = {
    "cudnn": SDPBackend.CUDNN_ATTENTION,
    "flash": SDPBackend.FLASH_ATTENTION,
    "efficient": SDPBackend.EFFICIENT_ATTENTION,
    "math": SDPBackend.MATH,
}


def dtypes_for(
    checkpoint: hoist.Checkpoint,
    tensors: Sequence[str] | None,
    place: Place,
    role: Role,
    memory: int | str | None,
) -> tuple[torch.dtype, torch.dtype]:
    """To hold these tensors in, or else all, and to compute in."""
    groups = {"weights": list(dict.fromkeys(tensors))} if tensors else None
    choice = place.device.runtime.choose(
        checkpoint, place.device, role=role, memory=memory, groups=groups, auto_dtype=True
    )
    assert choice.dtype
    assert choice.compute_dtype
    return parse_float(choice.dtype), parse_float(choice.compute_dtype)


def choose_dtype(
    model: nn.Module | int,
    device: DeviceLike | None = None,
    *,
    role: Role = "main",
    tolerates: Sequence[torch.dtype] = (),
    runtime: hoist.Runtime | None = None,
) -> torch.dtype:
    """What the policy would compute in, for a module or a number of parameters."""
    count = model if isinstance(model, int) else sum(p.numel() for p in model.parameters())
    names = [FLOATS[parse_float(dtype)] for dtype in tolerates]
    profile = hoist.ModelProfile(role=role, parameters=count, tolerates=names)
    found = find_place(device, role, runtime).device
    return parse_float(found.runtime.policy().dtypes(found.profile(), profile).compute_dtype)


def grant(
    place: Place, family: str, verified: bool, *, autocast: bool, native_fp16: bool, compile: bool
) -> hoist.ExecutionChoice:
    """Warns once of each option that is dropped."""
    policy, backend = place.device.runtime.policy(), place.device.info.backend
    if verified:
        precision: Any = "native_fp16" if native_fp16 else "autocast" if autocast else "fp32"
        policy.add(hoist.Verified([family or "unknown"], [backend], [precision], compile))
    request = hoist.ExecutionRequest(
        backend=backend,
        family=family,
        autocast=autocast,
        native_fp16=native_fp16,
        compile=compile,
        framework_version=str(torch.__version__),
        autocast_available=torch.amp.is_autocast_available(place.torch_device.type),
    )
    choice = policy.execution(request)
    for warning in choice.warnings:
        warnings.warn(warning, RuntimeWarning, stacklevel=3)
    return choice


@contextmanager
def execution(
    device: DeviceLike | None = None,
    *,
    autocast: bool = False,
    native_fp16: bool = False,
    tf32: bool = False,
    tune_convolutions: bool = False,
    attention: bool = False,
    family: str = "",
    verified: bool = False,
    role: Role = "main",
    runtime: hoist.Runtime | None = None,
) -> Iterator[hoist.ExecutionChoice]:
    """Turns on, for a scope, those of the named options that the policy grants on the device.

    Args:
        autocast: In the policy's compute dtype, and in bf16 on the CPU.
        native_fp16: Only asks. If the choice's precision says so, use a module of f16.
        tf32: For products and convolutions.
        tune_convolutions: cuDNN's benchmark mode.
        attention: The policy's order among scaled_dot_product_attention's kernels.
        family: The model's architecture, as the policy's tables name it.
        verified: You have seen this family work with these options, whatever the tables say.
    """
    place = find_place(device, role, runtime)
    choice = grant(
        place, family, verified, autocast=autocast, native_fp16=native_fp16, compile=False
    )
    policy, profile = place.device.runtime.policy(), place.device.profile()
    dtypes = policy.dtypes(profile, hoist.ModelProfile(role=role))
    with ExitStack() as scope:

        def turn_on(owner: object, setting: str) -> None:
            scope.callback(setattr, owner, setting, getattr(owner, setting))
            setattr(owner, setting, True)

        if choice.precision == "autocast":
            narrow = parse_float(dtypes.compute_dtype)
            usual = narrow == torch.float32 or not place.is_gpu
            scope.enter_context(torch.autocast(place.torch_device.type, None if usual else narrow))
        if tf32 and dtypes.tf32:
            turn_on(torch.backends.cuda.matmul, "allow_tf32")
            turn_on(torch.backends.cudnn, "allow_tf32")
        if tune_convolutions and dtypes.tune_convolutions:
            turn_on(torch.backends.cudnn, "benchmark")
        if attention:
            order = policy.attention(profile, {"framework": ""}, role).framework_order
            if kernels := [_ATTENTION[name] for name in order if name in _ATTENTION]:
                scope.enter_context(sdpa_kernel(kernels, set_priority=True))
        yield choice
