"""The runtime's life, its settings and policy, and what it reports."""

import json
import logging
import re
import tomllib

import numpy as np
import pytest

import hoist
from conftest import ROOT

MIB = 1 << 20


def test_the_version_is_the_distributions():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert hoist.__version__ == project["version"]


def test_a_closed_runtime_takes_no_work(runtime):
    device = runtime.device("sim:1")
    assert (device.runtime, device.info.total_bytes) == (runtime, 64 * MIB)
    runtime.close()
    runtime.close()
    for call in (runtime.devices, device.memory, device.stream):
        with pytest.raises(hoist.InvalidArgumentError, match="the runtime is closed"):
            call()


def test_a_device_keeps_its_runtime_open():
    assert hoist.Runtime().device("cpu").empty([16]).nbytes == 16


def test_a_device_of_another_runtime_is_refused(runtime, layers_file):
    with pytest.raises(ValueError, match="cpu:0 belongs to another runtime"):
        hoist.Runtime().load(layers_file, runtime.device("cpu"))


def test_one_default_runtime_is_shared_until_it_is_closed_or_replaced(runtime):
    before = hoist.set_default_runtime(runtime)
    assert hoist.default_runtime() is runtime
    runtime.close()
    with hoist.default_runtime() as fresh:
        assert fresh is hoist.default_runtime() is not runtime
    hoist.set_default_runtime(before)


def test_settings_go_over_the_environment_and_a_config_stands_alone(monkeypatch):
    monkeypatch.setenv("HOIST_DEVICES__CPU__MEMORY", "48MiB")
    monkeypatch.setenv("HOIST_HOST__PINNED", "2MiB")
    with hoist.Runtime({"host": {"pinned": MIB}}) as runtime:
        assert runtime.device("cpu").memory().budget_bytes == 48 * MIB
        assert runtime.host_memory().pinned_budget_bytes == MIB
    with hoist.Runtime(hoist.Config().read_text("host.pinned = '3MiB'")) as runtime:
        assert runtime.device("cpu").memory().budget_bytes > 48 * MIB
        assert runtime.host_memory().pinned_budget_bytes == 3 * MIB


def test_a_wrong_setting_is_named_and_changes_nothing(tmp_path):
    config = hoist.Config({"plugins.paths": [tmp_path / 'a "b"']})
    before = config.to_toml()
    assert tomllib.loads(before)["plugins"]["paths"] == [str(tmp_path / 'a "b"')]
    with pytest.raises(hoist.ConfigError, match=r"host\.pined"):
        config.set("host", {"memory": "1GiB", "pined": 0})
    assert config.to_toml() == before
    (tmp_path / "bad.toml").write_text("[host]\npined = 1\n")
    (problem,) = hoist.Config.check(tmp_path / "bad.toml")
    assert (problem.suggestion, problem.origin) == ("host.pinned", f"{tmp_path}/bad.toml:2:1")


def test_a_reload_lowers_a_budget_under_a_model(runtime, layers_file):
    model = runtime.load(layers_file, "sim")
    assert runtime.reload({"devices.sim.memory": "4MiB"}).applied == ["devices.sim.memory"]
    assert model.stats().reserved_bytes <= model.device.memory().budget_bytes == 4 * MIB


def test_a_model_is_loaded_by_its_name_in_the_config(layers_file):
    settings = {"models.text": {"file": layers_file, "device": "cpu", "dtype": "f16"}}
    with hoist.Runtime(settings) as runtime:
        assert runtime.model_names() == ["text"]
        model = runtime.load_named("text", memory="2MiB")
        assert (model.choice.device, model.choice.dtype) == ("cpu:0", "f16")
        assert (model.plan().model_bytes, model.plan().budget_bytes) == (6 * MIB, 2 * MIB)


def test_the_policy_answers_for_real_and_described_devices(runtime):
    policy, model = hoist.Policy(), hoist.ModelProfile(parameters=10**9)
    ampere = hoist.DeviceProfile("cuda", "NVIDIA GeForce RTX 3090", "8.6", 24 << 30)
    assert policy.dtypes(ampere, model).tf32
    assert policy.dtypes(runtime.device("cpu"), model).compute_dtype == "f32"
    assert policy.placement(ampere, model, "32GiB").runs_on == "device"
    assert policy.attention(ampere, {"framework": "2.6.0"}).kernels == ["framework"]
    assert policy.memory(ampere, hoist.MemoryRequest(64 << 30, budget=MIB)).budget_bytes == MIB

    request = hoist.ExecutionRequest("cuda", family="mine", native_fp16=True)
    assert policy.execution(request).precision == "fp32"
    policy.add(hoist.Verified(["mine"], ["cuda"], ["native_fp16"]))
    with hoist.Runtime(policy=policy) as own:
        assert own.policy().execution(request).precision == "native_fp16"


