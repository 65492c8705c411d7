"""What stands in a module's parameters between their uses."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, NoReturn, Self

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

import hoist
from hoist.torch._eager import eager
from hoist.torch._gradients import refuse
from hoist.torch._source import Entry, Source, read


class StreamedWeight(torch.Tensor):
    """A read-only weight that has a shape, a dtype and a device, but no memory.

    An operation on it leases the weight for as long as it takes. A view of it is another such
    tensor, so keeping one costs nothing.
    """

    source: Source
    entry: Entry

    __torch_function__: Any = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(
        cls: type[Self], source: Source, entry: Entry, view: torch.Tensor | None = None
    ) -> Self:
        self: Self = torch.Tensor._make_wrapper_subclass(
            cls,
            entry.shape if view is None else view.shape,
            strides=None if view is None else view.stride(),
            storage_offset=None if view is None else view.storage_offset(),
            dtype=entry.dtype,
            device=source.place.torch_device,
        )
        self.source, self.entry = source, entry
        return self

    @classmethod
    def parameter(cls, source: Source, entry: Entry, requires_grad: bool) -> Self:
        with torch.inference_mode(False):
            self = cls(source, entry)
            self._is_param = True  # makes it an instance of nn.Parameter
            if entry.dtype.is_floating_point or entry.dtype.is_complex:
                self.requires_grad_().register_hook(lambda _: refuse(entry.name))
                self.requires_grad_(requires_grad)
        return self

    @classmethod
    @eager
    def __torch_dispatch__(  # type: ignore[override]
        cls, func: Any, types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if func.is_view:
            # In inference mode, `to` and `reshape` arrive whole, and may or may not copy.
            result = func.decompose(*args, **kwargs)
            if result is NotImplemented and isinstance(args[0], StreamedWeight):
                result = args[0]._view(func, args[1:], kwargs)
            if result is not NotImplemented:
                return result
        if func._schema.is_mutable:
            _refuse_writes(func, args, kwargs)
        with ExitStack() as leases:
            return _run(func, (args, kwargs), leases)

    def _seen_in(self, whole: torch.Tensor) -> torch.Tensor:
        return whole.as_strided(self.shape, self.stride(), self.storage_offset())

    def _view(self, func: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        outline = self._seen_in(torch.empty(self.entry.shape, dtype=self.dtype, device="meta"))
        views = func(outline, *args, **kwargs)
        if any(v.dtype != self.dtype or v.is_conj() or v.is_neg() for v in tree_leaves(views)):
            return func(self.clone(), *args, **kwargs)
        kind = type(self) if func is torch.ops.aten.detach.default else StreamedWeight
        with torch.inference_mode(self.is_inference()):  # as a view is of its base's kind
            return tree_map_only(torch.Tensor, partial(kind, self.source, self.entry), views)

    # These reach for the memory without the dispatcher.

    @property
    def data(self) -> torch.Tensor:
        return super().data

    @data.setter
    def data(self, value: torch.Tensor) -> None:
        if not (isinstance(value, StreamedWeight) and value._extent() == self._extent()):
            self.refuse_change("assigning to its data")

    def _extent(self) -> object:
        return self.source, self.entry, self.shape, self.stride(), self.storage_offset()

    def refuse_change(self, cause: object) -> NoReturn:
        raise hoist.UnsupportedError(
            f'"{self.entry.name}" is streamed and so read-only, but {cause} would change it; '
            "use Handle.patch, or Handle.remove(load=True) first"
        )

    def numpy(self, *, force: bool = False) -> Any:
        return self.detach().clone().numpy(force=force)

    def tolist(self) -> Any:
        return self.detach().clone().tolist()

    def __dlpack__(self, *args: Any, **kwargs: Any) -> Any:
        return self.detach().clone().__dlpack__(*args, **kwargs)

    def __deepcopy__(self, memo: object) -> torch.Tensor:
        copy = self.detach().clone()
        is_parameter = isinstance(self, torch.nn.Parameter)
        return torch.nn.Parameter(copy, self.requires_grad) if is_parameter else copy

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.__deepcopy__({}).__reduce_ex__(protocol)

    def data_ptr(self) -> NoReturn:
        raise hoist.UnsupportedError(
            f'"{self.entry.name}" is streamed, and has an address only while its block runs; '
            "clone() it, name the class that reads it in offload(blocks=...), or to save the "
            "module call Handle.remove(load=True) first"
        )

    def storage(self) -> NoReturn:
        self.data_ptr()

    def __repr__(self) -> str:  # type: ignore[override]
        return (
            f"{type(self).__name__}({self.entry.name!r}, shape={tuple(self.shape)}, "
            f"dtype={self.dtype}, device='{self.device}')"
        )


def _run(func: Any, arguments: object, leases: ExitStack) -> Any:
    """Its tensors are gone before the leases end."""

    def real(weight: StreamedWeight) -> torch.Tensor:
        lease = leases.enter_context(weight.source.lease_of(weight.entry))
        return weight._seen_in(read(lease, weight.entry))

    args, kwargs = tree_map_only(StreamedWeight, real, arguments)
    try:
        return func(*args, **kwargs)
    except Exception as error:
        del args, kwargs  # or whoever keeps the error would keep the weights in place
        raise error.with_traceback(None) from None


def _refuse_writes(func: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
    for position, formal in enumerate(func._schema.arguments):
        if formal.alias_info is None or not formal.alias_info.is_write:
            continue
        for written in tree_leaves(args[position : position + 1] or kwargs.get(formal.name)):
            if isinstance(written, StreamedWeight):
                written.refuse_change(func)
