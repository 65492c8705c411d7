"""Says how each streamed parameter is to be held."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import torch

import hoist
from hoist.torch._dtypes import FLOATS, from_name
from hoist.torch._groups import Group
from hoist.torch._inventory import Item
from hoist.torch._source import Entry

_PLAIN_FP8 = {"f8_e4m3fn": "float8_e4m3fn", "f8_e5m2": "float8_e5m2"}


def describe(
    items: Mapping[int, Item],
    groups: Sequence[Group],
    checkpoint: hoist.Checkpoint,
    runtime: hoist.Runtime,
) -> dict[int, Entry]:
    """Both mappings go by the id of the parameter."""
    homes = defaultdict(list)
    for index, group in sorted(enumerate(groups), key=lambda pair: len(pair[1].parameters)):
        for parameter in group.parameters:
            homes[id(parameter)].append(index)

    parents = {name: layout.parents for name, layout in runtime.layouts().items()}

    def entry_of(item: Item) -> Entry:
        stored = checkpoint.find(item.stored or "")
        assert stored is not None
        quantization = checkpoint.quantization_of(stored.name)
        layout = quantization.layout if quantization else _PLAIN_FP8.get(stored.dtype)
        return Entry(
            name=item.name,
            stored=stored.name,
            groups=tuple(homes[id(item.tensor)]),
            shape=item.tensor.shape,
            dtype=item.dtype,
            layouts=(layout, *parents.get(layout, ())) if layout else (),
            is_scaled=quantization is not None,
            is_as_stored=quantization is None and from_name(stored.dtype) == item.dtype,
        )

    return {key: entry_of(item) for key, item in items.items()}


def load_options(entries: Collection[Entry], held_as: torch.dtype | None) -> dict[str, Any]:
    """What makes Runtime.load give these dtypes and shapes, or else hold all in `held_as`."""
    floats = [entry for entry in entries if entry.dtype in FLOATS]
    if held_as is None and all(entry.is_as_stored for entry in entries):
        return {}
    commonest = Counter(entry.dtype for entry in floats).most_common(1)
    usual = commonest[0][0] if commonest else torch.float32
    return {
        "dtype": FLOATS[held_as or usual],
        "dtypes": {entry.stored: FLOATS[entry.dtype] for entry in floats if entry.dtype != usual},
        "shapes": {entry.stored: tuple(entry.shape) for entry in entries if entry.is_scaled},
    }
