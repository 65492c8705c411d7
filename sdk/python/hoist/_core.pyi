from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Protocol, Self, TypeAlias, Unpack, final

from typing_extensions import Buffer, CapsuleType, disjoint_base

import hoist
from hoist._options import (
    ModelOptions,
    OnProgress,
    Ordering,
    PrepareOptions,
    ShardOptions,
    Size,
    SplitOptions,
)
from hoist.records.policy import Role

class _SupportsDLPack(Protocol):
    def __dlpack_device__(self) -> tuple[Any, int]: ...

_Array: TypeAlias = _SupportsDLPack | Buffer
_Path: TypeAlias = str | PathLike[str]
_Device: TypeAlias = Device | str
_Profile: TypeAlias = Device | hoist.DeviceProfile

__version__: str

def parse_size(size: Size, total: int | None = None) -> int: ...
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
    def show(self) -> list[hoist.Setting]: ...
    def to_toml(self) -> str: ...
    @staticmethod
    def check(file: _Path) -> list[hoist.ConfigProblem]: ...

@final
class Runtime:
    def __init__(
        self, config: Config | Mapping[str, object] | None = None, policy: Policy | None = None
    ) -> None:
        """Settings by dotted key go on top of `Config.from_environment()`."""
    def close(self) -> None: ...
    @property
    def closed(self) -> bool: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *exception: object) -> None: ...
    def config(self) -> Config: ...
    def reload(self, config: Config | Mapping[str, object] | None = None) -> hoist.Reload:
        """Settings go on top of those in force. With none, files and variables are read again."""
    def policy(self) -> Policy: ...

    # Devices
    def plugins(self) -> list[hoist.PluginInfo]: ...
    def add_plugin(self, file: _Path) -> hoist.PluginInfo: ...
    def devices(self) -> list[Device]: ...
    def distinct_devices(self) -> list[Device]: ...
    def device(self, id: str) -> Device:
        """By "cuda:1", "cuda:UUID", or "cuda" for index 0."""
    def best_device(self) -> Device: ...
    def best_device_reason(self) -> str: ...
    def device_for(self, role: Role) -> Device: ...
    def host_memory(self) -> hoist.HostMemoryStats: ...

    # Models
    def load(
        self,
        checkpoint: Checkpoint | _Path,
        device: _Device | None = None,
        **options: Unpack[ModelOptions],
    ) -> Model:
        """Plans the model and starts to move it. Without a device, its role decides."""
    def plan(
        self,
        checkpoint: Checkpoint | _Path,
        device: _Device | None = None,
        **options: Unpack[ModelOptions],
    ) -> hoist.Plan:
        """What `load` would do."""
    def free_streaming_budget(
        self,
        checkpoint: Checkpoint | _Path,
        device: _Device | None = None,
        **options: Unpack[ModelOptions],
    ) -> int:
        """About the least budget at which a pass is within 2% of `compute_time`."""
    def choose(
        self,
        checkpoint: Checkpoint | _Path,
        device: _Device | None = None,
        **options: Unpack[ModelOptions],
    ) -> hoist.ModelChoice:
        """The place and dtype that `load` would choose."""
    def load_named(self, model: str, **options: Unpack[ModelOptions]) -> Model:
        """Loads the config's [models.NAME]."""
    def model_names(self) -> list[str]: ...
    def load_split(
        self,
        checkpoint: Checkpoint | _Path,
        devices: Sequence[_Device] = (),
        **options: Unpack[SplitOptions],
    ) -> SplitModel:
        """Spreads a model over these devices, or else over the config's."""
    def plan_split(
        self,
        checkpoint: Checkpoint | _Path,
        devices: Sequence[_Device] = (),
        **options: Unpack[SplitOptions],
    ) -> hoist.SplitPlan: ...
    def prepare(self, models: Sequence[Model], **options: Unpack[PrepareOptions]) -> Operation:
        """Makes room for models that are about to run together."""
    def models(self) -> list[hoist.ModelStats]: ...
    def unload_all(self) -> None: ...

    # The scheduler
    def submit(self, function: Callable[[], object], **ordering: Unpack[Ordering]) -> Operation:
        """Runs the function on a host thread."""
    def submit_to(
        self, device: _Device, issue: Callable[[Stream], object], **ordering: Unpack[Ordering]
    ) -> Operation:
        """Calls `issue` to queue work on the compute stream. It is done when that work is."""
    def submit_to_any(
        self,
        backend: str,
        issue: Callable[[Stream, list[Tensor], list[Tensor]], object],
        **ordering: Unpack[Ordering],
    ) -> Operation:
        """The same where it can start soonest. `issue` gets `reads` and `writes` on that device."""
    def barrier(self, after: Sequence[Operation]) -> Operation: ...
    def step(self) -> bool:
        """With `scheduler.manual`, runs the most urgent function that is ready."""
    def queue(self, target: _Device | None = None) -> Queue:
        """Of a device, of a backend such as "cuda", or else of the host's threads."""
    def synchronize(self, devices: Sequence[_Device]) -> None: ...

    # Transfers
    def copy(self, source: _Array, target: _Array, **ordering: Unpack[Ordering]) -> Operation:
        """Between arrays of one shape, casting if need be. It keeps both until it has ended."""
    def move(
        self, array: _Array, device: _Device | None, *, dtype: str | None = None, copy: bool = False
    ) -> Tensor:
        """The array itself if it is there in that dtype, else a finished copy. None is the host."""
    def route(
        self,
        source: _Device | PathLike[str],
        target: _Device | PathLike[str],
        size: Size,
        *,
        dtype: str = "u8",
        target_dtype: str | None = None,
    ) -> hoist.Route:
        """How a copy would go. An end is a device, "pageable", "pinned", or a file's Path."""
    def split(
        self, array: _Array, devices: Sequence[_Device], **options: Unpack[ShardOptions]
    ) -> Sharded:
        """Starts to copy a piece, or a replica, to each device."""
    def gather(
        self, sharded: Sharded, target: _Array, **ordering: Unpack[Ordering]
    ) -> Operation: ...

    # Reports
    def start_trace(self) -> None: ...
    def stop_trace(self) -> Trace: ...
    def trace(self) -> Trace:
        """What the running trace has so far, or else the last one."""
    def metrics(self) -> hoist.Metrics: ...
    def prometheus(self) -> str: ...
    def flush_log(self) -> None:
        """Waits until `logging` has had every message so far."""

    # Layouts
    def layouts(self) -> dict[str, Layout]: ...
    def quantize(self, array: _Array, layout: str, device: _Device) -> QuantizedTensor: ...
    def assemble(
        self,
        parts: Mapping[str, _Array],
        layout: str,
        shape: Sequence[int],
        device: _Device,
        dtype: str = "f32",
    ) -> QuantizedTensor:
        """From copies of parts that are packed already."""
    def decode(self, tensor: QuantizedTensor, stream: Stream | None = None) -> Tensor: ...

