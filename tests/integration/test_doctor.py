"""`hoist doctor`, on machines made up of a few files of /sys and /proc."""

import json
import os
import resource

import pytest

from doubles import DOUBLES

GIB = 1 << 30
NVIDIA, AMD, INTEL = 0x10DE, 0x1002, 0x8086


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{text}\n")


def add_card(root, address, vendor, driver=None, *, kind=0x030200, lanes=16):
    folder = root / "sys/bus/pci/devices" / address
    facts = {"class": f"{kind:#08x}", "vendor": f"{vendor:#06x}", "device": "0x2330"}
    for name, value in (facts | {"current_link_width": lanes, "max_link_width": 16}).items():
        write(folder / name, value)
    if driver:
        write(root / "sys/bus/pci/drivers" / driver / "module/version", "550.54.15")
        (folder / "driver").symlink_to(f"../../drivers/{driver}")
    return folder


@pytest.fixture
def doctor(hoist, tmp_path):
    """Its report on the machine in tmp_path, with only these plugins."""
    write(tmp_path / "proc/meminfo", f"MemTotal: {64 * GIB >> 10} kB")

    def run(*flags, plugins=("cpu", "sim"), **options):
        allowed = f"plugins.allowed={json.dumps(plugins)}"
        result = hoist("doctor", "--root", tmp_path, "--set", allowed, *flags, "--json", **options)
        return json.loads(result.stdout)

    return run


def findings(report, subject, severity="warning"):
    return [
        f"{found['text']} {found['advice']}"
        for found in report["findings"]
        if (found["subject"], found["severity"]) == (subject, severity)
    ]


def test_a_sound_machine_gets_its_device_with_the_reason_and_no_warning(hoist, doctor, tmp_path):
    report = doctor()
    assert report["device"] == "cpu:0"
    assert "sim:0: it is simulated" in report["reason"]
    assert {found["severity"] for found in report["findings"]} == {"note"}
    assert report["limits"]["ram_bytes"] == 64 * GIB
    assert report["limits"]["processors"] == len(os.sched_getaffinity(0))
    text = hoist("doctor", "--root", tmp_path, "--set", "plugins.allowed=['cpu']").stdout
    assert "chosen:  the best device is cpu:0\n         not cuda: " in text
    assert text.endswith("Nothing is wrong.\n")


@pytest.mark.parametrize(
    ("vendor", "driver", "obstacle"),
    [
        (NVIDIA, None, "no kernel driver has taken it. Install NVIDIA's driver"),
        (NVIDIA, "nouveau", "its kernel driver is nouveau"),
        (INTEL, "vfio-pci", "vfio-pci keeps it for a virtual machine"),
        (AMD, "amdgpu", "dev/dri/renderD128. Add the user to that file's group"),
    ],
)
def test_a_card_that_is_not_used_gets_its_first_obstacle(
    doctor, tmp_path, vendor, driver, obstacle
):
    (add_card(tmp_path, "0000:41:00.0", vendor, driver) / "drm/renderD128").mkdir(parents=True)
    add_card(tmp_path, "0000:41:00.1", vendor, "snd_hda_intel", kind=0x040300)
    add_card(tmp_path, "0000:02:00.0", 0x1A03, "ast")  # a server's console
    report = doctor()
    assert [card["pci_address"] for card in report["cards"]] == ["0000:02:00.0", "0000:41:00.0"]
    [finding] = findings(report, "card")
    assert "0000:41:00.0" in finding
    assert obstacle in finding


def test_cards_are_matched_with_the_devices_of_their_driver(hoist, doctor, build_dir, tmp_path):
    env = DOUBLES["cuda"].environment(build_dir)
    only_cuda = ("--set", "plugins.allowed=['cuda']")
    address = hoist.json("devices", *only_cuda, env=env)["devices"][0]["pci_address"]
    add_card(tmp_path, address, NVIDIA, "nvidia", lanes=4)
    add_card(tmp_path, "0000:ff:00.0", NVIDIA, "nvidia")

    report = doctor(plugins=["cuda", "cpu"], env=env)
    assert report["device"] == "cuda:0"
    assert [card["devices"] for card in report["cards"]] == [["cuda:0"], []]
    assert report["cards"][0]["driver_version"] == "550.54.15"
    [hidden] = findings(report, "card")
    assert "0000:ff:00.0" in hidden
    assert "CUDA_VISIBLE_DEVICES" in hidden
    assert "4 of its 16 PCIe lanes" in findings(report, "card", "note")[0]

    report = doctor("--set", "backends.cuda.library=/gone/libcuda.so.1", plugins=["cuda", "cpu"])
    assert "/gone/libcuda.so.1" in findings(report, "card")[0]
    assert "cuda: no NVIDIA driver" in report["reason"]


