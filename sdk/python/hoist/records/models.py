"""Checkpoints and models."""

from dataclasses import dataclass

from hoist.records.policy import Side


@dataclass(frozen=True, slots=True)
class TensorInfo:
    name: str
    dtype: str
    shape: tuple[int, ...]
    bytes: int


@dataclass(frozen=True, slots=True)
class PartInfo:
    name: str
    dtype: str
    shape: tuple[int, ...]
    bytes: int


@dataclass(frozen=True, slots=True)
class Quantization:
    layout: str
    shape: tuple[int, ...]  # of the decoded weight
    original_dtype: str | None
    companions: dict[str, str]  # the names of tensors, by suffix
    full_precision_product: bool


@dataclass(frozen=True, slots=True)
class ModelStats:
    name: str
    device: str
    priority: int
    stays: bool
    model_bytes: int
    resident_bytes: int
    reserved_bytes: int
    host_bytes: int
    pinned_bytes: int
    leases: int
    misses: int
    bytes_moved: int
    bytes_read: int


@dataclass(frozen=True, slots=True)
class PlannedGroup:
    name: str
    bytes: int
    resident_bytes: int


@dataclass(frozen=True, slots=True)
class Plan:
    model_bytes: int
    budget_bytes: int
    resident_bytes: int
    streamed_bytes: int
    ring_bytes: int
    workspace_bytes: int
    link_bandwidth: float
    compute: float
    predicted: float
    bound: float
    reason: str
    groups: list[PlannedGroup]


@dataclass(frozen=True, slots=True)
class ModelChoice:
    device: str
    dtype: str | None  # None for as stored
    compute_dtype: str | None
    rests_on: Side
    first_loaded_to: Side
    reasons: list[str]


@dataclass(frozen=True, slots=True)
class ConvertResult:
    file_bytes: int
    converted: int
    copied: int
    warnings: list[str]
