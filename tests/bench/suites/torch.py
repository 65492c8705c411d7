"""GPT-2 on the CPU with half its weights resident: what Hoist and accelerate add to a pass.

Both stream from the same file. accelerate keeps the embeddings and three blocks, and Hoist's whole
budget, its ring included, is as many bytes. Python must run this with -P, or it would be `torch`.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from transformers import GPT2LMHeadModel
from transformers.utils import logging

import hoist.torch

FETCH = Path(__file__).resolve().parents[3] / "tools" / "lib" / "fetch-model"
RESIDENT_BLOCKS = 3


def own_memory(model: Any) -> Any:
    """transformers leaves weights in the mapped file, which would keep it in the page cache."""
    for weight in model.parameters():
        if not weight.is_meta:
            weight.data = weight.data.clone()
    return model


def with_accelerate(folder: Path, scratch: str) -> Any:
    places = {f"transformer.h.{i}": "cpu" if i < RESIDENT_BLOCKS else "disk" for i in range(12)}
    places |= {f"transformer.{name}": "cpu" for name in ("wte", "wpe", "drop", "ln_f")}
    places["lm_head"] = "cpu"
    model = GPT2LMHeadModel.from_pretrained(folder, device_map=places, offload_folder=scratch)
    return own_memory(model)


def drop_from_cache(file: Path) -> None:
    with file.open("rb") as opened:
        os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def bring_into_cache(file: Path) -> None:
    with file.open("rb", buffering=0) as opened:
        block = bytearray(1 << 20)
        while opened.readinto(block):
            pass


def median_milliseconds(
    models: Mapping[str, Any], length: int, turns: int, passes: int, before: Callable[[], None]
) -> dict[str, float]:
    """The models take turns of several passes. A turn's first starts rested, and is left out."""
    tokens = torch.arange(100, 100 + length)[None]
    expected = models["resident"](tokens).logits
    times: dict[str, list[float]] = {name: [] for name in models}
    for _ in range(turns):
        for name, model in models.items():
            for count in range(1 + passes):
                if name != "resident":
                    before()
                start = time.perf_counter()
                logits = model(tokens).logits
                times[name] += [(time.perf_counter() - start) * 1e3] * (count > 0)
            if name != "accelerate" and not torch.equal(logits, expected):
                sys.exit(f"torch: the logits of {name} differ from the resident model's")
    return {name: statistics.median(each) for name, each in times.items()}


def report(case: str, ours: float, peer: float, peer_name: str, note: str) -> None:
    row = {"case": case, "unit": "ms", "hoist": ours, "peer": peer}
    print(json.dumps(row | {"peer_name": peer_name, "note": note}), flush=True)


@torch.no_grad()
def main(scratch: str) -> None:
    logging.disable_progress_bar()
    folder = Path(subprocess.check_output([FETCH, "gpt2"], text=True).removesuffix("\n"))
    file = folder / "model.safetensors"
    resident = own_memory(GPT2LMHeadModel.from_pretrained(folder))
    peer = with_accelerate(folder, scratch)
    budget = sum(weight.nbytes for weight in peer.parameters() if not weight.is_meta)
    ours = hoist.torch.from_pretrained(GPT2LMHeadModel, folder, device="cpu", memory=budget)
    models = {"resident": resident, "hoist": ours, "accelerate": peer}

    for cache, target in (("warm", 0.6), ("cold", 0.35)):
        drop_from_cache(file)
        bring_into_cache(file)
        before = (lambda: drop_from_cache(file)) if cache == "cold" else lambda: None
        for length, turns, passes in ((1, 4, 5), (128, 3, 2)):
            times = median_milliseconds(models, length, turns, passes, before)
            base = times["resident"]
            note = f"added to {base:.1f} ms; {budget >> 20} MiB each; target {target}"
            added = (times["hoist"] - base, times["accelerate"] - base)
            report(f"{cache}-{length}", *added, "accelerate", note)

    hooked = hoist.torch.from_pretrained(GPT2LMHeadModel, folder, device="cpu")
    times = median_milliseconds({"resident": resident, "hooked": hooked}, 1, 20, 2, lambda: None)
    added_by_hooks = times["hooked"] - times["resident"]
    report("hooks-1", added_by_hooks, times["resident"] / 50, "2% of resident", "all resident")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(temporary)
