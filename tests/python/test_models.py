"""Models and leases give the checkpoint's values, and what a user keeps stays what it was."""

import gc
import weakref

import numpy as np
import pytest
from safetensors.numpy import save_file

import hoist

MIB = 1 << 20


def on_host(weight):
    return np.from_dlpack(weight, device="cpu")


@pytest.mark.parametrize("device", ["cpu", "sim:1"])
def test_a_model_streams_within_its_budget(runtime, device, layers, layers_file):
    with runtime.load(layers_file, device, memory="5MiB", name="twelve") as model:
        assert model.groups == [f"h.{layer}" for layer in range(12)]
        assert model.device == runtime.device(device)
        for group in model.groups * 3:
            with model.lease(group) as lease:
                for name in ("bias", "weight"):
                    assert np.array_equal(on_host(lease[name]), layers[f"{group}.{name}"])
        (stats,) = runtime.models()
        assert (stats.name, stats.leases, stats.model_bytes) == ("twelve", 36, 12 * MIB)
        assert model.plan().streamed_bytes >= 7 * MIB
    assert runtime.device(device).memory().peak_bytes <= 5 * MIB
    assert runtime.models() == []
    with pytest.raises(hoist.InvalidArgumentError, match="the model is closed"):
        model.lease(0)


def test_weights_are_given_in_place_and_read_only(runtime, layers_file):
    with runtime.load(layers_file).lease(3) as lease:
        weight = lease["weight"]
        array = np.from_dlpack(weight)
        assert (weight.name, weight.dtype, weight.shape) == ("h.3.weight", "f32", (511, 512))
        assert lease.addresses(["weight"]) == (weight.address,) == (array.ctypes.data,)
        assert list(lease.weights()) == ["h.3.bias", "h.3.weight"]
        assert lease.is_resident
        assert not array.flags.writeable
        with pytest.raises(hoist.InvalidArgumentError, match="read-only"):
            runtime.copy(np.zeros((511, 512), np.float32), weight)
    with pytest.raises(hoist.InvalidArgumentError, match="the lease has ended"):
        lease["weight"]


class Capsule:
    def __init__(self, capsule):
        self.__dlpack__ = lambda **_: capsule
        self.__dlpack_device__ = lambda: (1, 0)


@pytest.mark.parametrize("by_capsule", [False, True])
def test_a_kept_array_outlives_its_lease_model_and_runtime(by_capsule, layers, layers_file):
    with hoist.Runtime() as runtime, runtime.load(layers_file, "cpu", memory="4MiB") as model:
        streamed = next(group for group in model.plan().groups if group.resident_bytes == 0).name
        with model.lease(streamed) as lease:
            source = Capsule(*lease.capsules(["weight"])) if by_capsule else lease["weight"]
            kept = hoist.from_dlpack(source)
        del source
        for group in model.groups * 2:
            model.lease(group).release()
        model.unload()
    del runtime, model, lease
    gc.collect()
    assert np.array_equal(np.from_dlpack(kept), layers[f"{streamed}.weight"])


def test_a_kept_array_counts_in_the_budget_until_it_is_dropped(runtime, layers_file):
    model = runtime.load(layers_file, memory="1MiB")
    with model.lease(0) as lease:
        kept, unused = np.from_dlpack(lease["bias"]), lease.capsules()
    with pytest.raises(hoist.BudgetTooSmallError):
        model.lease(1)
    del kept, unused
    assert model.lease(1)["bias"].name == "h.1.bias"


def test_a_checkpoint_in_memory_keeps_its_arrays_for_as_long_as_it_is_used(runtime):
    array = np.arange(4096, dtype=np.float32)
    alive = weakref.ref(array)
    checkpoint = hoist.Checkpoint.from_memory({"a.weight": array}, {"made by": "a test"})
    assert checkpoint.tensors == [hoist.TensorInfo("a.weight", "f32", (4096,), 16384)]
    assert checkpoint.metadata == {"made by": "a test"}
    model = runtime.load(checkpoint, "sim", dtype="f16")
    del array, checkpoint
    assert np.array_equal(on_host(model.lease("a")["weight"]), np.arange(4096).astype(np.float16))
    assert alive() is not None
    runtime.close()
    model.close()
    assert alive() is None


