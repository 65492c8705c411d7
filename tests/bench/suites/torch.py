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
# The page cache, tokens, turns and the target. More turns would take the suite past 45 s.
CASES = (("warm", 1, 11, 0.6), ("warm", 128, 5, 0.6), ("cold", 1, 7, 0.35), ("cold", 128, 3, 0.35))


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


def added_milliseconds(
    resident: Any, others: Mapping[str, Any], length: int, turns: int, before: Callable[[], None]
) -> tuple[float, list[float]]:
    """The resident model's time, and what each other adds to it in the same turn, as medians."""
    tokens = torch.arange(100, 100 + length)[None]

    def timed(model: Any) -> tuple[float, torch.Tensor]:
        start = time.perf_counter()
        logits = model(tokens).logits
        return (time.perf_counter() - start) * 1e3, logits

    bases: list[float] = []
    added: dict[str, list[float]] = {name: [] for name in others}
    for _ in range(turns):
        base, expected = timed(resident)
        bases.append(base)
        for name, model in others.items():
            if name == "streamed":  # which has filled its ring while the others ran
                before()
                model(tokens[:, :1])
            before()
            taken, logits = timed(model)
            added[name].append(taken - base)
            if name == "streamed":  # it reads on, which must not be at the next one's cost
                time.sleep(0.06)
            if name != "accelerate" and not torch.equal(logits, expected):
                sys.exit(f"torch: the logits of the {name} model differ from the resident one's")
    return statistics.median(bases), [statistics.median(each) for each in added.values()]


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
    hooked = hoist.torch.from_pretrained(GPT2LMHeadModel, folder, device="cpu")
    for model in (resident, peer, ours, hooked):
        model(torch.tensor([[100]]))

    base, (by_hooks,) = added_milliseconds(resident, {"hooked": hooked}, 1, 21, lambda: None)
    hoist.torch.handle_of(hooked).unload()
    report("hooks-1", by_hooks, base / 50, "2% of resident", "all resident")

    models = {"streamed": ours, "accelerate": peer}
    drop_from_cache(file)
    bring_into_cache(file)
    for cache, length, turns, target in CASES:
        before = (lambda: drop_from_cache(file)) if cache == "cold" else lambda: None
        base, (by_us, by_peer) = added_milliseconds(resident, models, length, turns, before)
        note = f"added to {base:.1f} ms; {budget >> 20} MiB each; target {target}"
        report(f"{cache}-{length}", by_us, by_peer, "accelerate", note)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(temporary)
