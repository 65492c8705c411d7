"""The files that the manual's examples take for granted, and the names that its Python does."""

import json

import torch
from safetensors.torch import save_file
from torch import nn

from gpt2_example import save_tiny_model

WIDTH = 64


class MyModel(nn.Module):
    """Has the names that the examples lease. Only `up` and `c_fc` take part in a pass."""

    def __init__(self):
        super().__init__()
        self.h = nn.ModuleList(nn.ModuleDict({"mlp": self.mlp()}) for _ in range(4))
        self.h[0]["attn"] = nn.ModuleDict({"c_attn": nn.Linear(2304, 768, bias=False)})

    @staticmethod
    def mlp():
        return nn.ModuleDict({name: nn.Linear(WIDTH, WIDTH) for name in ("up", "c_fc")})

    def forward(self, x):
        for layer in self.h:
            x = layer.mlp.c_fc(layer.mlp.up(x))
        return x


def _save_adapters(folder):
    def pair(prefix):
        key = f"{prefix}h.0.mlp.up"
        shapes = {f"{key}.lora_A.weight": (2, WIDTH), f"{key}.lora_B.weight": (WIDTH, 2)}
        return {name: torch.randn(shape) for name, shape in shapes.items()}

    save_file(pair(""), folder / "style.safetensors")
    (peft := folder / "my-peft-folder").mkdir()
    save_file(pair("base_model.model."), peft / "adapter_model.safetensors")
    settings = {"peft_type": "LORA", "r": 2, "lora_alpha": 4}
    (peft / "adapter_config.json").write_text(json.dumps(settings))


def save_files(folder):
    (folder / "gpt2").mkdir()
    save_tiny_model(folder / "gpt2")
    # A folder that has the name of a model on the Hub is taken in its place.
    (folder / "openai-community").symlink_to(folder)

    save_file(MyModel().state_dict(), folder / "model.safetensors")
    (folder / "MODEL").symlink_to("model.safetensors")
    _save_adapters(folder)
    layers = ("time_embed", "blocks.0.linear", "final_layer.linear")
    flux = {f"{layer}.weight": torch.randn(WIDTH, WIDTH) for layer in layers}
    save_file(flux, folder / "flux.safetensors")

    (folder / "app.toml").write_text("host.threads = 2\n")
    (folder / "host.c").write_text(
        "#include <hoist/hoist.h>\nint main(void) { return hoistrt_version() == 0; }\n"
    )
    (folder / "main.cpp").write_text(
        '#include <hoist/units.hpp>\nint main() { return hoist::parse_size("0") != 0; }\n'
    )


class Scene:
    """For the Python of a page, in the working folder."""

    def names(self):
        return {}

    def afterwards(self):
        """Uses what the examples have only set up."""


class PyTorchScene(Scene):
    def names(self):
        from diffusers import AutoencoderKL, StableDiffusionPipeline, UNet2DConditionModel
        from transformers import CLIPTextModel

        classes = [AutoencoderKL, CLIPTextModel, StableDiffusionPipeline, UNet2DConditionModel]
        return {each.__name__: each for each in (*classes, MyModel)} | {
            "torch": torch,
            "tokens": torch.tensor([[1, 2, 3]]),
            "name": self.save_pipeline("stable-diffusion"),
            "latents": torch.zeros(1, 4, 8, 8, dtype=torch.bfloat16),
            "run_my_fp8_product": self.run_my_fp8_product,
        }

    @staticmethod
    def save_pipeline(folder):
        import diffusers
        import transformers

        small = {"block_out_channels": [32], "layers_per_block": 1}
        text = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1}
        diffusers.StableDiffusionPipeline(
            text_encoder=transformers.CLIPTextModel(transformers.CLIPTextConfig(**text)),
            unet=diffusers.UNet2DConditionModel(
                down_block_types=["DownBlock2D"],
                up_block_types=["UpBlock2D"],
                cross_attention_dim=32,
                **small,
            ),
            vae=diffusers.AutoencoderKL(**small),
            scheduler=diffusers.DDIMScheduler(steps_offset=1, clip_sample=False),
            **dict.fromkeys(["safety_checker", "feature_extractor"]),
            tokenizer=transformers.CLIPTokenizer(),
            requires_safety_checker=False,
        ).save_pretrained(folder)
        return folder

    @staticmethod
    def run_my_fp8_product(x, weight, scale, bias):
        print("run_my_fp8_product")
        return nn.functional.linear(x, weight.float() * scale, bias)

    def afterwards(self):
        import hoist.torch

        hoist.Checkpoint.open("model.safetensors").convert("fp8.safetensors", "float8_e4m3fn")
        with hoist.torch.offload(module := MyModel(), "fp8.safetensors", packed=True):
            module(torch.zeros(WIDTH))


def scene_of(page):
    return PyTorchScene() if page.path.stem == "pytorch" else Scene()
