"""The `hoist` command on the vendors' doubles, which fail the process on a violation or leak."""

import json
import subprocess
import zlib

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

from doubles import DOUBLES

MIB = 1 << 20
NARROW = {
    "F16": np.float16,
    "BF16": ml_dtypes.bfloat16,
    "F8_E4M3": ml_dtypes.float8_e4m3fn,
    "F8_E5M2": ml_dtypes.float8_e5m2,
}


@pytest.fixture(params=DOUBLES)
def double(request):
    return DOUBLES[request.param]


@pytest.fixture
def run(hoist, build_dir, double):
    """Two verified passes on the double's second device, with these settings of the double."""

    def run(file, *arguments, driver="", **options):
        device = f"{double.backend}:1"
        flags = ["--device", device, "--passes", 2, "--verify", "--json", *arguments]
        flags += ["--set", "transfers.chunk=256KiB"]  # staging in scale with these small devices
        return hoist("run", file, *flags, env=double.environment(build_dir, driver), **options)

    return run


def report_of(result, tensors):
    """The report of a run that printed no warning and read exactly these tensors back."""
    assert result.stderr == ""
    report = json.loads(result.stdout)
    assert checksums_in(report) == checksums_of(tensors)
    return report


def checksums_in(report):
    return {tensor["name"]: tensor["crc32"] for tensor in report["tensors"]}


def checksums_of(tensors):
    return {name: zlib.crc32(array.tobytes()) for name, array in tensors.items()}


def save_as(tensors, dtype, path):
    """By hand, since not every version of safetensors' NumPy module knows the narrow dtypes."""
    header, offset = {}, 0
    for name, array in tensors.items():
        offsets = [offset, offset := offset + array.nbytes]
        header[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": offsets}
    text = json.dumps(header).encode()
    data = b"".join(array.tobytes() for array in tensors.values())
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)


@pytest.mark.parametrize("compute_ms", [0, 30])
def test_a_model_streams_rightly_through_half_its_size(run, layers, layers_file, compute_ms):
    report = report_of(run(layers_file, "--memory", "6MiB", "--compute-ms", compute_ms), layers)
    assert report["peak_bytes"] <= 6 * MIB
    assert report["passes"][1]["bytes_moved"] == report["streamed_bytes"] >= 6 * MIB
    assert report["passes"][1]["seconds"] >= 0.9 * compute_ms / 1000


@pytest.mark.parametrize("stored", NARROW)
def test_weights_cross_narrow_unless_the_driver_refuses_the_kernel(run, layers, stored, tmp_path):
    narrow = {name: array[:64].astype(NARROW[stored]) for name, array in layers.items()}
    wide = {name: array.astype(np.float32) for name, array in narrow.items()}
    narrow_bytes, wide_bytes = (sum(a.nbytes for a in each.values()) for each in (narrow, wide))
    save_as(narrow, stored, file := tmp_path / "narrow.safetensors")

    for driver, model_on_link in ("modules=load", narrow_bytes), ("modules=refuse", wide_bytes):
        result = run(file, "--dtype", "f32", "--memory", wide_bytes // 2, driver=driver)
        report = report_of(result, wide)
        assert report["peak_bytes"] <= wide_bytes // 2
        assert report["passes"][0]["bytes_moved"] == pytest.approx(model_on_link, rel=0.01)


def test_a_failure_to_pin_falls_back_to_pageable_memory(run, double, layers, layers_file):
    result = run(layers_file, "--memory", "6MiB", driver=double.fail_to_pin)
    assert checksums_in(json.loads(result.stdout)) == checksums_of(layers)
    assert "using pageable memory" in result.stderr
    assert result.stderr.count("\n") <= 2  # for each direction, not for each copy


@pytest.mark.parametrize("query", ["constant", "fail"])
@pytest.mark.parametrize("limit", ["budget", "device"])
def test_budgets_hold_without_a_true_figure_of_free_memory(run, layers, layers_file, query, limit):
    flags, size = (["--memory", "6MiB"], "2GiB") if limit == "budget" else ([], "8MiB")
    result = run(layers_file, *flags, driver=f"free_memory={query},memory={size}")
    report = report_of(result, layers)
    assert report["peak_bytes"] <= (6 if limit == "budget" else 8) * MIB
    assert report["passes"][1]["bytes_moved"] >= 4 * MIB


# Of the three drivers, only Level Zero caps one allocation below the device's size.
@pytest.mark.parametrize("double", [DOUBLES["level_zero"]], ids=["level_zero"])
class TestACapOnOneAllocation:
    @pytest.mark.parametrize("budget", ["6MiB", "64MiB"])
    def test_a_larger_model_loads(self, run, layers, layers_file, budget):
        report_of(run(layers_file, "--memory", budget, driver="max_allocation=2MiB"), layers)

    @pytest.mark.parametrize("budget", ["6MiB", "64MiB"])
    def test_a_larger_group_loads(self, run, layers, tmp_path, budget):
        weights = [array for name, array in layers.items() if name.endswith("weight")]
        tensors = {f"h.{i // 3}.w{i % 3}": array for i, array in enumerate(weights)}
        save_file(tensors, file := tmp_path / "groups.safetensors")
        report_of(run(file, "--memory", budget, driver="max_allocation=2MiB"), tensors)

    def test_a_larger_tensor_is_refused_with_the_cap(self, run, layers_file):
        error = run(layers_file, driver="max_allocation=512KiB", status=2).stderr
        assert '"h.0.weight"' in error
        assert "largest allocation is 512" in error


def test_without_a_gpu_each_vendor_is_listed_as_unavailable_with_a_reason(hoist):
    # The real drivers, if there are any, are told to hide their devices.
    hidden = {"CUDA_VISIBLE_DEVICES": "-1", "HIP_VISIBLE_DEVICES": "-1", "ZE_AFFINITY_MASK": "999"}
    report = json.loads(hoist("devices", "--json", env=hidden).stdout)
    vendors = [each for each in report["plugins"] if each["name"] in ("cuda", "rocm", "xpu")]
    if not vendors:
        pytest.skip("no vendor's plugin was built")
    for plugin in vendors:
        assert plugin["status"] == "unavailable"
        assert plugin["reason"]
    assert "cpu:0" in [device["id"] for device in report["devices"]]


@pytest.mark.release_only
def test_every_plugin_exports_only_its_entry_point(build_dir):
    plugins = list((build_dir / "lib/hoist").glob("libhoist-*.so"))
    assert plugins
    for plugin in plugins:
        command = ["nm", "--dynamic", "--defined-only", "--format=just-symbols", plugin]
        assert subprocess.check_output(command, text=True) == "hoist_plugin_entry\n", plugin