def test_a_checkpoint_tells_what_it_holds(layers, layers_file):
    checkpoint = hoist.Checkpoint.open(layers_file.parent)
    assert checkpoint.files == [layers_file]
    assert ("h.2.bias" in checkpoint, "h.12.bias" in checkpoint) == (True, False)
    assert checkpoint.role_of("h.2.bias") == "weight"
    assert checkpoint.group_by_layer()["h.11"] == ["h.11.bias", "h.11.weight"]
    joined = checkpoint.with_joined({"two": ((2, 3), [("h.1.bias", 5, 3), ("h.0.bias", 0, 3)])})
    expected = [layers["h.1.bias"][5:8], layers["h.0.bias"][:3]]
    assert np.array_equal(np.from_dlpack(joined.read("two")), expected)
    with pytest.raises(hoist.NotFoundError, match='no tensor "x"'):
        checkpoint.read("x")


def test_groups_and_dtypes_are_the_callers_to_choose(runtime, layers_file):
    groups = {"last": ["h.11.weight"], "biases": ["h.0.bias", "h.1.bias"]}
    model = runtime.load(layers_file, groups=groups, dtype="bf16", dtypes={"h.1.bias": "f32"})
    assert model.groups == ["last", "biases"]
    assert [weight.dtype for weight in model.lease(1).weights().values()] == ["bf16", "f32"]


def test_patches_add_to_a_clone_and_leave_the_base(runtime, layers, layers_file, tmp_path):
    up, down = np.ones((511, 1), np.float32), np.full((1, 512), 0.5, np.float32)
    save_file({"x.lora_B.weight": up, "x.lora_A.weight": down}, tmp_path / "lora.safetensors")
    adapter = hoist.Adapter(tmp_path / "lora.safetensors")
    assert adapter.keys() == ["x"]
    base = runtime.load(layers_file)
    clone = base.with_patches([hoist.Patch(adapter, 4, {"x": "h.2.weight"})])
    with clone.lease("h.2") as lease:
        assert lease["weight"].is_patched
        assert np.array_equal(on_host(lease["weight"]), layers["h.2.weight"] + 2)
    assert np.array_equal(on_host(base.lease("h.2")["weight"]), layers["h.2.weight"])


def test_models_evict_one_another(runtime, layers_file):
    device = runtime.device("sim")
    device.set_budget("25%")
    first, second = (runtime.load(layers_file, device, name=name) for name in "ab")
    for model, other in [(first, second), (second, first)]:
        runtime.prepare([model], full=True).wait()
        assert model.stats().resident_bytes == 12 * MIB
        assert other.stats().resident_bytes <= 4 * MIB
    assert device.reclaim("12MiB") >= 12 * MIB
    assert runtime.plan(layers_file, device, memory="12.5%").budget_bytes == 8 * MIB


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"memory": "100KiB"}, hoist.BudgetTooSmallError, "1.0 MiB"),
        ({"memory": "lots"}, ValueError, 'memory: .*"lots"'),
        ({"memory": -1}, ValueError, "memory: -1 is not from 0"),
        ({"memory": 1.5}, TypeError, "memory: expected an int, not float"),
        ({"priority": 256}, ValueError, "priority: 256 is not from 0 to 255"),
        ({"dtype": "f17"}, ValueError, "f17"),
        ({"role": "boss"}, ValueError, '"boss" is not one of main, text_encoder, decoder'),
        ({"order": "h.0"}, TypeError, "order: expected a sequence, not str"),
        ({"groups": {"g": ["nothing"]}}, hoist.NotFoundError, "nothing"),
        ({"device": "sim:9"}, hoist.NotFoundError, "sim:9"),
        ({"memroy": 1}, TypeError, "unexpected keyword argument 'memroy'"),
    ],
)
def test_a_wrong_option_is_named(runtime, layers_file, options, error, message):
    with pytest.raises(error, match=message):
        runtime.load(layers_file, **options)


def test_a_file_that_is_missing_or_broken_is_named(tmp_path):
    with pytest.raises(hoist.NotFoundError, match="absent"):
        hoist.Checkpoint.open(tmp_path / "absent")
    (tmp_path / "café.safetensors").write_bytes(b"\xff" * 64)
    with pytest.raises(hoist.BadFileError, match="café"):
        hoist.Checkpoint.open(tmp_path / "café.safetensors")
