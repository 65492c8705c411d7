"""Parameters over a leased group's memory, which later leases at the same addresses use again.

Making a tensor costs as much as a small kernel, so they are kept. They own nothing, or no group
could ever be evicted. That is safe because `settle` finds those that somebody else has kept.
"""

import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

import hoist
from hoist.torch._dtypes import from_name
from hoist.torch._streamed import StreamedWeight


class Views:
    def __init__(self, lease: hoist.Lease, weights: Sequence[StreamedWeight]) -> None:
        self._weights = weights
        self._storages: list[Any] = []
        self.tensors: list[torch.Tensor] = []
        with torch.inference_mode(False):
            for weight in weights:
                self._add(lease[weight.entry.stored], weight)
        self.need_casts = [view.dtype for view in self.tensors] != [w.dtype for w in weights]
        self._handles = [storage._cdata for storage in self._storages]
        self._unshared = self._references()

    def _add(self, held: hoist.Weight, weight: StreamedWeight) -> None:
        storage: Any = torch._C._construct_storage_from_data_pointer(
            held.address, weight.device, held.nbytes
        )
        view = torch.empty(0, dtype=from_name(held.dtype), device=weight.device)
        view.set_(storage, 0, weight.shape, weight.stride())
        self._storages.append(storage)
        # PyTorch picks some kernels by requires_grad, even where it records no gradients.
        self.tensors.append(torch.nn.Parameter(view, weight.requires_grad))

    def _references(self) -> list[int]:
        """To the tensors and their storages, from Python and from C++."""
        return [
            *map(sys.getrefcount, self.tensors),
            *map(torch.Tensor._use_count, self.tensors),
            *map(sys.getrefcount, self._storages),
            *map(torch._C._storage_Use_Count, self._handles),
        ]

    def are_shared(self) -> bool:
        return self._references() != self._unshared

    def copy_out(self, result: object) -> Any:
        """`result` with copies in place of views of the weights."""

        def own(tensor: torch.Tensor) -> torch.Tensor:
            is_plain = type(tensor) in (torch.Tensor, torch.nn.Parameter)
            is_dense = is_plain and tensor.layout == torch.strided
            if is_dense and tensor.untyped_storage()._cdata in self._handles:
                return tensor.detach().clone()
            return tensor

        return tree_map_only(torch.Tensor, own, result)

    def settle(self, lease: hoist.Lease) -> None:
        """Makes whatever has been kept safe to keep, and leaves this object useless.

        A parameter becomes a StreamedWeight where it stands, as in the frames of an exception.
        Anything else that shares its storage keeps the group on the device.
        """
        for weight, storage in zip(self._weights, self._storages, strict=True):
            storage._hoist_owner = lease[weight.entry.stored]
            twin = StreamedWeight.parameter(weight.source, weight.entry, weight.requires_grad)
            with suppress(RuntimeError):  # it has a weak reference, or C++ holds it
                torch.utils.swap_tensors(self.tensors.pop(0), twin)
        self._storages.clear()
