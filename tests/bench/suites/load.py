"""Checkpoint::open and load beside the safetensors package, on files in the page cache."""

import ctypes
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.numpy import save_file
from safetensors.torch import load_file

ROUNDS = 7
# PyTorch's threads spin for a while after their work, which would slow whoever runs next.
SETTLE_SECONDS = 0.03

Contender = Callable[[], AbstractContextManager[object]]


class LoadBridge:
    """The other side of load_bridge.cpp."""

    def __init__(self, build: Path) -> None:
        self.library = ctypes.CDLL(str(build / "lib" / "libhoist-load-bridge.so"))
        self.library.bridge_open.restype = ctypes.c_void_p
        self.library.bridge_count.restype = ctypes.c_size_t
        self.library.bridge_address.restype = ctypes.c_void_p

    @contextmanager
    def open(self, path: Path, load: bool) -> Iterator[ctypes.c_void_p]:
        checkpoint = ctypes.c_void_p(self.library.bridge_open(bytes(path), load))
        if not checkpoint:
            sys.exit(f"load: Hoist refused {path}")
        yield checkpoint
        self.library.bridge_close(checkpoint)


def best_milliseconds(*contenders: Contender) -> list[float]:
    """They take turns. What they return is released after the clock has stopped."""
    best = [float("inf")] * len(contenders)
    for _ in range(ROUNDS):
        for index, contender in enumerate(contenders):
            time.sleep(SETTLE_SECONDS)
            start = time.perf_counter()
            with contender():
                best[index] = min(best[index], (time.perf_counter() - start) * 1e3)
    return best


def report(case: str, times: list[float], peer_name: str, note: str) -> None:
    row = {"case": case, "unit": "ms", "hoist": times[0], "peer": times[1]}
    print(json.dumps(row | {"peer_name": peer_name, "note": note}))


def compare_load(bridge: LoadBridge, path: Path) -> None:
    noise = np.random.default_rng(0).standard_normal((2048, 2048), dtype=np.float32)
    tensors = {f"h.{layer}.weight": noise + layer for layer in range(64)}
    save_file(tensors, path)
    with path.open("rb") as file:
        os.fsync(file.fileno())  # or writing it back would compete for the processors

    with bridge.open(path, load=True) as checkpoint:
        for name, tensor in tensors.items():
            address = bridge.library.bridge_address(checkpoint, name.encode())
            if not address or ctypes.string_at(address, tensor.nbytes) != tensor.tobytes():
                sys.exit(f"load: {name} differs from what was saved")
    tensors.clear()

    times = best_milliseconds(
        lambda: bridge.open(path, load=True),
        lambda: nullcontext([tensor.clone() for tensor in load_file(path).values()]),
    )
    note = f"{2**30 / times[0] / 1e6:.1f} GB/s; {torch.get_num_threads()} threads each; bit-exact"
    report("load a cached 1 GiB file into new memory", times, "safetensors load and clone", note)


def compare_open(bridge: LoadBridge, path: Path) -> None:
    count = 100_000
    names = (f"model.layers.{i // 1000}.mlp.experts.{i % 1000}.up.weight" for i in range(count))
    save_file(dict.fromkeys(names, np.zeros((2, 2), np.float16)), path)
    with bridge.open(path, load=False) as checkpoint:
        if bridge.library.bridge_count(checkpoint) != count:
            sys.exit("load: Hoist lists another number of tensors")

    def open_and_list() -> AbstractContextManager[object]:
        file = safe_open(path, "numpy")  # type: ignore[no-untyped-call, unused-ignore]
        return nullcontext((file, file.keys()))

    times = best_milliseconds(lambda: bridge.open(path, load=False), open_and_list)
    report(f"open {count:,} tensors", times, "safetensors safe_open and keys", "limit 1000 ms")


def main() -> None:
    bridge = LoadBridge(Path(os.environ["HOIST_BUILD_DIR"]))
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    with tempfile.TemporaryDirectory() as folder:
        compare_load(bridge, Path(folder, "large.safetensors"))
        compare_open(bridge, Path(folder, "many.safetensors"))


if __name__ == "__main__":
    main()
