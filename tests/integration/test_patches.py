"""Patched weights against PEFT's merged ones, and `hoist run --patch`."""

import copy
import json
import zlib

import numpy as np
import peft
import pytest
import torch
from safetensors.numpy import save_file as save_arrays
from safetensors.torch import save_file
from torch import nn
from transformers.pytorch_utils import Conv1D

from conftest import Command

EVERYWHERE = {"target_modules": ["wte", "conv", "point", "q", "v", "up"]}
CONFIGS = {
    "plain": EVERYWHERE | {"r": 4, "lora_alpha": 6},
    "patterns": EVERYWHERE
    | {
        "r": 3,
        "use_rslora": True,
        "rank_pattern": {"v": 5},
        "alpha_pattern": {r"^h\.[12]\.q": 20, "h.3.up": 1},
    },
    "bias": {"target_modules": ["q", "up"], "lora_bias": True, "lora_alpha": 3},
    "fan_in_fan_out": {"target_modules": ["c_attn", "c_proj"], "fan_in_fan_out": True},
}


def tiny_model(dtype):
    def block():
        linear = {"q": nn.Linear(32, 32), "v": nn.Linear(32, 32), "up": nn.Linear(32, 80)}
        return nn.ModuleDict(linear | {"c_attn": Conv1D(96, 32), "c_proj": Conv1D(32, 32)})

    torch.manual_seed(1)
    parts = {"wte": nn.Embedding(50, 32), "conv": nn.Conv2d(3, 8, 3), "point": nn.Conv2d(8, 5, 1)}
    return nn.ModuleDict(parts | {"h": nn.ModuleList(block() for _ in range(8))}).to(dtype)


def merge_with_peft(model, config, folder):
    """Saves a random adapter in `folder`, and returns the model with it merged."""
    wrapped = peft.get_peft_model(copy.deepcopy(model), peft.LoraConfig(**config))
    for name, parameter in wrapped.named_parameters():
        if "lora_" in name:
            nn.init.normal_(parameter, std=0.2)
    wrapped.save_pretrained(folder, save_embedding_layers=False)
    return wrapped.merge_and_unload()


@pytest.fixture
def read_patched(build_dir, tmp_path):
    def read(model, device, budget, *patches):
        stored = model.state_dict()
        save_file(stored, tmp_path / "model.safetensors")
        program = Command(build_dir / "bin" / "hoist-read-patched")
        program(tmp_path / "model.safetensors", device, budget, tmp_path, *patches)
        return {
            name: torch.frombuffer(
                bytearray((tmp_path / name).read_bytes()), dtype=like.dtype
            ).reshape(like.shape)
            for name, like in stored.items()
        }

    return read


@pytest.mark.parametrize("config", CONFIGS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=["f32", "bf16"])
def test_patched_weights_equal_those_that_peft_merges(read_patched, tmp_path, config, dtype):
    model = tiny_model(dtype)
    # PEFT rounds some products to the weight's type before it adds them, so it merges in f32.
    merged = merge_with_peft(copy.deepcopy(model).float(), CONFIGS[config], tmp_path / "lora")
    assert not torch.allclose(
        *(nn.utils.parameters_to_vector(m.parameters()).float() for m in (model, merged))
    )

    for device, budget in [("cpu", "16MiB"), ("sim", "128KiB")]:
        found = read_patched(model, device, budget, tmp_path / "lora", 1)
        torch.testing.assert_close(
            {name: weight.float() for name, weight in found.items()},
            dict(merged.state_dict()),
            rtol=torch.finfo(dtype).eps / 2,
            atol=1e-6,
        )


def test_a_stack_equals_merging_one_after_another(read_patched, tmp_path):
    model = tiny_model(torch.float32)
    first = merge_with_peft(model, CONFIGS["patterns"], tmp_path / "first")
    second = merge_with_peft(first, CONFIGS["plain"], tmp_path / "second")
    stack = [tmp_path / "first", 1, tmp_path / "second", 1.5, tmp_path / "second", -0.5]
    found = read_patched(model, "sim", "128KiB", *stack)
    torch.testing.assert_close(found, dict(second.state_dict()), rtol=0, atol=2e-6)


@pytest.fixture
def kohya(tmp_path):
    """A file whose product, before any strength, is 1 for each element of h.3.weight."""
    tensors = {}
    for key in ("lora_unet_h_3", "lora_te_other"):
        tensors[f"{key}.lora_down.weight"] = np.ones((4, 512), np.float16)
        tensors[f"{key}.lora_up.weight"] = np.ones((511, 4), np.float16)
        tensors[f"{key}.alpha"] = np.array(1, np.float32)
    save_arrays(tensors, tmp_path / "style:v2.safetensors")
    return tmp_path / "style:v2.safetensors"


@pytest.mark.parametrize("device", ["cpu", "sim"])
def test_run_applies_patches_and_warns_of_unmatched_keys(hoist, layers, layers_file, kohya, device):
    flags = ["--device", device, "--memory", "4MiB", "--verify", "--json"]
    result = hoist("run", layers_file, *flags, "--patch", kohya, "--patch", f"{kohya}:-0.25")
    assert result.stderr.startswith("hoist: warning: ")
    assert "lora_te_other" in result.stderr

    expected = layers | {"h.3.weight": layers["h.3.weight"] + np.float32(0.75)}
    report = json.loads(result.stdout)
    assert report["unmatched_keys"] == ["lora_te_other"] * 2
    found = {tensor["name"]: tensor["crc32"] for tensor in report["tensors"]}
    assert found == {name: zlib.crc32(weight.tobytes()) for name, weight in expected.items()}


@pytest.mark.parametrize(
    ("ending", "message"), [(":strong", "strength"), (":nan", "strength"), (".gone", "no such")]
)
def test_run_refuses_a_bad_patch(hoist, layers_file, kohya, ending, message):
    assert message in hoist.error("run", layers_file, "--device=cpu", f"--patch={kohya}{ending}")
