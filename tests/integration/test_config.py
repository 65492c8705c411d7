"""`hoist config`, the examples and the schema, against tomllib and jsonschema."""

import json
import shutil
import sys
import tomllib

import jsonschema
import pytest

from conftest import ROOT, Command
from doubles import DOUBLES

EXAMPLES = sorted((ROOT / "config/examples").glob("*.toml"))
SCHEMA = json.loads((ROOT / "config/hoist.schema.json").read_text())

CLEAN = """\
[devices."cuda:0"]
memory = "8GB"
streams = 3

[models.unet]
file = "{home}/unet.safetensors"
device = "cuda:0"
"""

FAULTY = """\
[host]
pined = "2GiB"
  memory = "1,5GB"
threads = -4
read_ahead = 8GiB
weights = "99999999999TB"

[backends.sim]
bandwith = "1GB/s"
peer = "maybe"

[policy]
tables = ["absent.toml"]

[models.unet]
file = "absent.safetensors"
priority = 300
"""


def settings(hoist, *flags, **options):
    shown = hoist.json("config", "show", *flags, **options)
    del shown["origins"]
    return shown


def check(hoist, *arguments, status=2, **options):
    result = hoist("config", "check", *arguments, "--json", status=status, **options)
    report = json.loads(result.stdout)
    assert report["ok"] == (status == 0)
    assert result.stderr.count("\n") == len(report["errors"] + report["warnings"])
    return report


@pytest.fixture
def file(tmp_path):
    return tmp_path / "hoist.toml"


def test_the_schema_and_the_reference_follow_the_keys(hoist):
    Command(sys.executable)(ROOT / "tools/config-reference", "--check", "--hoist", hoist.path)
    jsonschema.Draft7Validator.check_schema(SCHEMA)


@pytest.mark.parametrize("path", [ROOT / "config/defaults.toml", *EXAMPLES], ids=lambda p: p.stem)
def test_an_example_is_sound_and_shows_as_a_file_that_means_the_same(path, hoist, file):
    assert len(EXAMPLES) == 6
    jsonschema.validate(tomllib.loads(path.read_text()), SCHEMA)
    for warning in check(hoist, path, status=0)["warnings"]:
        assert warning["message"].endswith(("does not exist", "named acme was found"))

    file.write_text(hoist("config", "show", "--config", path).stdout)
    jsonschema.validate(tomllib.loads(file.read_text()), SCHEMA)
    assert settings(hoist, "--config", file) == settings(hoist, "--config", path)


@pytest.mark.parametrize(
    ("example", "double", "driver", "device", "budget"),
    [
        ("8gb-card", "cuda", "memory=8GiB", "cuda:0", 6 * 2**30),
        ("two-replicas", "cuda", "memory=2000MiB", "cuda:0", (840 - 512) * 2**20),  # less the pool
        ("shared-memory-apu", "hip6", "integrated=on,memory=1000MiB", "rocm:0", 600 * 2**20),
        ("mixed-vendors", "cuda", "memory=1000MiB", "cuda:0", 900 * 2**20),
    ],
)
def test_an_example_runs_on_a_double_of_its_card(
    example, double, driver, device, budget, hoist, build_dir, layers_file
):
    flags = ["--config", ROOT / f"config/examples/{example}.toml", "--device", device, "--json"]
    env = DOUBLES[double].environment(build_dir, driver)
    report = json.loads(hoist("run", layers_file, "--passes=1", "--verify", *flags, env=env).stdout)
    assert report["budget_bytes"] == pytest.approx(budget, abs=1)


def test_the_example_of_a_plugin_finds_it_beside_the_file(hoist, build_dir, tmp_path):
    example = shutil.copy(ROOT / "config/examples/third-party-plugin.toml", tmp_path)
    (tmp_path / "plugins").mkdir()
    shutil.copy(build_dir / "lib/doubles/libchameleon.so", tmp_path / "plugins/libhoist-acme.so")
    report = hoist.json("devices", "--config", example, "--set", "plugins.allowed=acme,cpu")
    assert (report["devices"][0]["id"], report["devices"][0]["budget_bytes"]) == ("acme:0", 3 << 30)


