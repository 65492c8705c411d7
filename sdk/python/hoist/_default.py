"""The runtime that callers share unless they name another."""

import os
import threading

from hoist._core import Runtime

_lock = threading.RLock()  # guards _runtime
_runtime: Runtime | None = None


def default_runtime() -> Runtime:
    """The shared runtime, made from the machine's configuration when there is no open one."""
    global _runtime
    with _lock:
        if _runtime is None or _runtime.closed:
            _runtime = Runtime()
        return _runtime


def set_default_runtime(runtime: Runtime | None) -> Runtime | None:
    """Shares `runtime` from now on, and returns the one before, whose models go on working."""
    global _runtime
    if runtime is not None and not isinstance(runtime, Runtime):
        raise TypeError(f"expected a hoist.Runtime or None, not {type(runtime).__name__}")
    with _lock:
        previous, _runtime = _runtime, runtime
    return previous


def _start_afresh() -> None:
    global _lock, _runtime
    _lock, _runtime = threading.RLock(), None


os.register_at_fork(after_in_child=_start_afresh)
