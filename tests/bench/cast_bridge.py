"""hoist::cast on PyTorch's tensors, through cast_bridge.cpp."""

import ctypes
import itertools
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


class CastBridge:
    def __init__(self, build: Path) -> None:
        library = ctypes.CDLL(str(build / "lib" / "libhoist-cast-bridge.so"))
        library.bridge_simd_name.restype = ctypes.c_char_p
        names = itertools.takewhile(bool, map(library.bridge_simd_name, itertools.count()))
        #: Those that this processor has, the best last.
        self.instruction_sets = [name.decode() for name in names]

        array = [ctypes.c_void_p, ctypes.c_char_p]
        self._cast = library.bridge_cast
        self._cast.argtypes = [*array, *array, ctypes.c_size_t, ctypes.c_uint, ctypes.c_int]
        self._cast.restype = ctypes.c_bool

    def copy(self, target: torch.Tensor, source: torch.Tensor, simd: str, threads: int) -> None:
        """Like `target.copy_(source)`, for contiguous tensors of one shape."""
        if target.shape != source.shape or not (target.is_contiguous() and source.is_contiguous()):
            raise ValueError("the tensors must be contiguous and of one shape")
        arrays = (source.data_ptr(), NAMES[source.dtype], target.data_ptr(), NAMES[target.dtype])
        if not self._cast(*arrays, source.numel(), threads, self.instruction_sets.index(simd)):
            raise RuntimeError("hoist::cast failed")
