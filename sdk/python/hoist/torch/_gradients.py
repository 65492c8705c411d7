"""Turns a request for gradients through streamed weights into a clear error.

A graph would keep every weight that it saved on the device. So groups run without one, and their
outputs get a node that refuses to go backward. A plain forward pass needs no torch.no_grad().
"""

from typing import Any, NoReturn

import torch
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

import hoist


class GradientError(hoist.UnsupportedError, RuntimeError):
    """Gradients were asked of streamed weights, or through them."""


def refuse(name: str) -> NoReturn:
    raise GradientError(
        f'"{name}" is streamed by Hoist, which is for inference only, so no gradient can reach it '
        "or pass through it; call hoist.torch.handle_of(module).remove(load=True) before training"
    )


class _Barrier(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, name: str, outputs: list[torch.Tensor], *_: torch.Tensor) -> Any:
        ctx.group_name = name
        return tuple(output.detach() for output in outputs)

    @staticmethod
    def backward(ctx: Any, *_: torch.Tensor) -> NoReturn:
        refuse(ctx.group_name)


def behind_barrier(name: str, result: object, inputs: object) -> Any:
    """`result`, depending on those tensors of `inputs` that require gradients."""
    causes = [x for x in tree_leaves(inputs) if isinstance(x, torch.Tensor) and x.requires_grad]
    leaves, structure = tree_flatten(result)
    places = [
        place
        for place, leaf in enumerate(leaves)
        if isinstance(leaf, torch.Tensor)
        and (leaf.is_floating_point() or leaf.is_complex())
        and not leaf.requires_grad
    ]
    if not causes or not places:
        return result
    barred = _Barrier.apply(name, [leaves[place] for place in places], *causes)
    for place, output in zip(places, barred, strict=True):
        leaves[place] = output
    return tree_unflatten(leaves, structure)
