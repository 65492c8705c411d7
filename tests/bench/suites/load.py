"""Checkpoint::open and load beside the safetensors package, on files in the page cache."""

import ctypes
import json
import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.numpy import save_file
from safetensors.torch import load_file

ROUNDS = 5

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


def in_new_process(work: Callable[[], float | None]) -> float:
    """Memory is new only there: in a process that lives on, malloc hands out what was freed."""
    forking = multiprocessing.get_context("fork")
    result = forking.Value("d")
    child = forking.Process(target=lambda: setattr(result, "value", work() or 0))
    child.start()
    child.join()
    if child.exitcode != 0:
        sys.exit(1)
    return float(result.value)


def milliseconds_of(contender: Contender) -> float:
    """What it returns is released after the clock has stopped."""
    start = time.perf_counter()
    with contender():
        return (time.perf_counter() - start) * 1e3


def best_milliseconds(*contenders: Contender) -> list[float]:
    """They take turns, so that a busy moment of the machine falls on all of them."""
    rounds = [
        [in_new_process(partial(milliseconds_of, contender)) for contender in contenders]
        for _ in range(ROUNDS)
    ]
    return [min(times) for times in zip(*rounds, strict=True)]


def report(case: str, times: list[float], peer_name: str, note: str) -> None:
    row = {"case": case, "unit": "ms", "hoist": times[0], "peer": times[1]}
    print(json.dumps(row | {"peer_name": peer_name, "note": note}))


def write_large(bridge: LoadBridge, path: Path) -> None:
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


def compare_load(bridge: LoadBridge, path: Path) -> None:
    in_new_process(partial(write_large, bridge, path))
    times = best_milliseconds(
        lambda: bridge.open(path, load=True),
        lambda: nullcontext([tensor.clone() for tensor in load_file(path).values()]),
    )
    note = f"{2**30 / times[0] / 1e6:.1f} GB/s; {torch.get_num_threads()} threads each; bit-exact"
    report("load a cached 1 GiB file into new memory", times, "safetensors load and clone", note)


def write_many(bridge: LoadBridge, path: Path, count: int) -> None:
    names = (f"model.layers.{i // 1000}.mlp.experts.{i % 1000}.up.weight" for i in range(count))
    save_file(dict.fromkeys(names, np.zeros((2, 2), np.float16)), path)
    with bridge.open(path, load=False) as checkpoint:
        if bridge.library.bridge_count(checkpoint) != count:
            sys.exit("load: Hoist lists another number of tensors")


def compare_open(bridge: LoadBridge, path: Path) -> None:
    count = 100_000
    in_new_process(partial(write_many, bridge, path, count))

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
