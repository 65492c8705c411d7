"""Keeps the machine's own settings away from the tests, and runs the `hoist` command for them."""

import ctypes.util
import fcntl
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / os.environ.get("HOIST_BUILD_DIR", "build")


def pytest_configure(config):
    # The tests, and the programs that they start, import the package that was built.
    sys.path.insert(0, str(BUILD / "python"))
    os.environ["PYTHONPATH"] = str(BUILD / "python")
    config.addinivalue_line("markers", "release_only: left out of runs under sanitizers")
    config.addinivalue_line("markers", "alone: no other test runs meanwhile")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keeps each file on one worker. Files that must not overlap name a group themselves."""
    for item in items:
        if not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(item.path.stem))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Tests share a lock that one marked `alone` takes whole. The turnstile keeps it its turn."""
    with Path(__file__).open() as machine:
        with (ROOT / "pyproject.toml").open() as turnstile:
            fcntl.flock(turnstile, fcntl.LOCK_EX)
            is_alone = item.get_closest_marker("alone")
            fcntl.flock(machine, fcntl.LOCK_EX if is_alone else fcntl.LOCK_SH)
        return (yield)


@pytest.fixture(scope="session", autouse=True)
def _no_outside_settings(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            is_key = name.startswith("HOIST_") and "__" in name
            if is_key or name in ("HOIST_CONFIG", "HOIST_PLUGIN_PATH"):
                patch.delenv(name)
        empty = str(tmp_path_factory.mktemp("no-settings"))
        patch.setenv("HOIST_SYSTEM_DIR", empty)
        patch.setenv("XDG_CONFIG_HOME", empty)
        if "HOIST_TEST_VALIDATE" in os.environ:
            patch.setenv("HOIST_PLUGINS__VALIDATE", "true")
        yield


@pytest.fixture(scope="session")
def build_dir():
    return BUILD


class Command:
    """A program that follows Hoist's conventions. A hang fails the test rather than the suite."""

    def __init__(self, path):
        self.path = path

    def __call__(self, *arguments, status=0, env=None, **options):
        """Runs it, with `env` added to the environment, and checks its exit status."""
        result = subprocess.run(
            [self.path, *map(str, arguments)],
            env=os.environ | (env or {}),
            encoding="utf-8",
            timeout=60,
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options,
        )
        assert result.returncode == status, result.stderr
        # A fault that the validation layer finds while the program ends is only logged.
        assert "error: validation: " not in (result.stderr or "")
        return result

    def json(self, *arguments, **options):
        """The document of a run that succeeds without a word on standard error."""
        result = self(*arguments, "--json", **options)
        assert result.stderr == ""
        return json.loads(result.stdout)

    def error(self, *arguments, status=2, **options):
        """The one line that a failing run prints."""
        result = self(*arguments, status=status, **options)
        assert result.stdout == ""
        assert result.stderr.startswith("hoist: error: ")
        assert result.stderr.count("\n") == 1, result.stderr
        return result.stderr


@pytest.fixture(scope="session")
def hoist(build_dir):
    return Command(build_dir / "bin" / "hoist")


@pytest.fixture
def runtime():
    """Of the Python package, with two simulated devices beside the CPU."""
    from hoist import Runtime

    settings = {"devices": 2, "memory": "64MiB", "bandwidth": "100GB/s"}
    with Runtime({"backends.sim": settings, "plugins.prefer": ["cpu"]}) as made:
        yield made


@pytest.fixture(scope="module")
def pocl(build_dir):
    """Gives the opencl backend two devices of PoCL, and no other driver."""
    driver = ctypes.util.find_library("pocl")
    built = (build_dir / "lib" / "hoist" / "libhoist-opencl.so").exists()
    if not (driver and built):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs the opencl plugin and PoCL")
    leaks = ROOT / "tests" / "drivers" / "opencl" / "leaks.supp"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OCL_ICD_VENDORS", driver)
        patch.setenv("POCL_DEVICES", "pthread pthread")
        patch.setenv("POCL_CACHE_DIR", str(build_dir / "pocl"))
        patch.setenv("POCL_WORK_GROUP_SPECIALIZATION", "0")
        patch.setenv("LSAN_OPTIONS", f"suppressions='{leaks}':print_suppressions=0")
        yield


@pytest.fixture(scope="session")
def layers():
    """Twelve layers of exactly 1 MiB, in f32."""
    random = np.random.default_rng(1)
    shapes = {"bias": (512,), "weight": (511, 512)}
    return {
        f"h.{layer}.{name}": random.standard_normal(shape, dtype=np.float32)
        for layer in range(12)
        for name, shape in shapes.items()
    }


@pytest.fixture(scope="session")
def layers_file(layers, tmp_path_factory):
    path = tmp_path_factory.mktemp("layers") / "model.safetensors"
    save_file(layers, path)
    return path


@pytest.fixture(scope="module")
def bridge(build_dir):
    """Casts and layouts on PyTorch's tensors. Its own threads only spin on tensors this small."""
    import torch

    from cast_bridge import CastBridge

    bridge = CastBridge(build_dir)
    assert bridge.instruction_sets[0] == "portable"
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield bridge
    torch.set_num_threads(threads)
