"""pip builds a wheel from a git URL, and that works in a new environment outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import zipfile

import pytest

from conftest import ROOT, Command
from download import download

pytestmark = [
    pytest.mark.release_only,
    pytest.mark.skipif(not shutil.which("ccache"), reason="without ccache it builds all again"),
]

# With these as in the build under test, ccache has every object already.
SHARED_OPTIONS = (
    *("CMAKE_C_COMPILER", "CMAKE_CXX_COMPILER", "CMAKE_CXX_FLAGS_RELEASE"),
    *("HOIST_UNITY", "HOIST_WERROR", "HOIST_WEBGPU_ROOT"),
)
ON_EVERY_SYSTEM = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|z|udev)\.so.*)")


def run(*command, status=0, **options):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, **options)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout if status == 0 else result.stdout + result.stderr


def pip(*arguments, **options):
    return run(sys.executable, "-m", "pip", *arguments, **options)


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    """Of a repository with the checkout's files as they are now."""
    folder = tmp_path_factory.mktemp("repository")
    git = ["git", f"--git-dir={folder}/.git", f"--work-tree={ROOT}"]
    run("git", "init", folder)
    run(*git, "add", "--all")
    run(
        *git,
        "-c",
        "user.name=-",
        "-c",
        "user.email=a@example.org",
        "commit",
        "--no-gpg-sign",
        "-m",
        "Test",
    )
    return f"git+file://{folder}"


def build_wheel(url, folder, options, status=0):
    settings = ["build-dir=build", *(f"cmake.define.{option}" for option in options)]
    flags = [f"--config-settings={setting}" for setting in settings]
    return pip("wheel", url, "--no-build-isolation", "--wheel-dir", folder, *flags, status=status)


@pytest.fixture(scope="module")
def wheel(url, build_dir, tmp_path_factory):
    cache = dict(re.findall(r"^(\w+):\w+=(.*)", (build_dir / "CMakeCache.txt").read_text(), re.M))
    folder = tmp_path_factory.mktemp("wheel")
    build_wheel(url, folder, [f"{name}={cache[name]}" for name in SHARED_OPTIONS])
    (file,) = folder.glob("hoist_runtime-*.whl")
    return file


@pytest.fixture(scope="module")
def environment(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("user") / "new environment"
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    pip("--python", folder / "bin/python", "install", "--no-index", wheel)
    return folder


@pytest.fixture
def command(environment, monkeypatch):
    monkeypatch.delenv("PYTHONPATH")
    return Command(environment / "bin/hoist")


def test_the_command_runs_a_model_with_the_wheels_own_plugins(command, environment, layers_file):
    report = command.json("run", layers_file, "--device", "cpu", "--memory", "4MiB", "--verify")
    assert (report["model_bytes"], len(report["tensors"])) == (12 << 20, 24)
    for plugin in command.json("devices")["plugins"]:
        assert plugin["status"] != "rejected", plugin["reason"]
        assert plugin["path"].startswith(f"{environment}/")
    assert "absent" in command.error("inspect", "absent")


def test_the_wheel_needs_only_libraries_that_every_system_has(environment, wheel):
    (package,) = environment.glob("lib/*/site-packages/hoist")
    programs = [*package.glob("_core.*.so"), *package.glob("bin/*"), *package.glob("lib/hoist/*")]
    assert len(programs) >= 6
    for program in programs:
        for name, path in re.findall(r"(\S+) => (.*?)(?: \(0x|\n)", run("ldd", program)):
            assert path.startswith(f"{package}/") or ON_EVERY_SYSTEM.fullmatch(name), (
                program,
                name,
            )
    assert {"hoist/py.typed", "hoist/_core.pyi"} <= set(zipfile.ZipFile(wheel).namelist())


def examples_in(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.S)


def test_the_readmes_example_generates_text(environment):
    # PyTorch is borrowed from the tests' own environment, which has no Hoist.
    (packages,) = environment.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    example = examples_in("README.md")[0].replace("openai-community/gpt2", str(download("gpt2")))
    assert len(run(environment / "bin/python", "-c", example, cwd=environment).split()) > 10


def test_a_build_without_its_libraries_says_what_to_install(url, tmp_path):
    absent = [f"CMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("spdlog", "CLI11")]
    output = build_wheel(url, tmp_path, absent, status=1)
    assert "development files of: spdlog, CLI11" in output
    assert "apt-get install libspdlog-dev libcli11-dev" in output
