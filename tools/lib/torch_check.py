"""The PyTorch part of hardware-check: a Llama resident, under Hoist, and under accelerate.

It has Llama 3.2 3B's architecture and random weights, so nothing is downloaded. Prints a JSON list
with one object a line, and fails if Hoist's logits are not the resident model's.
"""

import argparse
import gc
import json
import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from transformers import LlamaConfig, LlamaForCausalLM
from transformers.utils import logging

import hoist
import hoist.torch

LAYER_BYTES = 202_000_000


def size_of(module: torch.nn.Module) -> int:
    return sum(weight.nbytes for weight in module.parameters())


def make_llama(device: torch.device, is_quick: bool) -> Any:
    """With fewer layers on a card that could not hold it."""
    width = 8 if is_quick else 128
    free = torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else 4 << 30
    config = LlamaConfig(
        vocab_size=1002 * width,
        hidden_size=24 * width,
        intermediate_size=64 * width,
        num_hidden_layers=28 if is_quick else min(28, free // 2 // LAYER_BYTES),
        num_attention_heads=24,
        num_key_value_heads=8,
        max_position_embeddings=8192,
        tie_word_embeddings=True,
    )
    torch.manual_seed(0)
    with device:
        return LlamaForCausalLM._from_config(config, dtype=torch.bfloat16).eval()


class Trial:
    def __init__(self, device: torch.device, is_quick: bool) -> None:
        self.device = device
        self.is_gpu = device.type == "cuda"
        self.passes = 1 if is_quick else 5
        self.prompts = [
            torch.randint(1000, (1, length), device=device)
            for length in (1, 16 if is_quick else 8192)
        ]
        self.expected: dict[int, torch.Tensor] = {}

    def rows(
        self, model: Any, case: str, own: hoist.Device | None = None
    ) -> Iterator[dict[str, Any]]:
        """Each time is the median of passes that follow one another, after as many to settle."""
        for tokens in self.prompts:
            gc.collect()
            if self.is_gpu:
                torch.cuda.reset_peak_memory_stats(self.device)
            times = []
            for _ in range(2 * self.passes):
                start = time.perf_counter()
                logits = model(tokens, use_cache=False, logits_to_keep=1).logits.cpu()
                times.append((time.perf_counter() - start) * 1e3)
            peak = torch.cuda.max_memory_allocated(self.device) if self.is_gpu else 0
            yield {
                "case": case,
                "tokens": tokens.numel(),
                "ms": round(statistics.median(times[self.passes :]), 1),
                "peak_mib": (peak + (own.memory().peak_bytes if own else 0)) >> 20,
                "exact": torch.equal(logits, self.expected.setdefault(tokens.numel(), logits)),
            }


def with_accelerate(folder: Path, device: torch.device, layers: int, kept: int) -> Any:
    """The first layers stay on the device, and the others rest where accelerate is fastest."""
    here, away = (device.index, "cpu") if device.type == "cuda" else ("cpu", "disk")
    places = {f"model.layers.{i}": here if i < kept else away for i in range(layers)}
    places |= dict.fromkeys(
        ("model.embed_tokens", "model.norm", "model.rotary_emb", "lm_head"), here
    )
    return LlamaForCausalLM.from_pretrained(
        folder, device_map=places, offload_folder=folder / "spill"
    )


@torch.no_grad()
def measure(device_id: str, folder: Path, is_quick: bool) -> Iterator[dict[str, Any]]:
    with hoist.Runtime() as runtime:
        device = hoist.torch.torch_device(runtime.device(device_id))
    trial, resident = Trial(device, is_quick), make_llama(device, is_quick)
    resident.save_pretrained(folder)
    total, layers, layer = (
        size_of(resident),
        len(resident.model.layers),
        size_of(resident.model.layers[0]),
    )
    del resident
    resident = LlamaForCausalLM.from_pretrained(folder).to(device)
    yield from trial.rows(resident, f"resident, {total >> 20} MiB")
    del resident

    rest = total - layers * layer
    for share, parts in (("all", 1), ("half", 2), ("a third", 3)):
        kept = round((total / parts - rest) / layer)
        gc.collect()
        torch.cuda.empty_cache()
        with hoist.Runtime() as runtime:
            own = runtime.device(device_id)
            memory = rest + kept * layer if parts > 1 else None
            ours = hoist.torch.from_pretrained(LlamaForCausalLM, folder, device=own, memory=memory)
            yield from trial.rows(ours, f"Hoist, {share}", own)
        if parts > 1:
            yield from trial.rows(
                with_accelerate(folder, device, layers, kept), f"accelerate, {share}"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device")
    parser.add_argument("folder", type=Path, help="for the checkpoint, which takes 6 GiB")
    parser.add_argument("--quick", action="store_true", help="a model too small to measure")
    arguments = parser.parse_args()
    logging.disable_progress_bar()
    rows = list(measure(arguments.device, arguments.folder, arguments.quick))
    print("[\n" + ",\n".join(map(json.dumps, rows)) + "\n]")
    if wrong := [row["case"] for row in rows if "Hoist" in row["case"] and not row["exact"]]:
        sys.exit(f"the logits differ from the resident model's: {wrong[0]}")


if __name__ == "__main__":
    main()
