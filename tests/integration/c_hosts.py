"""What the two hosts in C must do, wherever they were built."""

import numpy as np

from conftest import Command

LAYERS, WIDTH = 16, 512


def made_up_result():
    """The model of sdk/examples/opencl, in NumPy."""
    bits = np.arange(LAYERS * (WIDTH + 1) * WIDTH, dtype=np.uint32) * np.uint32(2654435761)
    bits = (bits ^ bits >> 15) * np.uint32(2654435761)
    x = (np.arange(WIDTH) % 7 - 3) / 4
    for layer in (((bits >> 16) - 32768.0) / 327680).reshape(LAYERS, WIDTH + 1, WIDTH):
        x = np.tanh(layer[:WIDTH] @ x + layer[WIDTH])
    return x


def check_opencl_host(program, *arguments, **env):
    result = Command(program)(*arguments, env=env)
    assert result.stderr == ""
    said = dict(line.split(": ") for line in result.stdout.splitlines())
    size = LAYERS * (WIDTH + 1) * WIDTH * 4
    assert said["device"] == "opencl:0"
    assert int(said["model bytes"]) == size
    assert 0 < int(said["peak bytes"]) <= size // 2
    assert int(said["bytes moved"]) >= 2 * size  # all of it, and half in each further pass
    assert said["as on the CPU"] == f"{WIDTH} of {WIDTH}"
    shown = [float(number) for number in said["result"].split()[:4]]
    np.testing.assert_allclose(shown, made_up_result()[:4], atol=1e-4)


def check_dlopen_host(program, library, layers, layers_file):
    assert "libhoist" not in Command("ldd")(program).stdout
    sums = [f"{name} {array.view(np.uint8).sum()}" for name, array in layers.items()]
    for arguments, rounds in [([], 2), (["careless"], 1)]:
        result = Command(program)(library, layers_file, *arguments)
        assert result.stderr == ""
        assert sorted(result.stdout.splitlines()) == sorted(sums * rounds)
