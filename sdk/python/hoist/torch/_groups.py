"""Divides a module into the groups that are leased, and moved, as one."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from torch import nn

import hoist
from hoist.torch._names import quote_some

# Two groups must fit in the ring, for one to load while the other runs, and leave some resident.
_LEAST_PER_BUDGET = 3
# A module with a stack of layers inside stays whole only if it is a small part of the model.
_LEAST_STACKS_PER_MODEL = 8


@dataclass(frozen=True)
class Group:
    name: str
    parameters: list[nn.Parameter]
    # Its calls take the lease. Without one, each operation on a parameter does.
    module: nn.Module | None


def find_groups(
    root: nn.Module, sizes: Mapping[int, int], budget: int, blocks: Collection[type | str]
) -> list[Group]:
    """In the order of definition. `sizes` has the bytes of each streamed parameter, by its id."""
    if blocks and not any(_is_among(each, blocks) for each in root.modules()):
        names = [each if isinstance(each, str) else each.__name__ for each in blocks]
        raise hoist.NotFoundError(f"blocks: no module is of the classes {quote_some(names)}")
    total = sum(sizes.values())
    groups: list[Group] = []
    seen: set[int] = set()

    def streamed(module: nn.Module, recurse: bool = True) -> list[nn.Parameter]:
        return [each for each in module.parameters(recurse) if id(each) in sizes]

    def stays_whole(module: nn.Module, parameters: list[nn.Parameter]) -> bool:
        if type(module).forward is nn.Module.forward and "forward" not in module.__dict__:
            return False
        is_leaf = len(parameters) == len(streamed(module, recurse=False))
        if is_leaf or _is_among(module, blocks):
            return True
        size = sum(sizes[id(each)] for each in parameters)
        if module is root or size > total / 2:
            return False
        if _is_compiled(module):
            return size <= budget
        if size > budget / _LEAST_PER_BUDGET or _picks_experts(module):
            return False
        return size <= total / _LEAST_STACKS_PER_MODEL or not any(map(_is_stack, module.modules()))

    pending = [("", root)]
    while pending:
        name, module = pending.pop()
        parameters = streamed(module)
        if not parameters or id(module) in seen:
            continue
        seen.add(id(module))
        if stays_whole(module, parameters):
            groups.append(Group(name or "(root)", parameters, module))
            continue
        prefix = f"{name}." if name else ""
        for key, own in module.named_parameters(recurse=False):
            if id(own) in sizes:
                groups.append(Group(prefix + key, [own], None))
        pending += reversed([(prefix + key, child) for key, child in module.named_children()])
    return groups


def _is_among(module: nn.Module, classes: Collection[type | str]) -> bool:
    return type(module) in classes or type(module).__name__ in classes


def _is_compiled(module: nn.Module) -> bool:
    return module._compiled_call_impl is not None or "_orig_mod" in module._modules


def _is_stack(module: nn.Module) -> bool:
    if isinstance(module, nn.Sequential):
        return sum(bool(child._modules) for child in module) > 1
    return isinstance(module, nn.ModuleList | nn.ModuleDict) and len(module) > 1


def _picks_experts(module: nn.Module) -> bool:
    """Those that are not picked need not be loaded."""
    return any(
        name.endswith("experts") and _is_stack(each) for name, each in module.named_modules()
    )
