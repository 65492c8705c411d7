"""How modules find their weights, and what is said when they cannot."""

import copy

import pytest
import torch
import transformers
from safetensors.torch import load_file

import hoist
import hoist.torch
from towers import Tower, aligned, empty, site_fixture, size_of, state_of  # noqa: F401

pytestmark = pytest.mark.release_only


def test_a_prefix_is_found_on_either_side(site):
    module = empty()
    site.offload(module, site.save(state_of(site.resident, "model.diffusion_model."), "longer"))
    site.check(module)
    outer = torch.nn.Sequential(empty())
    site.offload(outer, site.file)
    site.check(outer)


def test_two_prefixes_that_fit_must_be_chosen_between(site):
    file = site.save(state_of(Tower(), "ema.") | state_of(site.resident, "net."), "both")
    module = empty()
    with pytest.raises(hoist.InvalidArgumentError, match=r'"ema\.", "net\.".*prefix='):
        site.offload(module, file)
    site.offload(module, file, prefix="net")
    site.check(module)


def test_other_names_are_given_by_a_mapping_or_a_function(site):
    state = state_of(site.resident)
    module = empty()
    file = site.save({name.upper(): tensor for name, tensor in state.items()}, "upper")
    site.offload(module, file, names=str.upper).remove()
    state["wpe"] = state.pop("positions")
    site.offload(module, site.save(state, "one"), names={"positions": "wpe"})
    site.check(module)


def test_all_missing_and_misshapen_weights_are_named_and_the_module_is_untouched(site):
    state = state_of(site.resident)
    del state["blocks.3.up.bias"], state["gain"]
    state["blocks.7.up.weight"] = state["blocks.7.up.weight"].T
    state["positions"] = state["positions"].to(torch.int8)
    module = copy.deepcopy(site.resident)
    with pytest.raises(hoist.NotFoundError) as caught:
        site.offload(module, site.save(state, "bad"))
    for phrase in ('"blocks.3.up.bias"', '"gain"', "is [64, 128]", "is [128, 64]", "is i8"):
        assert phrase in str(caught.value)
    with pytest.raises(hoist.BudgetTooSmallError, match=r"budget|memory"):
        site.offload(module, site.file, memory="1KiB")
    site.check(copy.deepcopy(module))


def test_without_strictness_a_loaded_weight_may_be_absent(site):
    state = state_of(site.resident)
    del state["blocks.3.up.bias"]
    module, file = copy.deepcopy(site.resident), site.save(state, "partial")
    site.offload(module, file, strict=False)
    site.check(module)
    with pytest.raises(hoist.NotFoundError, match=r"blocks\.3\.up\.bias"):
        site.offload(empty(), file, strict=False)


def test_what_has_no_values_anywhere_is_named(site):
    # Once transformers has loaded a model, torch.device("meta") may no longer apply to linspace.
    module = Tower().to("meta")
    module.head.weight = module.embedding.weight  # which `to` has untied
    with pytest.raises(hoist.InvalidArgumentError, match=r'"ramp".*empty_weights'):
        site.offload(module, site.file)
    with pytest.raises(hoist.NotFoundError, match=r'no checkpoint.*"positions"'):
        site.offload(module, None)


@pytest.mark.parametrize("factor", [1, 2])
def test_a_tie_holds_unless_the_file_has_two_different_weights(site, factor):
    head = site.resident.head.weight = torch.nn.Parameter(factor * site.resident.head.weight)
    module = empty()
    site.offload(module, site.save(state_of(site.resident), "twice"))
    site.check(module)
    assert torch.equal(module.head.weight, head)
    assert (module.head.weight is module.embedding.weight) == (factor == 1)


@pytest.mark.parametrize("dtype", [torch.bfloat16, "f16"])
def test_a_dtype_gives_what_casting_the_module_does(site, dtype):
    module, handle = site.streamed(dtype=dtype)
    site.resident.to(torch.float16 if dtype == "f16" else dtype)
    site.check(module)
    assert handle.stats().model_bytes == size_of(site.resident)