# ---- The scheduler

@final
class Operation:
    @property
    def id(self) -> int: ...
    @property
    def priority(self) -> int: ...
    @property
    def state(
        self,
    ) -> Literal["waiting", "ready", "running", "issued", "done", "failed", "cancelled"]: ...
    def wait(self, timeout: float | None = None) -> bool:
        """Raises its error unless it is done. False if the time passes first."""
    def cancel(self) -> bool:
        """False if it has already started."""
    def then(self, callback: Callable[[BaseException | None], object]) -> Operation:
        """Calls back on a host thread once it has ended, however it has."""

@final
class Queue:
    def status(self) -> hoist.QueueStatus: ...
    def clear(self) -> int: ...
    def pause(self) -> None: ...
    def resume(self) -> None: ...
    def available(self) -> Operation: ...
    def drained(self) -> Operation: ...

# ---- Devices

@final
class Device:
    @property
    def id(self) -> str: ...
    @property
    def info(self) -> hoist.DeviceInfo: ...
    @property
    def runtime(self) -> Runtime: ...
    @property
    def is_lost(self) -> bool: ...
    def __eq__(self, other: object, /) -> bool: ...
    def __hash__(self) -> int: ...
    def profile(self) -> hoist.DeviceProfile: ...
    def capabilities(self) -> hoist.Capabilities: ...
    def memory(self) -> hoist.MemoryStats: ...
    def set_budget(self, size: Size) -> None: ...
    def reclaim(self, size: Size) -> int: ...
    def empty_cache(self) -> None: ...
    def on_pressure(self, give_up: Callable[[int], object]) -> Subscription:
        """While the subscription is kept, `give_up` is told how many bytes are missing."""
    def empty(
        self, shape: Sequence[int], dtype: str = "u8", stream: Stream | None = None
    ) -> Tensor:
        """In new memory. With a stream, it is ready and freed in that stream's order."""
    def empty_on_host(self, shape: Sequence[int], dtype: str = "u8") -> Tensor:
        """Pinned for this device, where that is allowed."""
    def stream(self) -> Stream: ...
    def create_stream(self) -> Stream: ...
    def import_stream(self, native: int) -> Stream:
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
    def native(self) -> int:
        """The vendor's own, such as a cudaStream_t."""
    def __eq__(self, other: object, /) -> bool: ...
    def __hash__(self) -> int: ...
    def run(self, function: Callable[[], object]) -> None:
        """Queues a host function. What it raises comes out of the next `synchronize`."""
    def occupy(self, seconds: float) -> None: ...
    def record(self) -> Operation:
        """Ends when the stream has finished what it holds now."""
    def synchronize(self) -> None: ...

