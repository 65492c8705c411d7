"""Hoist's names for PyTorch's dtypes."""

import torch

import hoist

FLOATS = {torch.float32: "f32", torch.float16: "f16", torch.bfloat16: "bf16"}
"""Those that the core casts and decodes to."""

_BY_NAME = {name: dtype for dtype, name in FLOATS.items()} | {
    "f64": torch.float64,
    "c64": torch.complex64,
    "f8_e4m3fn": torch.float8_e4m3fn,
    "f8_e5m2": torch.float8_e5m2,
    "f8_e4m3fnuz": torch.float8_e4m3fnuz,
    "f8_e5m2fnuz": torch.float8_e5m2fnuz,
    "bool": torch.bool,
    **{f"i{bits}": getattr(torch, f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"u{bits}": getattr(torch, f"uint{bits}") for bits in (8, 16, 32, 64)},
}


def from_name(name: str) -> torch.dtype | None:
    """None for what PyTorch lacks, such as GGUF's blocks."""
    return _BY_NAME.get(name)


def parse_float(dtype: torch.dtype | str) -> torch.dtype:
    """A torch.dtype, or its name in either library."""
    found = from_name(dtype) or getattr(torch, dtype, None) if isinstance(dtype, str) else dtype
    if not isinstance(found, torch.dtype) or found not in FLOATS:
        raise hoist.InvalidArgumentError(
            f'the dtype must be float32, float16, bfloat16 or "auto", not {dtype!r}'
        )
    return found
