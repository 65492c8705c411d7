"""What a runtime did, and its figures now."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from hoist.records.devices import DeviceInfo, HostMemoryStats, MemoryStats, QueueStatus
from hoist.records.models import ModelStats

StallCause: TypeAlias = Literal["link", "disk", "conversion", "no_room", "unforeseen", "queue"]


@dataclass(frozen=True, slots=True)
class Track:
    device: str
    name: str


@dataclass(frozen=True, slots=True)
class Span:
    track: int  # in Trace.tracks
    activity: Literal["compute", "copy", "read", "write", "convert"]
    name: str
    model: str
    start: float
    duration: float
    bytes: int
    resumes: bool


@dataclass(frozen=True, slots=True)
class Stall:
    track: int
    cause: StallCause
    group: str
    model: str
    start: float
    duration: float


@dataclass(frozen=True, slots=True)
class Counter:
    device: str
    name: str
    model: str
    samples: list[tuple[float, int]]  # time and bytes


@dataclass(frozen=True, slots=True)
class Verdict:
    device: str
    bound_by: str
    summary: str
    advice: list[str]
    start: float
    end: float
    computing: float
    stalled: float
    idle: float
    stalled_by: dict[StallCause, float]
    copying: float
    bytes_copied: int
    reading: float
    bytes_read: int


@dataclass(frozen=True, slots=True)
class StallTotal:
    count: int
    time: float


@dataclass(frozen=True, slots=True)
class DeviceMetrics:
    info: DeviceInfo
    memory: MemoryStats
    queue: QueueStatus
    bytes_copied: int
    link_bandwidth: float
    stalls: dict[StallCause, StallTotal]
    is_lost: bool


@dataclass(frozen=True, slots=True)
class Metrics:
    devices: list[DeviceMetrics]
    host_memory: HostMemoryStats
    host_queue: QueueStatus
    models: list[ModelStats]
    is_tracing: bool
    dropped_events: int
    dropped_messages: int
