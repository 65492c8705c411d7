"""A module's parameters and buffers, each with the stored tensor that fills it."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import nn
from torch.utils.dlpack import from_dlpack

import hoist
from hoist.torch._dtypes import from_name
from hoist.torch._names import quote_some
from hoist.torch._streamed import StreamedWeight


@dataclass
class Item:
    """One tensor, under all the names that are tied to it."""

    tensor: torch.Tensor
    kind: Literal["parameter", "buffer", "transient"]  # the last is in no state_dict
    slots: dict[str, tuple[dict[str, Any], str]]
    stored: str | None = None
    cast_to: torch.dtype | None = None
    host: torch.Tensor | None = None  # its data, if that is streamed from memory or was worked out

    @property
    def name(self) -> str:
        return next(iter(self.slots))

    @property
    def dtype(self) -> torch.dtype:
        return (
            self.cast_to if self.cast_to and self.tensor.is_floating_point() else self.tensor.dtype
        )


def list_items(root: nn.Module) -> list[Item]:
    items: dict[int, Item] = {}
    for path, module in root.named_modules(remove_duplicate=False):
        if isinstance(module, torch.jit.ScriptModule):
            raise hoist.UnsupportedError(f'"{path}" is TorchScript, which keeps its own weights')
        for table in (module._parameters, module._buffers):
            for key, tensor in table.items():
                if tensor is None:
                    continue
                name = f"{path}.{key}".removeprefix(".")
                if table is module._parameters:
                    _require_plain(name, tensor)
                    item = Item(tensor, "parameter", {})
                else:
                    is_saved = key not in module._non_persistent_buffers_set
                    item = Item(tensor, "buffer" if is_saved else "transient", {})
                items.setdefault(id(tensor), item).slots[name] = (table, key)
    return list(items.values())


def _require_plain(name: str, tensor: torch.Tensor) -> None:
    if isinstance(tensor, StreamedWeight):
        raise hoist.InvalidArgumentError(f'"{name}" is offloaded already; remove its handle first')
    if type(tensor) not in (nn.Parameter, torch.Tensor) or tensor.layout != torch.strided:
        raise hoist.UnsupportedError(
            f'"{name}" is a {type(tensor).__name__} of layout {tensor.layout}, but only plain, '
            "dense parameters can be streamed"
        )


def in_memory(items: list[Item]) -> hoist.Checkpoint:
    """The module's own parameters. Only those that are not dense and on the host are copied."""
    if empty := [item.name for item in items if item.tensor.is_meta]:
        raise hoist.NotFoundError(
            f"there is no checkpoint, and these are on the meta device: {quote_some(empty)}"
        )
    tensors = {}
    for item in items:
        if item.kind == "parameter":
            item.stored = item.name
            tensors[item.name] = item.host = item.tensor.detach().cpu().contiguous()
    return hoist.Checkpoint.from_memory(tensors)


def untie(items: list[Item], names: Mapping[str, str], checkpoint: hoist.Checkpoint) -> list[Item]:
    """Separates parameters that the module ties but the file has different values for."""

    def sample(stored: str) -> object:
        info = checkpoint.find(stored)
        assert info is not None
        if checkpoint.quantization_of(stored):
            return checkpoint.original_of(stored)
        count = math.prod(info.shape)
        part = min(count, 4096)
        pieces = [(stored, first, part) for first in (0, (count - part) // 2, count - part)]
        ends = checkpoint.with_joined({"(sample)": ((3 * part,), pieces)}).read("(sample)")
        return info.dtype, info.shape, tuple(from_dlpack(ends).view(torch.uint8).tolist())

    separated = []
    for item in items:
        present = [name for name in item.slots if name in names]
        if item.kind != "parameter" or len({names[name] for name in present}) < 2:
            continue
        twins = {sample(names[present[0]]): item}
        for name in present[1:]:
            key = sample(names[name])
            if key not in twins:
                twin = nn.Parameter(item.tensor.detach(), item.tensor.requires_grad)
                separated.append(twins.setdefault(key, Item(twin, item.kind, {})))
            table, slot = twins[key].slots[name] = item.slots.pop(name)
            table[slot] = twins[key].tensor
    return items + separated


def assign(
    items: list[Item], names: Mapping[str, str], checkpoint: hoist.Checkpoint, strict: bool
) -> None:
    """Finds each item's tensor, or says all that is missing or does not fit."""
    for item in items:
        if item.kind != "transient":
            item.stored = next((names[name] for name in item.slots if name in names), None)
    problems = list(_problems(items, checkpoint, strict))
    if problems:
        is_missing = problems[0].startswith("it lacks")
        error = hoist.NotFoundError if is_missing else hoist.InvalidArgumentError
        raise error(f"{checkpoint.path} does not fit the module: {'; '.join(problems)}")


def _problems(items: list[Item], checkpoint: hoist.Checkpoint, strict: bool) -> Iterator[str]:
    def is_needed(item: Item) -> bool:
        if item.host is not None:
            return False
        if item.kind == "transient":
            return item.tensor.is_meta
        # Older files lack this counter, and inference does not read it.
        return item.tensor.is_meta or (strict and not item.name.endswith("num_batches_tracked"))

    absent = [item for item in items if item.stored is None and is_needed(item)]
    if missing := [item.name for item in absent if item.kind != "transient"]:
        used = {item.stored for item in items}
        spare = [tensor.name for tensor in checkpoint.tensors if tensor.name not in used]
        hint = f" (it has the unused {quote_some(spare, 3)}; see names=)" if spare else ""
        yield f"it lacks {quote_some(missing)}{hint}"
        if strict:
            yield "if the file is not meant to have them, see strict=False"

    misfits = [found for item in items if (found := _misfit(item, checkpoint))]
    yield from misfits[:8]
    if len(misfits) > 8:
        yield f"and {len(misfits) - 8} more differ"

    if lost := [item.name for item in absent if item.kind == "transient"]:
        yield (
            f"no checkpoint holds the buffers {quote_some(lost)}, which are on the meta device; "
            "make the module under hoist.torch.empty_weights(), which leaves buffers real"
        )


def _misfit(item: Item, checkpoint: hoist.Checkpoint) -> str | None:
    stored = item.stored and checkpoint.find(item.stored)
    if not stored:
        return None
    shape, dtype = tuple(item.tensor.shape), from_name(stored.dtype)
    quantization = checkpoint.quantization_of(stored.name)
    stored_shape = (quantization or stored).shape
    # The core checks that the difference is the layout's padding.
    may_be_padded = (
        quantization
        and len(stored_shape) == len(shape) == 2
        and all(padded >= extent for padded, extent in zip(stored_shape, shape, strict=True))
    )
    if stored_shape != shape and not may_be_padded:
        return f'"{stored.name}" is {list(stored_shape)}, but "{item.name}" is {list(shape)}'

    if quantization:
        fits = item.kind == "parameter" and item.tensor.is_floating_point()
    elif item.kind == "buffer":
        fits = dtype is not None
    else:  # integers in place of floats are codes of an unknown quantization
        fits = dtype is not None and dtype.is_floating_point == item.tensor.is_floating_point()
    kind = quantization.layout if quantization else stored.dtype
    return None if fits else f'"{stored.name}" is {kind}, but "{item.name}" is {item.tensor.dtype}'
