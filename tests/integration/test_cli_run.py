"""`hoist run`: the right bytes reach the device, within the budget."""

import json
import re
import struct
import subprocess
import sys
import zlib

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

MIB = 2**20
DTYPES = {"f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16}
DEVICES = {
    "cpu": ["--device", "cpu"],
    "sim": ["--device", "sim", "--set", "backends.sim.jitter=300us"],
}


def expected_checksums(tensors, dtype=None):
    def held(array):
        is_cast = dtype and array.dtype in DTYPES.values()
        return array.astype(np.float32).astype(DTYPES[dtype]) if is_cast else array

    return {name: zlib.crc32(held(array).tobytes()) for name, array in tensors.items()}


def checksums(report):
    return {tensor["name"]: tensor["crc32"] for tensor in report["tensors"]}


def test_a_model_that_fits_moves_once(hoist, layers_file):
    report = hoist.json("run", layers_file, "--device", "sim")
    assert report["model_bytes"] == 12 * MIB <= report["peak_bytes"]
    assert [each["bytes_moved"] for each in report["passes"]] == [12 * MIB, 0, 0]
    assert (report["device"], report["simulated"]) == ("sim:0", True)
    assert "tensors" not in report


def test_a_model_that_does_not_fit_moves_its_streamed_part_in_every_pass(hoist, layers_file):
    report = hoist.json("run", layers_file, "--device", "sim", "--memory", "6MiB", "--passes", 4)
    streamed = report["streamed_bytes"]
    assert streamed > 6 * MIB
    assert [each["bytes_moved"] for each in report["passes"]] == [12 * MIB] + [streamed] * 3
    assert report["bound_seconds"] == pytest.approx(6 * MIB / report["link_bytes_per_second"])


@pytest.mark.parametrize("device", DEVICES)
def test_compute_time_keeps_the_stream_busy_and_the_rest_is_stall(hoist, layers_file, device):
    report = hoist.json("run", layers_file, *DEVICES[device], "--compute-ms", 30, "--passes", 2)
    assert report["bound_seconds"] == pytest.approx(0.03)
    for each in report["passes"]:
        assert each["seconds"] >= 0.03
        assert each["stall_seconds"] == pytest.approx(each["seconds"] - 0.03)


@pytest.mark.parametrize("layers_in_budget", [12, 6, 1])
@pytest.mark.parametrize("dtype", [None, "f16", "bf16"])
@pytest.mark.parametrize("device", DEVICES)
def test_weights_arrive_intact_within_the_budget(
    hoist, layers, layers_file, device, dtype, layers_in_budget
):
    layer = MIB // 2 if dtype else MIB
    budget = layers_in_budget * layer
    flags = ["--memory", budget, "--compute-ms", 5, *(["--dtype", dtype] if dtype else [])]
    report = hoist.json("run", layers_file, *DEVICES[device], *flags, "--verify")
    assert checksums(report) == expected_checksums(layers, dtype)
    assert report["model_bytes"] == 12 * layer
    assert layer <= report["peak_bytes"] <= budget == report["budget_bytes"]


@pytest.mark.parametrize("dtype", [None, "f32", "f16"])
@pytest.mark.parametrize("device", DEVICES)
def test_uneven_tensors_run_in_the_least_budget_that_is_advised(hoist, tmp_path, device, dtype):
    random = np.random.default_rng(2)
    tensors = {
        "embed.weight": random.standard_normal(1_100_003).astype(np.float32),
        "h.0.half": random.standard_normal((333, 77)).astype(np.float16),
        "h.0.brain": random.standard_normal(5).astype(ml_dtypes.bfloat16),
        "h.0.mask": np.array([True, False, True]),
        "h.1.empty": np.zeros((0, 3), dtype=np.float32),
        "positions": np.arange(1001),
        "scale": np.array(0.1, dtype=np.float32),
    }
    save_file(tensors, tmp_path / "model.safetensors")
    command = [
        "run",
        tmp_path,
        *DEVICES[device],
        "--verify",
        *(["--dtype", dtype] if dtype else []),
    ]
    least = re.search(r"at least (.+)", hoist.error(*command, "--memory", "1KiB"))[1]
    report = hoist.json(*command, "--memory", least)
    assert checksums(report) == expected_checksums(tensors, dtype)
    assert report["peak_bytes"] <= report["budget_bytes"]


@pytest.mark.parametrize("dtype", ["f32", "bf16"])
@pytest.mark.parametrize("device", DEVICES)
def test_f32_data_at_an_odd_file_offset_is_exact(hoist, tmp_path, device, dtype):
    values = np.linspace(-9, 9, 10_001, dtype=np.float32)
    entry = {"dtype": "F32", "shape": [values.size], "data_offsets": [0, values.nbytes]}
    header = json.dumps({"w": entry}).encode().ljust(101)
    file = tmp_path / "odd.safetensors"
    file.write_bytes(struct.pack("<Q", len(header)) + header + values.tobytes())
    report = hoist.json("run", file, *DEVICES[device], "--dtype", dtype, "--verify")
    assert checksums(report) == expected_checksums({"w": values}, dtype)


def test_verify_fails_if_the_device_holds_other_bytes(hoist, layers_file):
    flags = ("--device", "sim", "--set", "backends.sim.copy=false", "--verify")
    assert '"h.0.bias" has CRC-32' in hoist.error("run", layers_file, *flags, status=1)


def test_the_table_has_a_row_for_each_pass_and_labels_the_simulator(hoist, layers_file):
    text = hoist("run", layers_file, "--device", "sim", "--passes", 2, "--verify").stdout
    assert re.search(r"^ +1 .* 12\.0 MiB  with loading\n +2 .* 0 B  with reading back$", text, re.M)
    assert re.search(r"^Device +sim:0, .*[Ss]imulated", text, re.M)
    assert re.search(r"^Verified +24 tensors", text, re.M)


def test_asking_for_the_cpu_says_nothing_about_drivers(hoist, layers_file, tmp_path):
    (tmp_path / "libhoist-gpu.so").write_text("a plugin that cannot load")
    env = {"HOIST_PLUGIN_PATH": str(tmp_path), "HOIST_PLUGINS__PREFER": "gpu,cuda,rocm,xpu,cpu"}
    result = hoist("run", layers_file, "--device", "cpu", env=env)
    assert result.stderr == ""
    assert not re.search("driver|plugin|cuda|rocm|xpu", result.stdout, re.IGNORECASE)


def run_measured(*command):
    """Returns the report and the peak RSS. A child's peak starts at its parent's, which for pytest
    is large, so a bare interpreter stands between."""
    parent = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, timeout=60);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)"
    )
    result = subprocess.run(
        [sys.executable, "-S", "-c", parent, *map(str, command), "--json"],
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout), int(result.stderr) * 1024


