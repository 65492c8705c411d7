"""Runs the manual's examples as they stand in its pages, on cpu, sim, PoCL and the doubles."""

import ast
import json
import os
import re
import shlex
import subprocess
import tomllib
from collections import defaultdict

import pytest

from conftest import Command
from doubles import DOUBLES
from mpirun import ON_THIS_MACHINE, SHARED_MEMORY, mpirun, require_mpi
from pages import PAGES
from program import build_program, needs_mpi
from surroundings import save_files, scene_of

pytestmark = [pytest.mark.release_only, pytest.mark.xdist_group("build_folder")]

BLOCKS = [block for page in PAGES for block in page.blocks if block.is_example]
INSTALLED = ("/opt/hoist", "PREFIX/")


def each_page_with(*kinds):
    return pytest.mark.parametrize("page", [p for p in PAGES if p.running(*kinds)], ids=str)


def each_block_of(*kinds):
    pairs = [pytest.param(p, b, id=str(b)) for p in PAGES for b in p.running(*kinds)]
    return pytest.mark.parametrize(("page", "block"), pairs)


def uncalled_stand_ins(text, output):
    """Each prints its name."""
    return {name for name in re.findall(r"\b[a-z]+_my_\w+", text) if name not in output.split()}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    save_files(folder)
    return folder


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="module")
def prefix(build_dir, tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    Command("cmake")("--install", build_dir, "--prefix", folder)
    return folder


@pytest.fixture(scope="module")
def program(build_dir):
    return build_program([block for block in BLOCKS if block.kind in ("c", "cpp")], build_dir)


@pytest.fixture
def folder(page, files, build_dir, tmp_path, monkeypatch):
    """Where the reader of that page works."""
    for file in files.iterdir():
        (tmp_path / file.name).symlink_to(file)
    (tmp_path / "build").mkdir()
    for part in ("bin", "lib"):
        (tmp_path / "build" / part).symlink_to(build_dir / part)
    for block in page.blocks:
        if block.mark == "file":
            (tmp_path / block.detail).unlink(missing_ok=True)
            (tmp_path / block.detail).write_text(block.text)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def machine(page, folder, cache, build_dir, monkeypatch, request):
    """Its best device is the CPU, and the other devices that the page names are not hardware."""
    settings = {"HOIST_PLUGINS__PREFER": "cpu", "XDG_CACHE_HOME": str(cache)}
    for double, options in [(DOUBLES["cuda"], "capability=89"), (DOUBLES["hip6"], "")]:
        if page.mentions(double.backend):
            settings |= double.environment(build_dir, options)
    if page.mentions("opencl"):
        request.getfixturevalue("pocl")
    else:
        settings["HOIST_PLUGINS__DISABLED"] = "opencl,webgpu"
    for name, value in settings.items():
        monkeypatch.setenv(name, value)


@each_block_of("c", "cpp")
def test_c_and_cpp_run(page, block, program, machine, build_dir):
    if needs_mpi(block):
        require_mpi(build_dir)
        result = mpirun([program, block], [program, block])
        assert result.returncode == 0, result.stderr
    else:
        result = Command(program)(block)
    assert uncalled_stand_ins(block.text, result.stdout) == set()


@each_page_with("sh", "console")
def test_commands_succeed(page, machine, build_dir, request):
    script = "".join(block.commands for block in page.running("sh", "console"))
    if "mpirun" in script:
        require_mpi(build_dir)
    if any(name in script for name in INSTALLED):
        prefix = request.getfixturevalue("prefix")
        script = script.replace("/opt/hoist", str(prefix)).replace("PREFIX/", f"{prefix}/")
    # `set -e` lets the first half of `a && b` fail.
    script = script.replace(" && ", "; ")
    launcher = shlex.join(["command", "mpirun", *ON_THIS_MACHINE, *SHARED_MEMORY])
    result = subprocess.run(
        ["bash", "-euxo", "pipefail", "-c", f'mpirun() {{ {launcher} "$@"; }}\n{script}'],
        env=os.environ | {"PATH": f"{build_dir / 'bin'}:{os.environ['PATH']}"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stdout + result.stderr


@each_page_with("python")
def test_python_runs(page, machine, monkeypatch, capsys):
    import hoist

    monkeypatch.setattr("hoist.torch._packed._handlers", defaultdict(list))
    monkeypatch.setattr("hoist._default._runtime", None)
    scene = scene_of(page)
    names = scene.names()
    with hoist.default_runtime():
        for block in page.running("python"):
            exec(compile("\n" * (block.line - 1) + block.text, page.path, "exec"), names)
        scene.afterwards()
    text = "".join(block.text for block in page.running("python"))
    assert uncalled_stand_ins(text, capsys.readouterr().out) == set()


@each_block_of("toml")
def test_configs_lack_nothing_but_their_files(page, block, folder, hoist):
    (folder / "example.toml").write_text(block.text)
    report = json.loads(hoist("config", "check", "example.toml", "--json").stdout)
    assert [each for each in report["warnings"] if "does not exist" not in each["message"]] == []


def test_what_is_not_run_is_well_formed(program):
    """C and C++ are in the program, whether they are run or not."""
    parsers = {"python": ast.parse, "toml": tomllib.loads}
    for block in (block for block in BLOCKS if not block.runs):
        if block.kind in ("sh", "console"):
            Command("bash")("-n", input=block.commands)
        elif block.kind in parsers:
            parsers[block.kind](block.text)
