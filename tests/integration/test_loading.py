"""A bad plugin costs only itself."""

import hashlib
import json
import shutil
import signal
import subprocess

import pytest


class Folder:
    """A plugin folder of a test's own, with a cache of verdicts to match."""

    def __init__(self, root, hoist, build_dir):
        self.path = root / "plugins"
        self.path.mkdir(mode=0o755)
        self.cache = root / "cache"
        self.hoist = hoist
        self.build_dir = build_dir

    def file(self, name):
        return self.path / f"libhoist-{name}.so"

    def add(self, *names):
        for name in names:
            shutil.copy(self.build_dir / "lib/doubles/libchameleon.so", self.file(name))
            self.file(name).chmod(0o755)

    def compile(self, output, source, *flags):
        command = ["cc", "-shared", "-fPIC", "-o", output, "-xc", "-", "-xnone", *flags]
        subprocess.run(command, input=source, text=True, check=True)

    def run(self, *arguments, settings=(), env=None, **options):
        # The real drivers are slow to start, and are not what is tested here.
        settings = ["plugins.disabled=cuda,rocm,xpu,opencl,webgpu", *settings]
        return self.hoist(
            *arguments,
            *[word for setting in settings for word in ("--set", setting)],
            env={"HOIST_PLUGIN_PATH": str(self.path), "XDG_CACHE_HOME": str(self.cache)}
            | (env or {}),
            **options,
        )

    def devices(self, *settings, **options):
        return json.loads(self.run("devices", "--json", settings=settings, **options).stdout)

    def verdict(self, name, *settings, **options):
        plugins = self.devices(*settings, **options)["plugins"]
        (found,) = (p for p in plugins if p["path"] == str(self.file(name)))
        return found["status"], found["reason"]

    def is_probed(self, name, *settings, **options):
        result = self.run("devices", settings=["logging.level=debug", *settings], **options)
        return f"probing {self.file(name)}" in result.stderr


@pytest.fixture
def folder(tmp_path, hoist, build_dir):
    return Folder(tmp_path, hoist, build_dir)


def test_each_bad_file_is_rejected_with_its_reason_and_good_backends_work(folder, layers_file):
    reasons = {
        "text": "invalid ELF header",
        "empty": "file too short",
        "stranger": "does not export hoist_plugin_entry",
        "needs_library": "libabsent.so: cannot open shared object file",
        "needs_symbol": "undefined symbol: absent",
        "future": "ABI 2.0",
        "incomplete": "memory_allocate is null",
        "cpu": "duplicate name",
        "impostor": 'calls itself "cpu"',
        "crashes_on_load": 'SIGSEGV, after saying "firmware too old"',
        "crashes_on_open": "SIGSEGV",
        "crashes_in_discovery": "SIGSEGV",
        "exits": "exited with status 0",
    }
    folder.add("good", *reasons)
    folder.file("text").write_text("This is no library. " * 20)
    folder.file("empty").write_text("")
    caller = "int absent(void); int hoist_plugin_entry(void) { return absent(); }"
    absent = folder.path.parent / "libabsent.so"
    folder.compile(absent, "int absent(void) { return 0; }")
    folder.compile(folder.file("stranger"), "int other;")
    folder.compile(folder.file("needs_symbol"), caller)
    folder.compile(folder.file("needs_library"), caller, f"-L{absent.parent}", "-labsent")

    report = folder.devices()
    by_path = {plugin["path"]: plugin for plugin in report["plugins"]}
    for name, reason in reasons.items():
        assert by_path[str(folder.file(name))]["status"] == "rejected"
        assert reason in by_path[str(folder.file(name))]["reason"]
        assert "boost::dll" not in by_path[str(folder.file(name))]["reason"]
    assert [device["id"] for device in report["devices"]] == ["good:0", "cpu:0", "sim:0"]
    assert str(folder.file("needs_library")) in folder.run("devices").stdout

    result = folder.run("run", layers_file, "--memory", "6MiB", "--verify", "--json")
    assert json.loads(result.stdout)["device"] == "good:0"


def test_a_backend_that_does_not_start_or_open_is_passed_over(folder, layers_file):
    folder.add("confused", "busy")
    assert folder.verdict("confused")[0] == "unavailable"
    result = folder.run("run", layers_file, "--json")
    assert json.loads(result.stdout)["device"] == "cpu:0"
    assert "busy:0: cannot open" in result.stderr


def test_conform_fails_a_plugin_whose_name_is_not_its_files(folder):
    folder.add("impostor")
    result = folder.hoist("conform", folder.file("impostor"), status=1)
    assert 'calls itself "cpu"' in result.stdout


def test_a_plugin_that_hangs_is_given_up(folder):
    folder.add("hangs")
    folder.devices("plugins.allowed=cpu")  # so that it is remembered, and needs no time below
    report = folder.devices("plugins.probe_timeout=300ms", "plugins.allowed=cpu,hangs")
    (hangs,) = (plugin for plugin in report["plugins"] if plugin["name"] == "hangs")
    assert hangs["status"] == "rejected"
    assert "hung" in hangs["reason"]
    assert "300 ms" in hangs["reason"]
    assert [device["id"] for device in report["devices"]] == ["cpu:0"]


