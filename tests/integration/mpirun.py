"""Starts ranks on this machine alone."""

import os
import shutil
import subprocess

import pytest

from conftest import ROOT

SHARED_MEMORY = ("--mca", "btl", "self,vader")
LOOPBACK = ("--mca", "btl", "self,tcp", "--mca", "btl_tcp_if_include", "lo")

ON_THIS_MACHINE = (
    *("--allow-run-as-root", "--oversubscribe", "--host", "localhost"),
    *("--mca", "pml", "ob1", "--mca", "oob_tcp_if_include", "lo", "--mca", "plm", "isolated"),
    # Ranks are killed at once after a failure, and not a second after being asked to end.
    *("--mca", "odls_base_sigkill_timeout", "0", "--timeout", "100"),
)

_SANITIZERS = {
    # Open MPI leaks at exit, from modules that it has unloaded and no suppression can name.
    "ASAN_OPTIONS": "detect_leaks=0",
    "TSAN_OPTIONS": f"suppressions='{ROOT}/tests/mpi/tsan.supp'",
}


def require_mpi(build_dir):
    if not (shutil.which("mpirun") and (build_dir / "lib/libhoist-mpi.so").exists()):
        assert "CI" not in os.environ, "CI needs Open MPI"
        pytest.skip("there is no MPI")


def mpirun(*commands, transport=SHARED_MEMORY):
    """One rank for each command. A hang fails the test."""
    ranks = [word for command in commands for word in (":", "-n", "1", *map(str, command))]
    sanitizers = {name: f"{os.environ.get(name, '')}:{more}" for name, more in _SANITIZERS.items()}
    result = subprocess.run(
        ["mpirun", "--bind-to", "none", *ON_THIS_MACHINE, *transport, *ranks[1:]],
        env=os.environ | sanitizers,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=120,
    )
    assert "time limit" not in result.stderr, result.stderr
    return result
