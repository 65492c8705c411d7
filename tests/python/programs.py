"""Runs Python programs for tests that are about a whole process."""

import os
import subprocess
import sys
import textwrap


def run_program(source, *arguments, env=None, status=0):
    """What it prints. It must end by itself, and without a word on standard error."""
    result = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(source), *map(str, arguments)],
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert (result.returncode, result.stderr) == (status, "")
    return result.stdout
