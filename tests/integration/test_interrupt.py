"""Ctrl-C ends a command whatever it is waiting for, and loses nothing."""

import json
import os
import pty
import select
import signal
import struct
import subprocess

import pytest


def interrupt(hoist, arguments, sign, number=signal.SIGINT):
    """Signals the command once its progress bar shows `sign`. Returns what follows the bar."""
    screen, terminal = pty.openpty()
    process = subprocess.Popen(
        [hoist.path, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    seen = b""

    def read_until(text):
        nonlocal seen
        while text not in seen:
            assert select.select([screen], [], [], 60)[0], seen
            seen += os.read(screen, 4096)

    try:
        read_until(sign)
        process.send_signal(number)
        read_until(b"interrupted\r\n")
        assert process.communicate(timeout=60)[0] == b""
    finally:
        process.kill()
        os.close(screen)
        os.close(terminal)
    assert process.returncode == -number
    return seen.replace(b"\r\x1b[K", b"\0").rstrip(b"\0").rpartition(b"\0")[2].decode()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_run_ends_amid_an_hour_of_kernels_and_leaves_its_files(
    hoist, layers_file, tmp_path, number
):
    arguments = ["run", layers_file, "--device", "sim", "--compute-ms", 3_600_000]
    arguments += ["--trace", tmp_path / "trace.json", "--report", tmp_path / "run.html"]
    assert interrupt(hoist, arguments, b"loading", number) == "hoist: error: interrupted\r\n"
    assert "traceEvents" in json.loads((tmp_path / "trace.json").read_text())
    assert "The run was interrupted." in (tmp_path / "run.html").read_text()


def test_a_run_ends_though_its_driver_hangs(hoist, layers_file, tmp_path):
    arguments = ["run", layers_file, "--device", "sim", "--metrics", tmp_path / "metrics.txt"]
    arguments += ["--set", "backends.sim.fail_with=hang", "--set", "backends.sim.fail_at=elapsed:1"]
    arguments += ["--trace", tmp_path / "trace.json", "--passes", 1_000_000]
    assert interrupt(hoist, arguments, b"loading").endswith("hoist: error: interrupted\r\n")


def test_an_interrupted_conversion_leaves_the_old_file_and_nothing_else(hoist, tmp_path):
    model, out = tmp_path / "holes.safetensors", tmp_path / "out.safetensors"
    size = 1 << 30
    tensor = {"dtype": "F32", "shape": [size >> 14, 4096], "data_offsets": [0, size]}
    header = json.dumps({"layer.weight": tensor}).encode()
    model.write_bytes(struct.pack("<Q", len(header)) + header)
    os.truncate(model, model.stat().st_size + size)
    out.write_text("the old file")
    arguments = ["convert", model, out, "--to", "q4_0"]
    assert interrupt(hoist, arguments, b"converting") == "hoist: error: interrupted\r\n"
    assert out.read_text() == "the old file"
    assert sorted(tmp_path.iterdir()) == [model, out]