@pytest.mark.parametrize(
    "line",
    [
        "host.pined = 1",
        "host.threads = 1025",
        "host.memory = '1,5GB'",
        "host.read_ahead = '5%'",
        "scheduler.ageing = 30",
        "devices.'cuda:one'.streams = 1",
        "devices.cuda.mode = 'medium'",
        "backends.sim.devices = [1]",
        "models.m.patches = [{ strength = 1 }]",
    ],
)
def test_the_schema_refuses_what_the_reader_does(line, hoist, file):
    file.write_text(line)
    assert not jsonschema.Draft7Validator(SCHEMA).is_valid(tomllib.loads(line))
    assert f"{file}:1:" in hoist.error("config", "show", "--config", file)


def test_check_reports_every_error_with_its_place(hoist, file):
    file.write_text(FAULTY)
    report = check(hoist, file, "--set", "scheduler.depth=0")
    assert [(e["file"], e["line"], e["column"], e["key"]) for e in report["errors"]] == [
        (str(file), 2, 1, "host.pined"),
        (str(file), 3, 3, "host.memory"),
        (str(file), 4, 1, "host.threads"),
        (str(file), 5, 15, None),
        (str(file), 6, 1, "host.weights"),
        (str(file), 9, 1, "backends.sim.bandwith"),
        (str(file), 10, 1, "backends.sim.peer"),
        (str(file), 13, 1, "policy.tables"),
        (str(file), 17, 1, "models.unet.priority"),
        ("--set", None, None, "scheduler.depth"),
    ]
    assert report["errors"][0]["suggestion"] == "host.pinned"
    (warning,) = report["warnings"]
    assert warning["message"].endswith(f"{file.parent}/absent.safetensors does not exist")

    result = hoist("config", "check", file, status=2)
    assert result.stdout == "9 errors, 1 warning\n"
    assert result.stderr.startswith(f"hoist: error: {file}:2:1: unknown key host.pined; did you")
    lines = hoist("devices", "--config", file, status=2).stderr.splitlines()
    assert [line.startswith(f"hoist: error: {file}:") for line in lines] == [True] * 6


def test_check_without_a_file_reads_every_source_and_with_one_reads_no_other(hoist, file):
    file.write_text("host.threads = 1")
    (file.parent / "conf.d").mkdir()
    (file.parent / "conf.d/a.toml").write_text("\nhost.numa = 3")
    env = {"HOIST_SYSTEM_DIR": str(file.parent), "HOIST_HOST__PINED": "1"}
    errors = check(hoist, "--config", file.parent / "gone.toml", env=env)["errors"]
    assert [error["file"].rpartition("/")[2] for error in errors] == [
        "a.toml",
        "gone.toml",
        "HOIST_HOST__PINED",
    ]
    assert check(hoist, file, status=0, env=env)["warnings"] == []


@pytest.mark.parametrize(
    ("toml", "kind", "words"),
    [
        ("devices.cdua.streams = 1", "warnings", "named cdua was found; did you mean cuda?"),
        ("devices.cpuu.streams = 1", "warnings", "named cpuu was found; did you mean cpu?"),
        ("devices.cpu = { reserve = '1G', memory = '2G' }", "warnings", "no effect"),
        ("devices.'cpu:0'.reserve = '1G'\ndevices.cpu.memory = '2G'", "warnings", "no effect"),
        ("devices.cpu = { pool_size = '3G', memory = '2G' }", "errors", "more than memory"),
        ("devices.'cpu:0'.memory = '5%'\ndevices.cpu.pool_size = '9%'", "errors", "pool_size"),
        ("devices.cpu.memory = 8", "warnings", "only 8 bytes"),
        ("models.m = { file = '.', dtype = 'f16', tolerates = 'f32' }", "warnings", "no effect"),
        ("models.M = { file = '', priority = 1 }", "errors", "a path is empty"),
        ("models.m.priority = 1", "warnings", "has no file"),
        ("trace.file = 'absent/trace.json'", "warnings", "absent does not exist"),
        (f"plugins.sha256.cpu = '{'0' * 64}'", "warnings", "cpu does not load"),
        ("plugins.required = ['acme']", "errors", "no plugin named acme"),
        ("plugins.required = ['sim']\nbackends.sim.devices = 0", "errors", "devices is 0"),
        ("host.topology = 'hoist.toml'", "errors", "lstopo"),
        ("policy.tables = ['hoist.toml']", "errors", "policy"),
    ],
)
def test_check_finds_what_only_the_machine_can_tell(toml, kind, words, hoist, file):
    file.write_text(toml)
    report = check(hoist, file, status=2 if kind == "errors" else 0)
    (problem,) = report["errors"] + report["warnings"]
    assert (problem["file"], problem["line"]) == (str(file), 1)
    assert words in problem["message"]


