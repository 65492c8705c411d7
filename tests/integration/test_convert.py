"""`hoist convert` and `inspect` on files that other libraries write, and the reverse."""

import json
import os
import resource
import struct
import zlib

import comfy_kitchen as kitchen
import gguf
import ml_dtypes
import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

GGML = gguf.GGMLQuantizationType
DTYPES = {
    "f32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f8_e4m3fn": torch.float8_e4m3fn,
    "f8_e5m2": torch.float8_e5m2,
}
COMFY_LAYOUTS = ["float8_e4m3fn", "float8_e5m2", "int8_tensorwise", "mxfp8", "nvfp4"]


@pytest.fixture(autouse=True)
def _eager_kitchen():
    with kitchen.use_backend("eager"):
        yield


@pytest.fixture
def model(tmp_path):
    return tmp_path / "model.safetensors"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.safetensors"


def noise(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))


def contents(tensors):
    """In a form that compares bit for bit."""
    return {
        name: (tensor.dtype, tensor.shape, tensor.reshape(-1).view(torch.uint8).numpy().tobytes())
        for name, tensor in tensors.items()
    }


def metadata_of(path):
    with safe_open(path, "pt") as file:
        return file.metadata()


def marker(**fields):
    return torch.tensor(list(json.dumps(fields).encode()), dtype=torch.uint8)


def comfy_quantize(layout, weight):
    """The parts of layer `l`."""
    amax = weight.abs().max()
    if layout == "nvfp4":
        data, scale = kitchen.quantize_nvfp4(weight, amax / 2688, pad_16x=True)
        return {"l.weight": data, "l.weight_scale": scale, "l.weight_scale_2": amax / 2688}
    if layout == "mxfp8":
        data, scale = kitchen.quantize_mxfp8(weight, pad_32x=True)
    elif layout == "int8_tensorwise":
        data, scale = kitchen.quantize_int8_rowwise(weight)
    else:
        dtype = getattr(torch, layout)
        scale = amax / torch.finfo(dtype).max
        data = kitchen.quantize_per_tensor_fp8(weight, scale, dtype)
    return {"l.weight": data, "l.weight_scale": scale}


def comfy_decode(layout, tensors):
    data, scale = tensors["l.weight"], tensors["l.weight_scale"]
    if layout == "nvfp4":
        return kitchen.dequantize_nvfp4(data, tensors["l.weight_scale_2"], scale, torch.float32)
    if layout == "mxfp8":
        return kitchen.dequantize_mxfp8(data, scale.view(torch.float8_e8m0fnu), torch.float32)
    return data.float() * scale


