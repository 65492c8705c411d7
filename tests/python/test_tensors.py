"""Arrays pass both ways without a copy, and transfers and layouts work on them."""

import gc
import weakref

import gguf
import numpy as np
import pytest

import hoist

NUMPY_TYPES = {
    "f16": "float16", "f32": "float32", "f64": "float64", "c64": "complex64", "bool": "bool",
    **{f"{kind[0]}{bits}": f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)},
}  # fmt: skip
TORCH_TYPES = {
    "bf16": "bfloat16",
    "f8_e4m3fn": "float8_e4m3fn",
    "f8_e4m3fnuz": "float8_e4m3fnuz",
    "f8_e5m2": "float8_e5m2",
    "f8_e5m2fnuz": "float8_e5m2fnuz",
    "f8_e8m0": "float8_e8m0fnu",
    "f4": "float4_e2m1fn_x2",
}
VALUES = np.random.default_rng(7).standard_normal((6, 64), dtype=np.float32)


@pytest.mark.parametrize(("ours", "theirs"), NUMPY_TYPES.items())
def test_numpy_arrays_go_there_and_back_in_place(ours, theirs):
    array = np.arange(24).astype(theirs).reshape(4, 6)[1:, ::2].T
    tensor = hoist.from_dlpack(array)
    assert (tensor.dtype, tensor.shape, tensor.strides) == (ours, (3, 3), (2, 6))
    back = np.from_dlpack(tensor)
    assert (back.dtype, back.ctypes.data) == (array.dtype, array.ctypes.data)
    assert np.array_equal(back, array)


@pytest.mark.release_only
def test_the_types_that_only_pytorch_has_go_there_and_back_in_place():
    import torch

    for ours, theirs in TORCH_TYPES.items():
        array = torch.arange(24, dtype=torch.uint8).reshape(3, 8).view(getattr(torch, theirs))
        tensor = hoist.from_dlpack(array)
        assert (tensor.dtype, tensor.nbytes) == (ours, 24)
        back = torch.from_dlpack(tensor)
        assert (back.dtype, back.shape) == (array.dtype, array.shape)
        assert (back.data_ptr(), back.stride()) == (array.data_ptr(), array.stride())


@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (1, 1)])
def test_scalars_and_empty_arrays_survive_a_device(runtime, shape):
    array = np.full(shape, 3, np.float32)
    back = np.from_dlpack(runtime.move(array, "sim"), device="cpu")
    assert back.shape == shape
    assert np.array_equal(back, array)


def test_a_copy_is_made_only_where_it_is_asked_for_or_needed(runtime):
    on_cpu, on_sim = runtime.move(VALUES, "cpu"), runtime.move(VALUES, "sim")
    assert runtime.move(on_sim, "sim").address == on_sim.address
    assert runtime.move(on_sim, "sim", copy=True).address != on_sim.address
    assert np.from_dlpack(on_cpu).ctypes.data == on_cpu.address
    assert np.from_dlpack(on_cpu, copy=True).ctypes.data != on_cpu.address
    with pytest.raises(BufferError, match="without a copy"):
        np.from_dlpack(on_sim, device="cpu", copy=False)


def test_copies_cast_and_follow_strides_between_devices(runtime):
    first = runtime.device("sim:0").empty((64, 6), "f16")
    second = runtime.device("sim:1").empty((32, 6), "f16")
    result = np.from_dlpack(runtime.device("sim:1").empty_on_host((32, 6), "f32"))
    runtime.copy(VALUES.T, first)
    runtime.copy(first.sliced(0, 1, 32, step=2), second)
    runtime.copy(second, result).wait()
    assert np.array_equal(result, VALUES.T[1::2].astype(np.float16))


def test_a_copy_keeps_its_arrays_until_it_has_ended(runtime):
    target, array = runtime.device("sim").empty(VALUES.shape, "f32"), VALUES.copy()
    alive = weakref.ref(array)
    queue = runtime.queue("sim:0")
    queue.pause()
    runtime.copy(array, target)
    del array
    gc.collect()
    assert alive() is not None
    queue.resume()
    assert np.array_equal(
        np.from_dlpack(target, device="cpu") if queue.drained().wait() else 0, VALUES
    )
    runtime.close()
    del target
    assert alive() is None


