"""`devices`, `inspect` and `plan`, and what all commands share."""

import json
import os
import pty
import re
import zlib
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

MIB = 2**20


def by_key(rows, key):
    return {row[key]: row for row in rows}


def test_version_and_help_go_to_standard_output(hoist):
    assert re.fullmatch(r"hoist \d+\.\d+\.\d+\n", hoist("--version").stdout)
    overview = hoist("--help").stdout
    assert all(f"  {command} " in overview for command in ("devices", "inspect", "plan", "run"))
    assert "--compute-ms X" in hoist("run", "--help").stdout


def test_devices_lists_devices_and_plugins(hoist):
    report = hoist.json(
        "devices", "--set", "backends.sim.devices=2", "--set", "backends.sim.memory=3GiB"
    )
    devices = by_key(report["devices"], "id")
    assert devices["sim:1"]["backend"] == "sim"
    assert devices["sim:1"]["total_bytes"] == devices["sim:1"]["free_bytes"] == 3 * 2**30
    assert devices["sim:1"]["simulated"]
    assert not devices["cpu:0"]["simulated"]
    assert 0 < devices["cpu:0"]["free_bytes"] <= devices["cpu:0"]["total_bytes"]
    assert by_key(report["plugins"], "name")["cpu"]["status"] == "loaded"
    for plugin in report["plugins"]:
        assert Path(plugin["path"]).name == f"libhoist-{plugin['name']}.so"
        assert (plugin["status"] == "loaded") == (plugin["reason"] == "")


def test_the_table_of_devices_says_which_are_simulated(hoist):
    text = hoist("devices", "--set", "backends.sim.memory=3GiB").stdout
    assert re.search(r"^sim:0 +.*[Ss]imulated.* 3\.0 GiB", text, re.MULTILINE)
    assert re.search(r"^cpu +loaded ", text, re.MULTILINE)


def test_a_file_that_is_no_plugin_is_rejected_and_the_others_still_load(hoist, tmp_path):
    (tmp_path / "libhoist-junk.so").write_text("not a library")
    result = hoist("devices", "--json", env={"HOIST_PLUGIN_PATH": str(tmp_path)})
    plugins = by_key(json.loads(result.stdout)["plugins"], "name")
    assert plugins["junk"]["status"] == "rejected"
    assert plugins["junk"]["reason"]
    assert plugins["cpu"]["status"] == "loaded"


def test_inspect_gives_tensors_as_stored(hoist, tmp_path):
    tensors = {
        "a": ("f32", np.arange(1_300_001, dtype=np.float32)),
        "b": ("bf16", np.arange(6).reshape(2, 3).astype(ml_dtypes.bfloat16)),
        "empty": ("f16", np.zeros((0, 4), dtype=np.float16)),
        "scalar": ("i64", np.array(7, dtype=np.int64)),
    }
    save_file({name: array for name, (_, array) in tensors.items()}, tmp_path / "m.safetensors")
    report = hoist.json("inspect", tmp_path, "--checksum")
    assert report["warnings"] == []
    assert report["tensors"] == [
        {
            "name": name,
            "dtype": dtype,
            "shape": list(array.shape),
            "bytes": array.nbytes,
            "crc32": zlib.crc32(array.tobytes()),
        }
        for name, (dtype, array) in tensors.items()
    ]
    assert "crc32" not in hoist.json("inspect", tmp_path)["tensors"][0]


def test_the_table_of_tensors_is_aligned_and_names_stay_text(hoist, tmp_path):
    names = ["\x1b[2J{}%s", "h.2", "h.10", "重み"]
    save_file(dict.fromkeys(names, np.zeros((2, 3), dtype=np.float32)), tmp_path / "m.safetensors")
    crc = f"{zlib.crc32(bytes(24)):08x}"
    assert hoist("inspect", tmp_path, "--checksum").stdout.splitlines()[:5] == [
        "TENSOR       DTYPE  SHAPE   SIZE  CRC-32",
        rf"\x1b[2J{{}}%s  f32    [2, 3]  24 B  {crc}",
        f"h.2          f32    [2, 3]  24 B  {crc}",
        f"h.10         f32    [2, 3]  24 B  {crc}",
        f"重み         f32    [2, 3]  24 B  {crc}",
    ]
    assert [tensor["name"] for tensor in hoist.json("inspect", tmp_path)["tensors"]] == names


def test_json_is_valid_when_a_path_is_not_utf8(hoist, layers_file, tmp_path):
    link = tmp_path / os.fsdecode(b"caf\xe9.safetensors")
    link.symlink_to(layers_file)
    assert hoist.json("inspect", link)["path"].endswith("caf\ufffd.safetensors")


def test_warnings_go_to_standard_error(hoist, layers_file, tmp_path):
    padded = tmp_path / "padded.safetensors"
    padded.write_bytes(layers_file.read_bytes() + b"xyz")
    result = hoist("inspect", padded, "--json")
    [warning] = json.loads(result.stdout)["warnings"]
    assert "3 trailing bytes" in warning
    assert result.stderr == f"hoist: warning: {warning}\n"
    assert hoist("plan", padded, "--device", "cpu").stderr == result.stderr


