"""The crate in sdk/rust, against an installed Hoist."""

import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest

import rust_ffi
from conftest import ROOT

pytestmark = [
    pytest.mark.release_only,
    pytest.mark.xdist_group("build_folder"),
    pytest.mark.skipif(
        not shutil.which("cargo") and not os.environ.get("CI"), reason="there is no cargo"
    ),
]

CRATE = ROOT / "sdk/rust"
FFI = (CRATE / "src/ffi.rs").read_text()


@pytest.fixture(scope="module")
def prefix(build_dir, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rust") / "installed here"
    subprocess.run(["cmake", "--install", build_dir, "--prefix", folder], check=True)
    return folder


@pytest.fixture(scope="module")
def cargo(prefix, build_dir):
    (package,) = prefix.rglob("hoist.pc")
    usual = {
        "PKG_CONFIG_PATH": str(package.parent),
        "CARGO_TARGET_DIR": str(build_dir / "rust/target"),
    }

    def run(*arguments, status=0, cwd=CRATE, **env):
        result = subprocess.run(
            ["cargo", *arguments],
            cwd=cwd,
            env=os.environ | usual | env,
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result

    return run


def test_the_crate_has_the_projects_version_and_no_dependencies(cargo):
    (package,) = json.loads(cargo("metadata", "--frozen", "--format-version=1").stdout)["packages"]
    assert package["dependencies"] == []
    assert f"project(hoist VERSION {package['version']} " in (ROOT / "CMakeLists.txt").read_text()


def test_the_crates_own_tests_pass(cargo):
    assert "a_view_cannot_escape_its_lease ... ok" in cargo("test", "--frozen").stdout


def test_those_that_need_opencl_pass(cargo, pocl):
    assert (
        "are_imported ... ok" in cargo("test", "--frozen", "--test=api", "--", "--ignored").stdout
    )


def test_the_example_streams_a_model_to_numpys_result(cargo, tmp_path):
    output = cargo("run", "--frozen", "--example=stream_model", TMPDIR=str(tmp_path)).stdout
    report = dict(line.split(": ") for line in output.splitlines())
    assert report["device"] == "cpu:0"
    assert (
        2 * int(report["peak bytes"]) <= int(report["model bytes"]) < int(report["bytes moved"]) / 2
    )
    assert report["as without Hoist"] == "512 of 512"
    assert not list(tmp_path.iterdir())

    bits = np.arange(16 * 513 * 512, dtype=np.uint32) * np.uint32(2654435761)
    bits = (bits ^ bits >> 15) * np.uint32(2654435761)
    x = (np.arange(512) % 7 - 3) / 4
    for layer in ((bits >> 16) / 327680 - 0.1).reshape(16, 513, 512):
        x = np.tanh(layer[:-1] @ x + layer[-1])
    assert list(map(float, report["result"].split()[:4])) == pytest.approx(x[:4], abs=1e-4)


def test_a_host_elsewhere_builds_as_the_manual_says(cargo, layers, layers_file, tmp_path):
    manual = (ROOT / "docs/embedding.md").read_text()
    main, build = re.findall(r"```rust\n(.*?)```", manual, re.DOTALL)
    (tmp_path / "src").mkdir()
    (tmp_path / "src/main.rs").write_text(main)
    (tmp_path / "build.rs").write_text(build)
    (tmp_path / "model.safetensors").symlink_to(layers_file)
    (tmp_path / "Cargo.toml").write_text(
        f"package = {{ name = 'host', version = '1.0.0', edition = '2021' }}\n"
        f"dependencies.hoist.path = '{CRATE}'"
    )
    sums = cargo("run", "--offline", cwd=tmp_path).stdout.split()
    expected = [layers[f"h.{layer}.bias"].sum() for layer in range(12)]
    assert list(map(float, sums)) == pytest.approx(expected, abs=1e-3)


def test_without_the_library_the_build_says_what_to_do(cargo, tmp_path):
    nowhere = dict.fromkeys(["PKG_CONFIG_PATH", "PKG_CONFIG_LIBDIR"], str(tmp_path))
    assert "hoist.pc to PKG_CONFIG_PATH" in cargo("check", "--frozen", status=101, **nowhere).stderr


def test_the_crate_declares_all_of_the_header_and_as_it_does(prefix, tmp_path):
    header = (prefix / "include/hoist/hoist.h").read_text()
    assert [name for name, *_ in rust_ffi.functions(FFI)] == re.findall(
        r"HOISTRT_API \w+ (\w+)\(", header
    )
    assert [name for name, _ in rust_ffi.structs(FFI)] == re.findall(
        r"typedef struct (\w+) \{", header
    )
    assert rust_ffi.disagreements(FFI, prefix / "include", tmp_path) == []


def test_slips_in_its_declarations_are_caught(prefix, tmp_path):
    ffi = FFI
    for right, wrong in [
        ("HOISTRT_IO: hoistrt_status = 10", "HOISTRT_IO: hoistrt_status = 11"),
        ("pub strength: f32", "pub strength: u32"),
        ("    pub tensor_count: u64,\n", ""),
        (
            "pub device_type: i32,\n    pub device_id: i32",
            "pub device_id: i32,\n    pub device_type: i32",
        ),
        ("reclaimed_bytes: *mut u64", "reclaimed_bytes: *const u64"),
    ]:
        assert ffi.count(right) == 1
        ffi = ffi.replace(right, wrong)
    assert set(rust_ffi.disagreements(ffi, prefix / "include", tmp_path)) == {
        "HOISTRT_IO",
        "((hoistrt_patch*)0)->strength",
        "sizeof(hoistrt_group)",
        "offsetof(hoistrt_tensor, device_type)",
        "offsetof(hoistrt_tensor, device_id)",
        "hoistrt_device_reclaim",
    }
