"""Quantized weights for the application's own kernels."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

import torch
from torch.utils.dlpack import from_dlpack

import hoist
from hoist.torch._eager import eager
from hoist.torch._source import read
from hoist.torch._streamed import StreamedWeight

Handler: TypeAlias = Callable[..., Any]
H = TypeVar("H", bound=Handler)

_handlers: defaultdict[object, list[tuple[str, Handler]]] = defaultdict(list)  # latest first


def register_handler(function: Callable[..., Any], layout: str) -> Callable[[H], H]:
    """Decorates what runs in place of a torch function that is given a PackedWeight.

    `layout` is a layout or one of its parents, such as "gguf" or "quantized". The handler gets the
    function's arguments. If it returns NotImplemented the next one is asked, and after the last
    the weight is decoded.
    """

    def register(handler: H) -> H:
        _handlers[function].insert(0, (layout, handler))
        return handler

    return register


class PackedWeight(StreamedWeight):
    """A weight in fp8 or a quantized layout, with the shape and dtype that it decodes to."""

    @property
    def packing(self) -> str:
        """The name of its layout."""
        return self.entry.layouts[0]

    @property
    def parts(self) -> dict[str, torch.Tensor]:
        """As stored and where they lie, by suffix: "weight", "weight_scale".

        Keeping one keeps its group on the device.
        """
        with self.source.lease_of(self.entry) as lease:
            name = self.entry.stored
            if not lease.is_packed(name):
                raise hoist.InvalidArgumentError(f'"{self.entry.name}" is patched or held decoded')
            parts = (
                lease.packed(name).parts if self.entry.is_scaled else {"weight": lease.held(name)}
            )
            return {suffix: from_dlpack(part) for suffix, part in parts.items()}

    def decode(self) -> torch.Tensor:
        """A plain tensor. Keeping it keeps its group on the device."""
        with self.source.lease_of(self.entry) as lease:
            return read(lease, self.entry)

    @classmethod
    @eager
    def __torch_function__(
        cls, func: Any, types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        for weight in (*args, *kwargs.values()) if func in _handlers else ():
            if isinstance(weight, PackedWeight):
                result = weight._offer(func, args, kwargs)
                if result is not NotImplemented:
                    return result
        with torch._C.DisableTorchFunctionSubclass():
            return func(*args, **kwargs)

    def _offer(self, func: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        with self.source.lease_of(self.entry) as lease:
            if not lease.is_packed(self.entry.stored):
                return NotImplemented
            for layout in self.entry.layouts:
                for handler in [each for key, each in _handlers[func] if key == layout]:
                    result = handler(*args, **kwargs)
                    if result is not NotImplemented:
                        return result
        return NotImplemented
