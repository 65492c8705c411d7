"""tools/hardware-check, on the driver doubles."""

import json
import os
import shutil
import subprocess

import pytest

from conftest import ROOT
from doubles import DOUBLES

pytestmark = pytest.mark.release_only

SCRIPT = ROOT / "tools/hardware-check"
PARTS = ["driver", "suite", "verify", "verify_widened", "link"]
# Small and steady, since the suite fills a device and waits for much.
SMALL = "devices=1,memory=256MiB,jitter_us=0"
COREUTILS = "cat date head mkdir mktemp nproc realpath rm tail tee timeout tr uname"


@pytest.fixture
def check(build_dir, tmp_path):
    def check(*arguments, status=0, env=None, script=SCRIPT, inherit=True):
        base = os.environ | {"HOIST_BUILD_DIR": str(build_dir)} if inherit else {}
        result = subprocess.run(
            [script, *map(str, arguments)],
            env=base | (env or {}),
            cwd=tmp_path,
            capture_output=True,
            encoding="utf-8",
            timeout=300,
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result

    return check


def devices_in(folder):
    report = json.loads((folder / "hardware-report/report.json").read_text())
    return {device["id"]: device for device in report["devices"]}


def test_a_bundle_checks_devices_with_only_bash_and_coreutils(check, build_dir, tmp_path):
    check("--bundle", "made")
    bundle = (tmp_path / "made").rename(tmp_path / "moved here")
    files = [file for file in bundle.rglob("*") if not file.is_dir()]
    assert sum(file.stat().st_size for file in files) < 60 << 20
    assert not any(file.is_symlink() for file in files)

    (path := tmp_path / "path").mkdir()
    for program in ["bash", *COREUTILS.split()]:
        (path / program).symlink_to(shutil.which(program))
    # HIP 5 has no occupy, so its overlap is measured with a kernel.
    env = {"PATH": str(path)} | DOUBLES["hip5"].environment(build_dir, SMALL)
    arguments = ["--quick", "--device", "rocm", "--device", "cpu:0"]
    result = check(*arguments, script=bundle / "hardware-check", env=env, inherit=False)

    assert "not found" not in result.stderr
    assert result.stdout == (tmp_path / "hardware-report/report.md").read_text()
    assert "## rocm:0: HIP double (double)" in result.stdout
    assert "| compute (a kernel), alone |" in result.stdout
    assert "| compute (occupy), alone |" in result.stdout
    devices = devices_in(tmp_path)
    assert {name: each["kind"] for name, each in devices.items()} == {
        "rocm:0": "double",
        "cpu:0": "host",
    }
    assert "libamdhip64.so.5" in devices["rocm:0"]["libraries"]
    for device in devices.values():
        assert [device[part]["problem"] for part in PARTS] == [""] * len(PARTS)
        assert device["suite"]["output"]["plugin"].startswith(str(bundle))
        assert device["suite"]["output"]["passed"] > 10
        assert device["verify"]["output"]["budget_bytes"] == 4 << 20
        assert {each["dtype"] for each in device["verify_widened"]["output"]["tensors"]} == {"f32"}
        rows = device["link"]["output"]
        assert len(rows) == 5
        assert all(row["hoist"] > 0 and row["peer"] > 0 for row in rows)


def test_a_faulty_driver_fails_the_check_and_its_error_is_reported(check, build_dir, tmp_path):
    env = DOUBLES["cuda"].environment(build_dir, SMALL + ",fail=cuStreamCreate:0:1")
    result = check("--quick", "--device", "cuda", env=env, status=1)
    assert "- verify: FAILED" in result.stdout
    assert "cuStreamCreate: CUDA_ERROR_INVALID_VALUE" in result.stdout
    device = devices_in(tmp_path)["cuda:0"]
    assert all(device[part]["problem"] for part in PARTS[1:])
    assert device["suite"]["output"]["failed"] > 0


def test_a_driver_that_hangs_is_stopped_and_still_reported(check, build_dir, tmp_path):
    env = DOUBLES["cuda"].environment(build_dir, SMALL + ",hold=on")
    check("--quick", "--device", "cuda", "--seconds", 4, env=env, status=1)
    assert "FAILED: stopped, with a limit" in (tmp_path / "hardware-report/report.md").read_text()
    assert json.loads((tmp_path / "hardware-report/report.json").read_text())["failures"] > 0


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--fast"], "unknown argument --fast"),
        (["--seconds", "soon"], "whole number"),
        (["--device"], "needs a value"),
        (["--device", "sim"], 'no real device "sim"'),
        (["--bundle", ROOT / "tools"], "not an empty folder"),
    ],
)
def test_bad_usage_is_refused(check, arguments, words):
    assert words in check(*arguments, status=2).stderr
