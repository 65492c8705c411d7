"""`hoist plan` and `hoist run` on several devices."""

import zlib

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from conftest import ROOT, Command
from doubles import DOUBLES

MIB = 2**20
SPLITS = ["pipeline", "data", "tensor"]
TWO_SIMS = ["--set", "backends.sim.devices=2", "--device", "sim:0", "--device", "sim:1"]


def checksums(report):
    found = {tensor["name"]: tensor["crc32"] for tensor in report["tensors"]}
    assert len(found) == len(report["tensors"])
    return found


def checksums_of(tensors):
    return {name: zlib.crc32(array.tobytes()) for name, array in tensors.items()}


def layers_of(report):
    return [len(stage["groups"]) for stage in report["stages"]]


@pytest.mark.parametrize("split", SPLITS)
def test_every_split_streams_the_right_bytes_within_each_budget(hoist, layers, layers_file, split):
    flags = ["--device", "cpu", "--memory", "3MiB", "--activations", "12KiB", "--micro-batches", 3]
    flags += ["--split", split, "--passes", 2, "--verify", "--set", "backends.sim.jitter=50us"]
    report = hoist.json("run", layers_file, *TWO_SIMS, *flags)
    assert checksums(report) == checksums_of(layers)
    assert (report["split"], report["model_bytes"]) == (split, 12 * MIB)
    assert 0 < report["peak_bytes"] <= 3 * MIB
    assert report["bound_seconds"] > 0
    assert ("leaves out the time to gather" in report["reason"]) == (split == "tensor")
    assert all(layers_of(report))
    assert report["streamed_bytes"] > 3 * MIB
    assert report["passes"][1]["bytes_moved"] > 0


@pytest.mark.parametrize("split", SPLITS)
def test_three_vendors_share_a_model(hoist, build_dir, layers, layers_file, split):
    flags = ["--split", split, "--activations", "12KiB", "--passes", 1, "--verify"]
    env = {}
    for double in (DOUBLES["cuda"], DOUBLES["hip6"], DOUBLES["level_zero"]):
        env |= double.environment(build_dir)
        flags += ["--device", double.backend]
    report = hoist.json("run", layers_file, *flags, "--set", "transfers.chunk=256KiB", env=env)
    assert checksums(report) == checksums_of(layers)
    assert all(layers_of(report))


def test_two_budgets_hold_what_one_would_stream(hoist, layers_file):
    report = hoist.json("run", layers_file, *TWO_SIMS, "--memory", "6MiB")
    assert (report["split"], layers_of(report)) == ("pipeline", [6, 6])
    assert "does not fit sim:0" in report["reason"]
    assert [each["bytes_moved"] for each in report["passes"]] == [12 * MIB, 0, 0]


def test_the_plan_follows_measured_speeds_and_predicts_the_micro_batches(hoist, layers_file):
    flags = ["--set", "backends.sim.speeds=1,3", "--compute-ms", 120, "--micro-batches", 9]
    report = hoist.json("plan", layers_file, *TWO_SIMS, *flags, "--split", "pipeline")
    assert layers_of(report) == [3, 9]
    assert [group["device"] for group in report["groups"]] == 3 * ["sim:0"] + 9 * ["sim:1"]
    assert report["predicted_seconds"] == pytest.approx(10 * 0.03, rel=0.05)
    assert report["bound_seconds"] == pytest.approx(9 * 0.03, rel=0.05)
    assert (report["resident_bytes"], report["streamed_bytes"]) == (12 * MIB, 0)


