"""The keyword arguments that several methods share, for type checkers."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypedDict

from hoist._core import Operation, Patch

Size: TypeAlias = int | str  # bytes, "256MiB", or "75%" where there is a total
Role: TypeAlias = Literal["main", "text_encoder", "decoder"]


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


class PrepareOptions(TypedDict, total=False):
    working_memory: Size
    full: bool


class Ordering(TypedDict, total=False):
    priority: int  # from 0 to 255; the highest goes first
    after: Sequence[Operation]
    reads: Sequence[Any]  # tensors or arrays
    writes: Sequence[Any]
