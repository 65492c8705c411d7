"""Run by test_torch_streams.py, in a process of its own because a double takes its driver's name.

No PyTorch kernel can run on a double. So torch.cuda is replaced by one that numbers the cards the
other way round and hands out the double's streams, and a copy stands in for each kernel.
"""

import ctypes
import json
import sys
import uuid
from ctypes import byref, c_size_t, c_uint64, c_void_p
from types import SimpleNamespace
from unittest import mock

import numpy as np
import torch

import hoist
import hoist.torch
from hoist.torch._place import find_place
from hoist.torch._source import Source

MIB = 1 << 20
LAYERS = {
    f"h.{i}.w": np.random.default_rng(i).integers(256, size=MIB, dtype="u1") for i in range(12)
}


class Driver:
    """The calls that PyTorch would make on the double's second card."""

    def __init__(self, path, is_hip):
        self.library, self.is_hip = ctypes.CDLL(path), is_hip
        self.library.double_count.restype = c_uint64
        if is_hip:
            self.call("hipSetDevice", 1)
        else:
            self.call("cuInit", 0)
            self.call("cuCtxSetCurrent", self.make("cuDevicePrimaryCtxRetain", 1))

    def call(self, name, *arguments):
        assert getattr(self.library, name)(*arguments) == 0, name

    def make(self, name, *arguments):
        self.call(name, byref(result := c_void_p()), *arguments)
        return result

    def stream(self):
        return self.make("hipStreamCreateWithFlags" if self.is_hip else "cuStreamCreate", 1).value

    def pinned(self, size):
        address = self.make("hipHostMalloc" if self.is_hip else "cuMemHostAlloc", c_size_t(size), 0)
        return np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(address.value))

    def download(self, into, address, stream):
        where = (c_void_p(into.ctypes.data), c_void_p(address), c_size_t(into.size))
        if self.is_hip:
            self.call("hipMemcpyAsync", *where, 2, c_void_p(stream))
        else:
            self.call("cuMemcpyDtoHAsync_v2", *where, c_void_p(stream))

    def synchronize(self, stream):
        self.call(
            "hipStreamSynchronize" if self.is_hip else "cuStreamSynchronize", c_void_p(stream)
        )

    def card(self, index):
        byte = (ord("a") if self.is_hip else 0xC0) + 1 - index
        return SimpleNamespace(uuid=uuid.UUID(bytes=bytes([byte]) * 16))


def observe(backend, path, runtime):
    driver, current = Driver(path, backend == "rocm"), SimpleNamespace(cuda_stream=0)
    streams = [0, driver.stream(), driver.stream()]
    seen = driver.pinned(12 * MIB).reshape(12, MIB)
    mock.patch.object(torch.version, "hip", "6.0" if driver.is_hip else None).start()
    mock.patch.multiple(
        torch.cuda,
        device_count=lambda: 2,
        get_device_properties=driver.card,
        current_stream=lambda _: current,
        is_current_stream_capturing=lambda: False,
        memory_reserved=lambda _: 0,
        memory_allocated=lambda _: 0,
        mem_get_info=lambda _: (64 * MIB - place.device.memory().reserved_bytes, 64 * MIB),
    ).start()

    place = find_place("cuda:0", "main", runtime)
    facts = {"device": place.device.id}
    facts["reverse"] = str(find_place(runtime.device(f"{backend}:0"), "main", None).torch_device)
    checkpoint = hoist.Checkpoint.from_memory(LAYERS)

    def run(model, layers):
        for layer in layers:
            current.cuda_stream = streams[layer % 3]
            with model.lease(layer, place.stream()) as lease:
                driver.download(seen[layer], lease.addresses()[0], current.cuda_stream)

    def count_right():
        for stream in streams:
            driver.synchronize(stream)
        right = sum(np.array_equal(*pair) for pair in zip(seen, LAYERS.values(), strict=True))
        seen[:] = 0
        return right

    with runtime.load(checkpoint, place.device, memory="5MiB") as model:
        facts["right"] = [run(model, range(12)) or count_right() for _ in range(4)]

    # While the device does nothing, a lease whose weights have not arrived must still return.
    with runtime.load(checkpoint, place.device, prefetch=False) as model:
        driver.library.double_set(b"hold=on")
        run(model, [1])
        facts["arrived_while_held"] = bool(seen.any())
        driver.library.double_set(b"hold=off")
        facts["right_after_hold"] = count_right()

    with runtime.load(checkpoint, place.device) as model:
        source, budget = Source(model, place), place.device.memory().budget_bytes
        with hoist.torch.working_memory("58MiB", "cuda:0", runtime=runtime):
            run(source.model, range(12))
            facts["in_scope"] = [count_right(), place.device.memory().reserved_bytes]
        facts["budget_is_back"] = place.device.memory().budget_bytes == budget
    return facts


def main():
    found = {}
    for backend, path in json.loads(sys.argv[1]).items():
        with hoist.Runtime() as runtime:
            found[backend] = observe(backend, path, runtime)
        mock.patch.stopall()
    print(json.dumps(found))


main()
