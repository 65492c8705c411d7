from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Protocol, Self, TypeAlias, final

from typing_extensions import Buffer, CapsuleType, disjoint_base

class _SupportsDLPack(Protocol):
    def __dlpack_device__(self) -> tuple[Any, int]: ...

_Array: TypeAlias = _SupportsDLPack | Buffer
_Path: TypeAlias = str | PathLike[str]
_Size: TypeAlias = int | str  # bytes, "256MiB", or "75%" where there is a total
_Device: TypeAlias = Device | str
_Role: TypeAlias = Literal["main", "text_encoder", "decoder"]

__version__: str

def parse_size(size: _Size, total: int | None = None) -> int: ...
def format_size(bytes: int) -> str: ...

# ---- Configuration and the runtime

@final
class Config:
    def __init__(self, settings: Mapping[str, object] | None = None) -> None:
        """The built-in defaults alone, then `settings` by dotted key."""
    @staticmethod
    def from_environment(file: _Path | None = None) -> Config: ...
    def read_file(self, file: _Path) -> Config: ...
    def read_text(self, toml: str) -> Config: ...
    def set(self, key: str, value: object) -> Config: ...

@final
class Runtime:
    def __init__(self, config: Config | Mapping[str, object] | None = None) -> None:
        """Settings by dotted key go on top of `Config.from_environment()`."""
    def close(self) -> None: ...
    @property
    def closed(self) -> bool: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *exception: object) -> None: ...
    def plugins(self) -> list[PluginInfo]: ...
    def add_plugin(self, file: _Path) -> PluginInfo: ...
    def devices(self) -> list[Device]: ...
    def distinct_devices(self) -> list[Device]: ...
    def device(self, id: str) -> Device:
        """By "cuda:1", "cuda:UUID", or "cuda" for index 0."""
    def best_device(self) -> Device: ...
    def device_for(self, role: _Role) -> Device: ...
    def host_memory(self) -> HostMemoryStats: ...
    def load(
        self,
        checkpoint: Checkpoint | _Path,
        device: _Device | None = None,
        *,
        name: str = "",
        role: _Role = "main",
        memory: _Size | None = None,
        host_memory: _Size | None = None,
        dtype: str | None = None,
        groups: Mapping[str, Sequence[str]] | None = None,
        order: Sequence[str] = (),
        compute_time: float | None = None,
        prefetch: bool = True,
        priority: int = 128,
        stays: bool = False,
        full: bool = False,
        shapes: Mapping[str, Sequence[int]] | None = None,
        patches: Sequence[Patch] = (),
    ) -> Model: ...
    def prepare(
        self, models: Sequence[Model], *, working_memory: _Size = 0, full: bool = False
    ) -> Operation: ...
    def models(self) -> list[ModelStats]: ...
    def unload_all(self) -> None: ...
    def decode(self, tensor: QuantizedTensor, stream: Stream | None = None) -> Tensor: ...

@final
class Operation:
    def wait(self, timeout: float | None = None) -> bool: ...

# ---- Devices

@final
class PluginInfo:
    @property
    def name(self) -> str: ...
    @property
    def path(self) -> str: ...
    @property
    def status(self) -> Literal["loaded", "unavailable", "rejected"]: ...
    @property
    def reason(self) -> str: ...

@final
class DeviceInfo:
    id: str
    backend: str
    index: int
    name: str
    architecture: str
    pci_address: str
    uuid: str
    total_bytes: int
    max_allocation_bytes: int
    alignment: int
    dtypes: list[str]
    shares_host_memory: bool
    host_addressable: bool
    overlaps_copies: bool
    simulated: bool
    software: bool

@final
class MemoryStats:
    total_bytes: int
    free_bytes: int
    driver_free_bytes: int
    cached_bytes: int
    budget_bytes: int
    reserved_bytes: int
    peak_bytes: int
    active_bytes: int
    peak_active_bytes: int
    driver_allocations: int

@final
class HostMemoryStats:
    budget_bytes: int
    reserved_bytes: int
    peak_bytes: int
    staging_bytes: int
    pinned_budget_bytes: int
    pinned_bytes: int
    peak_pinned_bytes: int
    cached_bytes: int

@final
class Device:
    @property
    def id(self) -> str: ...
    @property
    def info(self) -> DeviceInfo: ...
    @property
    def runtime(self) -> Runtime: ...
    def memory(self) -> MemoryStats: ...
    def set_budget(self, size: _Size) -> None: ...
    def reclaim(self, size: _Size) -> int: ...
    def empty_cache(self) -> None: ...
    def on_pressure(self, give_up: Callable[[int], object]) -> Subscription: ...
    def stream(self) -> Stream: ...
    def create_stream(self) -> Stream: ...
    def import_stream(self, handle: int) -> Stream:
        """Wraps a stream of the application, such as torch's `cuda_stream`; 0 is the default."""

