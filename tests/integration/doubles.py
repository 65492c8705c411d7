"""Puts a driver double of tests/drivers beneath a vendor's plugin."""

from dataclasses import dataclass

import pytest


@dataclass(frozen=True)
class Double:
    backend: str
    file: str
    variable: str
    fail_to_pin: str

    def environment(self, build_dir, settings=""):
        """tests/drivers/engine/control.h lists the settings."""
        library = build_dir / "lib/doubles" / self.file
        if not library.exists():
            pytest.skip(f"the {self.backend} plugin was not built")
        return {
            f"HOIST_BACKENDS__{self.backend.upper()}__LIBRARY": str(library),
            self.variable: settings,
        }


DOUBLES = {
    "cuda": Double("cuda", "cuda/libcuda.so.1", "CUDA_DOUBLE", "fail=cuMemHostAlloc:0:2"),
    "hip5": Double("rocm", "hip5/libamdhip64.so.5", "HIP5_DOUBLE", "fail=hipHostMalloc:0:2"),
    "hip6": Double("rocm", "hip6/libamdhip64.so.6", "HIP6_DOUBLE", "fail=hipHostMalloc:0:2"),
    "level_zero": Double(
        "xpu", "liblevel-zero-double.so", "LEVEL_ZERO_DOUBLE", "fail=zeMemAllocHost:0:0x70000002"
    ),
}
