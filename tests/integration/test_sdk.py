"""`hoist conform`, and backends made out of the template, on the real core."""

import ctypes
import json
import re
import resource
import shutil
import subprocess
import zlib

import pytest

from conftest import ROOT, Command

MIB = 2**20
HEADER = (ROOT / "sdk/include/hoist/plugin.h").read_text()
TEMPLATE = (ROOT / "sdk/template/backend.c").read_text()


def compile_template(folder, source=TEMPLATE, header=HEADER):
    (folder / "hoist").mkdir()
    (folder / "hoist/plugin.h").write_text(header)
    (folder / "backend.c").write_text(source)
    command = ["cc", "-shared", "-fPIC", "-I.", "backend.c", "-o", "libhoist-template.so"]
    subprocess.run(command, cwd=folder, check=True)
    return folder / "libhoist-template.so"


@pytest.fixture(scope="module")
def plugins(build_dir):
    return build_dir / "lib/sdk"


@pytest.fixture
def template(plugins):
    return plugins / "libhoist-template.so"


@pytest.fixture
def check_backend(hoist, layers, layers_file):
    """The plugin conforms, and a model of twice the budget reaches its device unharmed."""

    def check(folder, name):
        report = hoist.json("conform", folder / f"libhoist-{name}.so")
        passed = {case["name"].split("_")[0] for case in report["cases"] if not case["reason"]}
        assert passed >= {"start", "growth", "allocate", "copy", "order", "follow", "threads"}
        assert all(case["reason"] for case in report["cases"] if case["status"] == "skipped")

        flags = ["--device", name, "--memory", "6MiB", "--compute-ms", 5, "--verify"]
        report = hoist.json("run", layers_file, *flags, env={"HOIST_PLUGIN_PATH": str(folder)})
        assert report["peak_bytes"] <= 6 * MIB < report["streamed_bytes"]
        assert {tensor["name"]: tensor["crc32"] for tensor in report["tensors"]} == {
            name: zlib.crc32(array.tobytes()) for name, array in layers.items()
        }

    return check


def test_a_plugin_that_leaves_out_every_optional_hook_works(check_backend, plugins):
    check_backend(plugins, "template")


def test_a_single_threaded_plugin_never_meets_a_second_thread(check_backend, plugins):
    check_backend(plugins, "single")


def newer(header):
    """Every struct that may grow has a field more than the host knows."""
    header, count = re.subn(r"(\{\s+uint32_t struct_size;[^}]*)\}", r"\1 void* later[9]; }", header)
    assert count > 10
    return header.replace("#define HOIST_ABI_MINOR ", "#define HOIST_ABI_MINOR 7 + ")


def older(header):
    """The structs that the host provides end sooner than the host's own."""
    for first_unknown in ("uint32_t threads;", "uint64_t link_bandwidth;"):
        header, count = re.subn(first_unknown + r"[^}]*\}", "}", header)
        assert count == 1
    return header


@pytest.mark.parametrize("version", [newer, older])
def test_host_and_plugin_may_be_built_with_different_struct_sizes(version, check_backend, tmp_path):
    compile_template(tmp_path, header=version(HEADER))
    check_backend(tmp_path, "template")


@pytest.mark.release_only  # a sanitizer would report these first
@pytest.mark.parametrize(
    ("right", "wrong", "case", "verdict"),
    [
        (" + place.offset", "", "copy_takes", "[copy] odd pieces"),
        ("info->struct_size < sizeof ours", "0", "growth_keeps", "[growth] device_describe"),
        ("device->used_bytes -= memory->bytes;", "", "cache_or_free", "[allocate] memory that"),
        (
            "bytes <= free_bytes ? vendor_allocate(bytes)",
            "1 ? malloc(1)",
            "allocate_refuses",
            "[allocate] memory_allocate of",
        ),
        ("*free_bytes = ", "*(volatile int*)0 = ", "query", "[query] it crashed: Segmentation"),
        ("HOIST_PLUGIN_BLOCKING", "0", "start", "[start] hoist_plugin has a null hook"),
    ],
)
def test_a_slip_in_the_template_is_caught(right, wrong, case, verdict, hoist, tmp_path):
    assert TEMPLATE.count(right) == 1
    plugin = compile_template(tmp_path, source=TEMPLATE.replace(right, wrong))
    assert verdict in hoist("conform", plugin, "--case", case, status=1, cwd=tmp_path).stdout


