"""Leases a group around each call of its module, and puts the weights in place meanwhile."""

import weakref
from typing import Any

import torch
from torch import nn

import hoist
from hoist.torch._packed import PackedWeight
from hoist.torch._source import Source
from hoist.torch._streamed import StreamedWeight
from hoist.torch._views import Views


class Binding:
    """All of it is guarded by the source's lock."""

    def __init__(self, source: Source, group: int, module: nn.Module) -> None:
        self.source = source
        self.group = group
        self.name = source.model.groups[group]
        self.is_running = False

        places: dict[int, int] = {}
        self._weights: list[StreamedWeight] = []
        self._slots: list[tuple[dict[str, Any], str, int]] = []
        for owner in module.modules():
            for key, weight in owner._parameters.items():
                if isinstance(weight, StreamedWeight) and not isinstance(weight, PackedWeight):
                    place = places.setdefault(id(weight), len(self._weights))
                    self._weights[place : place + 1] = [weight]
                    self._slots.append((owner._parameters, key, place))
        self._names = [weight.entry.stored for weight in self._weights]
        self._recurrent = [weakref.ref(m) for m in module.modules() if isinstance(m, nn.RNNBase)]

        self._bound: list[torch.Tensor] = []
        self._views: Views | None = None
        self._addresses: tuple[int, ...] = ()

    def bind(self, lease: hoist.Lease) -> None:
        addresses = lease.addresses(self._names)
        if self._views is None or addresses != self._addresses:
            self._views, self._addresses = Views(lease, self._weights), addresses
        weights, tensors = self._weights, self._views.tensors
        if self._views.need_casts:
            tensors = [view.to(weight.dtype) for view, weight in zip(tensors, weights, strict=True)]
        self._bound = tensors
        for parameters, key, place in self._slots:
            if parameters.get(key) is weights[place]:  # unless the application has replaced it
                parameters[key] = tensors[place]

    def unbind(self, lease: hoist.Lease, outcome: list[Any]) -> None:
        """`outcome` holds the call's result, if it has one, and no other name refers to that."""
        for parameters, key, place in self._slots if self._bound else ():
            if parameters.get(key) is self._bound[place]:
                parameters[key] = self._weights[place]
        self._bound = []
        for module in self._recurrent:
            forget_flat_weights(module())
        if self._views is None or not self._views.are_shared():
            return
        try:
            outcome[:] = self._views.copy_out(outcome)
        finally:
            if self._views.are_shared():
                views, self._views = self._views, None
                views.settle(lease)


def forget_flat_weights(module: nn.Module | None) -> None:
    """A recurrent layer keeps its own list of its weights, which it renews when they change."""
    if isinstance(module, nn.RNNBase):
        module._flat_weights = [getattr(module, name, None) for name in module._flat_weights_names]
        module._flat_weight_refs = [
            w if w is None else weakref.ref(w) for w in module._flat_weights
        ]