# ---- Tensors

def from_dlpack(array: _Array, runtime: Runtime | None = None) -> Tensor:
    """Over the array's own memory. One on a GPU goes to `runtime`, or else to the default one."""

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
    @property
    def strides(self) -> tuple[int, ...]:
        """In elements."""
    @property
    def device(self) -> Device | None:
        """None on the host."""
    @property
    def is_read_only(self) -> bool: ...
    def view(self, dtype: str, shape: Sequence[int]) -> Tensor:
        """The first bytes of a dense tensor as other elements."""
    def sliced(self, dimension: int, first: int, count: int, step: int = 1) -> Tensor: ...
    def transposed(self, one: int = 0, other: int = 1) -> Tensor: ...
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
class Layout:
    @property
    def name(self) -> str: ...
    @property
    def parents(self) -> list[str]:
        """More general layouts or families, nearest first."""
    @property
    def encodes(self) -> bool: ...
    def parts(self, shape: Sequence[int]) -> list[hoist.PartInfo]: ...
    def has_fast_product(self, device: Device) -> bool: ...

@final
class QuantizedTensor:
    @property
    def device(self) -> Device: ...
    @property
    def nbytes(self) -> int: ...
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
        """By suffix: "weight", "weight_scale". GGUF's blocks are exported as bytes."""
    def transposed(self) -> QuantizedTensor: ...
    def as_dtype(self, dtype: str) -> QuantizedTensor: ...

