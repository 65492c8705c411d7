"""Where the weights of one offloaded module come from."""

import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import ClassVar, NoReturn

import torch
from torch.utils.dlpack import from_dlpack

import hoist
from hoist.torch._place import Place


@dataclass(frozen=True)
class Entry:
    """A streamed parameter."""

    name: str  # in the module
    stored: str  # in the checkpoint
    groups: tuple[int, ...]  # that have it, smallest first
    shape: torch.Size
    dtype: torch.dtype
    layouts: tuple[str, ...]  # if it is packed: its own, and then the parents of that
    is_scaled: bool  # packed, and not as plain fp8
    is_as_stored: bool


class Source:
    """Refers to nothing in the module, so that dropping the module frees the model at once."""

    alive: ClassVar["weakref.WeakSet[Source]"] = weakref.WeakSet()

    def __init__(self, model: hoist.Model, place: Place) -> None:
        self.place = place
        # Guards what follows, and the module's parameters while a group is bound to them.
        self.lock = threading.RLock()
        self.current: hoist.Model | None = model
        self.leases: dict[tuple[int, hoist.Stream], hoist.Lease] = {}
        Source.alive.add(self)

    @property
    def model(self) -> hoist.Model:
        if self.current is None:
            raise hoist.InvalidArgumentError("Hoist has been removed from this weight's module")
        return self.current

    def is_on(self, device: hoist.Device) -> bool:
        return self.current is not None and self.place.device == device

    @property
    def streaming_bytes(self) -> int:
        """A budget in which one group loads while another runs."""
        plan = self.model.plan()
        return 2 * max(group.bytes for group in plan.groups) + plan.workspace_bytes

    @contextmanager
    def lease_of(self, entry: Entry) -> Iterator[hoist.Lease]:
        """One that is open on the current stream already, or else a new one."""
        with self.lock:
            stream = self.place.stream()
            for group in entry.groups:
                if (group, stream) in self.leases:
                    yield self.leases[group, stream]
                    return
            key = (entry.groups[0], stream)
            with self.model.lease(*key) as lease:
                self.leases[key] = lease
                try:
                    yield lease
                finally:
                    del self.leases[key]

    def __reduce__(self) -> NoReturn:
        raise hoist.UnsupportedError(
            "an offloaded module cannot be copied or pickled; save its state_dict(), or call "
            "hoist.torch.handle_of(module).remove(load=True) first"
        )


def read(lease: hoist.Lease, entry: Entry) -> torch.Tensor:
    """The weight where it lies, which keeps its group there for as long as it lives."""
    return from_dlpack(lease.capsules([entry.stored])[0]).to(entry.dtype)
