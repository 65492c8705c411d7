"""Devices, their memory and queues, and the routes between them."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class PluginInfo:
    name: str
    path: str
    status: Literal["loaded", "unavailable", "rejected"]
    reason: str


@dataclass(frozen=True, slots=True)
class DeviceInfo:
    id: str
    backend: str
    index: int
    name: str
    architecture: str
    pci_address: str  # empty if unknown, like the UUID
    uuid: str
    total_bytes: int
    max_allocation_bytes: int
    alignment: int
    dtypes: list[str]  # those that it computes in
    shares_host_memory: bool
    host_addressable: bool
    overlaps_copies: bool
    simulated: bool
    software: bool


@dataclass(frozen=True, slots=True)
class Capabilities:
    pinning: bool
    registration: bool
    empty_cache: bool
    peer_copy: bool
    unified_memory: bool
    timing: bool
    kernels: bool
    convert: bool
    host_functions: bool  # Stream.run
    occupy: bool
    strided_copy: bool
    low_rank: bool
    decode: bool


@dataclass(frozen=True, slots=True)
class MemoryStats:
    total_bytes: int
    free_bytes: int  # the sum of the next two
    driver_free_bytes: int
    cached_bytes: int
    budget_bytes: int
    reserved_bytes: int  # what the budget limits
    peak_bytes: int
    active_bytes: int
    peak_active_bytes: int
    driver_allocations: int


@dataclass(frozen=True, slots=True)
class HostMemoryStats:
    budget_bytes: int
    reserved_bytes: int
    peak_bytes: int
    staging_bytes: int
    pinned_budget_bytes: int
    pinned_bytes: int
    peak_pinned_bytes: int
    cached_bytes: int
    free_bytes: int


@dataclass(frozen=True, slots=True)
class QueueStatus:
    length: int
    running: int
    pending_transfers: int
    paused: bool
    available: bool


@dataclass(frozen=True, slots=True)
class Leg:
    name: str
    bytes: int
    latency: float
    bandwidth: float
    is_measured: bool


@dataclass(frozen=True, slots=True)
class Route:
    strategy: Literal["none", "direct", "peer", "staged"]
    reason: str
    predicted: float
    chunks: int
    legs: list[Leg]