@final
class Subscription:
    def close(self) -> None: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *exception: object) -> None: ...

@final
class Stream:
    @property
    def device(self) -> Device: ...
    @property
    def handle(self) -> int: ...
    def synchronize(self) -> None: ...

# ---- Tensors

@disjoint_base
class Tensor:
    @property
    def dtype(self) -> str: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def nbytes(self) -> int: ...
    @property
    def address(self) -> int: ...
    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> CapsuleType: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...

@final
class Weight(Tensor):
    @property
    def name(self) -> str: ...
    @property
    def is_patched(self) -> bool: ...

@final
class QuantizedTensor:
    @property
    def layout(self) -> str: ...
    @property
    def dtype(self) -> str: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def is_transposed(self) -> bool: ...
    @property
    def parts(self) -> dict[str, Tensor]:
        """By suffix: "weight", "weight_scale". Blocks that DLPack has no type for leave as bytes."""
    def transposed(self) -> QuantizedTensor: ...
    def as_dtype(self, dtype: str) -> QuantizedTensor: ...

# ---- Checkpoints and patches

@final
class TensorInfo:
    name: str
    dtype: str
    shape: tuple[int, ...]
    bytes: int

@final
class Quantization:
    layout: str
    shape: tuple[int, ...]
    original_dtype: str | None
    companions: dict[str, str]
    full_precision_product: bool

@final
class Checkpoint:
    @staticmethod
    def open(path: _Path) -> Checkpoint: ...
    @staticmethod
    def from_memory(
        tensors: Mapping[str, _Array], metadata: Mapping[str, str] | None = None
    ) -> Checkpoint:
        """Keeps dense host arrays, without a copy. They must not change."""
    @property
    def path(self) -> Path: ...
    @property
    def files(self) -> list[Path]: ...
    @property
    def tensors(self) -> list[TensorInfo]: ...
    @property
    def metadata(self) -> dict[str, str]: ...
    @property
    def warnings(self) -> list[str]: ...
    def __contains__(self, name: str, /) -> bool: ...
    def find(self, name: str) -> TensorInfo | None: ...
    def original_of(self, name: str) -> str: ...
    def role_of(self, name: str) -> Literal["weight", "companion", "marker"]: ...
    def quantization_of(self, name: str) -> Quantization | None: ...
    def read(self, name: str) -> Tensor:
        """As it is stored, in new host memory."""
    def group_by_layer(self) -> dict[str, list[str]]: ...

@final
class Adapter:
    def __init__(self, source: Checkpoint | _Path) -> None: ...
    @property
    def path(self) -> Path: ...
    def keys(self) -> list[str]: ...

@final
class Patch:
    def __init__(
        self,
        adapter: Adapter | _Path,
        strength: float = 1.0,
        key_map: Mapping[str, str | tuple[str, int, int]] | None = None,
    ) -> None:
        """`key_map` leads from an adapter's key to a tensor, or to (tensor, first row, rows)."""
    @property
    def adapter(self) -> Adapter: ...
    @property
    def strength(self) -> float: ...

# ---- Models

@final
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

@final
class PlannedGroup:
    name: str
    bytes: int
    resident_bytes: int

@final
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

@final
class Model:
    @property
    def groups(self) -> list[str]: ...
    @property
    def device(self) -> Device: ...
    @property
    def unmatched_keys(self) -> list[str]: ...
    def lease(self, group: int | str, stream: Stream | None = None) -> Lease: ...
    def try_lease(
        self, group: int | str, stream: Stream | None = None, timeout: float = 0.0
    ) -> Lease | None: ...
    def with_patches(self, patches: Sequence[Patch]) -> Model: ...
    def plan(self) -> Plan: ...
    def stats(self) -> ModelStats: ...
    def set_priority(self, priority: int) -> None: ...
    def set_stays(self, stays: bool) -> None: ...
    def unload(self) -> None: ...
    def close(self) -> None: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *exception: object) -> None: ...

@final
class Lease:
    def __getitem__(self, name: str, /) -> Weight: ...
    def weights(self) -> dict[str, Weight]: ...
    def capsules(self, names: Sequence[str] | None = None) -> list[CapsuleType]:
        """DLPack capsules of these weights, or of all, for work in the lease's own stream."""
    def is_packed(self, name: str) -> bool: ...
    def held(self, name: str) -> Weight: ...
    def packed(self, name: str) -> QuantizedTensor: ...
    @property
    def is_resident(self) -> bool: ...
    def use_on(self, stream: Stream) -> None: ...
    def release(self) -> None: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *exception: object) -> None: ...
