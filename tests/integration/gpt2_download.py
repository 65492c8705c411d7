"""The real GPT-2, from the same cache as tools/quickstart's."""

import os
import subprocess
from pathlib import Path

import pytest

FETCH = Path(__file__).resolve().parents[2] / "tools" / "lib" / "fetch-gpt2"
UNREACHABLE = 3


def download_gpt2():
    result = subprocess.run([FETCH], capture_output=True, text=True, check=False)
    if result.returncode == UNREACHABLE and not os.environ.get("CI"):
        pytest.skip(f"GPT-2 needs a network: {result.stderr.strip()}")
    assert result.returncode == 0, result.stderr
    return Path(result.stdout.removesuffix("\n"))