def write_gguf(path, tensors, prepare=lambda writer: None, **options):
    """`tensors` has the type and the stored array of each."""
    writer = gguf.GGUFWriter(path, "flux", **options)
    prepare(writer)
    for name, (kind, data) in tensors.items():
        writer.add_tensor(name, data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def packed(kind, weight):
    return kind, gguf.quantize(weight.numpy(), kind)


@pytest.mark.parametrize("name", DTYPES)
def test_to_a_dtype_floats_are_cast_and_all_else_is_kept(hoist, model, out, name):
    floats = {f"größe\n{key}": noise(5, 7).to(dtype) for key, dtype in DTYPES.items()}
    floats |= {"long": noise(2_100_001), "scalar": noise(), "empty": noise(3, 0)}
    others = {"ids": torch.arange(5), "mask": noise(3) > 0, "z": noise(2).to(torch.complex64)}
    save_file(floats | others, model, {"format": "pt", "título": '"é"\n'})
    report = hoist.json("convert", model, out, "--to", name.upper())
    expected = {key: tensor.to(DTYPES[name]) for key, tensor in floats.items()} | others
    assert contents(load_file(out)) == contents(expected)
    assert metadata_of(out) == metadata_of(model)
    assert report["bytes"] == out.stat().st_size
    assert report["converted"] + report["copied"] == len(expected)


def test_rare_floats_are_cast_with_one_rounding(hoist, model, out):
    codes = torch.arange(256, dtype=torch.uint8)
    rare = ["float8_e4m3fnuz", "float8_e5m2fnuz", "float8_e8m0fnu"]
    # Just off a tie of f16, and on it once they are rounded to f32.
    doubles = np.array([1 + 2**-11 + 2**-40, -1 - 3 * 2**-11 + 2**-40, 1e-300, np.inf, 0.1])
    tensors = {name: codes.clone().view(getattr(torch, name)) for name in rare}
    save_file(tensors | {"f64": torch.from_numpy(doubles)}, model)
    hoist("convert", model, out, "--to", "f32")
    for name in rare:
        expected = codes.numpy().view(getattr(ml_dtypes, name)).astype(np.float32)
        np.testing.assert_array_equal(load_file(out)[name], expected)
    np.testing.assert_array_equal(load_file(out)["f64"], doubles.astype(np.float32))
    hoist("convert", model, out, "--to", "f16")
    np.testing.assert_array_equal(load_file(out)["f64"], doubles.astype(np.float16))


@pytest.mark.parametrize("layout", COMFY_LAYOUTS)
def test_what_comfy_quantized_is_decoded_under_its_own_name(hoist, model, out, layout):
    parts = comfy_quantize(layout, noise(200, 112))
    extras = {"l.bias": noise(200), "l.input_scale": noise()}
    table = json.dumps({"format_version": "1.0", "layers": {"l": {"format": layout}}})
    expected = {"l.weight": comfy_decode(layout, parts).half(), "l.bias": noise(200).half()}
    for tensors, metadata in [
        ({"l.comfy_quant": marker(format=layout)}, {}),
        ({}, {"_quantization_metadata": table}),
    ]:
        save_file(parts | extras | tensors, model, {"by": "me"} | metadata)
        hoist.json("convert", model, out, "--to", "f16")
        assert contents(load_file(out)) == contents(expected)
        assert metadata_of(out) == {"by": "me"}


def test_the_old_marking_is_decoded_or_brought_up_to_date(hoist, model, out):
    weight, scale = torch.full((2, 2), 96.0).to(torch.float8_e4m3fn), torch.tensor(0.25)
    old = {"m.l.weight": weight, "m.l.scale_weight": scale, "m.l.scale_input": torch.tensor(3.0)}
    save_file(old | {"m.scaled_fp8": torch.zeros(2, dtype=torch.float8_e4m3fn)}, model)
    hoist.json("convert", model, out, "--to", "f32")
    assert contents(load_file(out)) == contents({"m.l.weight": torch.full((2, 2), 24.0)})
    hoist.json("convert", model, out, "--to", "float8_e4m3fn")
    new = load_file(out)
    assert json.loads(bytes(new.pop("m.l.comfy_quant").numpy()))["full_precision_matrix_mult"]
    expected = {"m.l.weight": weight, "m.l.weight_scale": scale}
    assert contents(new) == contents(expected | {"m.l.input_scale": torch.tensor(3.0)})


@pytest.mark.parametrize(
    ("layout", "error"), list(zip(COMFY_LAYOUTS, [0.03, 0.06, 0.015, 0.03, 0.1], strict=True))
)
def test_a_layout_is_written_as_comfy_reads_it(hoist, model, out, tmp_path, layout, error):
    weight = noise(2101, 1000).bfloat16()  # more than one piece, and padded both ways
    plain = {"l.bias": noise(9), "norm.weight": noise(9), "wte.weight": noise(32, 32)}
    save_file({"l.weight": weight} | plain, model, {"by": "me"})
    hoist.json("convert", model, out, "--to", layout, "--keep", "wte.*")

    written, metadata = load_file(out), metadata_of(out)
    mark = json.loads(bytes(written["l.comfy_quant"].numpy()))
    assert mark == {"format": layout, "orig_dtype": "torch.bfloat16", "orig_shape": [2101, 1000]}
    assert json.loads(metadata.pop("_quantization_metadata"))["layers"] == {"l": mark}
    assert metadata == {"by": "me"}
    decoded = comfy_decode(layout, written)[:2101, :1000]
    assert (decoded - weight).norm() < error * weight.float().norm()

    hoist.json("convert", out, tmp_path / "back", "--to", "f32")
    assert contents(load_file(tmp_path / "back")) == contents({"l.weight": decoded} | plain)


@pytest.mark.parametrize("kind", [GGML.Q8_0, GGML.Q4_0])
def test_ggufs_blocks_are_written_as_bytes_under_a_marker(hoist, model, out, tmp_path, kind):
    plain = {"odd.weight": noise(32, 5), "conv.weight": noise(4, 32), "conv.weight_u": noise(4)}
    save_file({"l.weight": noise(7, 96)} | plain, model)
    result = hoist("convert", model, out, "--to", kind.name)
    assert 'cannot hold their rows: "odd.weight"' in result.stderr
    assert 'named like scales: "conv.weight"' in result.stderr
    _, blocks = packed(kind, noise(7, 96))
    np.testing.assert_array_equal(load_file(out)["l.weight"], blocks)
    hoist.json("convert", out, tmp_path / "back", "--to", "f32")
    decoded = {"l.weight": torch.from_numpy(gguf.dequantize(blocks, kind))}
    assert contents(load_file(tmp_path / "back")) == contents(decoded | plain)


def test_a_split_gguf_model_is_decoded_with_its_shapes_and_metadata(hoist, tmp_path, out):
    name = "patch_embedding." * 5 + "weight"
    tensors = {
        name: packed(GGML.Q5_1, noise(3, 256)),
        "video": packed(GGML.F16, noise(2, 1, 3, 2, 2)),
        "l.weight": packed(GGML.Q4_0, noise(5, 64)),
    }

    def describe(writer):
        writer.add_array(f"comfy.gguf.orig_shape.{name}", [16, 12, 1, 2, 2])
        writer.add_array("tokens", ["a", "é\n"])

    write_gguf(tmp_path / "m.gguf", tensors, describe, split_max_tensors=1, small_first_shard=True)
    hoist.json("convert", tmp_path / "m-00003-of-00004.gguf", out, "--to", "bf16")
    expected = {
        key: torch.from_numpy(gguf.dequantize(data, kind)).bfloat16()
        for key, (kind, data) in tensors.items()
    }
    expected[name] = expected[name].reshape(16, 12, 1, 2, 2)
    assert contents(load_file(out)) == contents(expected)
    assert metadata_of(out)["general.architecture"] == "flux"
    assert json.loads(metadata_of(out)["tokens"]) == ["a", "é\n"]


def test_one_layout_becomes_another(hoist, model, out):
    kind, blocks = packed(GGML.Q5_0, noise(2200, 992))
    write_gguf(model, {"l.weight": (kind, blocks)})
    hoist.json("convert", model, out, "--to", "mxfp8")
    expected = comfy_quantize("mxfp8", torch.from_numpy(gguf.dequantize(blocks, kind)))
    assert torch.equal(comfy_decode("mxfp8", load_file(out)), comfy_decode("mxfp8", expected))


def test_every_gguf_type_is_listed_and_one_without_a_decoder_is_refused(hoist, model, out):
    random = np.random.default_rng(2)
    tensors = {
        kind.name: (kind, random.integers(256, size=(3, 256 // block * size), dtype=np.uint8))
        for kind, (block, size) in gguf.GGML_QUANT_SIZES.items()
    }
    write_gguf(model, tensors, lambda writer: writer.add_custom_alignment(128))
    listed = hoist.json("inspect", model, "--checksum")["tensors"]
    assert {
        row["name"]: (row["dtype"].removeprefix("gguf_"), row["shape"], row["crc32"])
        for row in listed
    } == {name: (name.lower(), [3, 256], zlib.crc32(data)) for name, (_, data) in tensors.items()}
    assert 'layout "iq1_m", which Hoist cannot' in hoist.error("convert", model, out, "--to=f16")
    assert not out.exists()


def test_inspect_says_how_weights_are_quantized(hoist, model):
    rotated = {"r.weight": torch.zeros(2, 2, dtype=torch.int8), "r.weight_scale": noise()}
    rotated["r.comfy_quant"] = marker(format="int8_tensorwise", convrot=True)
    parts = comfy_quantize("nvfp4", noise(32, 64)) | {"l.comfy_quant": marker(format="nvfp4")}
    save_file(parts | rotated, model, {"by": "me"})
    report = hoist.json("inspect", model)
    rows = {row["name"]: row for row in report["tensors"]}
    assert report["metadata"] == {"by": "me"}
    assert rows["l.weight"]["shape"] == [32, 32]
    assert rows["l.weight"]["quantization"] == {
        "layout": "nvfp4",
        "shape": [32, 64],
        "decodes": True,
        "companions": {"weight_scale": "l.weight_scale", "weight_scale_2": "l.weight_scale_2"},
    }
    assert [rows[f"l.{x}"]["role"] for x in ("weight_scale", "comfy_quant")] == [
        "companion",
        "marker",
    ]
    table = hoist("inspect", model).stdout
    assert "int8_tensorwise+convrot [2, 2], no decoder\n" in table
    assert table.endswith("; 1 in int8_tensorwise+convrot, 1 in nvfp4\n")


def test_nvfp4_without_its_marker_is_never_taken_for_bytes(hoist, model, out):
    save_file(comfy_quantize("nvfp4", noise(32, 64)), model)
    listed = hoist("inspect", model, "--json")
    assert "as nvfp4 is" in json.loads(listed.stdout)["tensors"][0]["fault"]
    error = hoist("convert", model, out, "--to", "f16", status=2).stderr.splitlines()[-1]
    assert error.startswith("hoist: error: ")
    assert "neither a comfy_quant marker" in error
    assert "neither a comfy_quant marker" in hoist("run", model, status=2).stderr.splitlines()[-1]


@pytest.mark.parametrize("layout", [*COMFY_LAYOUTS, "q4_0"])
def test_a_quantized_model_streams_packed_and_is_decoded_for_each_lease(hoist, model, out, layout):
    save_file({f"h.{layer}.weight": noise(128, 256) + layer for layer in range(12)}, model)
    hoist("convert", model, out, "--to", layout)
    hoist("convert", out, model, "--to", "f16")
    expected = {name: zlib.crc32(data) for name, (*_, data) in contents(load_file(model)).items()}
    for device in ("sim", "cpu"):
        flags = ("--device", device, "--dtype", "f16", "--memory", "192KiB", "--verify")
        report = hoist.json("run", out, *flags)
        assert {tensor["name"]: tensor["crc32"] for tensor in report["tensors"]} == expected
        assert report["streamed_bytes"] > 0
        assert report["passes"][0]["bytes_moved"] == report["model_bytes"] < 12 * 128 * 256 * 1.1
        assert report["peak_bytes"] <= 192 * 1024


def test_values_that_do_not_fit_the_dtype_earn_a_warning(hoist, model, out):
    save_file({"small": torch.tensor([448.0]), "large": torch.tensor([-500.0])}, model)
    result = hoist("convert", model, out, "--to", "f8_e4m3fn")
    assert result.stderr.endswith('clipped or became infinite in "large"\n')


def test_an_infinity_does_not_hide_a_value_that_does_not_fit(hoist, model, out):
    tensors = {"large": torch.tensor([1e6, -np.inf]), "mask": torch.tensor([np.nan, -np.inf])}
    save_file(tensors, model)
    assert hoist("convert", model, out, "--to", "f16").stderr.endswith('in "large"\n')
    assert '"mask"' in hoist("convert", model, out, "--to", "f8_e4m3fn").stderr


def test_fp8_with_a_column_of_scales_needs_no_marker(hoist, model, out):
    weight, scale = noise(4, 4).to(torch.float8_e4m3fn), noise(4, 1)
    save_file({"l.weight": weight, "l.weight_scale": scale}, model)
    hoist("convert", model, out, "--to", "f32")
    assert contents(load_file(out)) == contents({"l.weight": weight.float() * scale})


@pytest.mark.parametrize(
    ("weight", "scale", "option"),
    [
        ("l.weight", "l.weight_scale_inv", "weight_scale_inv"),
        ("l.weight", "l.scale", "scale"),
        ("l.weight", "l.fp8_scale", "fp8_scale"),
        ("l.up", "l.up_scale", "up_scale"),
        ("l.weight._data", "l.weight._scale", "_scale"),
        ("l.weight", "l.weight_scale", "bf16_scale"),
    ],
)
def test_fp8_with_another_tools_scale_is_moved_but_not_decoded(
    hoist, model, out, weight, scale, option
):
    tensors = {weight: noise(4, 4).to(torch.float8_e4m3fn), scale: noise(4, 1).bfloat16()}
    save_file(tensors, model)
    run = ("run", model, "--device", "cpu", "--verify")
    assert json.loads(hoist(*run, "--json").stdout)["model_bytes"] == 24
    for refused in [(*run, "--dtype", "f16"), ("convert", model, out, "--to", "bf16")]:
        assert f"float8_e4m3fn+{option}" in hoist(*refused, status=2).stderr.splitlines()[-1]
    hoist("convert", model, out, "--to", "f8_e4m3fn", "--keep", weight)
    assert contents(load_file(out)) == contents(tensors)


def test_a_kept_weight_needs_no_decoder_and_stays_marked(hoist, model, out):
    def layouts():
        rows = hoist.json("inspect", out)["tensors"]
        return [row["quantization"]["layout"] for row in rows if "quantization" in row]

    convert = ("convert", model, out, "--to", "f16", "--keep", "*l.weight")
    parts = {"net.l.weight": noise(4, 4).to(torch.float8_e4m3fn), "net.l.weight_scale": noise()}
    marked = parts | {"net.l.comfy_quant": marker(format="awq_w4a16", group_size=64)}
    save_file(marked, model)
    hoist.json(*convert)
    assert contents(load_file(out)) == contents(marked)

    save_file(parts, model, {"_quantization_metadata": '{"layers": {"l": "awq_w4a16"}}'})
    assert "only the fields that Hoist knows" in hoist(*convert).stderr
    assert layouts() == ["awq_w4a16"]

    old = {"l.weight": parts["net.l.weight"], "l.scale_weight": noise(1).half()}
    save_file(old | {"scaled_fp8": torch.zeros(0, dtype=torch.float8_e4m3fn)}, model)
    hoist.json(*convert)
    assert layouts() == ["float8_e4m3fn+f16_scale"]

    blocks = np.arange(36, dtype=np.uint8).reshape(2, 18)
    write_gguf(model, {"l.weight": (GGML.IQ4_NL, blocks)})
    hoist.json(*convert)
    assert layouts() == ["iq4_nl"]
    np.testing.assert_array_equal(load_file(out)["l.weight"], blocks)


def test_blocks_whose_name_takes_no_marker_are_not_kept_in_silence(hoist, model, out):
    convert = ("convert", model, out, "--to", "f16", "--keep", "pos")
    write_gguf(model, {"pos": packed(GGML.Q8_0, noise(2, 32))})
    assert "decoded and not kept" in hoist(*convert).stderr
    write_gguf(model, {"pos": (GGML.IQ4_NL, np.zeros((2, 18), np.uint8))})
    assert "cannot decode, nor keep" in hoist.error(*convert)


def test_a_lone_shard_earns_a_warning(hoist, tmp_path, out):
    shard = tmp_path / "model-00001-of-00003.safetensors"
    save_file({"w": noise(2)}, shard)
    assert "one of 3 shards, and is read alone" in hoist("convert", shard, out, "--to=f16").stderr


def test_fp8_beside_an_unknown_part_is_cast_with_a_warning(hoist, model, out):
    tensors = {"l.weight": noise(4, 4).to(torch.float8_e4m3fn), "l.weight_gain": noise(2, 2)}
    save_file(tensors, model)
    result = hoist("convert", model, out, "--to", "f32")
    assert result.stderr.endswith('no convention that Hoist knows: "l.weight"\n')
    assert contents(load_file(out)) == contents({k: v.float() for k, v in tensors.items()})


def test_bad_usage_changes_nothing(hoist, model, out, tmp_path):
    save_file({"l.weight": noise(2, 2)}, model)
    before = model.read_bytes()
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "link").symlink_to(model)
    for arguments, cause in [
        ([out, "--to", "u8"], "the dtypes are f32, f16, bf16"),
        ([out, "--to", "q4_k"], "which Hoist only decodes"),
        ([out], "--to is required"),
        (["--to", "f16"], "OUT is required"),
        ([out, "--to", "f16", "--keep", "weight"], "matches no weight"),
        ([tmp_path / "m.gguf", "--to", "q8_0"], "writes safetensors, not GGUF"),
        ([tmp_path / "none" / "out", "--to", "f16"], "there is no folder"),
        ([tmp_path, "--to", "f16"], "it is a folder"),
        ([tmp_path / "pipe", "--to", "f16"], "not a regular file"),
        ([tmp_path / "link", "--to", "f16"], "the model that is being converted"),
    ]:
        assert cause in hoist.error("convert", model, *arguments)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["link", model.name, "pipe"]
    assert model.read_bytes() == before


def limited(kind, size):
    return lambda: resource.setrlimit(kind, (size, size))


def test_without_room_for_the_file_the_old_one_stays(hoist, layers_file, out):
    out.write_text("precious")
    limit = limited(resource.RLIMIT_FSIZE, 1 << 20)
    error = hoist.error("convert", layers_file, out, "--to", "f16", status=1, preexec_fn=limit)
    assert "cannot write its 6.0 MiB" in error
    assert [path.read_text() for path in out.parent.iterdir()] == ["precious"]


@pytest.mark.release_only
@pytest.mark.parametrize("target", ["f8_e5m2", "float8_e5m2"])
def test_a_tensor_larger_than_memory_is_converted(hoist, model, out, target):
    size = 128 << 20
    entry = {"dtype": "F32", "shape": [size >> 14, 4096], "data_offsets": [0, size]}
    header = json.dumps({"l.weight": entry}).encode()
    model.write_bytes(struct.pack("<Q", len(header)) + header)
    os.truncate(model, model.stat().st_size + size)
    limit = limited(resource.RLIMIT_DATA, size // 2)
    assert hoist.json("convert", model, out, "--to", target, preexec_fn=limit)["converted"] == 1
