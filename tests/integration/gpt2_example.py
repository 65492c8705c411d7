"""Runs hoist-gpt2, and asks transformers what it should have said."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

import torch
from tokenizers import ByteLevelBPETokenizer
from transformers import GPT2Config, GPT2LMHeadModel, GPT2Tokenizer

ON_CPU = ("--device", "cpu")
# Freed memory is poisoned by default, so a kernel that runs too early or too late reads nonsense.
ON_JITTERY_SIM = (
    *("--device", "sim"),
    *("--set", "backends.sim.jitter=200us"),
    *("--set", "backends.sim.bandwidth=20GB/s"),
)
DEVICES = {"cpu": ON_CPU, "sim": ON_JITTERY_SIM}

PROMPT = "the hoist lifts the café's roof"
CONTEXT = 48


def save_tiny_model(folder, **settings):
    tokenizer = ByteLevelBPETokenizer()
    tokenizer.train_from_iterator(
        [PROMPT, "a heavy load is lifted one layer at a time"],
        min_frequency=1,
        special_tokens=["<|endoftext|>"],
        show_progress=False,
    )
    tokenizer.save_model(str(folder))

    sizes = {"n_embd": 64, "n_head": 4, "n_layer": 6, "n_inner": 192, "n_positions": CONTEXT}
    vocabulary = {"vocab_size": tokenizer.get_vocab_size(), "bos_token_id": 0, "eos_token_id": 0}
    torch.manual_seed(1)
    model = GPT2LMHeadModel(GPT2Config(**sizes, **vocabulary, **settings))
    # Biases start at 0 and gains at 1, which would hide a kernel that mixes them up.
    for parameter in model.parameters():
        parameter.data += 0.2 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    (folder / "generation_config.json").unlink()
    return folder


@dataclass
class Example:
    program: Path

    def run(self, *arguments):
        command = [self.program, *arguments]
        return subprocess.run(command, capture_output=True, timeout=300, check=False)

    def generate(self, folder, prompt, tokens, *flags):
        result = self.run(folder, "--prompt", prompt, "--tokens", str(tokens), "--json", *flags)
        assert (result.returncode, result.stderr.decode()) == (0, ""), result.stderr
        return json.loads(result.stdout.decode())

    def refusal(self, *arguments):
        """The one line with which it ends, with status 2."""
        result = self.run(*arguments)
        assert (result.returncode, result.stdout) == (2, b""), result.stderr
        (message,) = result.stderr.decode().splitlines()
        return message


class Reference:
    def __init__(self, folder):
        self.tokenizer = GPT2Tokenizer.from_pretrained(folder)
        self.model = GPT2LMHeadModel.from_pretrained(folder, dtype=torch.float32).eval()

    def generate(self, prompt, tokens):
        """The fields that hoist-gpt2's JSON must have."""
        inputs = self.tokenizer(prompt, return_tensors="pt")
        prompt_ids = inputs.input_ids[0].tolist()
        output = self.model.generate(**inputs, max_new_tokens=tokens, do_sample=False)
        new_ids = output[0, len(prompt_ids) :].tolist()
        text = self.tokenizer.decode(new_ids)
        return {"prompt_token_ids": prompt_ids, "token_ids": new_ids, "text": text}


def assert_agrees(result, expected):
    for key, value in expected.items():
        assert result[key] == value, f"{key} is {result[key]!r}, and transformers has {value!r}"
