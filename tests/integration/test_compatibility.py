"""What was built, written or stored for a release in tests/frozen works with today's code."""

import re
import tomllib
import zlib

import numpy as np
import pytest
from safetensors.numpy import save_file

from conftest import ROOT, Command
from mpirun import require_mpi
from public_names import cpp_names, public_names

RELEASES = sorted((ROOT / "tests/frozen").glob("[0-9]*"))
# Private members that the inline code of a public header calls.
CALLED_INLINE = {"hoist::Buffer::address", "hoist::TensorView::describe"}


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture
def built(release, build_dir):
    return build_dir / "lib/frozen" / release.name


@pytest.fixture(scope="module")
def version(hoist):
    return hoist("--version").stdout.split()[1]


def functions_of(header):
    return set(re.findall(r"HOISTRT_API \w+ (\w+)\(", header.read_text()))


def exports_of(library):
    """Each name without its parameters, and its version."""
    listing = Command("nm")("--dynamic", "--defined-only", "--demangle", "-j", library).stdout
    for line in listing.splitlines():
        symbol, _, node = line.partition("@@")
        if not re.fullmatch(r"HOIST\w+\.\d+", symbol):  # the versions are symbols too
            yield re.sub(r"^[a-z ]+ for |\[abi:\w+\]|(?<!operator)\(.*", "", symbol), node


def test_the_first_release_is_kept():
    assert RELEASES[0].name == "1.0"


def test_its_headers_and_baselines_are_untouched(release):
    checked = Command("sha256sum")("--check", "SHA256SUMS", cwd=release, env={"LC_ALL": "C"})
    assert checked.stdout.count(": OK") == 4


def test_its_plugin_conforms_and_streams_a_model(built, hoist, layers, layers_file):
    report = hoist.json("conform", built / "libhoist-frozen.so")
    passed = {case["name"].split("_")[0] for case in report["cases"] if case["status"] == "passed"}
    assert passed >= {"start", "growth", "allocate", "copy", "mark", "pin", "cache", "timing"}

    flags = ["--device", "frozen", "--memory", "6MiB", "--verify"]
    report = hoist.json("run", layers_file, *flags, env={"HOIST_PLUGIN_PATH": str(built)})
    assert report["peak_bytes"] <= 6 * 2**20 < report["streamed_bytes"]
    assert {tensor["name"]: tensor["crc32"] for tensor in report["tensors"]} == {
        name: zlib.crc32(array.tobytes()) for name, array in layers.items()
    }


def test_its_host_uses_all_of_its_header_and_runs(release, built, layers, layers_file, tmp_path):
    header = release / "hoist.h"
    structs = set(re.findall(r"typedef struct (\w+) \{\s+uint32_t struct_size", header.read_text()))
    used = set(re.findall(r"\w+", (release / "host.c").read_text()))
    assert functions_of(header) | structs <= used

    # The host adds a quarter of this twice, which negates the weight exactly.
    delta = {"h.3.bias": layers["h.3.bias"] * np.float32(-4)}
    save_file(delta, tmp_path / "delta.safetensors")
    patched = layers | {"h.3.bias": -layers["h.3.bias"]}
    arguments = [built / "libhoist-frozen.so", layers_file, tmp_path / "delta.safetensors"]
    assert sorted(Command(built / "host")(*arguments).stdout.splitlines()) == sorted(
        f"{title} {name} {array.view(np.uint8).sum()}"
        for title, model in [("base", layers), ("patched", patched)]
        for name, array in model.items()
    )


def test_its_config_and_policy_table_mean_the_same(release, hoist):
    config = ["--config", release / "hoist.toml"]
    shown = hoist.json("config", "show", *config)
    assert shown["plugins"]["prefer"] == ["rocm", "cpu"]
    assert shown["plugins"]["probe_timeout"] == 30
    assert shown["devices"]["sim"]["memory"] == 6 * 2**30
    assert shown["devices"]["sim:1"]["memory"] == 1_500_000_000
    assert shown["host"]["pinned"] == 64 * 2**20

    card = ["--backend", "cuda", "--name", "Frozen", "--arch", "8.6", "--free", "24GiB"]
    answer = hoist.json("policy", "dtypes", *card, "--params", "1e9", *config)
    assert answer["compute_dtype"] == "bf16"
    assert any("a table of 1.0 says so" in reason for reason in answer["reasons"])


@pytest.mark.release_only
def test_no_name_of_any_release_is_gone(hoist, tmp_path):
    today = public_names(hoist, tmp_path)
    for release in RELEASES:
        kept = (release / "names.txt").read_text().splitlines()
        assert {line.split()[0] for line in kept} == {line.split()[0] for line in today}
        assert [line for line in kept if line not in today] == []


@pytest.mark.release_only
@pytest.mark.parametrize("name", ["hoist", "hoist-mpi"])
def test_a_library_exports_only_the_public_api(name, build_dir, version):
    if name == "hoist-mpi":
        require_mpi(build_dir)
    library = build_dir / f"lib/lib{name}.so"
    major, minor, _ = version.split(".")
    assert f"[lib{name}.so.{major}]" in Command("readelf")("--dynamic", library).stdout

    of_cpp = {(n, node) for n, node in exports_of(library) if not n.startswith("hoistrt_")}
    assert {node for _, node in of_cpp} == {f"HOIST_CXX_{major}.{minor}"}
    assert {symbol for symbol, _ in of_cpp} - set(cpp_names()) - CALLED_INLINE == set()


@pytest.mark.release_only
def test_each_c_function_has_the_version_that_brought_it(build_dir, version):
    coming = version.rpartition(".")[0]
    since = dict.fromkeys(functions_of(ROOT / "core/include/hoist/hoist.h"), coming)
    for release in sorted(RELEASES, key=lambda folder: -int(folder.suffix[1:])):
        since |= dict.fromkeys(functions_of(release / "hoist.h"), release.name)
    exported = dict(exports_of(build_dir / "lib/libhoist.so"))
    assert {name: node for name, node in exported.items() if name.startswith("hoistrt_")} == {
        name: f"HOISTRT_{first}" for name, first in since.items()
    }


def test_every_part_states_the_same_version(version):
    header = (ROOT / "core/include/hoist/version.hpp").read_text()
    assert ".".join(re.findall(r"#define HOIST_VERSION_\w+ (\d+)", header)) == version
    for file, table in [("pyproject.toml", "project"), ("sdk/rust/Cargo.toml", "package")]:
        assert tomllib.loads((ROOT / file).read_text())[table]["version"] == version