# ---- Checkpoints and patches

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
    def tensors(self) -> list[hoist.TensorInfo]: ...
    @property
    def metadata(self) -> dict[str, str]: ...
    @property
    def warnings(self) -> list[str]: ...
    def __contains__(self, name: str, /) -> bool: ...
    def find(self, name: str) -> hoist.TensorInfo | None: ...
    def original_of(self, name: str) -> str: ...
    def role_of(self, name: str) -> Literal["weight", "companion", "marker"]: ...
    def quantization_of(self, name: str) -> hoist.Quantization | None: ...
    def with_joined(
        self, tensors: Mapping[str, tuple[Sequence[int], Sequence[tuple[str, int, int]]]]
    ) -> Checkpoint:
        """With more tensors. Each is a shape, and pieces (tensor, first element, count)."""
    def read(self, name: str) -> Tensor:
        """As it is stored, in new host memory."""
    def load(self, on_progress: OnProgress | None = None) -> Checkpoint:
        """The same checkpoint in memory of its own."""
    def convert(
        self, file: _Path, to: str, on_progress: OnProgress | None = None
    ) -> hoist.ConvertResult:
        """Writes it as safetensors, in a dtype or a layout."""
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
class Model:
    @property
    def groups(self) -> list[str]: ...
    @property
    def device(self) -> Device: ...
    @property
    def choice(self) -> hoist.ModelChoice: ...
    @property
    def unmatched_keys(self) -> list[str]: ...
    def lease(self, group: int | str, stream: Stream | None = None) -> Lease: ...
    def try_lease(
        self, group: int | str, stream: Stream | None = None, timeout: float = 0.0
    ) -> Lease | None: ...
    def with_patches(self, patches: Sequence[Patch]) -> Model: ...
    def plan(self) -> hoist.Plan: ...
    def stats(self) -> hoist.ModelStats: ...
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
    def addresses(self, names: Sequence[str] | None = None) -> tuple[int, ...]:
        """Where `capsules` would point. They are as ready, but hold only until the lease ends."""
    def is_packed(self, name: str) -> bool: ...
    def held(self, name: str) -> Weight: ...
    def packed(self, name: str) -> QuantizedTensor: ...
    @property
    def is_resident(self) -> bool: ...
    def use_on(self, stream: Stream) -> None: ...
    def release(self) -> None: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *exception: object) -> None: ...

# ---- Several devices

@final
class Sharded:
    @property
    def plan(self) -> hoist.ShardPlan: ...
    @property
    def pieces(self) -> list[Tensor]: ...
    @property
    def ready(self) -> Operation:
        """Copies of a piece wait for it by themselves."""

@final
class SplitModel:
    @property
    def stages(self) -> list[hoist.Stage]: ...
    def plan(self) -> hoist.SplitPlan: ...
    def run(
        self,
        issue: Callable[[hoist.Turn], object],
        inputs: Sequence[_Array] | None = None,
        outputs: Sequence[_Array] | None = None,
        micro_batches: int | None = None,
    ) -> None:
        """Takes micro-batches from `inputs` through the stages into `outputs`."""
    def features_of(self, tensor: str) -> list[range]: ...
    def gather(self, results: Sequence[_Array], wholes: Sequence[_Array]) -> Operation: ...
    def close(self) -> None: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *exception: object) -> None: ...

# ---- The policy, and traces

@final
class Policy:
    def __init__(self, config: Config | None = None) -> None:
        """The built-in tables, and then the config's."""
    def read_file(self, file: _Path) -> Policy: ...
    def read_text(self, toml: str) -> Policy: ...
    def add(self, verified: hoist.Verified) -> Policy: ...
    def force(self, dtype: str | None) -> Policy: ...
    def dtypes(self, device: _Profile, model: hoist.ModelProfile) -> hoist.DTypeChoice: ...
    def placement(
        self, device: _Profile, model: hoist.ModelProfile, host_free_bytes: Size
    ) -> hoist.PlacementChoice: ...
    def attention(
        self, device: _Profile, installed: Mapping[str, str], role: Role = "main"
    ) -> hoist.AttentionChoice: ...
    def execution(self, request: hoist.ExecutionRequest) -> hoist.ExecutionChoice: ...
    def memory(self, device: _Profile, request: hoist.MemoryRequest) -> hoist.MemoryChoice: ...

@final
class Trace:
    @property
    def tracks(self) -> list[hoist.Track]: ...
    @property
    def spans(self) -> list[hoist.Span]: ...
    @property
    def stalls(self) -> list[hoist.Stall]: ...
    @property
    def counters(self) -> list[hoist.Counter]: ...
    @property
    def simulated(self) -> list[str]: ...
    @property
    def dropped(self) -> int: ...
    def verdicts(self) -> list[hoist.Verdict]:
        """What held each device back."""
    def write(self, file: _Path) -> None:
        """In the Chrome JSON format, which ui.perfetto.dev opens."""
