"""torch.compile where the policy grants it, falling back to eager execution."""

import functools
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import nn

import hoist
from hoist.torch._hooks import binding_of, hooked_in
from hoist.torch._place import find_place
from hoist.torch._policy import grant

_Backend = Callable[[torch.fx.GraphModule, list[Any]], Callable[..., Any]]


@functools.cache  # blocks share their compiled code only under one backend object
def _forgiving(backend: str | _Backend) -> _Backend:
    """Falls back graph by graph, before anything has run, so no side effect happens twice."""
    compile_graph = torch._dynamo.lookup_backend(backend)
    no_graphs = {"config_patches": {"triton.cudagraphs": False}} if backend == "inductor" else {}

    def hoist_backend(graph: torch.fx.GraphModule, inputs: list[Any]) -> Callable[..., Any]:
        try:
            return compile_graph(graph, inputs, **no_graphs)
        except torch._dynamo.exc.RestartAnalysis:
            raise
        except Exception as error:
            warnings.warn(f"compiling failed, so this runs eagerly: {error}", RuntimeWarning, 2)
            return graph.forward

    return hoist_backend


def compile(
    module: nn.Module,
    *,
    family: str = "",
    verified: bool = False,
    autocast: bool = False,
    backend: str | _Backend = "inductor",
    dynamic: bool | None = None,
    runtime: hoist.Runtime | None = None,
) -> bool:
    """Compiles a module in place and without CUDA graphs, and says whether the policy let it.

    Of an offloaded module it compiles the blocks. What is compiled already stays so.

    Args:
        family: The model's architecture, as the policy's tables name it.
        verified: You have seen this family work compiled, whatever the tables say.
        autocast: Whether it will run under autocast, which the policy takes into account.
    """
    hooked = hooked_in(module)
    first = next(module.parameters(), torch.empty(0))
    place = (
        binding_of(hooked[0]).source.place if hooked else find_place(first.device, "main", runtime)
    )
    is_f16 = first.dtype == torch.float16 and not autocast
    if not grant(
        place, family, verified, autocast=autocast, native_fp16=is_f16, compile=True
    ).compiled:
        return False
    # A single layer has nothing to fuse.
    for each in [block for block in hooked if block._modules] or hooked or [module]:
        if each._compiled_call_impl is None:
            each.compile(backend=_forgiving(backend), dynamic=dynamic)
    return True
