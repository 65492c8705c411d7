"""Adapters, whose keys may follow either the module's names or the checkpoint's."""

from collections import Counter
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import TypeAlias

import hoist
from hoist.torch._names import plain, quote_some

_AdapterLike: TypeAlias = hoist.Adapter | str | PathLike[str]
PatchLike: TypeAlias = hoist.Patch | _AdapterLike | tuple[_AdapterLike, float]


def resolve_patches(patches: Sequence[PatchLike], stored: Mapping[str, str]) -> list[hoist.Patch]:
    """`stored` leads from the module's names to the checkpoint's."""
    if isinstance(patches, str | PathLike):
        patches = [patches]
    known = {plain(name): target for name, target in stored.items()}
    return [each if isinstance(each, hoist.Patch) else _patch(each, known) for each in patches]


def _patch(given: _AdapterLike | tuple[_AdapterLike, float], known: dict[str, str]) -> hoist.Patch:
    source, strength = given if isinstance(given, tuple) else (given, 1.0)
    adapter = source if isinstance(source, hoist.Adapter) else hoist.Adapter(source)
    key_map = {}
    for key in adapter.keys():  # noqa: SIM118 - it is no dict
        name = key.removeprefix("base_model.model.")
        if target := known.get(name) or known.get(f"{name}.weight"):
            key_map[key] = target
    return hoist.Patch(adapter, strength, key_map)


def require_matches(model: hoist.Model, patches: Sequence[hoist.Patch]) -> None:
    """The core warns of keys that match nothing. An adapter with no others is a mistake."""
    unmatched = Counter(model.unmatched_keys)
    given = Counter(key for patch in patches for key in patch.adapter.keys())  # noqa: SIM118
    for patch in patches:
        keys = patch.adapter.keys()
        if keys and all(unmatched[key] == given[key] for key in keys):
            raise hoist.NotFoundError(
                f"{patch.adapter.path}: none of its keys names a weight of the module: "
                f"{quote_some(keys, 3)}; is the adapter for this model?"
            )
