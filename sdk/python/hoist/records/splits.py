"""Tensors and models on several devices."""

from dataclasses import dataclass
from typing import Literal

from hoist._core import Model, Stream, Tensor
from hoist.records.models import Plan


@dataclass(frozen=True, slots=True)
class ShardPlan:
    shape: tuple[int, ...]
    by: Literal["batch", "feature", "pipeline", "replicate"]
    dimension: int
    runs: list[range]  # each device's indices of that dimension; none for replicas
    reason: str


@dataclass(frozen=True, slots=True)
class StagePlan:
    device: str
    steps: range
    bytes: int
    streamed_bytes: int
    compute: float
    streaming: float
    handover: float
    time: float


@dataclass(frozen=True, slots=True)
class SplitPlan:
    split: Literal["pipeline", "data", "tensor"]
    reason: str
    model_bytes: int
    order: list[str]
    stages: list[StagePlan]
    plans: list[Plan]
    predicted: float
    bound: float


@dataclass(frozen=True, slots=True)
class Stage:
    index: int
    model: Model
    steps: range
    order: list[str]  # the groups of those steps


@dataclass(frozen=True, slots=True)
class Turn:
    """One micro-batch at one stage. Its tensors are bytes, for `Tensor.view`."""

    micro_batch: int
    stage: Stage
    stream: Stream
    input: Tensor
    output: Tensor
