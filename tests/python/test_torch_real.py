"""Real checkpoints give the resident model's very bits, at a half and a third of their size."""

import json
import subprocess
import sys

import pytest
import torch
import transformers

import hoist
import hoist.torch
from download import download
from towers import aligned, empty, size_of

pytestmark = pytest.mark.release_only

TOKENS = torch.tensor([[464, 3139, 286, 4881, 318]])


def noise(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


def generated(model, inputs, **options):
    options |= {"max_new_tokens": 3, "return_dict_in_generate": True, "output_logits": True}
    result = model.generate(inputs, **options)
    return [result.sequences, *result.logits]


CASES = {
    "gpt2": ("AutoModelForCausalLM", lambda model: generated(model, TOKENS, pad_token_id=0)),
    "t5-small": ("T5ForConditionalGeneration", lambda model: generated(model, TOKENS)),
    "whisper-tiny": (
        "AutoModelForSpeechSeq2Seq",
        lambda model: generated(model, noise(1, 80, 3000), language="en"),
    ),
    "vit-base": ("AutoModelForImageClassification", lambda model: model(noise(1, 3, 224, 224))[:1]),
}


def budgets(resident):
    """Whisper's embedding alone is more than half of it."""
    leaves = (module for module in resident.modules() if not module._modules)
    least = max(map(size_of, leaves)) + 4096
    return sorted({max(size_of(resident) // parts, least) for parts in (2, 3)})


@torch.no_grad()
def check(resident, run, load):
    expected = run(resident)
    for memory in budgets(resident):
        with hoist.Runtime() as runtime:
            model = load(device="cpu", memory=memory, runtime=runtime)
            for ours, theirs in zip(run(model), expected, strict=True):
                assert torch.equal(ours, theirs)
            assert runtime.device("cpu").memory().peak_bytes <= memory


@pytest.mark.parametrize("name", CASES)
def test_a_model_of_transformers(name):
    cls, folder = getattr(transformers, CASES[name][0]), download(name)
    resident = aligned(cls.from_pretrained(folder))
    check(resident, CASES[name][1], lambda **o: hoist.torch.from_pretrained(cls, folder, **o))


def test_resnet():
    import timm
    from safetensors.torch import load_file

    file, resident = download("resnet18") / "model.safetensors", timm.create_model("resnet18")
    resident.load_state_dict(load_file(file))

    def load(**options):
        hoist.torch.offload(model := empty(timm.create_model, "resnet18"), file, **options)
        return model

    check(resident.eval(), lambda model: [model(noise(2, 3, 96, 96))], load)


@pytest.fixture(scope="module")
def pipeline(tmp_path_factory):
    """A folder, and the classes of the models in it."""
    import diffusers

    folder, shared = tmp_path_factory.mktemp("pipeline"), {"block_out_channels": (32, 64)}
    text = transformers.CLIPTextConfig(hidden_size=32, num_attention_heads=4, vocab_size=5000)
    torch.manual_seed(0)
    models = {
        "text_encoder": transformers.CLIPTextModel(text),
        "unet": diffusers.UNet2DConditionModel(
            down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
            up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
            cross_attention_dim=32,
            **shared,
        ),
        "vae": diffusers.AutoencoderKL(
            down_block_types=["DownEncoderBlock2D"] * 2,
            up_block_types=["UpDecoderBlock2D"] * 2,
            **shared,
        ),
    }
    for name, model in models.items():
        model.eval().save_pretrained(folder / name)
    return folder, models


def test_a_unet_of_diffusers(pipeline):
    folder, unet = pipeline[0], pipeline[1]["unet"]
    check(
        unet,
        lambda model: [model(noise(2, 4, 8, 8), 10, noise(2, 5, 32)).sample],
        lambda **o: hoist.torch.from_pretrained(type(unet), folder, subfolder="unet", **o),
    )


@torch.no_grad()
def test_encoder_unet_and_decoder_take_turns_in_one_budget(pipeline):
    def draw(text_encoder, unet, vae):
        text, latents = text_encoder(TOKENS).last_hidden_state, noise(1, 4, 8, 8)
        for step in (30, 20, 10):
            latents = latents - 0.1 * unet(latents, step, text).sample
        return vae.decode(latents).sample

    folder, residents = pipeline
    budget = sum(map(size_of, residents.values())) // 4
    with hoist.Runtime({"devices.cpu.memory": budget}) as runtime:
        options = {"device": "cpu", "runtime": runtime}
        models = {
            name: hoist.torch.from_pretrained(type(model), folder, subfolder=name, **options)
            for name, model in residents.items()
        }
        for _ in range(2):
            assert torch.equal(draw(**models), draw(**residents))
        assert runtime.device("cpu").memory().peak_bytes <= budget


PEAK = """
import json, re, sys, torch, transformers, hoist.torch
def status(key):
    return int(re.search(key + r":\\s+(\\d+)", open("/proc/self/status").read())[1]) << 10
cls, tokens = transformers.GPT2LMHeadModel, torch.tensor([[1, 2, 3]])
cls(transformers.GPT2Config(n_layer=1, n_embd=48)).generate(tokens, max_new_tokens=2)
open("/proc/self/clear_refs", "w").write("5")
before = status("VmRSS")
model = hoist.torch.from_pretrained(cls, sys.argv[1], device="cpu", memory="160MiB")
model.generate(tokens, max_new_tokens=6)
print(json.dumps(status("VmHWM") - before))
"""


def test_the_peak_of_the_process_shows_that_the_budget_holds():
    """GPT-2 has 475 MiB. Libraries, threads and activations get 40 MiB beside the budget."""
    output = subprocess.check_output([sys.executable, "-c", PEAK, download("gpt2")], timeout=120)
    assert 140 << 20 < json.loads(output) < 200 << 20
