"""What transformers and diffusers do to a checkpoint's names and tensors as they load it."""

import math
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

from torch import nn

import hoist
from hoist.torch._names import plain

_Piece: TypeAlias = tuple[str, int, int]  # a stored tensor, its first element, and how many


def translate(
    module: nn.Module, checkpoint: hoist.Checkpoint
) -> tuple[hoist.Checkpoint, dict[str, str]]:
    """The checkpoint with what the library would fuse, and its names for the module's."""
    stored = [tensor.name for tensor in checkpoint.tensors]
    if is_of_transformers(module):
        return _as_transformers(module, checkpoint, stored)
    if rename := getattr(module, "_fix_state_dict_keys_on_load", None):  # of diffusers
        names = dict(zip(stored, stored, strict=True))
        rename(names)
        return checkpoint, {name: old for name, old in names.items() if name != old}
    return checkpoint, {}


def tied_names(module: nn.Module, found: Mapping[str, str]) -> dict[str, str]:
    """For ties that the file leaves out, and that making the module empty may have undone."""
    ties = getattr(module, "all_tied_weights_keys", {}) if is_of_transformers(module) else {}
    return {target: found[source] for target, source in ties.items() if source in found}


def is_of_transformers(module: nn.Module) -> bool:
    library = sys.modules.get("transformers.modeling_utils")
    return library is not None and isinstance(module, library.PreTrainedModel)


def _as_transformers(
    model: Any, checkpoint: hoist.Checkpoint, stored: list[str]
) -> tuple[hoist.Checkpoint, dict[str, str]]:
    try:
        from transformers.conversion_mapping import get_model_conversion_mapping
        from transformers.core_model_loading import WeightConverter, rename_source_key
    except ImportError:  # before version 5, modules have their files' names
        return checkpoint, {}

    rules: list[Any] = get_model_conversion_mapping(model)
    converters = [rule for rule in rules if isinstance(rule, WeightConverter)]
    renamings = [rule for rule in rules if not isinstance(rule, WeightConverter)]
    by_pattern = {pattern: rule for rule in converters for pattern in rule.source_patterns}
    full_names = {plain(name): name for name in model.state_dict()}
    wanted = {plain(name): tensor for name, tensor in model.state_dict().items()}

    names = {}
    fused: defaultdict[str, dict[str, list[str]]] = defaultdict(dict)
    for key in stored:  # in natural order, as the experts must be
        name, pattern = rename_source_key(
            key, renamings, converters, model.base_model_prefix, wanted
        )
        if name in wanted and pattern is None:
            names[name] = key
        elif name in wanted and pattern is not None:
            fused[name].setdefault(pattern, []).append(key)

    joined = {}
    for first, sources in fused.items():
        for name, pieces in _pieces(first, by_pattern[next(iter(sources))], sources, checkpoint):
            if name in wanted:
                names[name] = f"{name}.joined" if name in checkpoint else name
                joined[names[name]] = (tuple(wanted[name].shape), pieces)
    found = {full_names[name]: key for name, key in names.items()}
    return checkpoint.with_joined(joined) if joined else checkpoint, found


def _pieces(
    name: str, rule: Any, sources: dict[str, list[str]], checkpoint: hoist.Checkpoint
) -> Iterator[tuple[str, list[_Piece]]]:
    """Serves the rules that leave each stored tensor's elements in their order."""

    def whole(key: str) -> _Piece:
        info = checkpoint.find(key)
        assert info is not None
        return key, 0, math.prod(info.shape)

    lists = [sources.get(pattern, []) for pattern in rule.source_patterns]
    steps = [(type(step).__name__, getattr(step, "dim", None)) for step in rule.operations]
    if steps in ([("MergeModulelist", 0)], [("Concatenate", 0)]):
        yield name, [whole(key) for keys in lists for key in keys]
    elif steps == [("MergeModulelist", 0), ("Concatenate", 1)]:
        yield name, [whole(key) for keys in zip(*lists, strict=False) for key in keys]
    elif steps == [("Chunk", 0)] and len(rule.target_patterns) > 1:
        key, _, count = whole(lists[0][0])
        share = count // len(rule.target_patterns)
        for index, target in enumerate(rule.target_patterns):
            yield name.replace(rule.target_patterns[0], target), [(key, index * share, share)]
    else:
        raise hoist.UnsupportedError(
            f'{checkpoint.path}: transformers makes "{name}" by '
            f"{' and '.join(step for step, _ in steps)}, which cannot be streamed from the file; "
            "load the model with its own from_pretrained, and offload that without a checkpoint"
        )
