"""Casts beside PyTorch's copy_ on as many threads, and decoding beside memcpy of its output."""

import ctypes
import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import torch
from gguf import GGML_QUANT_SIZES, GGMLQuantizationType

from cast_bridge import DTYPES, CastBridge, bits_of

SIDE = 8192
ELEMENTS = SIDE * SIDE
HALVES = ("bf16", "f16")
FP8 = ("f8_e4m3fn", "f8_e5m2")
GGUF_TYPES = ("q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "q2_k", "q3_k", "q4_k", "q5_k", "q6_k")
SCALE = 0.0123
ROUNDS = 4
# Results are checked on one tile of swizzled scales, which is a matrix in its own right.
CHECKED_ROWS = 128
# PyTorch's threads spin for a while after their work, which would slow whoever runs next.
SETTLE_SECONDS = 0.03

Contenders = dict[str, Callable[[], object]]


def best_milliseconds(contenders: Contenders, threads: int) -> dict[str, float]:
    """They take turns, so that a busy moment of the machine falls on all of them."""
    best = dict.fromkeys(contenders, float("inf"))
    for _ in range(ROUNDS):
        for name, contender in contenders.items():
            time.sleep(SETTLE_SECONDS * (threads > 1))
            start = time.perf_counter()
            contender()
            best[name] = min(best[name], (time.perf_counter() - start) * 1e3)
    return best


class Suite:
    def __init__(self, bridge: CastBridge) -> None:
        self.bridge = bridge
        self.simd = bridge.instruction_sets[-1]
        self.values = torch.randn(SIDE, SIDE, generator=torch.Generator().manual_seed(0))
        self.room = torch.ones(4 * ELEMENTS, dtype=torch.uint8)

    def target(self, dtype: str) -> torch.Tensor:
        return self.room.view(DTYPES[dtype])[:ELEMENTS].view(SIDE, SIDE)

    def report(self, case: str, threads: int, hoist: float, peer: float, peer_name: str) -> None:
        row = {
            "case": f"{case}, {ELEMENTS >> 20} Mi, {threads} thread{'s' * (threads > 1)}",
            "unit": "ms",
            "hoist": hoist,
            "peer": peer,
            "peer_name": peer_name,
            "note": f"{self.simd}; {peer / hoist:.1f} times as fast",
        }
        print(json.dumps(row))

    @staticmethod
    def check(case: str, work: Callable[[], object], to: torch.Tensor, rows: torch.Tensor) -> None:
        bits_of(to[:CHECKED_ROWS]).zero_()
        work()
        if not torch.equal(bits_of(to[:CHECKED_ROWS]), bits_of(rows)):
            sys.exit(f"{case}: the result is wrong")

    def cast(self, source: str, dtype: str, threads: int, scales: tuple[float, ...] = (1,)) -> None:
        """PyTorch has no cast with a scale, so that is set beside its plain one."""
        values, target = self.values.to(DTYPES[source]), self.target(dtype)
        contenders: Contenders = {}
        for scale in scales:
            case = f"cast {source} to {dtype}{', scaled' * (scale != 1)}"
            contenders[case] = partial(self.bridge.copy, target, values, self.simd, threads, scale)
            expected = (values[:CHECKED_ROWS].float() * scale).to(target.dtype)
            self.check(case, contenders[case], target, expected)
        torch.set_num_threads(threads)
        times = best_milliseconds({**contenders, "peer": partial(target.copy_, values)}, threads)
        for case in contenders:
            self.report(case, threads, times[case], times["peer"], "torch copy_")

    def packed_tensors(self) -> Iterator[tuple[str, list[torch.Tensor]]]:
        """Any bytes will do whose floats are finite, as they are without the top exponent bit."""
        noise = self.values.view(torch.uint8).flatten()[: 2 * ELEMENTS] & 0xBF
        scale = torch.tensor(SCALE)
        for layout in ("float8_e4m3fn", "float8_e5m2", "int8_tensorwise"):
            yield layout, [noise[:ELEMENTS], scale]
        yield "mxfp8", [noise[:ELEMENTS], 112 + noise[: ELEMENTS // 32] % 16]
        yield "nvfp4", [noise[: ELEMENTS // 2], noise[: ELEMENTS // 16], scale]
        for layout in GGUF_TYPES:
            elements, size = GGML_QUANT_SIZES[GGMLQuantizationType[layout.upper()]]
            yield layout, [noise[: ELEMENTS // elements * size]]

    def decode(self, layout: str, parts: list[torch.Tensor], dtype: str) -> None:
        case, target = f"decode {layout} to {dtype}", self.target(dtype)
        work = partial(self.bridge.decode, target, layout, parts, self.simd, 1)
        first_rows = [p[: p.numel() // SIDE * CHECKED_ROWS] if p.ndim else p for p in parts]
        expected = torch.empty_like(target[:CHECKED_ROWS])
        self.bridge.decode(expected, layout, first_rows, "portable", 1)
        self.check(case, work, target, expected)
        memcpy = partial(ctypes.memmove, target.data_ptr(), self.values.data_ptr(), target.nbytes)
        times = best_milliseconds({case: work, "peer": memcpy}, 1)
        self.report(case, 1, times[case], times["peer"], "memcpy")


def main() -> None:
    suite = Suite(CastBridge(Path(os.environ["HOIST_BUILD_DIR"])))
    for threads in sorted({1, len(os.sched_getaffinity(0))}):
        for dtype in (*HALVES, *FP8):
            suite.cast("f32", dtype, threads)
        for source in FP8:
            for dtype in HALVES:
                suite.cast(source, dtype, threads, scales=(1, SCALE))
    for layout, parts in suite.packed_tensors():
        for dtype in (*HALVES, "f32"):
            suite.decode(layout, parts, dtype)


if __name__ == "__main__":
    main()
