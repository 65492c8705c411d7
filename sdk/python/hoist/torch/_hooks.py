"""Gives a module a class whose calls run under a lease.

Unlike a forward hook, that also encloses the module's own hooks and what Module.compile made of
it, and it ends on any exception.
"""

import functools
import weakref
from collections.abc import Callable, Hashable
from typing import Any, cast

import torch
from torch import nn

import hoist
from hoist.torch._binding import Binding
from hoist.torch._eager import eager
from hoist.torch._gradients import behind_barrier
from hoist.torch._source import Source
from hoist.torch._streamed import StreamedWeight


class _Turn:
    """One call of a group's module, in frames that torch.compile leaves alone."""

    __slots__ = ("binding", "had_cache", "had_grad", "key", "lease", "outcome")

    @eager
    def begin(self, binding: Binding) -> None:
        source = binding.source
        self.binding = binding
        self.outcome: list[Any] = []
        self.had_grad = torch.is_grad_enabled()
        self.had_cache = torch.is_autocast_cache_enabled()
        self.key = (binding.group, source.place.stream())
        self.lease = source.leases[self.key] = source.model.lease(*self.key)
        binding.is_running = True
        torch._C._set_grad_enabled(False)
        torch.set_autocast_cache_enabled(False)  # it would keep a copy of every weight
        binding.bind(self.lease)

    @eager
    def end(self) -> None:
        """If it is cut short, a second call finishes it."""
        if not hasattr(self, "lease"):
            return
        self.binding.unbind(self.lease, self.outcome)
        torch.set_autocast_cache_enabled(self.had_cache)
        torch._C._set_grad_enabled(self.had_grad)
        self.binding.is_running = False
        self.binding.source.leases.pop(self.key, None)
        self.lease.release()


@eager
def _barred(module: nn.Module, result: object, inputs: object) -> Any:
    return behind_barrier(binding_of(module).name, result, (inputs, list(module.parameters())))


@functools.cache  # modules of one class must stay of one class, to share what is compiled
def _leasing(base: Any) -> Any:
    def call(self: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
        binding = self.__dict__.get("_hoist_binding")
        if binding is None:  # made by type(module)(...)
            return base.__call__(self, *args, **kwargs)
        with binding.source.lock:
            if binding.is_running:
                return base.__call__(self, *args, **kwargs)
            turn = _Turn()
            try:
                turn.begin(binding)
                turn.outcome.append(base.__call__(self, *args, **kwargs))
                turn.end()
            except BaseException:  # unlike `finally`, this covers a Ctrl-C inside the first end
                turn.end()
                raise
        return _barred(self, turn.outcome[0], (args, kwargs)) if turn.had_grad else turn.outcome[0]

    members = {
        "__call__": eager(call, recursive=False),
        "__module__": base.__module__,
        "__qualname__": base.__qualname__,
        "__doc__": base.__doc__,
        "__reduce_ex__": lambda self, _: self._hoist_binding.source.__reduce__(),
        "_hoist_base": base,
    }
    return type(base)(base.__name__, (base,), members)


def attach(module: nn.Module, binding: Binding) -> None:
    module.__dict__["_hoist_binding"] = binding
    module.__class__ = _leasing(cast(Hashable, type(module)))


def binding_of(module: nn.Module) -> Binding:
    return cast(Binding, module.__dict__["_hoist_binding"])


def hooked_in(module: nn.Module) -> list[nn.Module]:
    return [each for each in module.modules() if "_hoist_binding" in each.__dict__]


def detach(module: nn.Module) -> None:
    del module.__dict__["_hoist_binding"]
    module.__class__ = type(module).__dict__.get("_hoist_base", type(module))


class _MoveGuard:
    """Module.to would load every weight, past the budget. One that changes nothing is allowed."""

    def __init__(self, module: nn.Module, source: Source) -> None:
        self._module = weakref.ref(module)
        self._source = source  # which refuses to be copied

    def __call__(
        self, convert: Callable[[torch.Tensor], torch.Tensor], recurse: bool = True
    ) -> Any:
        module = self._module()
        assert module is not None
        streamed = [weight for weight in module.parameters() if isinstance(weight, StreamedWeight)]
        for weight in {(each.dtype, each.device): each for each in streamed}.values():
            moved = convert(torch.empty(0, dtype=weight.dtype, device=weight.device))
            if (moved.dtype, moved.device) != (weight.dtype, weight.device):
                raise hoist.UnsupportedError(
                    f'"{weight.entry.name}" is streamed as {weight.dtype} to {weight.device}, and '
                    f"cannot become {moved.dtype} on {moved.device}; give dtype= and device= to "
                    "Hoist instead. Handle.unload() frees the device"
                )

        def spare(tensor: torch.Tensor) -> torch.Tensor:
            return tensor if isinstance(tensor, StreamedWeight) else convert(tensor)

        return type(module)._apply(module, spare, recurse)


def guard_moves(root: nn.Module, source: Source) -> list[nn.Module]:
    """Of every part that has streamed weights. Returns those."""
    guarded = [
        module
        for module in root.modules()
        if any(isinstance(weight, StreamedWeight) for weight in module.parameters())
    ]
    for module in guarded:
        module.__dict__["_apply"] = _MoveGuard(module, source)
    return guarded


def allow_moves(module: nn.Module) -> None:
    del module.__dict__["_apply"]
