"""The `hoist` command on wgpu-native and lavapipe, against checksums from zlib."""

import os
import zlib
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from download import download

SUPPRESSIONS = Path(__file__).resolve().parents[1] / "drivers" / "webgpu" / "tsan.supp"


@pytest.fixture(scope="module", autouse=True)
def _on_lavapipe(build_dir):
    drivers = list(Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json"))
    files = [build_dir / "lib/hoist" / name for name in ("libhoist-webgpu.so", "libwgpu_native.so")]
    if not (drivers and all(map(Path.exists, files))):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs wgpu-native and lavapipe")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VK_ICD_FILENAMES", ":".join(map(str, drivers)))
        patch.setenv("TSAN_OPTIONS", f"suppressions='{SUPPRESSIONS}'", prepend=" ")
        # Without it, Mesa is apt to complain about the display.
        patch.delenv("XDG_RUNTIME_DIR", raising=False)
        yield


def assert_right_at_half_size(hoist, path, held, *flags):
    """`held` is what the device should hold."""
    budget = sum(array.nbytes for array in held.values()) // 2
    command = ["run", path, "--device", "webgpu", "--memory", budget, "--passes", 2, "--verify"]
    report = hoist.json(*command, *flags)
    checksums = {tensor["name"]: tensor["crc32"] for tensor in report["tensors"]}
    assert checksums == {name: zlib.crc32(array.tobytes()) for name, array in held.items()}
    assert report["device"] == "webgpu:0"
    assert 0 < report["peak_bytes"] <= budget
    assert report["passes"][1]["bytes_moved"] > 0
    return report


def test_lavapipe_is_listed_but_not_chosen(hoist, layers_file):
    ours = [each for each in hoist.json("devices")["devices"] if each["backend"] == "webgpu"]
    assert [each["name"].split()[0] for each in ours] == ["llvmpipe"]
    assert not hoist.json("run", layers_file, "--passes", 1)["device"].startswith("webgpu")


def test_without_a_vulkan_driver_the_plugin_says_so_and_prints_nothing(hoist, tmp_path):
    report = hoist.json("devices", env={"VK_ICD_FILENAMES": str(tmp_path / "none.json")})
    assert all(each["backend"] != "webgpu" for each in report["devices"])
    assert "no Vulkan driver" in str(report["plugins"])


def test_layers_arrive_intact(hoist, layers, layers_file):
    assert_right_at_half_size(hoist, layers_file, layers)


@pytest.mark.parametrize("stored", [np.float16, ml_dtypes.bfloat16])
def test_narrow_layers_cross_narrow_and_widen_on_the_device(hoist, layers, tmp_path, stored):
    narrow = {name: array.ravel()[1:].astype(stored) for name, array in layers.items()}
    save_file(narrow, tmp_path / "model.safetensors")
    wide = {name: array.astype(np.float32) for name, array in narrow.items()}
    report = assert_right_at_half_size(hoist, tmp_path, wide, "--dtype", "f32")
    assert report["passes"][0]["bytes_moved"] < 0.6 * report["model_bytes"]


@pytest.mark.release_only
def test_gpt2_arrives_intact(hoist):
    file = download("gpt2") / "model.safetensors"
    assert_right_at_half_size(hoist, file, load_file(file))
