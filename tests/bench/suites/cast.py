"""hoist::cast beside PyTorch's copy_, on the same tensors and the same number of threads."""

import json
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch

from cast_bridge import DTYPES, CastBridge, bits_of

ELEMENTS = 64 << 20
ROUNDS = 7
# PyTorch's threads spin for a while after their work, which would slow whoever runs next.
SETTLE_SECONDS = 0.03


def best_milliseconds(contenders: dict[str, Callable[[], object]]) -> dict[str, float]:
    """They take turns, so that a busy moment of the machine falls on all of them."""
    best = dict.fromkeys(contenders, float("inf"))
    for _ in range(ROUNDS):
        for name, contender in contenders.items():
            time.sleep(SETTLE_SECONDS)
            start = time.perf_counter()
            contender()
            best[name] = min(best[name], (time.perf_counter() - start) * 1e3)
    return best


def compare(bridge: CastBridge, source: torch.Tensor, dtype: str, threads: int) -> None:
    torch.set_num_threads(threads)
    expected = source.to(DTYPES[dtype])
    target = torch.empty_like(expected)
    contenders = {
        simd: partial(bridge.copy, target, source, simd, threads)
        for simd in bridge.instruction_sets
    }
    for simd, cast in contenders.items():
        target.zero_()
        cast()
        if not torch.equal(bits_of(target), bits_of(expected)):
            sys.exit(f"cast: f32 to {dtype} with {simd} differs from PyTorch's")

    times = best_milliseconds({**contenders, "torch": partial(target.copy_, source)})
    # Each side uses its best instruction set; the note shows what Hoist's others take.
    *others, best = bridge.instruction_sets
    notes = [best, *(f"{simd} takes {times[simd]:.1f} ms" for simd in others), "all bit-exact"]
    row = {
        "case": f"cast {ELEMENTS >> 20} Mi f32 to {dtype}, {threads} thread{'s' * (threads > 1)}",
        "unit": "ms",
        "hoist": times[best],
        "peer": times["torch"],
        "peer_name": "torch copy_",
        "note": "; ".join(notes),
    }
    print(json.dumps(row))


def main() -> None:
    bridge = CastBridge(Path(os.environ["HOIST_BUILD_DIR"]))
    source = torch.randn(ELEMENTS, generator=torch.Generator().manual_seed(0))
    for dtype in ("f16", "bf16"):
        for threads in sorted({1, len(os.sched_getaffinity(0))}):
            compare(bridge, source, dtype, threads)


if __name__ == "__main__":
    main()