@pytest.mark.parametrize(
    ("device", "error", "cause"),
    [
        ("xpu:0", hoist.UnsupportedError, "SYCL context"),
        ("sim", hoist.UnsupportedError, "cannot compute on the backend sim"),
        ("cuda:99", hoist.NotFoundError, "PyTorch sees"),
    ],
)
def test_a_device_that_the_two_cannot_share_is_refused(site, device, error, cause):
    with pytest.raises(error, match=cause):
        site.streamed(device=device)


def test_a_device_may_be_automatic_but_not_of_another_runtime(runtime):
    assert hoist.torch.torch_device("auto", runtime=runtime) == torch.device("cpu")
    with hoist.Runtime() as other, pytest.raises(ValueError, match="another runtime"):
        hoist.torch.torch_device(other.device("cpu"), runtime=runtime)


SMALL = {"vocab_size": 96, "hidden_size": 32, "num_attention_heads": 4, "num_hidden_layers": 4}
LANGUAGE_MODELS = {
    "llama": {"intermediate_size": 64, "tie_word_embeddings": True, **SMALL},
    "mixtral": {
        "intermediate_size": 16,
        "num_key_value_heads": 2,
        "num_local_experts": 12,
        **SMALL,
    },
}


@pytest.mark.parametrize("family", LANGUAGE_MODELS)
def test_from_pretrained_streams_shards_and_fuses_experts_without_writing(site, family):
    auto, folder = transformers.AutoModelForCausalLM, site.folder / family
    config = transformers.AutoConfig.for_model(family, **LANGUAGE_MODELS[family])
    auto.from_config(config, dtype=torch.bfloat16).save_pretrained(folder, max_shard_size="40KB")
    files = sorted(folder.iterdir())
    assert len(files) > 4

    resident = auto.from_pretrained(folder, attn_implementation="eager").to(site.device)
    model = hoist.torch.from_pretrained(
        auto,
        folder,
        device=site.device,
        memory=size_of(resident) // 2,
        runtime=site.runtime,
        attn_implementation="eager",
    )
    assert (model.dtype, model.device) == (torch.bfloat16, resident.device)
    assert model.config._attn_implementation == "eager"
    tokens = site.tokens % 96
    with torch.no_grad():
        assert torch.equal(model(tokens).logits, resident(tokens).logits)
    assert torch.equal(*(each.generate(tokens, max_new_tokens=4) for each in (model, resident)))
    assert hoist.torch.handle_of(model).plan().streamed_bytes > 0
    assert sorted(folder.iterdir()) == files
    with pytest.raises(hoist.UnsupportedError, match="load=True"):
        model.save_pretrained(site.folder / "copy")


@torch.no_grad()
def test_a_model_of_transformers_may_be_empty_in_other_libraries_ways(site):
    from accelerate import init_empty_weights

    config = transformers.LlamaConfig(**LANGUAGE_MODELS["llama"])
    resident = transformers.LlamaForCausalLM(config).eval().to(site.device)
    file, tokens = site.save(state_of(resident), "llama"), site.tokens % 96
    for emptiness in (torch.device("meta"), init_empty_weights()):
        with emptiness:
            model = transformers.LlamaForCausalLM(config).eval()
        site.offload(model, file)
        assert torch.equal(model(tokens).logits, resident(tokens).logits)


@torch.no_grad()
def test_weights_that_a_library_keeps_in_f32_stay_so(site):
    cls, folder = transformers.T5EncoderModel, site.folder / "t5"
    config = transformers.T5Config(vocab_size=100, d_model=32, d_kv=8, d_ff=64, num_layers=3)
    cls(config).save_pretrained(folder)
    resident = aligned(cls.from_pretrained(folder, dtype=torch.float16)).to(site.device)
    model = hoist.torch.from_pretrained(
        cls, folder, dtype=torch.float16, device=site.device, runtime=site.runtime
    )
    dtypes = [[weight.dtype for weight in each.parameters()] for each in (model, resident)]
    assert dtypes[0] == dtypes[1]
    assert set(dtypes[0]) == {torch.float16, torch.float32}
    assert torch.equal(model(site.tokens)[0], resident(site.tokens)[0])


