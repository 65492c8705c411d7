"""The policy's questions, and its answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

Role: TypeAlias = Literal["main", "text_encoder", "decoder"]
Side: TypeAlias = Literal["host", "device"]
Precision: TypeAlias = Literal["fp32", "autocast", "native_fp16"]


@dataclass(frozen=True, slots=True)
class DeviceProfile:
    backend: str
    name: str = ""
    architecture: str = ""
    free_bytes: int = 0
    dtypes: Sequence[str] = ()
    shares_host_memory: bool = False
    mode: Literal["high", "normal", "low", "none", "shared", "disabled"] = "normal"


@dataclass(frozen=True, slots=True)
class ModelProfile:
    role: Role = "main"
    parameters: int = 0
    bytes: int = 0
    tolerates: Sequence[str] = ()
    requested: str | None = None


@dataclass(frozen=True, slots=True)
class ExecutionRequest:
    backend: str
    requested_backend: str = ""
    family: str = ""
    autocast: bool = False
    native_fp16: bool = False
    compile: bool = False
    framework_version: str = ""
    autocast_available: bool = True
    in_framework: bool = True


@dataclass(frozen=True, slots=True)
class Verified:
    families: Sequence[str] = ()
    backends: Sequence[str] = ()
    precisions: Sequence[Precision] = ()
    compile: bool = False


@dataclass(frozen=True, slots=True)
class MemoryRequest:
    ram_bytes: int
    working_memory: int = 0
    budget: int | None = None
    system: str = ""


@dataclass(frozen=True, slots=True)
class DTypeChoice:
    weight_dtype: str
    compute_dtype: str
    decoder_dtype: str
    text_encoder_dtype: str
    fp8_compute: bool
    tf32: bool
    tensor_cores: bool
    tune_convolutions: bool
    reasons: list[str]


@dataclass(frozen=True, slots=True)
class PlacementChoice:
    runs_on: Side
    rests_on: Side
    first_loaded_to: Side
    results_rest_on: Side
    reasons: list[str]


@dataclass(frozen=True, slots=True)
class AttentionChoice:
    kernels: list[str]
    framework_order: list[str]
    reasons: list[str]


@dataclass(frozen=True, slots=True)
class ExecutionChoice:
    precision: Precision
    compiled: bool
    graph_capture: bool
    warnings: list[str]
    reasons: list[str]


@dataclass(frozen=True, slots=True)
class MemoryChoice:
    budget_bytes: int
    driver_reserve_bytes: int
    working_memory_bytes: int
    pinned_bytes: int
    most_resident_bytes: int | None
    transfer_streams: int
    free_figure_lifetime: float
    reasons: list[str]
