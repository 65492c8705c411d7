"""The `hoist` command on the opencl backend, with PoCL as its driver."""

import zlib

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from download import download

MIB = 2**20

pytestmark = pytest.mark.usefixtures("pocl")


def verify_at_half_size(hoist, path, held, *flags, device="opencl"):
    """`held` is what the device should hold of each tensor."""
    model_bytes = sum(array.nbytes for array in held.values())
    budget = model_bytes // 2
    report = hoist.json("run", path, "--device", device, "--memory", budget, "--verify", *flags)
    assert {tensor["name"]: tensor["crc32"] for tensor in report["tensors"]} == {
        name: zlib.crc32(array.tobytes()) for name, array in held.items()
    }
    assert report["peak_bytes"] <= budget < report["model_bytes"] == model_bytes
    return report


@pytest.mark.parametrize(("asked", "used"), [("opencl", "opencl:0"), ("opencl:1", "opencl:1")])
def test_layers_arrive_intact_at_half_size(hoist, layers, layers_file, asked, used):
    report = verify_at_half_size(hoist, layers_file, layers, device=asked)
    assert (report["device"], report["simulated"]) == (used, False)
    assert report["passes"][0]["bytes_moved"] == 12 * MIB


@pytest.mark.parametrize("stored", [np.float16, ml_dtypes.bfloat16])
def test_narrow_layers_cross_the_link_narrow_and_widen_on_the_device(
    hoist, layers, tmp_path, stored
):
    narrow = {name: array.astype(stored) for name, array in layers.items()}
    save_file(narrow, tmp_path / "model.safetensors")
    wide = {name: array.astype(np.float32) for name, array in narrow.items()}
    report = verify_at_half_size(hoist, tmp_path, wide, "--dtype", "f32")
    assert report["passes"][0]["bytes_moved"] == 6 * MIB


def test_without_a_driver_the_reason_is_given_and_nothing_else_printed(
    hoist, layers_file, tmp_path
):
    env = {"OCL_ICD_VENDORS": str(tmp_path)}
    hoist.json("devices", env=env)
    error = hoist.error("run", layers_file, "--device", "opencl", env=env)
    assert "no OpenCL driver is installed" in error


@pytest.mark.release_only
def test_gpt2_arrives_intact_at_half_size(hoist):
    file = download("gpt2") / "model.safetensors"
    verify_at_half_size(hoist, file, load_file(file), "--passes", 2)
