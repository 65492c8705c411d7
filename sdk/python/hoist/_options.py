"""The keyword arguments that several methods share, for type checkers."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypedDict

from hoist._core import Operation, Patch
from hoist.records.policy import Role

Size: TypeAlias = int | str  # bytes, "256MiB", or "75%" where there is a total
OnProgress: TypeAlias = Callable[[int, int], object]  # bytes done and in all; False cancels


class ModelOptions(TypedDict, total=False):
    """hoist/model_options.hpp describes each. None stands for the default."""

    name: str | None
    role: Role | None
    memory: Size | None
    host_memory: Size | None
    dtype: str | None
    dtypes: Mapping[str, str] | None
    groups: Mapping[str, Sequence[str]] | None
    order: Sequence[str] | None
    compute_time: float | None
    prefetch: bool | None
    priority: int | None
    stays: bool | None
    full: bool | None
    shapes: Mapping[str, Sequence[int]] | None
    patches: Sequence[Patch] | None
    auto_dtype: bool | None
    tolerates: Sequence[str] | None
    on_progress: OnProgress | None


class SplitOptions(ModelOptions, total=False):
    """hoist/split.hpp describes each."""

    split: Literal["auto", "pipeline", "data", "tensor"]
    micro_batches: int
    activation_bytes: Size
    compute_times: Sequence[float]
    work: Sequence[float]
    cut: Sequence[range]
    output_dimensions: Mapping[str, int | None]


class PrepareOptions(TypedDict, total=False):
    working_memory: Size
    full: bool
    on_progress: OnProgress | None


class Ordering(TypedDict, total=False):
    priority: int  # from 0 to 255; the highest goes first
    after: Sequence[Operation]
    reads: Sequence[Any]  # tensors or arrays
    writes: Sequence[Any]


class ShardOptions(Ordering, total=False):
    by: Literal["auto", "batch", "feature", "pipeline", "replicate"]
    dimension: int
    by_capacity: bool
    weights: Sequence[float]