def test_show_nests_values_in_bytes_and_says_where_each_came_from(hoist, file):
    file.write_text(
        "[host]\nmemory = '1GiB'\nthreads = 1\n[devices.hip]\nmemory = '75%'\n"
        "[models.m]\npatches = ['a', { file = '../b', strength = 0.8 }]"
    )
    flags = ["config", "show", "--config", file, "--set", "backends.sim.devices=2"]
    env = {"HOIST_HOST__THREADS": "3", "HOIST_PLUGINS__DISABLED": "rocm"}
    shown = hoist.json(*flags, env=env)
    assert (shown["host"]["memory"], shown["host"]["weights"]) == (2**30, 2**29)
    assert shown["devices"] == {"rocm": {"memory": "75%"}}
    assert shown["backends"] == {"sim": {"devices": 2}}
    assert shown["plugins"]["probe_timeout"] == 30
    assert shown["models"]["m"]["patches"] == [
        {"file": f"{file.parent}/a", "strength": 1},
        {"file": f"{file.parent}/../b", "strength": 0.8},
    ]
    assert shown["origins"] == shown["origins"] | {
        "host.memory": f"{file}:2:1",
        "host.threads": "HOIST_HOST__THREADS",
        "host.weights": "this machine's RAM",
        "host.simd": "built-in defaults",
        "backends.sim.devices": "--set",
    }
    assert f"threads = 3 # {next(iter(env))}" in " ".join(hoist(*flags, env=env).stdout.split())


def test_show_gives_a_plugins_sizes_and_shares_of_devices_in_bytes(hoist, file):
    file.write_text(
        "backends.sim = { devices = 2, memory = '8 gb', bandwidth = '1GB/s' }\n"
        "backends.acme = { arena = '2G', timeout = '5m', model = '7b' }\n"
        "devices.sim.memory = '75%'\n"
        "devices.'sim:1'.pool_size = '1%'\n"
        "devices.'sim:2'.memory = '5%'\n"
        "models.split = { device = ['sim:0', 'sim:1'], memory = '50%' }\n"
        "models.anywhere.memory = '50%'"
    )
    shown = settings(hoist, "--config", file)
    assert shown["backends"] == {
        "sim": {"devices": 2, "memory": 8 * 10**9, "bandwidth": "1GB/s"},
        "acme": {"arena": 2 * 2**30, "timeout": "5m", "model": "7b"},
    }
    assert shown["devices"] == {
        "sim": {"memory": 6 * 10**9},
        "sim:1": {"pool_size": 8 * 10**7},
        "sim:2": {"memory": "5%"},
    }
    assert shown["models"]["split"]["memory"] == 4 * 10**9
    assert shown["models"]["anywhere"]["memory"] == "50%"


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.encode("utf-16-be"),
        lambda text: text.replace("8GB", "8 gb").replace("cuda", "CUDA").encode(),
        lambda text: text.replace("= 3", '= "3"').replace('"8GB"', "8_000_000_000").encode(),
        lambda text: text.replace("/home/me", "~").encode(),
    ],
    ids=["bom", "crlf", "utf16", "utf16-be", "case", "numbers", "tilde"],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(save, hoist, file):
    clean = CLEAN.format(home="/home/me")
    file.write_bytes(save(clean))
    shown = settings(hoist, "--config", file, env={"HOME": "/home/me"})
    assert shown["devices"] == {"cuda:0": {"memory": 8 * 10**9, "streams": 3}}
    assert shown["models"] == tomllib.loads(clean)["models"]


def test_unified_memory_takes_the_place_of_device_memory(hoist, build_dir, layers_file):
    env = DOUBLES["cuda"].environment(build_dir, "fail=cuMemAlloc_v2:0:2")
    run = ["run", layers_file, "--device=cuda", "--memory=6MiB", "--passes=2", "--verify"]
    assert "cuda:0" in hoist(*run, status=1, env=env).stderr
    hoist(*run, "--set=devices.cuda.unified_memory=true", env=env)