def test_a_backend_that_is_not_asked_for_is_never_touched(folder, layers_file):
    folder.add("crashes_on_load")
    result = folder.run("run", layers_file, "--device", "cpu", settings=["plugins.probe=false"])
    assert result.stderr == ""


def test_without_probing_the_plugin_runs_in_the_host(folder):
    folder.add("crashes_on_load")
    folder.run("devices", settings=["plugins.probe=false"], status=-signal.SIGSEGV)


def test_probing_works_in_a_host_that_ignores_its_children(folder):
    folder.add("good", "crashes_on_load")
    ignoring = {"preexec_fn": lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN)}
    assert folder.verdict("good", **ignoring)[0] == "loaded"
    assert "crashed" in folder.verdict("crashes_on_load", **ignoring)[1]


def test_a_good_verdict_holds_until_plugin_driver_options_or_variables_change(folder, tmp_path):
    folder.add("good")
    driver = shutil.copy(folder.build_dir / "lib/hoist/libhoist-sim.so", tmp_path / "driver.so")
    env = {"CHAMELEON_DRIVER": str(driver)}
    assert folder.is_probed("good", env=env)
    assert not folder.is_probed("good", env=env)
    for changed in (folder.file("good"), driver):
        changed.write_bytes(changed.read_bytes() + b"\0")
        assert folder.is_probed("good", env=env)
        assert not folder.is_probed("good", env=env | {"UNRELATED": "1"})
    assert folder.is_probed("good", env=env | {"CUDA_VISIBLE_DEVICES": "1"})
    assert folder.is_probed("good", env=env)
    assert folder.is_probed("good", "backends.good.devices=2", env=env)
    assert folder.is_probed("good", env=env)
    assert folder.is_probed("good", "plugins.probe_variables=CHAMELEON_", env=env)


def test_a_damaged_or_unwritable_cache_costs_only_a_probe(folder):
    folder.add("good")
    folder.devices()
    for verdict in (folder.cache / "hoist/probes").iterdir():
        verdict.write_text("".join(verdict.read_text().splitlines(keepends=True)[:3]))
    assert folder.is_probed("good")
    shutil.rmtree(folder.cache)
    folder.cache.write_text("a file")
    assert folder.verdict("good") == ("loaded", "")


def test_a_plugin_that_any_user_could_replace_is_refused(folder):
    folder.add("crashes_on_load")
    for path in (folder.file("crashes_on_load"), folder.path, folder.path.parent):
        path.chmod(0o777)
        status, reason = folder.verdict("crashes_on_load", "plugins.probe=false")
        assert status == "rejected"
        assert f"{path} is writable by all" in reason
        path.chmod(0o755)


def test_every_link_on_the_way_to_a_plugin_must_be_safe(folder, tmp_path):
    (tmp_path / "open").mkdir()
    (tmp_path / "open").chmod(0o777)
    (tmp_path / "open/link").symlink_to(folder.build_dir / "lib/doubles/libchameleon.so")
    folder.file("good").symlink_to("../open/link")
    assert "open is writable by all" in folder.verdict("good")[1]
    (tmp_path / "open").chmod(0o755)
    assert folder.verdict("good") == ("loaded", "")


def test_the_working_folder_is_never_searched(folder):
    folder.add("good")
    report = folder.devices(env={"HOIST_PLUGIN_PATH": ":"}, cwd=folder.path)
    assert "good" not in [plugin["name"] for plugin in report["plugins"]]


def test_the_config_disables_allows_and_pins_plugins(folder):
    folder.add("good")
    digest = hashlib.sha256(folder.file("good").read_bytes()).hexdigest()
    assert folder.verdict("good", "plugins.disabled=good,opencl,webgpu") == (
        "rejected",
        "it is in plugins.disabled",
    )
    assert folder.verdict("good", "plugins.allowed=cpu")[0] == "rejected"
    assert folder.verdict("good", "plugins.allowed=good")[0] == "loaded"
    assert folder.verdict("good", f"plugins.sha256.good={digest.upper()}")[0] == "loaded"
    assert digest in folder.verdict("good", f"plugins.sha256.good={'0' * 64}")[1]
    assert "64 hex" in folder.run("devices", settings=["plugins.sha256.good=ab"], status=2).stderr


def test_a_required_plugin_that_fails_stops_the_start(folder):
    folder.add("good", "future")
    folder.devices("plugins.required=good")
    for name, cause in (("future", "ABI 2.0"), ("absent", "no libhoist-absent.so")):
        result = folder.run("devices", settings=[f"plugins.required=good,{name}"], status=2)
        assert "plugins.required" in result.stderr
        assert cause in result.stderr


def test_a_table_for_a_backend_that_nobody_knows_is_warned_of(folder):
    result = folder.run("devices", settings=["backends.smi.memory=1G", "devices.cuda.streams=1"])
    assert result.stderr == "hoist: warning: backends.smi: no plugin of that name was found\n"
    result = folder.run("devices", settings=[f"plugins.sha256.smi={'0' * 64}"])
    assert "plugins.sha256.smi: no plugin" in result.stderr
