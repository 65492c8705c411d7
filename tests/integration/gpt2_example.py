"""Runs hoist-gpt2, and asks transformers what it should have said."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

import torch
from transformers import GPT2LMHeadModel, GPT2Tokenizer

ON_CPU = ("--device", "cpu")
# Freed memory is poisoned by default, so a kernel that runs too early or too late reads nonsense.
ON_JITTERY_SIM = (
    *("--device", "sim"),
    *("--set", "backends.sim.jitter=200us"),
    *("--set", "backends.sim.bandwidth=20GB/s"),
)
DEVICES = {"cpu": ON_CPU, "sim": ON_JITTERY_SIM}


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
