"""Bad input ends with status 2, a fault with status 1, and both with one line naming the cause."""

import json
import os
import re
import struct

import pytest


def with_header(header, data=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "name a command"),
        ("launch", "launch"),
        ("run", "MODEL is required"),
        ("run m --frob 2", '"--frob" is not expected here; see `hoist run --help`'),
        ("run m n", '"n" is not expected'),
        ("run m --memory", "--memory"),
        ("run m --device cpu --device sim --split halves", '--split: "halves" is no split'),
        ("run m --passes 0", '--passes: "0" is not a whole number from 1'),
        ("run m --passes 1.5", '--passes: "1.5"'),
        ("run m --passes=-1", '--passes: "-1"'),
        ("run m --compute-ms nan", '--compute-ms: "nan"'),
        ("plan m --compute-ms inf", '--compute-ms: "inf"'),
        ("plan m --compute-ms=-1", '--compute-ms: "-1"'),
        ("run m --dtype u8", '--dtype: "u8" is not one of f32, f16, bf16 and auto'),
        ("run m --memory 1,5GB", '--memory: "1,5GB" is not a size'),
        ("run m --memory 150%", "more than 100%"),
        ("devices --set host.pined=1G", "did you mean host.pinned?"),
        ("inspect m --set host.pinned", "is not KEY=VALUE"),
        ("devices --config gone.toml", "gone.toml: cannot read it"),
    ],
)
def test_bad_usage(hoist, line, cause):
    assert cause in hoist.error(*line.split())


def test_a_bad_config_is_named_with_its_line_and_column(hoist, tmp_path):
    file = tmp_path / "hoist.toml"
    file.write_text('[host]\n  pinned = "-2GiB"\n')
    assert f'{file}:2:3: host.pinned: "-2GiB"' in hoist.error("devices", "--config", file)


def test_a_bad_option_of_the_chosen_backend_is_named(hoist, layers_file):
    flags = ("--device", "sim", "--set", "backends.sim.bandwidth=fast")
    assert re.search("bandwidth.*fast", hoist.error("run", layers_file, *flags))


@pytest.mark.parametrize("command", ["inspect", "plan", "run"])
def test_a_missing_checkpoint(hoist, tmp_path, command):
    missing = tmp_path / "gone.safetensors"
    assert str(missing) in hoist.error(command, missing, "--json")


@pytest.mark.parametrize("command", ["inspect", "plan", "run"])
def test_a_file_one_byte_short_is_refused_with_the_shortfall(hoist, layers_file, tmp_path, command):
    short = tmp_path / "short.safetensors"
    short.write_bytes(layers_file.read_bytes()[:-1])
    message = hoist.error(command, short)
    assert f"{short}: is cut short by 1 byte" in message
    assert str(layers_file.stat().st_size) in message


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "empty"),
        (struct.pack("<Q", 5000) + b"{}", "cut short"),
        (with_header(b'{"w": '), "not valid JSON"),
        (with_header({"w": {"dtype": "F33", "shape": [], "data_offsets": [0, 0]}}), '"F33"'),
        (
            with_header({"w": {"dtype": "F32", "shape": [3], "data_offsets": [0, 8]}}, bytes(8)),
            "takes 12 bytes",
        ),
    ],
    ids=["empty", "header-cut", "not-json", "dtype", "size"],
)
def test_a_malformed_checkpoint(hoist, tmp_path, contents, cause):
    file = tmp_path / "bad.safetensors"
    file.write_bytes(contents)
    assert cause in hoist.error("run", file, "--json").partition(f"{file}: ")[2]


def test_a_pipe_as_checkpoint_or_config_does_not_hang(hoist, tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    assert str(pipe) in hoist.error("run", pipe)
    assert str(pipe) in hoist.error("devices", "--config", pipe)


@pytest.mark.parametrize(("device", "known"), [("tpu", "cpu"), ("sim:7", "sim:0")])
def test_an_unknown_device_is_named_beside_those_that_exist(hoist, layers_file, device, known):
    message = hoist.error("run", layers_file, "--device", device)
    assert device in message
    assert known in message


@pytest.mark.parametrize("command", ["plan", "run"])
@pytest.mark.parametrize("device", ["cpu", "sim"])
def test_a_budget_below_the_largest_group_says_what_would_do(hoist, layers_file, command, device):
    start = (command, layers_file, "--device", device, "--memory")
    message = hoist.error(*start, "512KiB")
    for figure in (f"{device}:0", '"h.0"', "1.0 MiB", "512.0 KiB"):
        assert figure in message
    hoist(*start, re.search(r"raise --memory to at least (.+)", message)[1])


def test_a_budget_of_nothing_is_too_small_rather_than_unlimited(hoist, layers_file):
    assert "raise --memory" in hoist.error("run", layers_file, "--device", "cpu", "--memory", 0)


@pytest.mark.parametrize(
    ("fail_at", "fail_with"),
    [
        ("allocate:1", "error"),
        ("copy:1", "error"),
        ("copy:40", "error"),
        ("copy:40", "device_lost"),
        ("transfer:40", "device_lost"),
        ("transfer:40", "hang"),
    ],
)
def test_a_device_fault_is_a_failure_and_not_a_hang(hoist, layers_file, fail_at, fail_with):
    flags = ("--device", "sim", "--memory", "6MiB", "--passes", 20, "--json")
    fault = (
        "--set",
        f"backends.sim.fail_at={fail_at}",
        "--set",
        f"backends.sim.fail_with={fail_with}",
    )
    if fail_with == "hang":
        fault += ("--set", "devices.sim.timeout=1s")
    result = hoist("run", layers_file, *flags, *fault, status=1)
    *warnings, error = result.stderr.splitlines()
    assert result.stdout == ""
    assert error.startswith("hoist: error: ")
    assert "sim:0" in error
    lost = [] if fail_with == "error" else ["hoist: warning: sim:0: is lost from now on"]
    assert [warning[:42] for warning in warnings] == lost
