"""The real models of tools/lib/models.txt, from the same cache as tools/quickstart's."""

import os
import subprocess
from pathlib import Path

import pytest

FETCH = Path(__file__).resolve().parents[2] / "tools" / "lib" / "fetch-model"
UNREACHABLE = 3


def download(name):
    result = subprocess.run([FETCH, name], capture_output=True, text=True, check=False)
    if result.returncode == UNREACHABLE and not os.environ.get("CI"):
        pytest.skip(f"{name} needs a network: {result.stderr.strip()}")
    assert result.returncode == 0, result.stderr
    return Path(result.stdout.removesuffix("\n"))
