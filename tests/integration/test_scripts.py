"""The scripts of tools/, with stand-ins for apt, sudo and Hugging Face."""

import contextlib
import http.server
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from download import FETCH, UNREACHABLE, download

# The scripts work on build/, whichever build is under test, and configure it again.
pytestmark = [pytest.mark.release_only, pytest.mark.xdist_group("build_folder")]

TOOLS = Path(__file__).resolve().parents[2] / "tools"


def run(*command, cwd="/", **environment):
    """From another working directory, which must not matter."""
    environment = os.environ | {name: str(value) for name, value in environment.items()}
    return subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, check=False
    )


def add_commands(folder, **scripts):
    """Returns a PATH on which these shell scripts come first."""
    for name, script in scripts.items():
        file = folder / name.replace("_", "-")
        file.write_text(f"#!/bin/sh\n{script}\n")
        file.chmod(0o755)
    return f"{folder}:{os.environ['PATH']}"


@contextlib.contextmanager
def serving(answer):
    """A server whose `answer(name)` gives the announced length and the bytes that it sends."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            length, body = answer(self.path.rpartition("/")[2])
            self.send_response(200)
            self.send_header("Content-Length", str(length))
            self.end_headers()
            self.wfile.write(body)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "no_proxy": "*"}
        finally:
            server.shutdown()


@pytest.fixture
def no_network():
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        yield {"HF_ENDPOINT": f"http://127.0.0.1:{refusing.getsockname()[1]}", "no_proxy": "*"}


@pytest.mark.parametrize("script", ["quickstart", "check", "bench"])
def test_scripts_explain_themselves_and_refuse_unknown_arguments(script):
    assert run(TOOLS / script, "--help").stdout.startswith(f"Usage: tools/{script}")
    result = run(TOOLS / script, "--bogus")
    assert result.returncode == 2
    assert "--bogus" in result.stderr


def test_bench_refuses_an_unknown_suite_and_lists_the_known_ones():
    result = run(TOOLS / "bench", "warp", "--json")
    assert (result.returncode, result.stdout) == (2, "")
    assert all(word in result.stderr for word in ('"warp"', "stream", "cast"))


def test_bench_prints_one_json_list_that_also_makes_a_table():
    result = run(TOOLS / "bench", "start", "--json")
    assert result.returncode == 0, result.stderr
    rows = json.loads(result.stdout)
    assert [(row["peer"], row["unit"], row["peer_name"]) for row in rows] == [
        (30, "ms", "limit")
    ] * 2
    assert all(row["hoist"] > 0 and "start" in row["case"] for row in rows)

    table = subprocess.check_output(
        [sys.executable, TOOLS / "lib" / "bench_report.py", "table"],
        input="\n".join(map(json.dumps, rows)),
        text=True,
    )
    assert "30.0 ms  limit" in table.splitlines()[1]


def test_quickstart_generates_text_from_the_cache_without_a_network(no_network):
    download("gpt2")
    result = run(TOOLS / "quickstart", **no_network)
    assert result.returncode == 0, result.stderr
    assert "--memory 256MiB" in result.stderr
    assert len(result.stdout.partition("weight because")[2].split()) > 16


def test_quickstart_without_network_or_cache_says_so_and_rehearses(no_network, tmp_path):
    result = run(TOOLS / "quickstart", XDG_CACHE_HOME=tmp_path, **no_network)
    assert result.returncode == 0, result.stderr
    assert "no network" in result.stderr
    assert "512" in result.stdout
    assert not list(TOOLS.parent.glob("build/rehearsal-*"))


def test_an_interrupted_download_is_not_kept_and_the_next_takes_only_what_is_missing(tmp_path):
    source = download("gpt2")
    asked = []

    def cut_short(name):
        asked.append(name)
        with (source / name).open("rb") as file:
            return (source / name).stat().st_size, file.read(2 << 20)

    with serving(cut_short) as endpoint:
        for _ in range(2):
            asked.clear()
            result = run(FETCH, "gpt2", XDG_CACHE_HOME=tmp_path, **endpoint)
            assert (result.returncode, result.stdout) == (UNREACHABLE, "")
    kept = {file.name for file in (tmp_path / "hoist/models/gpt2").iterdir()}
    assert kept == {"config.json", "vocab.json", "merges.txt"}
    assert set(asked) == {"model.safetensors"}


def test_a_download_of_the_right_size_with_other_bytes_is_not_kept(tmp_path):
    with serving(lambda _: (665, b"x" * 665)) as endpoint:
        result = run(FETCH, "gpt2", XDG_CACHE_HOME=tmp_path, **endpoint)
    assert result.returncode == UNREACHABLE
    assert "SHA-256" in result.stderr
    assert not list((tmp_path / "hoist/models/gpt2").iterdir())


def install_missing(folder, *absent, apt_status=0):
    """Runs the installer where dpkg lacks these packages; returns its result and apt's calls."""
    log = folder / "apt.log"
    log.touch()
    path = add_commands(
        folder,
        dpkg_query=f'for last; do :; done; echo {" ".join(absent)} | grep -qwF -- "$last" '
        "|| echo installed",
        apt_get=f'echo "$*" >>"{log}"; exit {apt_status}',
        sudo='exec "$@"',
    )
    script = 'source "$0" && install_missing build example'
    result = run("bash", "-c", script, TOOLS / "lib" / "packages.sh", PATH=path)
    return result, log.read_text().splitlines()