def test_limits_are_told_and_explained(doctor, tmp_path):
    write(tmp_path / "proc/self/cgroup", "0::/job")
    write(tmp_path / "sys/fs/cgroup/job/memory.max", GIB)
    report = doctor(
        *("--set", "host.pinned=1000MiB"),
        env={"XDG_CACHE_HOME": str(tmp_path / "proc/meminfo")},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, (4096, 4096)),
    )
    limits = report["limits"]
    assert (limits["cgroup_bytes"], limits["memlock_bytes"]) == (GIB, 4096)
    assert "1000.0 MiB of the 1.0 GiB" in findings(report, "limit")[0]
    cgroup, memlock = findings(report, "limit", "note")
    assert "1.0 GiB of the machine's 64.0 GiB" in cgroup
    assert "ulimit -l" in memlock
    assert "meminfo/hoist cannot be written" in findings(report, "cache")[0]


def test_the_cache_is_measured(doctor, tmp_path):
    env = {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    assert doctor(env=env)["cache"]["writable"]
    sizes = [file.stat().st_size for file in (tmp_path / "cache").rglob("*") if file.is_file()]
    cache = doctor(env=env)["cache"]
    assert (cache["files"], cache["bytes"]) == (len(sizes), sum(sizes)) != (0, 0)


def test_a_rejected_plugin_is_a_warning_and_its_name_stays_text(hoist, tmp_path):
    write(tmp_path / "libhoist-\x1b[2Jx.so", "not a library")
    flags = ("--set", f"plugins.paths={tmp_path}", "--set", "plugins.disabled=['opencl', 'webgpu']")
    text = hoist("doctor", *flags).stdout
    assert "\x1b" not in text
    assert "\\x1b[2Jx.so" in text.partition("warning: ")[2]
    assert "Nothing is wrong" not in text


def test_a_device_that_others_have_filled(doctor, tmp_path):
    write(tmp_path / "taken", 7 * GIB)
    report = doctor("--set", f"backends.sim.taken_file={tmp_path / 'taken'}")
    assert "sim:0 has only 1.0 GiB of its 8.0 GiB free" in findings(report, "device")[0]


def test_the_sources_of_the_config_are_listed_in_order(doctor, tmp_path, monkeypatch):
    monkeypatch.delenv("HOIST_PLUGINS__VALIDATE", raising=False)  # it would be one more source
    file = tmp_path / "deploy.toml"
    write(file, '[host]\nthreads = 1\npinned = "1GiB"\nmemory = "2GiB"')
    env = {"HOIST_HOST__THREADS": "2", "HOIST_SYSTEM_DIR": str(tmp_path / "etc")}
    sources = doctor("--config", file, env=env)["config_sources"]
    assert {"name": f"{tmp_path}/etc/hoist.toml", "exists": False, "settings": 0} in sources
    assert [(source["name"], source["settings"]) for source in sources[-3:]] == [
        (str(file), 2),
        ("HOIST_HOST__THREADS", 1),
        ("--set", 1),
    ]


def test_a_broken_config_is_reported_beside_the_rest(doctor, tmp_path):
    write(tmp_path / "bad.toml", '[host]\npined = "1GiB"\nthreads = -1')
    report = doctor("--config", tmp_path / "bad.toml", status=2)
    misspelt, negative, consequence = findings(report, "config", "problem")
    assert "bad.toml:2:1" in misspelt
    assert "bad.toml:3:1" in negative
    assert "built-in defaults" in consequence
    assert report["device"] is not None


def test_no_usable_device_is_a_failure(doctor):
    report = doctor(plugins=["sim"], status=1)
    assert report["device"] is None
    assert "No device can be chosen" in findings(report, "device", "problem")[0]
