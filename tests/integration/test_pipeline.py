"""hoist-pipeline: one program under three configs."""

import re
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

from conftest import Command

CONFIGS = Path(__file__).resolve().parents[2] / "sdk" / "examples" / "pipeline"


def images(encoder_layers=14):
    """Layer N holds N. Image S adds S² at half strength to 8 layers, in each of 4 steps."""
    plain = sum(range(encoder_layers)) + 4 * sum(range(32)) + sum(range(6))
    return [f"image {style}: {plain + 4 * 8 * style**2 // 2}" for style in (1, 2, 3)]


def places(text):
    return re.findall(r"^(?:encoder|main|decoder) on (\S+) in (\w+)", text, re.M)


@pytest.fixture(scope="module")
def pipeline(build_dir):
    return Command(build_dir / "bin" / "hoist-pipeline")


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ("cpu", [("cpu:0", "f16"), ("cpu:0", "f32"), ("cpu:0", "f32")]),
        ("small-card", [("sim:0", "bf16"), ("sim:0", "f16"), ("sim:0", "bf16")]),
        ("two-vendors", [("cpu:0", "f16"), ("sim:0", "f16"), ("opencl:0", "f32")]),
    ],
)
def test_a_config_changes_the_places_but_not_the_images(pipeline, request, config, expected):
    if config == "two-vendors":
        request.getfixturevalue("pocl")
    result = pipeline(env={"HOIST_CONFIG": str(CONFIGS / f"{config}.toml")})
    assert result.stdout.splitlines()[:3] == images()
    assert places(result.stdout) == expected
    assert result.stderr == ""
    if config == "small-card":
        assert float(re.search(r"peak is (\S+) MiB", result.stdout)[1]) <= 12


def test_a_config_may_name_a_file_of_its_own(pipeline, tmp_path):
    layers = {f"blocks.{n}.mix.weight": np.full((4, 4), n, np.float32) for n in range(3)}
    save_file(layers, tmp_path / "short.safetensors")
    (tmp_path / "hoist.toml").write_text(
        'plugins.allowed = ["cpu"]\nmodels.encoder.file = "short.safetensors"'
    )
    assert pipeline(tmp_path / "hoist.toml").stdout.splitlines()[:3] == images(encoder_layers=3)
