"""Patched and quantized weights."""

import copy
import json

import pytest
import torch
from torch.nn import functional

import hoist
import hoist.torch
from towers import WIDTH, empty, site_fixture, state_of  # noqa: F401

pytestmark = pytest.mark.release_only

LAYERS = [f"blocks.{index}.up" for index in range(0, 12, 2)]


def make_lora(site, name):
    """Of small multiples of a power of two, so that their product is exact in any order."""
    factors = {}
    for layer in LAYERS:
        factors[f"base_model.model.{layer}.lora_A.weight"] = torch.randint(-4, 5, (2, WIDTH)) / 16
        factors[f"base_model.model.{layer}.lora_B.weight"] = (
            torch.randint(-4, 5, (2 * WIDTH, 2)) / 16
        )
    return site.save(factors, name), factors


@torch.no_grad()
def merged(module, factors, strength):
    module = copy.deepcopy(module)
    for layer in LAYERS:
        down, up = (factors[f"base_model.model.{layer}.lora_{half}.weight"] for half in "AB")
        weight = module.get_submodule(layer).weight
        weight += strength * (up @ down).to(weight.device)
    return module


def test_patches_are_switched_and_go_by_the_modules_names(site):
    (first, factors), (second, others) = make_lora(site, "first"), make_lora(site, "second")
    base, module = site.resident, empty()
    renamed = site.save({name.upper(): value for name, value in state_of(base).items()}, "upper")
    handle = site.offload(module, renamed, names=str.upper, patches=[first])
    for patches, expected in [
        (None, merged(base, factors, 1)),
        ([(hoist.Adapter(second), -0.5)], merged(base, others, -0.5)),
        ([], base),
        ([first], merged(base, factors, 1)),
    ]:
        if patches is not None:
            handle.patch(*patches)
        site.resident = expected
        site.check(module)
    handle.remove(load=True)
    site.check(module)


def test_an_adapter_for_another_model_is_refused_and_changes_nothing(site):
    module, handle = site.streamed()
    pair = {"x.lora_A.weight": torch.ones(1, 2), "x.lora_B.weight": torch.ones(2, 1)}
    with pytest.raises(hoist.NotFoundError, match=r'none of its keys.*"x"'):
        handle.patch(site.save(pair, "other"))
    site.check(module)


def quantize(site, layout):
    """Saves the Tower with packed layers, and leaves the resident one with their decoded values."""
    state = state_of(site.resident)
    for layer in LAYERS:
        weight = site.resident.get_submodule(layer).weight
        scale = weight.abs().max().detach() / 127
        codes = weight.detach() / scale
        codes = codes.round().to(torch.int8) if "int8" in layout else codes.to(torch.float8_e4m3fn)
        weight.data = codes.float() * scale
        marker = torch.tensor(list(json.dumps({"format": layout}).encode()), dtype=torch.uint8)
        parts = {"weight": codes, "weight_scale": scale, "comfy_quant": marker}
        state |= {f"{layer}.{suffix}": part for suffix, part in parts.items()}
    return site.save(state, layout)


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("layout", ["float8_e4m3fn", "int8_tensorwise"])
def test_a_quantized_checkpoint_is_held_packed_and_decoded_at_use(site, layout, packed):
    module = empty()
    handle = site.offload(module, quantize(site, layout), packed=packed)
    site.check(module)
    assert handle.stats().model_bytes < 0.85 * 3 * site.third


def test_a_gguf_file_decodes_as_its_own_library_does(site):
    gguf = pytest.importorskip("gguf")
    kind, path = gguf.GGMLQuantizationType.Q8_0, site.folder / "model.gguf"
    writer = gguf.GGUFWriter(path, "tower")
    for name, tensor in state_of(site.resident).items():
        if tensor.ndim == 1:
            writer.add_tensor(name, tensor.numpy())
            continue
        writer.add_tensor(name, blocks := gguf.quantize(tensor.numpy(), kind), raw_dtype=kind)
        site.resident.get_parameter(name).data.copy_(torch.tensor(gguf.dequantize(blocks, kind)))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    site.offload(module := empty(), path)
    site.check(module)


def test_a_packed_weight_goes_to_the_handlers_of_its_layout_unless_it_is_patched(site, monkeypatch):
    monkeypatch.setitem(hoist.torch._packed._handlers, functional.linear, [])
    module, asked = empty(), []
    handle = site.offload(module, quantize(site, "int8_tensorwise"), packed=True)

    @hoist.torch.register_handler(functional.linear, "quantized")
    def multiply(x, weight, bias):
        asked.append(weight.packing)
        assert weight.parts["weight"].dtype == torch.int8
        return functional.linear(x, weight.parts["weight"] * weight.parts["weight_scale"], bias)

    hoist.torch.register_handler(functional.linear, "int8_tensorwise")(
        lambda *_: asked.append("passed on") or NotImplemented
    )
    hoist.torch.register_handler(functional.linear, "gguf")(lambda *_: pytest.fail("not gguf"))
    site.check(module, passes=1)
    assert asked == ["passed on", "int8_tensorwise"] * len(LAYERS)

    file, factors = make_lora(site, "lora")
    handle.patch(file)
    site.resident = merged(site.resident, factors, 1)
    site.check(module)
    assert len(asked) == 2 * len(LAYERS)
