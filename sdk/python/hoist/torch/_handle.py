"""What offload returns."""

import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import nn
from torch.utils.dlpack import from_dlpack

import hoist
from hoist.torch import _hooks
from hoist.torch._binding import forget_flat_weights
from hoist.torch._inventory import Item
from hoist.torch._patches import PatchLike, require_matches, resolve_patches
from hoist.torch._source import Source
from hoist.torch._streamed import StreamedWeight


@dataclass
class Replaced:
    """A tensor of the module that Hoist has put another in place of."""

    slots: list[tuple[dict[str, Any], str]]
    stand_in: torch.Tensor
    original: torch.Tensor | None  # unless the checkpoint has made its memory needless
    device: torch.device
    outline: torch.Tensor  # on the meta device, with the dtype and strides that it had

    @classmethod
    def swap(cls, item: Item, stand_in: torch.Tensor) -> Self:
        old = item.tensor
        if item.kind == "parameter" and item.stored:
            is_kept = old.is_meta or item.host is not None
        else:  # the stand-in has what the module has written since, unless it was rounded
            is_kept = old.is_meta or old.dtype != stand_in.dtype
        outline = torch.empty_like(old, device="meta")
        self = cls([*item.slots.values()], stand_in, old if is_kept else None, old.device, outline)
        if item.host is not None and not old.is_meta:
            old.data = item.host
        for table, key in self.slots:
            table[key] = stand_in
        return self

    @property
    def is_decoded_again(self) -> bool:
        weight = self.stand_in
        return (
            self.original is None
            and isinstance(weight, StreamedWeight)
            and bool(weight.entry.layouts)
        )

    def restored(self, checkpoint: hoist.Checkpoint, load: bool) -> torch.Tensor:
        if self.original is not None and not load:
            return self.original
        value = self.stand_in.detach()
        if isinstance(value, StreamedWeight):
            is_read = not load and not value.entry.layouts
            value = from_dlpack(checkpoint.read(value.entry.stored)) if is_read else value.clone()
        value = value if load else self._as_before(value)
        is_parameter = isinstance(self.stand_in, nn.Parameter)
        return nn.Parameter(value, self.stand_in.requires_grad) if is_parameter else value

    def _as_before(self, value: torch.Tensor) -> torch.Tensor:
        if value.layout != torch.strided or value.stride() == self.outline.stride():
            return value.to(self.device, self.outline.dtype)
        return torch.empty_like(self.outline, device=self.device).copy_(value)

    def put_back(self, tensor: torch.Tensor) -> None:
        if tensor is self.original:
            tensor.data = self._as_before(tensor.data)
        for table, key in self.slots:
            if table.get(key) is self.stand_in:
                table[key] = tensor


class Handle:
    """Hoist's hold on a module. The module keeps it, and dropping both frees the model."""

    def __init__(
        self,
        module: nn.Module,
        source: Source,
        checkpoint: hoist.Checkpoint,
        replaced: list[Replaced],
        stored: Mapping[str, str],
    ) -> None:
        self._module = weakref.ref(module)
        self._hooked = [weakref.ref(each) for each in _hooks.hooked_in(module)]
        self._source = source
        self._checkpoint: hoist.Checkpoint | None = checkpoint
        self._replaced = replaced
        self._stored = stored
        module.__dict__["_hoist_handle"] = self
        self._guarded = [weakref.ref(each) for each in _hooks.guard_moves(module, source)]

    @property
    def model(self) -> hoist.Model:
        """The core's model, with the patches that are in force."""
        return self._source.model

    @property
    def device(self) -> torch.device:
        """Where the module's inputs belong."""
        return self._source.place.torch_device

    def plan(self) -> hoist.Plan:
        return self.model.plan()

    def stats(self) -> hoist.ModelStats:
        return self.model.stats()

    def unload(self) -> None:
        """Frees the device. The next call brings the weights back."""
        self.model.unload()

    def patch(self, *patches: PatchLike) -> None:
        """Applies these adapters in place of any before, and with none returns to the base.

        Each is a path, a hoist.Adapter, either of those in a pair with its strength, or a
        hoist.Patch. Only the weights that change are loaded again.
        """
        resolved = resolve_patches(patches, self._stored)
        with self._source.lock:
            self._require_idle()
            patched = self.model.with_patches(resolved)
            require_matches(patched, resolved)
            self._source.current = patched
        torch.clear_autocast_cache()

    def remove(self, *, load: bool = False) -> None:
        """Leaves the module as it was before offload, and frees the model.

        With `load`, it is left whole on the device instead, with its patches merged.
        """
        source = self._source
        with source.lock, torch.no_grad(), torch.inference_mode(False):
            model = source.current
            if model is None or self._checkpoint is None:
                return
            self._require_idle()
            try:
                if not load and any(each.is_decoded_again for each in self._replaced):
                    source.current = model.with_patches([])
                tensors = [each.restored(self._checkpoint, load) for each in self._replaced]
            finally:
                source.current = model
            for each, tensor in zip(self._replaced, tensors, strict=True):
                each.put_back(tensor)
            source.current, self._checkpoint, self._replaced = None, None, []
        for hooked in [each() for each in self._hooked]:
            if hooked is not None:
                _hooks.detach(hooked)
        for guarded in [each() for each in self._guarded]:
            if guarded is not None:
                _hooks.allow_moves(guarded)
        if (module := self._module()) is not None:
            del module.__dict__["_hoist_handle"]
            for each_module in module.modules():
                forget_flat_weights(each_module)

    def _require_idle(self) -> None:
        if self._source.leases:
            raise hoist.InvalidArgumentError("a module cannot be changed from inside its own call")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()

    def __reduce__(self) -> Any:
        return self._source.__reduce__()


def handle_of(module: nn.Module) -> Handle:
    """Of a module that was given to offload, or came from from_pretrained."""
    handle = getattr(module, "_hoist_handle", None)
    if not isinstance(handle, Handle):
        raise hoist.NotFoundError(f"this {type(module).__name__} has not been offloaded")
    return handle