def test_only_packages_that_are_needed_and_missing_are_installed(tmp_path):
    result, calls = install_missing(tmp_path, "cmake", "libpcre2-dev", "shellcheck")
    assert result.returncode == 0
    assert "installing cmake libpcre2-dev\n" in result.stderr
    assert calls[0] == "update"
    assert calls[1].endswith("--no-remove cmake libpcre2-dev")


def test_apt_is_left_alone_when_nothing_is_missing(tmp_path):
    result, calls = install_missing(tmp_path)
    assert (result.returncode, result.stderr, calls) == (0, "", [])


def test_a_failed_installation_says_what_to_run(tmp_path):
    result, _ = install_missing(tmp_path, "cmake", apt_status=100)
    assert result.returncode == 1
    assert "apt-get install --no-install-recommends cmake" in result.stderr


def need_rust(folder, *purposes, **commands):
    """On a PATH with these commands and no other cargo; prints what it would install."""
    (folder / "dirname").symlink_to(shutil.which("dirname"))
    add_commands(folder, **commands)
    script = """source "$0/packages.sh" && source "$0/rust.sh"
        need_packages() { packages_for "$@"; }
        need_rust "$@"
    """
    return run(shutil.which("bash"), "-c", script, TOOLS / "lib", *purposes, PATH=folder)


def test_rust_is_installed_where_there_is_no_cargo(tmp_path):
    result = need_rust(tmp_path)
    assert result.returncode == 0, result.stderr
    assert [line.split()[1] for line in result.stdout.splitlines()] == ["rustc", "cargo"]


@pytest.mark.parametrize(("lacks", "status"), [("nothing", 0), ("clippy", 1), ("fmt", 1)])
def test_another_cargo_is_used_as_it_is_but_must_have_the_linters(lacks, status, tmp_path):
    result = need_rust(tmp_path, "rust-lint", cargo=f'[ "$1" != {lacks} ]')
    assert (result.returncode, result.stdout) == (status, "")
    assert ("rustup component add" in result.stderr) == bool(status)


def test_a_system_without_apt_is_told_what_it_lacks(tmp_path):
    for command in ("bash", "dirname", "grep", "realpath", "curl"):
        (tmp_path / command).symlink_to(shutil.which(command))
    result = run(TOOLS / "quickstart", PATH=tmp_path, CXX="c++")
    assert result.returncode == 1
    assert "missing: cmake" in result.stderr
    assert "missing: <cblas.h> (Debian's libopenblas-dev)" in result.stderr
    assert "curl" not in result.stderr


@pytest.mark.skipif(
    not shutil.which("clang-tidy-19") and not os.environ.get("CI"),
    reason="tools/check --lint installs clang-tidy-19",
)
def test_the_lint_cache_serves_another_clone_until_a_comment_in_a_header_changes(tmp_path):
    def lint(clone, comment="// NOLINT", checks="modernize-use-nullptr"):
        folder = tmp_path / clone
        folder.mkdir()
        config = {"Checks": f"-*,{checks}", "WarningsAsErrors": "*", "HeaderFilterRegex": "."}
        (folder / ".clang-tidy").write_text(json.dumps(config))
        (folder / "a.hpp").write_text(f"inline int* none() {{ return 0; }} {comment}\n")
        (folder / "a.cpp").write_text('#include "a.hpp"\ntypedef int Count;\n')
        command = f"c++ -I{folder} -o a.o -c {folder}/a.cpp"
        entry = {"directory": str(folder), "file": "a.cpp", "command": command}
        (folder / "compile_commands.json").write_text(json.dumps([entry]))
        arguments = ("--build", ".", "--cache", tmp_path / "cache", "a.cpp")
        result = run(sys.executable, TOOLS / "lib" / "tidy.py", *arguments, cwd=folder)
        return result.returncode, result.stdout.splitlines()[-1].partition("files, ")[2]

    assert lint("first") == (0, "0 unchanged, 0 with findings")
    assert lint("second") == (0, "1 unchanged, 0 with findings")
    assert lint("uncommented", comment="") == (1, "0 unchanged, 1 with findings")
    assert lint("again", comment="") == (1, "0 unchanged, 1 with findings")
    assert lint("stricter", checks="modernize-use-using") == (1, "0 unchanged, 1 with findings")
