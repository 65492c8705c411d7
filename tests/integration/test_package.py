"""What is installed is enough, wherever it is moved: for users, applications and backends."""

import os
import re
import shlex
import shutil
import subprocess
import tarfile

import numpy as np
import pytest

from c_hosts import check_dlopen_host, check_opencl_host
from conftest import ROOT, Command
from mpirun import mpirun, require_mpi

pytestmark = [pytest.mark.release_only, pytest.mark.xdist_group("build_folder")]

STRICT_C = "-std=c99 -Wall -Wextra -Wpedantic -Wconversion -Werror"


def run(*command, env=None, **options):
    environment = os.environ | (env or {})
    result = subprocess.run(
        command, env=environment, capture_output=True, text=True, timeout=300, **options
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def build_project(source, folder, prefix, *options):
    shutil.copytree(source, folder / "source")
    run(
        "cmake", "-GNinja", "-Ssource", "-B.", f"-DCMAKE_PREFIX_PATH={prefix}", *options, cwd=folder
    )
    run("cmake", "--build", folder)
    return folder


@pytest.fixture(scope="module")
def prefix(build_dir, tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    run("cmake", "--install", build_dir, "--prefix", folder / "installed")
    return (folder / "installed").rename(folder / "moved here")


@pytest.fixture(scope="module")
def libraries(prefix):
    (library,) = prefix.rglob("libhoist.so")
    return library.parent


@pytest.fixture(scope="module")
def installed(prefix):
    return Command(prefix / "bin/hoist")


@pytest.fixture(scope="module")
def build_template(prefix, tmp_path_factory):
    built = {}

    def build(compiler):
        if compiler not in built:
            options = [f"-DCMAKE_C_COMPILER={compiler}", f"-DCMAKE_C_FLAGS={STRICT_C}"]
            folder = tmp_path_factory.mktemp("backend")
            built[compiler] = build_project(
                prefix / "share/hoist/template", folder, prefix, *options
            )
        return built[compiler]

    return build


@pytest.fixture
def check_host(build_template, layers, layers_file):
    def check(program, **env):
        env["HOIST_PLUGIN_PATH"] = str(build_template("gcc"))
        lines = run(program, layers_file, "template", "6MiB", env=env).splitlines()
        assert sorted(lines) == sorted(
            f"{name} {array.view(np.uint8).sum()}" for name, array in layers.items()
        )

    return check


def pkg_config(libraries, *options):
    search = {"PKG_CONFIG_PATH": str(libraries / "pkgconfig")}
    return shlex.split(run("pkg-config", *options, "hoist", env=search))


def exports(file):
    return run("nm", "--dynamic", "--defined-only", "--demangle", "-j", file).splitlines()


def test_the_command_finds_the_plugins_that_were_built_and_no_others(installed, libraries, hoist):
    plugins = installed.json("devices")["plugins"]
    names = {plugin["name"] for plugin in plugins}
    assert names == {plugin["name"] for plugin in hoist.json("devices")["plugins"]}
    assert {"cpu", "sim"} <= names <= {folder.name for folder in (ROOT / "plugins").iterdir()}
    for plugin in plugins:
        assert plugin["status"] != "rejected", plugin["reason"]
        assert (libraries / f"hoist/libhoist-{plugin['name']}.so").samefile(plugin["path"])


def test_each_shell_finds_its_completion(prefix, installed):
    for shell, file in [
        ("bash", "bash-completion/completions/hoist"),
        ("zsh", "zsh/site-functions/_hoist"),
        ("zsh", "zsh/vendor-completions/_hoist"),
        ("fish", "fish/vendor_completions.d/hoist.fish"),
    ]:
        assert (prefix / "share" / file).read_text() == installed("completion", shell).stdout


def test_the_examples_of_configs_come_with_their_schema(prefix, installed):
    examples = list(prefix.glob("share/hoist/config/examples/*.toml"))
    assert len(examples) == 6
    for example in examples:
        schema = example.parent / example.read_text().split()[1]
        assert schema.read_text() == installed("config", "schema").stdout


def test_no_file_leads_back_to_where_it_was_built_or_installed(prefix, build_dir):
    for file in filter(lambda path: path.is_file(), prefix.rglob("*")):
        content = file.read_bytes()
        if content.startswith(b"\x7fELF"):
            content = run("readelf", "--dynamic", file).encode()
        for folder in (f"{ROOT}/", f"{build_dir}/", str(prefix.with_name("installed"))):
            assert folder.encode() not in content, file


def test_headers_include_only_each_other_and_the_standard_library(prefix):
    for header in prefix.glob("include/**/*.h*"):
        for name in re.findall(r'#include [<"](.*/.*)[>"]', header.read_text()):
            is_opt_in = header.name == "asio.hpp" and name.startswith("boost/asio/")
            assert is_opt_in or (prefix / "include" / name).exists(), header
    assert "asio" not in (prefix / "include/hoist/hoist.hpp").read_text()


@pytest.mark.parametrize("compiler", ["gcc", "clang-14"])
def test_the_template_builds_and_conforms(compiler, build_template, installed):
    if not shutil.which(compiler) and "CI" not in os.environ:
        pytest.skip(f"there is no {compiler}")
    plugin = build_template(compiler) / "libhoist-template.so"
    assert exports(plugin) == ["hoist_plugin_entry"]
    assert "libhoist.so" not in run("readelf", "--dynamic", plugin)
    report = installed.json("conform", plugin)
    assert report["failed"] == 0
    assert report["passed"] >= 25


def test_an_application_builds_through_find_package(prefix, check_host, tmp_path):
    check_host(build_project(ROOT / "tests/sdk/host", tmp_path, prefix) / "host")


def test_an_application_builds_through_pkg_config(libraries, check_host, tmp_path):
    flags = pkg_config(libraries, "--cflags", "--libs")
    shutil.copy(ROOT / "tests/sdk/host/main.cpp", tmp_path)
    run("c++", "-std=c++20", "main.cpp", *flags, "-o", "host", cwd=tmp_path)
    check_host(tmp_path / "host", LD_LIBRARY_PATH=str(libraries))


def test_the_c_example_is_strict_c99_and_clean_under_asan(prefix, libraries, pocl, tmp_path):
    sources = (prefix / "share/hoist/examples/opencl").glob("*.c")
    flags = [*STRICT_C.split(), "-pedantic", "-fsanitize=address,undefined", "-g"]
    linked = [*pkg_config(libraries, "--cflags", "--libs"), "-lOpenCL", "-lm"]
    run("cc", *flags, *sources, *linked, "-o", "host", cwd=tmp_path)
    # The reasons for the launcher and the option are in tools/check.
    can_fix_addresses = (
        subprocess.run(["setarch", "-R", "true"], capture_output=True).returncode == 0
    )
    check_opencl_host(
        *(["setarch", "-R"] if can_fix_addresses else []),
        tmp_path / "host",
        LD_LIBRARY_PATH=str(libraries),
        ASAN_OPTIONS="intercept_tls_get_addr=0",
    )


def test_a_project_in_c_alone_builds_through_find_package(prefix, pocl, tmp_path):
    source = prefix / "share/hoist/examples/opencl"
    check_opencl_host(build_project(source, tmp_path, prefix) / "hoist-opencl-host")


def test_a_program_that_is_not_linked_to_it_runs_a_model(libraries, layers, layers_file, tmp_path):
    shutil.copy(ROOT / "tests/sdk/dlopen_host.c", tmp_path)
    flags = [*STRICT_C.split(), *pkg_config(libraries, "--cflags")]
    run("cc", *flags, "dlopen_host.c", "-ldl", "-o", "host", cwd=tmp_path)
    check_dlopen_host(tmp_path / "host", libraries / "libhoist.so.1", layers, layers_file)


def test_the_mpi_component_is_found_and_alone_links_mpi(build_dir, prefix, libraries, tmp_path):
    require_mpi(build_dir)
    assert "libmpi" not in run("ldd", libraries / "libhoist.so")
    program = [build_project(ROOT / "tests/mpi/mishap", tmp_path, prefix) / "mishap"]
    result = mpirun(program, program)
    assert (result.returncode, result.stdout) == (0, "met 2 ranks\n" * 2), result.stderr


def pack(generator, build_dir, folder):
    run("cpack", "--config", build_dir / "CPackConfig.cmake", "-G", generator, "-B", folder)


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def test_the_archive_holds_what_is_installed(build_dir, prefix, tmp_path):
    pack("TGZ", build_dir, tmp_path)
    (file,) = tmp_path.glob("hoist-*.tar.gz")
    with tarfile.open(file) as archive:
        names = {entry.name.split("/", 1)[1] for entry in archive if not entry.isdir()}
    assert names == files_in(prefix)


@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="there are no Debian tools")
def test_the_debian_package_runs_and_depends_on_no_driver(build_dir, prefix, tmp_path):
    pack("DEB", build_dir, tmp_path)
    (file,) = tmp_path.glob("hoist_*.deb")
    depends = run("dpkg-deb", "--field", file, "Depends")
    assert "libstdc++6 (>=" in depends
    assert not re.search("cuda|hip|libze|opencl|vulkan|wgpu|mpi", depends)
    for package in (file, *tmp_path.glob("hoist-mpi_*.deb")):
        run("dpkg-deb", "--extract", package, tmp_path / "root")
    assert files_in(tmp_path / "root/usr") == files_in(prefix)
    devices = Command(tmp_path / "root/usr/bin/hoist").json("devices")["devices"]
    assert "cpu:0" in [device["id"] for device in devices]
