"""Keeps torch.compile out of the frames that take leases."""

from collections.abc import Callable
from typing import TypeVar, cast

import torch

F = TypeVar("F", bound=Callable[..., object])


def eager(function: F, *, recursive: bool = True) -> F:
    """Unless it is `recursive`, what the function calls may still be compiled."""
    return cast(F, torch.compiler.disable(function, recursive=recursive))
