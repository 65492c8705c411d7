"""hoist::cast and the built-in layouts on PyTorch's tensors, through cast_bridge.cpp."""

import ctypes
import itertools
from collections.abc import Sequence
from pathlib import Path

import torch

DTYPES = {
    "f32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f8_e4m3fn": torch.float8_e4m3fn,
    "f8_e5m2": torch.float8_e5m2,
}
NAMES = {dtype: name.encode() for name, dtype in DTYPES.items()}


def bits_of(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.view({1: torch.uint8, 2: torch.int16, 4: torch.int32}[tensor.element_size()])


class Array(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("dtype", ctypes.c_char_p),
        ("bytes", ctypes.c_uint64),
        ("rank", ctypes.c_uint64),
        ("extents", ctypes.POINTER(ctypes.c_uint64)),
    )


def arrays_of(*tensors: torch.Tensor) -> "ctypes.Array[Array]":
    arrays = (Array * len(tensors))()
    for index, tensor in enumerate(tensors):
        if not tensor.is_contiguous():
            raise ValueError("the tensors must be contiguous")
        extents = (ctypes.c_uint64 * tensor.ndim)(*tensor.shape)
        dtype = NAMES.get(tensor.dtype, b"u8")
        arrays[index] = Array(tensor.data_ptr(), dtype, tensor.nbytes, tensor.ndim, extents)
    return arrays


class CastBridge:
    """The parts of a layout are its data and then its companions, each of the right size."""

    def __init__(self, build: Path) -> None:
        self._library = ctypes.CDLL(str(build / "lib" / "libhoist-cast-bridge.so"))
        self._library.bridge_simd_name.restype = ctypes.c_char_p
        names = itertools.takewhile(bool, map(self._library.bridge_simd_name, itertools.count()))
        #: Those that this processor has, the best last.
        self.instruction_sets = [name.decode() for name in names]

    def copy(
        self, target: torch.Tensor, source: torch.Tensor, simd: str, threads: int, scale: float = 1
    ) -> None:
        """Like `target.copy_(source.float() * scale)`, for tensors of one shape."""
        if target.shape != source.shape:
            raise ValueError("the tensors must be of one shape")
        arrays = arrays_of(source), arrays_of(target)
        self._call("cast", *arrays, ctypes.c_float(scale), threads, self._level(simd))

    def decode(
        self,
        target: torch.Tensor,
        layout: str,
        parts: Sequence[torch.Tensor],
        simd: str,
        threads: int,
    ) -> None:
        packed = layout.encode(), arrays_of(*parts), ctypes.c_size_t(len(parts))
        self._call("decode", *packed, arrays_of(target), threads, self._level(simd))

    def encode(self, layout: str, parts: Sequence[torch.Tensor], source: torch.Tensor) -> None:
        packed = layout.encode(), arrays_of(*parts), ctypes.c_size_t(len(parts))
        self._call("encode", *packed, arrays_of(source))

    def _level(self, simd: str) -> int:
        return self.instruction_sets.index(simd)

    def _call(self, name: str, *arguments: object) -> None:
        function = self._library[f"bridge_{name}"]
        function.restype = ctypes.c_char_p
        if failure := function(*arguments):
            raise RuntimeError(failure.decode())
