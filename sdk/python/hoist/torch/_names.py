"""Finds the tensors of a checkpoint that a module's names mean."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import TypeAlias

import hoist

Renaming: TypeAlias = Mapping[str, str] | Callable[[str], str]


def quote_some(names: Sequence[str], most: int = 8) -> str:
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(f'"{name}"' for name in names[:most]) + rest


def plain(name: str) -> str:
    """Without the level that torch.compile adds."""
    return name.replace("_orig_mod.", "")


def match_names(
    wanted: Collection[str],
    checkpoint: hoist.Checkpoint,
    prefix: str | None,
    renaming: Renaming | None,
) -> dict[str, str]:
    """From those of `wanted` that the checkpoint has to their names in it.

    A mapping gives whole names for some, and a function gives all of them, after `prefix`.
    """
    if callable(renaming):
        named, rest = {name: (prefix or "") + renaming(plain(name)) for name in wanted}, []
    else:
        given = renaming or {}
        named = {name: given[plain(name)] for name in wanted if plain(name) in given}
        rest = [name for name in wanted if name not in named]
    if prefix is None:
        dropped, prefix = _guess_prefixes([plain(name) for name in wanted], checkpoint)
    else:
        dropped, prefix = "", prefix and prefix.removesuffix(".") + "."
    for name in rest:
        named[name] = name if not prefix and name in checkpoint else ""
        named[name] = named[name] or prefix + plain(name).removeprefix(dropped)
    return {name: stored for name, stored in named.items() if stored in checkpoint}


def _splits(name: str) -> Iterator[tuple[str, str]]:
    yield "", name
    yield from ((name[: i + 1], name[i + 1 :]) for i, letter in enumerate(name) if letter == ".")


def _guess_prefixes(names: Collection[str], checkpoint: hoist.Checkpoint) -> tuple[str, str]:
    """What to take off the names, or to put before them, so that the most are found."""
    wanted, stored = set(names), {tensor.name for tensor in checkpoint.tensors}
    votes = Counter(("", head) for name in stored for head, tail in _splits(name) if tail in wanted)
    votes.update(
        (head, "") for name in wanted for head, tail in _splits(name) if head and tail in stored
    )
    most = max(votes.values(), default=0)
    if votes["", ""] == most:
        return "", ""
    best = sorted(choice for choice, count in votes.items() if count == most)
    if len(best) == 1:
        return best[0]
    if any(dropped for dropped, _ in best):
        return "", ""
    raise hoist.InvalidArgumentError(
        f"{checkpoint.path}: the module's weights could be those under "
        f"{quote_some([added for _, added in best])}; choose with prefix="
    )
