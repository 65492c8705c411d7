"""`hoist policy`, and models that leave their dtype and place to it."""

import csv
import zlib
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

CASES = Path(__file__).resolve().parents[1] / "unit" / "policy" / "cases"
MIB = 2**20
T4 = ("--backend", "cuda", "--name", "Tesla T4", "--arch", "7.5", "--free", "15GiB")
ON_SIM = ("--set", "plugins.prefer=sim,cpu", "--set", "backends.sim.bandwidth=20GB/s")


def some_rows(name, step):
    """The unit tests have all of them."""
    with (CASES / name).open() as file:
        return list(csv.DictReader(file))[::step]


def checksums(tensors, dtype):
    return {name: zlib.crc32(array.astype(dtype).tobytes()) for name, array in tensors.items()}


def checksums_in(report):
    return {tensor["name"]: tensor["crc32"] for tensor in report["tensors"]}


def test_dtypes_of_described_devices(hoist):
    for row in some_rows("dtypes.csv", 5):
        flags = [f"--{name}={row[name]}" for name in ("backend", "name", "params")]
        flags += ["--arch", row["arch"], "--free", row["free_bytes"]]
        answer = hoist.json("policy", "dtypes", *flags)
        for name in ("weight_dtype", "compute_dtype", "decoder_dtype"):
            assert answer[name] == row[name], row
        assert answer["fp8_compute"] is (row["fp8_compute"] == "true")
        assert answer["reasons"]


def test_execution_of_described_requests(hoist):
    for row in some_rows("execution.csv", 7):
        flags = ["--backend", row["backend"], "--family", row["family"]]
        flags += ["--precision", row["request"], "--framework-version", row["framework_version"]]
        flags += ["--compile"] * (row["compile"] == "true")
        answer = hoist.json("policy", "execution", *flags)
        assert answer["precision"] == row["precision"], row
        assert answer["compiled"] is (row["compiled"] == "true")
        assert len(answer["warnings"]) == int(row["warnings"])


def test_a_dropped_option_is_a_warning_on_standard_error(hoist):
    result = hoist("policy", "execution", "--backend", "directml", "--precision", "autocast")
    assert result.stdout.split()[:2] == ["Precision", "fp32"]
    assert result.stderr.count("warning") == 1


@pytest.mark.parametrize(("device", "dtypes"), [("cpu", "f32 f32"), ("sim", "f16 bf16")])
def test_dtypes_of_real_devices(hoist, device, dtypes):
    answer = hoist.json("policy", "dtypes", "--device", device, "--params", "2.6B")
    assert [answer["weight_dtype"], answer["decoder_dtype"]] == dtypes.split()


def test_a_model_that_forbids_f16_gets_f32_without_bf16(hoist):
    answer = hoist.json("policy", "dtypes", *T4, "--params", "6e9", "--tolerates", "bf16, f32")
    assert (answer["weight_dtype"], answer["compute_dtype"]) == ("f32", "f32")


def test_placement_attention_and_memory(hoist):
    encoder = ("policy", "placement", *T4, "--role", "text-encoder", "--size", "9GiB")
    assert hoist.json(*encoder, "--host-free", "16GiB")["first_loaded_to"] == "device"
    assert hoist.json(*encoder, "--host-free", "64GiB")["first_loaded_to"] == "host"
    assert hoist.json(*encoder, "--mode", "low")["runs_on"] == "host"

    installed = ("--installed", "sage,xformers==0.0.18", "--installed", "framework")
    answer = hoist.json("policy", "attention", *T4, "--role", "decoder", *installed)
    assert answer["kernels"] == ["sage", "framework"]

    answer = hoist.json("policy", "memory", *T4, "--ram", "16GiB", "--system", "windows")
    assert (answer["budget_bytes"], answer["pinned_bytes"]) == (13736 * MIB, 4096 * MIB)
    answer = hoist.json("policy", "memory", "--device", "sim", "--set", "devices.sim.memory=1GiB")
    assert (answer["budget_bytes"], answer["budget_in_force_bytes"]) == (6768 * MIB, 1024 * MIB)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("dtypes", *T4), "--params"),
        (("dtypes", *T4, "--params=-1"), "not a count"),
        (("dtypes", *T4, "--params", "1,5B"), "1,5B"),
        (("dtypes", *T4, "--params", "1", "--device", "cpu"), "not both"),
        (("dtypes", "--backend", "cuda", "--params", "1"), "--free"),
        (("dtypes", "--name", "T4", "--params", "1"), "--backend"),
        (("dtypes", "--backend", "cuda", "--arch", "ada", "--free", "1G", "--params", "1"), "ada"),
        (("placement", *T4, "--size", "1G", "--role", "vae"), "text_encoder"),
        (("execution", "--backend", "cuda", "--precision", "half"), "native_fp16"),
        (("execution", "--backend=cuda", "--precision=autocast", "--precision=native_fp16"), "one"),
    ],
)
def test_a_bad_question_is_refused(hoist, arguments, words):
    assert words in hoist.error("policy", *arguments)


def test_a_deployments_table_is_used_and_checked(hoist, tmp_path):
    config = tmp_path / "hoist.toml"
    config.write_text('policy.tables = ["ours.toml"]')
    table = 'version = 1\n[rule.t4]\nwhen.name = "T4"\nwhy = "\\u001b[2J"\n{} = false'
    question = ("policy", "dtypes", *T4, "--params", "1", "--config", config)

    (tmp_path / "ours.toml").write_text(table.format("f16"))
    text = hoist(*question).stdout
    assert text.splitlines()[1].split() == ["Weights", "f32"]
    assert "ours.toml:3" in text
    assert "\x1b" not in text

    (tmp_path / "ours.toml").write_text(table.format("fp16"))
    assert "ours.toml:5:1" in hoist.error(*question)
    checked = hoist("config", "check", config, status=2)
    assert "ours.toml:5:1" in checked.stdout + checked.stderr


def test_run_and_plan_take_an_automatic_dtype(hoist, layers, layers_file):
    job = (layers_file, *ON_SIM, "--dtype", "auto")
    report = hoist.json("run", *job, "--passes", 1, "--verify")
    assert checksums_in(report) == checksums(layers, np.float16)
    plan = hoist.json("plan", *job)
    assert (plan["dtype"], plan["model_bytes"]) == ("f16", 6 * MIB)
    assert plan["policy_reasons"]
    assert hoist.json("plan", *job, "--device", "cpu")["model_bytes"] == 12 * MIB


def test_a_configured_model_is_run_by_its_name(hoist, layers, layers_file, tmp_path):
    config = tmp_path / "hoist.toml"
    config.write_text(f"[models.t5]\nfile = '{layers_file}'\nrole = 'text_encoder'\ndtype = 'auto'")
    job = ("t5", "--config", config, *ON_SIM)
    report = hoist.json("run", *job, "--passes", 1, "--verify")
    assert report["device"] == "sim:0"
    assert checksums_in(report) == checksums(layers, ml_dtypes.bfloat16)
    assert hoist.json("plan", *job, "--set", "devices.sim.mode=low")["device"] == "cpu:0"
    assert hoist.json("plan", *job, "--dtype", "f32")["model_bytes"] == 12 * MIB
    assert "it has t5" in hoist.error("plan", "t6", "--config", config)
