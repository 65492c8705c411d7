"""hoist::cast against PyTorch and ml_dtypes, bit for bit, on each instruction set of this CPU."""

import ml_dtypes
import numpy as np
import pytest
import torch

from cast_bridge import DTYPES, bits_of

# Python cannot load a library that was built with a sanitizer.
pytestmark = pytest.mark.release_only

HALVES = ["f16", "bf16"]
FP8 = {"f8_e4m3fn": ml_dtypes.float8_e4m3fn, "f8_e5m2": ml_dtypes.float8_e5m2}


@pytest.fixture(scope="module")
def hard_floats():
    """Every sign, exponent and leading mantissa, with the endings around each place that rounds.

    That takes in zeros, subnormals, ties, the edge of overflow, infinities and NaNs.
    """
    ties = np.array([0, 0x1000, 0x2000, 0x3000, 0x4000, 0x6000, 0x8000, 0xC000, 0xF000])
    endings = (ties[:, None] + [-1, 0, 1]).ravel() & 0xFFFF
    grid = (np.arange(1 << 16)[:, None] << 16 | endings).ravel()
    noise = np.random.default_rng(0).integers(0, 1 << 32, 1_000_003)
    return torch.from_numpy(np.concatenate([grid, noise]).astype(np.uint32).view(np.float32))


def every_value(name):
    bits = 8 * DTYPES[name].itemsize
    return torch.arange(1 << bits).to({8: torch.uint8, 16: torch.int16}[bits]).view(DTYPES[name])


def assert_casts_to(bridge, source, expected, scale=1):
    """Libraries, and the paths of one library, differ on which NaN they give; any will do."""
    numbers = ~expected.float().isnan()
    for simd in bridge.instruction_sets:
        for threads in (1, 3):
            actual = torch.zeros_like(expected)
            bridge.copy(actual, source, simd, threads, scale)
            wrong = torch.where(
                numbers, bits_of(actual) != bits_of(expected), ~actual.float().isnan()
            )
            assert not wrong.any(), f"{simd}, {threads} threads: {source.float()[wrong][:5]}"


@pytest.mark.parametrize("target", HALVES)
def test_narrowing_f32_equals_torch(bridge, hard_floats, target):
    assert_casts_to(bridge, hard_floats, hard_floats.to(DTYPES[target]))


@pytest.mark.parametrize("target", ["f32", *HALVES])
@pytest.mark.parametrize("source", [*HALVES, *FP8])
def test_every_narrow_value_converts_as_in_torch(bridge, source, target):
    values = every_value(source)
    assert_casts_to(bridge, values, values.float().to(DTYPES[target]))


@pytest.mark.parametrize("target", FP8)
@pytest.mark.parametrize("source", ["f32", *HALVES, *FP8])
def test_narrowing_to_fp8_equals_ml_dtypes_but_saturates(bridge, hard_floats, source, target):
    values = hard_floats if source == "f32" else every_value(source)
    wide = values.float()
    largest = float(ml_dtypes.finfo(FP8[target]).max)
    saturated = wide.clamp(-largest, largest)
    if target == "f8_e5m2":
        saturated = torch.where(wide.isinf(), wide, saturated)
    with np.errstate(invalid="ignore"):
        expected = saturated.numpy().astype(FP8[target]).view(np.uint8)
    assert_casts_to(bridge, values, torch.from_numpy(expected).view(DTYPES[target]))


@pytest.mark.parametrize("source", [*HALVES, *FP8])
def test_every_narrow_value_is_scaled_in_f32_and_rounded_once(bridge, source):
    values = every_value(source)
    for scale in (0.0123, -3e37, 1e-42):
        for target in ("f32", *HALVES):
            expected = (values.float() * torch.tensor(scale)).to(DTYPES[target])
            assert_casts_to(bridge, values, expected, scale)
