"""The built-in layouts against gguf, comfy-kitchen and ml_dtypes, bit for bit."""

import gguf
import ml_dtypes
import numpy as np
import pytest
import torch
from comfy_kitchen.backends.eager import quantization as kitchen
from comfy_kitchen.float_utils import to_blocked

from cast_bridge import bits_of

# Python cannot load a library that was built with a sanitizer.
pytestmark = pytest.mark.release_only

GGUF_TYPES = ["q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "q2_k", "q3_k", "q4_k", "q5_k", "q6_k"]
BYTE_LAYOUTS = {
    "float8_e4m3fn": ml_dtypes.float8_e4m3fn,
    "float8_e5m2": ml_dtypes.float8_e5m2,
    "int8_tensorwise": np.int8,
}
EVERY_BYTE = np.arange(256, dtype=np.uint8)
# Whole blocks; padding on both sides; less than one block; more than one tile of scales.
SHAPES = [(128, 64), (200, 112), (3, 5), (131, 333)]


def widened(codes, dtype):
    return torch.from_numpy(codes.view(dtype).astype(np.float32))


def weights(shape, dtype=torch.float32):
    """Rows of very different sizes, with a row of zeros among them."""
    generator = torch.Generator().manual_seed(shape[1])
    values = torch.randn(shape, generator=generator) * torch.logspace(-6, 1, shape[0])[:, None]
    values[1] = 0
    return values.to(dtype)


def assert_decodes_to(bridge, layout, parts, exact):
    """`exact` is f32, and narrower results are rounded from it. Any NaN will do for another."""
    for dtype in (torch.float32, torch.float16, torch.bfloat16):
        expected = exact.to(dtype).contiguous()
        results = [torch.zeros_like(expected) for _ in bridge.instruction_sets]
        for simd, result in zip(bridge.instruction_sets, results, strict=True):
            bridge.decode(result, layout, parts, simd, threads=2)
            assert torch.equal(bits_of(result), bits_of(results[0])), f"{simd} is not as portable"
        differ = bits_of(results[0]) != bits_of(expected)
        actual, wanted = results[0][differ], expected[differ]
        assert (actual.isnan() & wanted.isnan()).all(), f"{actual[:5]} for {wanted[:5]}"


def assert_encodes_to(bridge, layout, values, expected):
    parts = [torch.zeros_like(part) for part in expected]
    bridge.encode(layout, parts, values)
    for actual, wanted in zip(parts, expected, strict=True):
        assert torch.equal(bits_of(actual), bits_of(wanted))


@pytest.mark.parametrize("layout", GGUF_TYPES)
def test_random_blocks_decode_as_in_gguf(bridge, layout):
    kind = gguf.GGMLQuantizationType[layout.upper()]
    elements, size = gguf.GGML_QUANT_SIZES[kind]
    count = 1 << 16 if elements == 32 else 1 << 11
    blocks = np.random.default_rng(size).integers(0, 256, (count, size), dtype=np.uint8)
    if elements == 32:  # every f16 is the scale of one block
        blocks[:, :2] = np.arange(count, dtype=np.uint16)[:, None].view(np.uint8)
    with np.errstate(invalid="ignore"):
        expected = gguf.dequantize(blocks, kind)
    assert_decodes_to(bridge, layout, [torch.from_numpy(blocks)], torch.from_numpy(expected))


@pytest.mark.parametrize("layout", ["q4_0", "q8_0"])
def test_blocks_are_encoded_as_in_gguf(bridge, layout):
    ties = torch.arange(-127, 129).reshape(8, 32) / 2
    ties[:, 0], ties[:, 1] = 127, np.nextafter(np.float32(0.5), 0).item()
    values = torch.cat([weights((4096, 32)), weights((512, 32), torch.bfloat16).float(), ties])
    expected = gguf.quantize(values.numpy(), gguf.GGMLQuantizationType[layout.upper()])
    assert_encodes_to(bridge, layout, values, [torch.from_numpy(expected)])


@pytest.mark.parametrize("layout", BYTE_LAYOUTS)
def test_every_byte_decodes_as_in_ml_dtypes_with_a_scale_for_all_or_for_each_row(bridge, layout):
    scales = torch.tensor([1, 0.01, -3.3, 0, 1e-41, 2.0**-20, 77.7, 3e38])[:, None]
    codes = np.tile(np.resize(EVERY_BYTE, 259), (len(scales), 1))
    data, values = torch.from_numpy(codes), widened(codes, BYTE_LAYOUTS[layout])
    for scale in (scales, *scales):
        assert_decodes_to(bridge, layout, [data, scale], values * scale)


def test_every_mxfp8_code_and_scale_decodes_as_in_ml_dtypes(bridge):
    codes = np.tile(EVERY_BYTE, (256, 1))
    scales = to_blocked(torch.from_numpy(EVERY_BYTE).repeat(8, 1).T, flatten=False)
    expected = widened(codes, ml_dtypes.float8_e4m3fn)
    expected *= widened(EVERY_BYTE, ml_dtypes.float8_e8m0fnu)[:, None]
    assert_decodes_to(bridge, "mxfp8", [torch.from_numpy(codes), scales], expected)


@pytest.mark.parametrize("shared", [1, 0.00137, -5e35, 1e-40])
def test_every_nvfp4_code_and_scale_decodes_as_in_comfy_kitchen(bridge, shared):
    data = torch.from_numpy(EVERY_BYTE).repeat(256, 1)
    grid = (torch.arange(256)[:, None] + torch.arange(32)).to(torch.uint8)
    scales = to_blocked(grid, flatten=False).view(torch.float8_e4m3fn)
    shared = torch.tensor(shared, dtype=torch.float32)
    expected = kitchen.dequantize_nvfp4(data, shared, scales, torch.float32)
    assert_decodes_to(bridge, "nvfp4", [data, scales, shared], expected)


def through_kitchen(layout, values):
    """The parts that comfy-kitchen makes of f32 values, and what it decodes them to."""
    amax = values.abs().max()
    if layout == "nvfp4":
        shared = amax / 2688
        data, scales = kitchen.quantize_nvfp4(values, shared, pad_16x=True)
        return [data, scales, shared], kitchen.dequantize_nvfp4(data, shared, scales, torch.float32)
    if layout == "mxfp8":
        parts = kitchen.quantize_mxfp8(values, pad_32x=True)
        return parts, kitchen.dequantize_mxfp8(*parts, torch.float32)
    if layout == "int8_tensorwise":
        parts = kitchen.quantize_int8_tensorwise(values)
        return parts, kitchen.dequantize_int8_simple(*parts)
    dtype = getattr(torch, layout)
    scale = amax / torch.finfo(dtype).max
    data = kitchen.quantize_per_tensor_fp8(values, scale, dtype)
    return [data, scale], kitchen.dequantize_per_tensor_fp8(data, scale, torch.float32)


@pytest.mark.parametrize("layout", [*BYTE_LAYOUTS, "mxfp8", "nvfp4"])
def test_matrices_are_encoded_and_decoded_as_in_comfy_kitchen(bridge, layout):
    for rows, columns in SHAPES:
        for dtype in (torch.float32, torch.bfloat16):
            values = weights((rows, columns), dtype)
            parts, decoded = through_kitchen(layout, values.float())
            assert_encodes_to(bridge, layout, values, parts)
            assert_decodes_to(bridge, layout, parts, decoded[:rows, :columns])