def test_conform_takes_a_file_of_the_working_folder_and_a_choice_of_cases(hoist, template):
    result = hoist("conform", template.name, "--case", "query", "--device", 0, cwd=template.parent)
    assert result.stdout.endswith("1 passed, 0 failed, 0 skipped\n")


@pytest.mark.parametrize("flag", ["--option=memory", "--set=backends.template.memory"])
def test_conform_hands_options_to_the_plugin(flag, hoist, template):
    assert hoist.json("conform", template, "--case", "query", f"{flag}=64MiB")["passed"] == 1
    assert "memory: 2TiB is not from" in hoist.error("conform", template, f"{flag}=2TiB")


def test_conform_takes_options_from_the_config_unless_a_flag_says(hoist, template, tmp_path):
    file = tmp_path / "hoist.toml"
    file.write_text("backends.template.memory = '2TiB'\nbackends.other.colour = 1")
    command = ["conform", template, "--case", "query"]
    assert "2TiB is not" in hoist.error(*command, "--config", file)
    assert "3TiB is not" in hoist.error(*command, env={"HOIST_BACKENDS__TEMPLATE__MEMORY": "3TiB"})
    assert hoist.json(*command, "--config", file, "--option=memory=64MiB")["passed"] == 1


def test_conform_refuses_what_is_not_a_plugin(hoist, layers_file, tmp_path):
    for file, cause in [
        (tmp_path / "absent.so", "No such file"),
        (tmp_path, "Is a directory"),
        (layers_file, "invalid ELF header"),
        (compile_template(tmp_path, source="int other;"), "hoist_plugin_entry"),
    ]:
        error = hoist.error("conform", file)
        assert file.name in error
        assert cause in error
    assert "PLUGIN_FILE is required" in hoist.error("conform")


def test_conform_says_so_if_the_suite_is_not_beside_it(hoist, build_dir, template, tmp_path):
    alone = Command(shutil.copy(hoist.path, tmp_path))
    libraries = {"LD_LIBRARY_PATH": str(build_dir / "lib")}
    error = alone.error("conform", template, status=1, env=libraries)
    assert f"cannot run {tmp_path}/hoist-conform" in error


@pytest.mark.release_only  # the suite gives such a wait ten seconds
def test_conform_fails_a_wait_that_ignores_its_timeout(hoist, build_dir):
    faulty = build_dir / "lib/doubles/libhoist-faulty.so"
    flags = ["--case", "wait_lasts", "--json"]
    result = hoist("conform", faulty, *flags, status=1, env={"FAULT": "ignores_timeouts"})
    report = json.loads(result.stdout)
    assert (report["passed"], report["failed"], report["skipped"]) == (0, 1, 0)
    assert report["cases"][0]["rule"] == "wait"
    assert "outlasted its timeout" in report["cases"][0]["reason"]


@pytest.mark.release_only  # sanitizers make mlock do nothing
def test_cpu_carries_on_unpinned_where_mlock_is_refused(hoist, build_dir):
    def forbid_locking():
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0))
        capbset_drop, ipc_lock = 24, 14  # root ignores the limit while it has this capability
        ctypes.CDLL(None).prctl(capbset_drop, ctypes.c_ulong(ipc_lock))

    cpu = build_dir / "lib/hoist/libhoist-cpu.so"
    for case in ("pin_gives", "register_pins"):
        assert hoist.json("conform", cpu, "--case", case, preexec_fn=forbid_locking)["passed"] == 1
