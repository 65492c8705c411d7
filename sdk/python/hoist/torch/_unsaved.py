"""Values that a checkpoint lacks, from the initializers of the module's own library."""

import logging
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import nn

from hoist.torch._inventory import Item
from hoist.torch._libraries import is_of_transformers
from hoist.torch._names import quote_some


def work_out_buffers(root: nn.Module, items: list[Item]) -> None:
    """Those that are never saved, and were made on the meta device."""
    lost = [item for item in items if item.kind == "transient" and item.tensor.is_meta]
    for path in {item.name.rpartition(".")[0] for item in lost}:
        owner = root.get_submodule(path)
        initialize = _buffer_initializer(root, path)
        if initialize is None:
            continue
        trials: list[dict[str, Any]] = []
        for filling in (0, 1):  # what is not worked out then differs
            with _restoring([owner._buffers]):
                for key, buffer in owner._buffers.items():
                    if buffer is not None:
                        owner._buffers[key] = torch.full_like(buffer, filling, device="cpu")
                initialize()
                trials.append(dict(owner._buffers))
        for item in lost:
            parent, _, key = item.name.rpartition(".")
            if parent == path and torch.equal(trials[0][key], trials[1][key]):
                item.host = trials[0][key]


def initialize_missing(
    root: Any, items: list[Item], found: Mapping[str, str], strict: bool
) -> None:
    """For transformers: what its class expects files to lack, and unless `strict`, the rest too."""
    if not is_of_transformers(root):
        return
    patterns = root._keys_to_ignore_on_load_missing or ()
    is_empty = all(each.is_meta for each in root.parameters())  # or initializers would do harm
    unexpected = []
    for item in items:
        if item.kind == "transient" or any(name in found for name in item.slots):
            continue
        is_expected = any(re.search(pattern, item.name) for pattern in patterns)
        if strict and not is_expected:
            continue
        if not item.tensor.is_meta:
            item.host = item.tensor.detach()
        elif is_empty:
            item.host = _initial_value(root, item)
            unexpected += [] if is_expected else [item.name]
    if unexpected:
        logging.getLogger("hoist").warning(
            "the checkpoint lacks %s, so these are newly initialized", quote_some(unexpected)
        )


def _initial_value(root: nn.Module, item: Item) -> torch.Tensor:
    table, key = item.slots[item.name]
    lineage = _lineage(root, item.name.rpartition(".")[0])
    with _restoring([table]), torch.no_grad():
        table[key] = nn.Parameter(torch.zeros_like(item.tensor, device="cpu"), False)
        for module in lineage:  # a parent may overrule its layers
            lineage[-1]._init_weights(module)
        return torch.Tensor.detach(table[key])


def _buffer_initializer(root: nn.Module, path: str) -> Callable[[], object] | None:
    lineage = _lineage(root, path)
    owner = lineage[0]
    if hasattr(owner, "init_non_persistent_buffers"):
        return partial(_as_timm, owner)
    if is_of_transformers(lineage[-1]) and all(each.is_meta for each in owner.parameters()):
        return partial(lineage[-1]._init_weights, owner)
    return None


def _as_timm(owner: Any) -> None:
    """It makes a buffer wherever some weight is, which it does not read."""
    tables = [each._parameters for each in owner.modules()]
    with _restoring(tables):
        for table in tables:
            for key, weight in table.items():
                if weight is not None and weight.is_meta:
                    table[key] = torch.zeros((), dtype=weight.dtype).expand(weight.shape)
        owner.init_non_persistent_buffers()


def _lineage(root: nn.Module, path: str) -> list[Any]:
    """A module and its parents, up to the nearest model of transformers."""
    lineage = [root.get_submodule(path)]
    while path and not is_of_transformers(lineage[-1]):
        path = path.rpartition(".")[0]
        lineage.append(root.get_submodule(path))
    return lineage


@contextmanager
def _restoring(tables: list[dict[str, Any]]) -> Iterator[None]:
    originals = [dict(table) for table in tables]
    try:
        yield
    finally:
        for table, original in zip(tables, originals, strict=True):
            table.update(original)