def test_bytes_are_arrays_too(runtime):
    target = bytearray(8)
    runtime.copy(runtime.move(b"abcdefgh", "sim"), target).wait()
    assert target == b"abcdefgh"
    assert np.from_dlpack(hoist.from_dlpack(b"\1\0\2\0").view("u16", [2])).tolist() == [1, 2]
    with pytest.raises(ValueError, match="target: it is read-only"):
        runtime.copy(target, b"12345678")


def test_the_host_reads_a_tensor_only_after_its_stream(runtime):
    stream = runtime.device("cpu").create_stream()
    tensor = stream.device.empty([4], "i32", stream)
    stream.occupy(0.05)
    stream.run(lambda: np.from_dlpack(tensor).fill(9))
    assert np.from_dlpack(tensor).tolist() == [9] * 4


@pytest.mark.parametrize(
    ("array", "error", "message"),
    [
        (VALUES[::-1], ValueError, "runs backwards"),
        (VALUES.T, ValueError, 'tensor "w": it must be dense'),
        (VALUES.astype(np.complex128), hoist.UnsupportedError, "128 bits"),
        ([1.0], TypeError, "expected an array"),
    ],
)
def test_an_array_that_cannot_be_used_in_place_is_refused(array, error, message):
    with pytest.raises(error, match=message):
        hoist.Checkpoint.from_memory({"w": array})


def test_a_route_says_how_and_why(runtime):
    assert runtime.route("sim:0", "sim:0", "1MiB").strategy == "none"
    route = runtime.route("pinned", "sim:1", "1MiB")
    assert route.strategy == "direct"
    assert [leg.bytes for leg in route.legs] == [1 << 20]


@pytest.mark.parametrize("device", ["cpu", "sim"])
def test_quantized_tensors_agree_with_gguf(runtime, device):
    blocks = gguf.quantize(VALUES, gguf.GGMLQuantizationType.Q8_0)
    expected = gguf.dequantize(blocks, gguf.GGMLQuantizationType.Q8_0)
    ours = runtime.quantize(VALUES, "q8_0", device)
    assert np.array_equal(np.from_dlpack(ours.parts["weight"], device="cpu"), blocks)
    theirs = runtime.assemble({"weight": blocks}, "q8_0", VALUES.shape, device)
    assert np.array_equal(
        np.from_dlpack(runtime.decode(theirs.transposed()), device="cpu"), expected.T
    )
    assert runtime.layouts()["q8_0"].parts(VALUES.shape)[0].bytes == blocks.nbytes == ours.nbytes


def test_a_lease_gives_a_packed_weight_with_its_scale(runtime, tmp_path):
    file = tmp_path / "fp8.safetensors"
    converted = hoist.Checkpoint.from_memory({"a.weight": VALUES}).convert(file, "float8_e4m3fn")
    assert (converted.converted, converted.file_bytes) == (1, file.stat().st_size)
    quantization = hoist.Checkpoint.open(file).quantization_of("a.weight")
    assert quantization.companions == {"weight_scale": "a.weight_scale"}
    with runtime.load(file).lease("a") as lease:
        assert lease.is_packed("weight")
        packed = lease.packed("weight")
        assert lease.held("weight").address == packed.parts["weight"].address
    assert np.from_dlpack(packed.parts["weight_scale"]) == pytest.approx(abs(VALUES).max() / 448)
    assert np.from_dlpack(runtime.decode(packed)) == pytest.approx(VALUES, rel=1 / 16, abs=1e-4)


def test_an_array_is_split_among_devices_and_gathered(runtime):
    sharded = runtime.split(VALUES, ["sim:0", "cpu"], by="feature", weights=[3, 1])
    assert sharded.plan.runs == [range(48), range(48, 64)]
    sharded.ready.wait()
    assert np.array_equal(np.from_dlpack(sharded.pieces[1]), VALUES[:, 48:])
    whole = np.empty_like(VALUES)
    runtime.gather(sharded, whole).wait()
    assert np.array_equal(whole, VALUES)
