"""Room for PyTorch's activations, at the expense of weights."""

import functools
import gc
import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ParamSpec, Self, TypeVar

import torch

import hoist
from hoist.torch._place import DeviceLike, Place, find_place
from hoist.torch._source import Source

P = ParamSpec("P")
R = TypeVar("R")


@dataclass
class _Budget:
    """Of a device with open scopes, each of which has a ceiling. The lowest is in force."""

    device: hoist.Device
    own: int
    in_force: int
    ceilings: list[int] = field(default_factory=list)

    def notice_changes(self) -> None:
        """A budget that the application or a reload has set meanwhile is the one to return to."""
        if (now := self.device.memory().budget_bytes) != self.in_force:
            self.own = self.in_force = now

    def set(self, size: int) -> None:
        self.device.set_budget(size)
        self.in_force = self.device.memory().budget_bytes


_lock = threading.RLock()  # guards _budgets
_budgets: list[_Budget] = []


class WorkingMemory:
    """A scope, or a decorator that also tries once more. See working_memory."""

    def __init__(self, size: int | str, place: Place) -> None:
        self._place = place
        self._size = hoist.parse_size(size, place.device.memory().total_bytes)
        self._ceilings: list[int] = []

    def __enter__(self) -> Self:
        self._open(self._size)
        return self

    def __exit__(self, *exception: object) -> None:
        self._close()

    def run(self, function: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        """Calls it in the scope. If PyTorch runs out of memory, frees all it can and retries."""
        try:
            with self:
                return function(*args, **kwargs)
        except torch.OutOfMemoryError:
            logging.getLogger("hoist").warning(
                "%s: PyTorch ran out of memory; freeing weights and trying once more",
                self._place.device.id,
            )
        gc.collect()  # the failed attempt's activations
        self._release_torch_cache()
        self._open(self._place.device.memory().total_bytes)
        try:
            return function(*args, **kwargs)
        finally:
            self._close()

    def __call__(self, function: Callable[P, R]) -> Callable[P, R]:
        @functools.wraps(function)
        def scoped(*args: P.args, **kwargs: P.kwargs) -> R:
            return self.run(function, *args, **kwargs)

        return scoped

    def _open(self, size: int) -> None:
        device = self._place.device
        with _lock:
            stats = device.memory()
            # What is free is shared, so the weights must not grow into that part of it either.
            ceiling = max(stats.reserved_bytes + self._free_bytes() - size, self._least())
            budget = next((each for each in _budgets if each.device == device), None)
            budget = budget or _Budget(device, stats.budget_bytes, stats.budget_bytes)
            budget.notice_changes()
            if ceiling < stats.budget_bytes:
                budget.set(ceiling)
            if ceiling < stats.reserved_bytes:
                device.empty_cache()  # waits until what was evicted is back with the driver
            if not budget.ceilings:
                _budgets.append(budget)
            budget.ceilings.append(ceiling)
            self._ceilings.append(ceiling)

    def _close(self) -> None:
        device = self._place.device
        with _lock:
            budget = next(each for each in _budgets if each.device == device)
            budget.ceilings.remove(self._ceilings.pop())
            if not budget.ceilings:
                _budgets.remove(budget)
            budget.notice_changes()
            wanted = min([budget.own, *budget.ceilings])
            if wanted > budget.in_force:
                if any(each.resident_bytes < each.model_bytes for each in self._models()):
                    self._release_torch_cache()  # or the weights could not come back
                budget.set(wanted)

    def _free_bytes(self) -> int:
        """What PyTorch could allocate now."""
        if not self._place.is_gpu:
            return self._place.device.memory().driver_free_bytes
        card = self._place.torch_device
        cached = torch.cuda.memory_reserved(card) - torch.cuda.memory_allocated(card)
        return torch.cuda.mem_get_info(card)[0] + cached

    def _release_torch_cache(self) -> None:
        if self._place.is_gpu:
            torch.cuda.empty_cache()

    def _models(self) -> list[hoist.ModelStats]:
        device = self._place.device
        return [each for each in device.runtime.models() if each.device == device.id]

    def _least(self) -> int:
        """Room for what cannot be evicted, and for any model to go on streaming."""
        device = self._place.device
        movable = sum(each.reserved_bytes for each in self._models() if not each.stays)
        fixed = device.memory().active_bytes - movable
        needs = [each.streaming_bytes for each in list(Source.alive) if each.is_on(device)]
        return max(fixed, 0) + max(needs, default=0)


def working_memory(
    size: int | str = 0, device: DeviceLike | None = None, *, runtime: hoist.Runtime | None = None
) -> WorkingMemory:
    """Keeps `size` of the device free for PyTorch, evicting weights if need be.

    Use it in a `with` statement, as a decorator, or by its `run`. The last two call the function
    a second time if PyTorch runs out of memory, with all but streaming's least share freed.
    """
    return WorkingMemory(size, find_place(device, "main", runtime))