@pytest.fixture(scope="module")
def large_file(tmp_path_factory):
    """Forty layers of 8 MiB."""
    weight = np.arange(2 * MIB, dtype=np.float32)
    path = tmp_path_factory.mktemp("large") / "model.safetensors"
    save_file({f"h.{layer}.weight": weight for layer in range(40)}, path)
    yield path
    path.unlink()


@pytest.mark.release_only
@pytest.mark.parametrize(
    ("budget_mib", "flags"),
    [(32, []), (32, ["--verify"]), (16, ["--dtype", "bf16", "--verify"]), (160, [])],
)
def test_peak_rss_stays_within_64_mib_of_the_budget(hoist, large_file, budget_mib, flags):
    budget = budget_mib * MIB
    report, rss = run_measured(
        hoist.path, "run", large_file, "--device", "cpu", "--memory", budget, "--passes", 2, *flags
    )
    assert report["peak_bytes"] <= budget
    assert budget / 2 < rss < budget + 64 * MIB


@pytest.mark.release_only
def test_checksums_do_not_hold_a_whole_tensor_in_memory(hoist, tmp_path):
    file = tmp_path / "one.safetensors"
    weight = np.ones(96 * MIB, dtype=np.uint8)
    save_file({"w": weight}, file)
    stored, rss = run_measured(hoist.path, "inspect", file, "--checksum")
    assert rss < 64 * MIB
    held, rss = run_measured(hoist.path, "run", file, "--device", "cpu", "--verify")
    assert rss < (96 + 64) * MIB
    assert checksums(stored) == checksums(held) == {"w": zlib.crc32(weight)}
    file.unlink()