def test_plan_splits_the_model_within_the_budget(hoist, layers_file):
    plan = hoist.json(
        "plan", layers_file, "--device", "sim", "--memory", "6MiB", "--compute-ms", 500
    )
    assert [group["name"] for group in plan["groups"]] == [f"h.{i}" for i in range(12)]
    resident = sum(group["bytes"] for group in plan["groups"] if group["resident"])
    assert plan["resident_bytes"] == resident < 6 * MIB
    assert plan["streamed_bytes"] == 12 * MIB - resident
    assert plan["bound_seconds"] == 0.5
    assert round(plan["predicted_seconds"], 9) >= 0.5
    assert plan["simulated"]


def test_the_table_of_a_plan_shows_each_group_and_the_reason(hoist, layers_file):
    command = ("plan", layers_file, "--device", "cpu")
    text = hoist(*command).stdout
    assert len(re.findall(r"^h\.\d+ +1\.0 MiB  resident$", text, re.MULTILINE)) == 12
    assert hoist.json(*command)["reason"] in text
    assert hoist(*command, "--memory", "1MiB").stdout.count("MiB  streamed\n") == 12


def test_plan_draws_the_pass_and_names_the_budget_that_hides_the_link(hoist, layers_file):
    link = ("--device", "sim", "--set", "backends.sim.bandwidth=100MiB/s", "--compute-ms", 40)
    text = hoist("plan", layers_file, *link, "--memory", "6MiB").stdout
    assert re.search(r"^Groups  \[[#+.]*#[+.]+#[#+.]*\]\nBudget  \[#+o+ *\]$", text, re.MULTILINE)
    # The link brings 4 of the 12 MiB in 40 ms, and the ring takes some of the budget.
    free = hoist.json("plan", layers_file, *link, "--memory", "6MiB")["free_streaming_bytes"]
    assert 8 * MIB < free < 12 * MIB
    assert hoist.json("plan", layers_file, *link, "--memory", free)["predicted_seconds"] < 0.041


def test_later_sources_of_settings_win(hoist, layers_file, tmp_path):
    def budget(*flags, **env):
        plan = hoist.json("plan", layers_file, "--device", "SIM:0", *flags, env=env)
        return plan["budget_bytes"] / MIB

    file = tmp_path / "hoist.toml"
    file.write_text(
        '[backends.sim]\r\nmemory = "40 mib"\r\n[devices.sim]\r\nmemory = "5m"', "utf-16"
    )
    flags = ["--config", file]
    env = {"HOIST_DEVICES__SIM__MEMORY": "6MiB"}
    assert budget(HOIST_CONFIG=str(file)) == budget(*flags) == 5
    assert budget(*flags, **env) == 6
    flags += ["--set", "devices.sim.memory=7MiB"]
    assert budget(*flags, **env) == 7
    assert budget(*flags, "--memory", "25%", **env) == 10


@pytest.mark.parametrize(
    ("device", "key", "limit"),
    [("sim", "backends.sim.memory", "the device's size"), ("cpu", "host.memory", "host.memory")],
)
def test_a_budget_that_cannot_be_had_is_cut_with_a_warning(hoist, layers_file, device, key, limit):
    flags = ("--device", device, "--set", f"{key}=6MiB", "--memory", "1GiB", "--json")
    result = hoist("plan", layers_file, *flags)
    assert json.loads(result.stdout)["budget_bytes"] == 6 * MIB
    assert f"--memory is 1.0 GiB, but {limit} limits the budget to 6.0 MiB" in result.stderr


def test_the_simulator_is_the_best_device_only_if_preferred(hoist, layers_file):
    assert not hoist.json("plan", layers_file)["simulated"]
    assert hoist.json("plan", "--set", "plugins.prefer=sim", layers_file)["device"] == "sim:0"


@pytest.mark.parametrize(
    ("command", "label"),
    [(["run", "--device", "cpu"], b"loading"), (["inspect", "--checksum"], b"reading")],
)
def test_a_terminal_gets_a_progress_bar_that_is_erased(hoist, layers_file, command, label):
    ours, theirs = pty.openpty()
    result = hoist(*command, layers_file, "--json", stderr=theirs, env={"TERM": "xterm"})
    os.write(theirs, b"$")
    shown = b""
    while not shown.endswith(b"$"):
        shown += os.read(ours, 4096)
    os.close(theirs)
    os.close(ours)
    assert re.search(rb"\d+% \[[#.]+\] " + label, shown)
    assert shown.endswith(b"\r\x1b[K$")
    assert json.loads(result.stdout)


def test_a_reader_that_has_left_is_not_an_error(hoist, layers_file):
    reader, writer = os.pipe()
    os.close(reader)
    assert hoist("inspect", layers_file, stdout=writer).stderr == ""
    os.close(writer)


def test_output_that_cannot_be_written_is_an_error(hoist, layers_file):
    with Path("/dev/full").open("w") as full:
        assert "No space left" in hoist("inspect", layers_file, stdout=full, status=1).stderr
