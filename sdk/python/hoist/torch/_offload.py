"""offload: takes over the weights of a module."""

from collections import Counter
from collections.abc import Collection, Sequence
from os import PathLike
from typing import Any

import torch
from torch import nn
from torch.utils.dlpack import from_dlpack

import hoist
from hoist.torch import _entries, _hooks, _inventory, _libraries, _unsaved
from hoist.torch._binding import Binding, forget_flat_weights
from hoist.torch._dtypes import parse_float
from hoist.torch._groups import find_groups
from hoist.torch._handle import Handle, Replaced
from hoist.torch._inventory import Item
from hoist.torch._names import Renaming, match_names
from hoist.torch._packed import PackedWeight
from hoist.torch._patches import PatchLike, require_matches, resolve_patches
from hoist.torch._place import DeviceLike, Place, Role, find_place
from hoist.torch._policy import dtypes_for
from hoist.torch._source import Source
from hoist.torch._streamed import StreamedWeight


def offload(
    module: nn.Module,
    checkpoint: hoist.Checkpoint | str | PathLike[str] | None = None,
    *,
    device: DeviceLike | None = None,
    role: Role = "main",
    memory: int | str | None = None,
    dtype: torch.dtype | str | None = None,
    runtime: hoist.Runtime | None = None,
    prefix: str | None = None,
    names: Renaming | None = None,
    strict: bool = True,
    blocks: Collection[type | str] = (),
    packed: bool = False,
    patches: Sequence[PatchLike] = (),
    **options: Any,
) -> Handle:
    """Makes `module` run on a device that has no room for all its weights. Call it as before.

    If this raises, the module is as it was.

    Args:
        checkpoint: A file, shard index or folder to stream from. Without one, the module's own
            weights are streamed from host memory.
        device: By default, the best one for the role.
        memory: The most that this model may take of the device, such as "6GiB" or "50%".
        dtype: What floating-point weights become. "auto" asks the policy.
        runtime: By default, the one whose budgets all models share.
        prefix: What stands before the module's names in the checkpoint. Usually it is found.
        names: From the module's names to the checkpoint's, where they differ.
        strict: If false, what the checkpoint lacks keeps its value, and is not streamed. In an
            empty model of transformers it is initialized.
        blocks: Classes, or their names, whose modules are leased whole.
        packed: Gives quantized weights to registered handlers, as PackedWeight.
        patches: As for Handle.patch.
        options: For Runtime.load: name, host_memory, priority, stays, full and so on.
    """
    if not isinstance(module, nn.Module):
        raise TypeError(f"expected a torch.nn.Module, not {type(module).__name__}")
    place = find_place(device, role, runtime)
    items = _inventory.list_items(module)
    if checkpoint is None:
        stored = _inventory.in_memory(items)
    else:
        stored, found = _match(module, items, checkpoint, prefix, names)
        items = _inventory.untie(items, found, stored)
        _unsaved.work_out_buffers(module, items)
        _unsaved.initialize_missing(module, items, found, strict)
        _inventory.assign(items, found, stored, strict)
    streamed = {id(item.tensor): item for item in items if item.kind == "parameter" and item.stored}
    if not streamed:
        raise hoist.InvalidArgumentError(f"this {type(module).__name__} has no weights to stream")

    held_as = None
    if dtype == "auto":
        tensors = [item.stored for item in items if item.kind == "parameter" and item.stored]
        held_as = _follow_policy(items, *dtypes_for(stored, tensors, place, role, memory))
    elif dtype is not None:
        _cast(items, parse_float(dtype))

    sizes = {key: item.tensor.numel() * item.dtype.itemsize for key, item in streamed.items()}
    blocks = [blocks] if isinstance(blocks, str | type) else blocks
    groups = find_groups(module, sizes, _budget(place, memory), blocks)
    entries = _entries.describe(streamed, groups, stored, place.device.runtime)
    stored_names = {name: entries[key].stored for key in streamed for name in streamed[key].slots}
    stand_ins = {
        id(item.tensor): _value(item, stored, place.torch_device)
        for item in items
        if id(item.tensor) not in streamed
    }
    resolved = resolve_patches(patches, stored_names)
    options = {"name": type(module).__name__} | options
    model = place.device.runtime.load(
        stored,
        place.device,
        role=role,
        memory=memory,
        groups={
            group.name: list({entries[id(each)].stored: None for each in group.parameters})
            for group in groups
        },
        patches=resolved,
        **_entries.load_options(entries.values(), held_as),
        **options,
    )
    require_matches(model, resolved)
    source = Source(model, place)
    for key, entry in entries.items():
        kind = PackedWeight if packed and entry.layouts else StreamedWeight
        stand_ins[key] = kind.parameter(source, entry, streamed[key].tensor.requires_grad)

    # Only now does the module change.
    replaced = [Replaced.swap(item, stand_ins[id(item.tensor)]) for item in items]
    for each in module.modules():
        forget_flat_weights(each)
    for index, group in enumerate(groups):
        if group.module is not None:
            _hooks.attach(group.module, Binding(source, index, group.module))
    return Handle(module, source, stored, replaced, stored_names)


def _match(
    module: nn.Module,
    items: list[Item],
    checkpoint: hoist.Checkpoint | str | PathLike[str],
    prefix: str | None,
    names: Renaming | None,
) -> tuple[hoist.Checkpoint, dict[str, str]]:
    if not isinstance(checkpoint, hoist.Checkpoint):
        checkpoint = hoist.Checkpoint.open(checkpoint)
    wanted = [name for item in items if item.kind != "transient" for name in item.slots]
    found = match_names(wanted, checkpoint, prefix, names)
    if prefix is None and names is None:
        checkpoint, renamed = _libraries.translate(module, checkpoint)
        found |= renamed
    return checkpoint, _libraries.tied_names(module, found) | found


def _cast(items: list[Item], dtype: torch.dtype) -> None:
    for item in items:
        item.cast_to = dtype


def _follow_policy(
    items: list[Item], held_as: torch.dtype, compute: torch.dtype
) -> torch.dtype | None:
    """Returns what the weights are held in, where they are computed in something wider."""
    dtypes = Counter(item.dtype for item in items if item.kind == "parameter")
    if dtypes.most_common(1)[0][0] != compute:  # or else what its library keeps in f32 stays so
        _cast(items, compute)
    return None if held_as == compute else held_as


def _value(item: Item, checkpoint: hoist.Checkpoint, device: torch.device) -> torch.Tensor:
    """Of a tensor that is not streamed."""
    own = item.tensor.detach() if item.host is None else item.host
    value = from_dlpack(checkpoint.read(item.stored)) if item.stored else own
    value = value.to(device, item.dtype)
    return nn.Parameter(value, item.tensor.requires_grad) if item.kind == "parameter" else value


def _budget(place: Place, memory: int | str | None) -> int:
    stats = place.device.memory()
    own = stats.budget_bytes if memory is None else hoist.parse_size(memory, stats.total_bytes)
    return min(own, stats.budget_bytes)