@torch.no_grad()
def test_what_a_class_expects_its_files_to_lack_is_worked_out(site):
    """Marian's positions are parameters that are never saved."""
    cls, folder = transformers.MarianMTModel, site.folder / "marian"
    ids = {"pad_token_id": 0, "decoder_start_token_id": 0}
    layers = {"encoder_layers": 1, "decoder_layers": 1}
    cls(transformers.MarianConfig(vocab_size=100, d_model=32, **layers, **ids)).save_pretrained(
        folder
    )
    state = load_file(folder / "model.safetensors")
    site.save({k: v for k, v in state.items() if k != "final_logits_bias"}, "marian/model")
    resident = aligned(cls.from_pretrained(folder)).to(site.device)
    model = hoist.torch.from_pretrained(cls, folder, device=site.device, runtime=site.runtime)
    inputs = {"input_ids": site.tokens, "decoder_input_ids": site.tokens}
    assert torch.equal(model(**inputs).logits, resident(**inputs).logits)


@torch.no_grad()
def test_without_strictness_transformers_initializes_what_is_missing(site, caplog):
    auto, folder = transformers.AutoModel, site.folder / "roberta"
    config = transformers.RobertaConfig(intermediate_size=32, **SMALL)
    transformers.RobertaForMaskedLM(config).save_pretrained(folder)
    options = {"device": site.device, "runtime": site.runtime}
    with pytest.raises(hoist.NotFoundError, match=r"pooler\.dense\.weight.*strict=False"):
        hoist.torch.from_pretrained(auto, folder, **options)
    model = hoist.torch.from_pretrained(auto, folder, strict=False, **options)
    assert '"pooler.dense.bias", so these are newly initialized' in caplog.text
    assert model.pooler.dense.weight.std().item() == pytest.approx(config.initializer_range, 0.2)
    resident, tokens = aligned(auto.from_pretrained(folder)).to(site.device), site.tokens % 96
    assert torch.equal(model(tokens)[0], resident(tokens)[0])


@torch.no_grad()
def test_buffers_that_timm_makes_beside_its_weights_are_worked_out(site):
    from timm.models import SwinTransformer

    def swin():
        return SwinTransformer(32, embed_dim=8, depths=[2], num_heads=[2], window_size=4).eval()

    resident, module = swin().to(site.device), empty(swin)
    site.offload(module, site.save(state_of(resident), "swin"))
    image = torch.randn(1, 3, 32, 32, device=site.device)
    assert torch.equal(module(image), resident(image))


def test_saved_buffers_get_the_dtype_that_diffusers_gives_them(site):
    from diffusers import SD3Transformer2DModel as Model

    Model(num_layers=1, num_attention_heads=1, caption_projection_dim=64).save_pretrained(
        folder := site.folder / "sd3"
    )
    models = (
        Model.from_pretrained(folder, torch_dtype=torch.bfloat16),
        hoist.torch.from_pretrained(
            Model, folder, dtype=torch.bfloat16, device=site.device, runtime=site.runtime
        ),
    )
    theirs, ours = ({k: v.dtype for k, v in each.state_dict().items()} for each in models)
    assert ours == theirs


def test_from_pretrained_holds_weights_in_the_dtype_that_the_core_chooses(site):
    cls, folder = transformers.LlamaModel, site.folder / "encoder"
    (resident := cls(transformers.LlamaConfig(**LANGUAGE_MODELS["llama"]))).save_pretrained(folder)
    model = hoist.torch.from_pretrained(
        cls, folder, dtype="auto", role="text_encoder", device="cpu", runtime=site.runtime
    )
    # docs/policy.md: on the CPU a text encoder is held in f16, and all is computed in f32.
    assert hoist.torch.handle_of(model).stats().model_bytes == size_of(resident) // 2
    assert model(site.tokens.cpu() % 96)[0].dtype == torch.float32


def test_from_pretrained_says_what_it_cannot_load(tmp_path):
    auto = transformers.AutoModel
    with pytest.raises(hoist.NotFoundError, match="is no folder"):
        hoist.torch.from_pretrained(auto, tmp_path / "absent")
    transformers.GPT2Config().save_pretrained(tmp_path)
    with pytest.raises(hoist.NotFoundError, match=r"neither model\.safetensors"):
        hoist.torch.from_pretrained(auto, tmp_path)
    with pytest.raises(hoist.InvalidArgumentError, match="device_map"):
        hoist.torch.from_pretrained(auto, tmp_path, device_map="auto")
    with pytest.raises(TypeError, match="Tower is no model class"):
        hoist.torch.from_pretrained(Tower, tmp_path)