def test_messages_go_to_logging(caplog, capfd, layers_file):
    with caplog.at_level(logging.DEBUG), hoist.Runtime({"logging.level": "debug"}) as runtime:
        runtime.load(layers_file, "cpu")
        runtime.flush_log()
        (record,) = (record for record in caplog.records if "is resident" in record.message)
        assert (record.name, record.levelno) == ("hoist", logging.DEBUG)
    assert capfd.readouterr().err == ""


def test_progress_is_told_and_can_cancel(runtime, layers_file):
    told = []
    runtime.load(layers_file, "sim", on_progress=lambda *bytes: told.append(bytes))
    assert told[-1] == (12 * MIB, 12 * MIB)
    with pytest.raises(hoist.CancelledError):
        runtime.load(layers_file, "sim", on_progress=lambda done, total: False)
    with pytest.raises(ZeroDivisionError):
        hoist.Checkpoint.open(layers_file).load(lambda done, total: 1 / 0)
    assert runtime.models() == []


def test_a_trace_and_metrics_show_a_pass(runtime, layers_file, tmp_path):
    runtime.start_trace()
    model = runtime.load(layers_file, "sim", memory="4MiB", name="mine")
    for group in model.groups:
        with model.lease(group):
            model.device.stream().occupy(0.001)
    trace = runtime.stop_trace()
    assert [span.name for span in trace.spans if span.activity == "compute"] == model.groups
    assert [verdict.device for verdict in trace.verdicts()] == trace.simulated == ["sim:0"]
    assert all(counter.samples for counter in trace.counters)
    trace.write(tmp_path / "trace.json")
    assert json.loads((tmp_path / "trace.json").read_text())["traceEvents"]

    (device,) = (one for one in runtime.metrics().devices if one.info.id == "sim:0")
    assert device.bytes_copied >= 12 * MIB
    assert sum(total.count for total in device.stalls.values()) == len(trace.stalls)
    assert re.search(r'leases.*"mine".* 12\n', runtime.prometheus())


def test_a_pipeline_takes_batches_through_two_devices(runtime, layers, layers_file):
    def add_biases(turn):
        turn.stream.synchronize()
        values = np.from_dlpack(turn.input.view("f32", [512]), device="cpu", copy=True)
        for group in turn.stage.order:
            with turn.stage.model.lease(group, turn.stream) as lease:
                values += np.from_dlpack(lease["bias"], device="cpu")
        runtime.copy(values, turn.output.view("f32", [512])).wait()

    inputs = np.arange(3 * 512, dtype=np.float32).reshape(3, 512)
    outputs, expected = np.zeros_like(inputs), inputs.copy()
    for layer in range(12):
        expected += layers[f"h.{layer}.bias"]
    options = {"split": "pipeline", "activation_bytes": 2048, "cut": [range(5), range(5, 12)]}
    with runtime.load_split(layers_file, ["sim:0", "cpu"], **options) as model:
        assert [stage.steps for stage in model.plan().stages] == options["cut"]
        model.run(add_biases, inputs, outputs)
        with pytest.raises(ZeroDivisionError):
            model.run(lambda turn: 1 / 0)
    assert np.array_equal(outputs, expected)


def test_each_device_of_a_tensor_split_holds_some_features(runtime, layers, layers_file):
    with runtime.load_split(layers_file, ["sim:0", "sim:1"], split="tensor") as model:
        results = []
        for stage, rows in zip(model.stages, model.features_of("h.0.weight"), strict=True):
            with stage.model.lease("h.0") as lease:
                weight = np.from_dlpack(lease["weight"], device="cpu")
            assert np.array_equal(weight, layers["h.0.weight"][rows])
            results.append(runtime.move(weight[None, :, 0], stage.model.device))
        whole = np.zeros((1, 511), np.float32)
        model.gather(results, [whole]).wait()
    assert np.array_equal(whole[0], layers["h.0.weight"][:, 0])