def test_a_config_file_states_the_split_and_plan_shows_it(hoist, layers_file, tmp_path):
    config = tmp_path / "hoist.toml"
    config.write_text(
        f"""backends.sim.devices = 2
        split = {{devices = ["sim:1", "cpu"], strategy = "tensor"}}
        [models.big]
        file = "{layers_file}"
        device = ["sim:0", "sim:1"]
        cut = ["h.5"]
        """
    )
    report = hoist.json("plan", layers_file, "--config", config)
    assert (report["device"], report["split"]) == ("sim:1,cpu:0", "tensor")
    assert hoist.json("plan", layers_file, "--config", config, "--split", "data")["split"] == "data"
    text = hoist("plan", "big", "--config", config).stdout
    assert "h.0 to h.4" in text
    assert "h.5 to h.11" in text
    assert layers_of(hoist.json("run", "big", "--config", config, "--passes", 1)) == [5, 7]
    big = ["plan", "big", "--config", config]
    assert hoist.json(*big, "--split", "data")["split"] == "data"
    assert "a cut is for a pipeline" in hoist.error(*big, "--set", "models.big.split=data")
    assert "models.big.cut: needs a group" in hoist.error(*big, "--set", "models.big.device=sim")


def test_a_split_over_one_device_gets_a_warning(hoist, layers_file):
    ran = hoist("plan", layers_file, "--device", "sim", "--split", "tensor")
    assert "do nothing on sim:0 alone" in ran.stderr


@pytest.mark.parametrize("layout", ["float8_e4m3fn", "nvfp4", "q8_0"])
@pytest.mark.parametrize("dtype", [[], ["--dtype", "f16"]], ids=["stored", "decoded"])
def test_quantized_shards_add_up_to_the_whole(hoist, tmp_path, layout, dtype):
    weight = np.random.default_rng(2).standard_normal((384, 64), dtype=np.float32)
    save_file({"h.0.weight": weight}, tmp_path / "plain")
    hoist("convert", tmp_path / "plain", tmp_path / "packed", "--to", layout)
    flags = ["run", tmp_path / "packed", "--passes", 1, "--verify", *dtype]
    whole = hoist.json(*flags, "--device", "sim")
    shards = hoist.json(*flags, *TWO_SIMS, "--split", "tensor")
    assert checksums(shards) == checksums(whole)
    assert all(stage["model_bytes"] < whole["model_bytes"] for stage in shards["stages"])


def test_each_stage_takes_its_own_part_of_an_adapter(hoist, layers_file, tmp_path):
    delta = np.ones(512, dtype=np.float32)
    save_file({"h.1.diff_b": delta, "h.10.diff_b": delta}, tmp_path / "delta.safetensors")
    flags = ["--patch", tmp_path / "delta.safetensors", "--passes", 1, "--verify"]
    expected = load_file(layers_file)
    for name in ("h.1.bias", "h.10.bias"):
        expected[name] = expected[name] + delta
    assert checksums(hoist.json("run", layers_file, *TWO_SIMS, *flags)) == checksums_of(expected)
    assert "no patches" in hoist.error("run", layers_file, *TWO_SIMS, *flags, "--split", "tensor")


@pytest.mark.parametrize("command", ["plan", "run"])
def test_a_model_that_fits_the_total_but_not_a_device_is_refused(hoist, layers_file, command):
    settings = ["devices.sim.mode=high", "devices.sim.memory=6.5MiB"]
    settings += ['devices."sim:1".memory=5.75MiB']
    flags = [word for setting in settings for word in ("--set", setting)]
    message = hoist.error(command, layers_file, *TWO_SIMS, *flags)
    assert "sim:1" in message
    assert "256.0 KiB short" in message


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--device", "sim"], "sim:0 is named twice"),
        (["--activations", "1MiB", "--memory", "4.5MiB"], "512.0 KiB short"),
        (["--activations", "2MiB", "--memory", "5MiB"], "3.0 MiB short (3145728 bytes) before"),
        (["--micro-batches", "0"], "--micro-batches"),
        (["--set", "backends.sim.speeds=1"], "for each device"),
        (["--set", "backends.sim.speeds=1,0"], "for each device"),
        (["--set", "backends.sim.speeds=1,2,3"], "for each device"),
    ],
)
def test_bad_usage_is_refused_with_its_cause(hoist, layers_file, flags, cause):
    assert cause in hoist.error("run", layers_file, *TWO_SIMS, *flags)


def test_the_manual_has_the_predictions_that_the_planner_makes(build_dir):
    table = Command(build_dir / "bin/hoist-scaling")().stdout
    assert "\n| 64 |" in table
    assert table in (ROOT / "docs/scaling.md").read_text()
