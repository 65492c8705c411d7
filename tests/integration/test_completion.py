"""Completion, as a person at a terminal gets it from each shell, and the help."""

import os
import pty
import re
import select
import shlex
import shutil
import subprocess

import pytest

# Each line is typed, completed with a tab, and then run by a function that prints its words.
LINES = [
    ("hoist insp", "inspect"),
    ("hoist config ch", "config check"),
    ("hoist run m --ver", "run m --verify"),
    ("hoist run m --dtype b", "run m --dtype bf16"),
    ("hoist run m --dtype=b", "run m --dtype=bf16"),
    ("hoist run m --device sim:", "run m --device sim:0"),
    ("hoist route host pin", "route host pinned"),
    ("hoist run --passes 2 my", "run --passes 2 my model.gguf"),
    ("hoist run m --config=de", "run m --config=deploy.toml"),
    ("hoist devices --set hos\tpinn\t1G", "devices --set host.pinned=1G"),
    ("hoist devices --set devices.cuda:1.str\t2", "devices --set devices.cuda:1.streams=2"),
    ("hoist run m --passes my", "run m --passes my"),
]

SHELLS = {
    "bash": (["--norc", "-i"], 'source <(hoist completion bash); show() { echo "<<$*>>"; }'),
    "zsh": (
        ["-f", "-i"],
        "autoload compinit; compinit -uD; source <(hoist completion zsh); bindkey -e; "
        'show() { echo "<<$*>>"; }',
    ),
    "fish": (
        ["--no-config", "-i"],
        'hoist completion fish | source; function show; echo "<<$argv>>"; end',
    ),
}


class Terminal:
    def __init__(self, command, **options):
        self.keyboard, screen = pty.openpty()
        self.shell = subprocess.Popen(
            ["setsid", "--ctty", *command], stdin=screen, stdout=screen, stderr=screen, **options
        )
        os.close(screen)

    def enter(self, keys):
        """Returns what `show` prints."""
        os.write(self.keyboard, keys.encode() + b"\r")
        seen = b""
        while not (shown := re.search(rb"<<([^$<>]*)>>\r\n", seen)):
            assert select.select([self.keyboard], [], [], 60)[0], seen
            seen += os.read(self.keyboard, 65536)
        return shown[1].decode()

    def close(self):
        self.shell.kill()
        self.shell.wait()
        os.close(self.keyboard)


@pytest.mark.release_only
@pytest.mark.parametrize("shell", SHELLS)
def test_a_tab_completes_commands_flags_values_and_files(hoist, tmp_path, shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    work = tmp_path / "work"
    work.mkdir()
    for name in ("my model.gguf", "deploy.toml"):
        (work / name).touch()
    # Without this, fish would first index every manual page.
    (tmp_path / "data/fish/generated_completions").mkdir(parents=True)
    flags, setup = SHELLS[shell]
    environment = os.environ | {
        "PATH": f"{hoist.path.parent}:{os.environ['PATH']}",
        "TERM": "xterm",
        "HISTFILE": "",
        "XDG_DATA_HOME": str(tmp_path / "data"),
        "XDG_CONFIG_HOME": str(tmp_path / "config"),
        "HOIST_PLUGINS__ALLOWED": '["cpu", "sim"]',
    }
    terminal = Terminal([shell, *flags], cwd=work, env=environment)
    try:
        assert terminal.enter(f"{setup}; show ready") == "ready"
        for typed, completed in LINES:
            keys = typed if "\t" in typed else typed + "\t"
            assert terminal.enter(keys + "\x01show ") == f"hoist {completed}"
    finally:
        terminal.close()


def offers(hoist, *words):
    kind, *lines = hoist("__complete", *words).stdout.splitlines()
    return [line.partition("\t")[0] for line in lines] if kind == "words" else kind


def test_a_flag_is_offered_again_only_if_it_may_be_repeated(hoist):
    offered = offers(hoist, "run", "m", "--verify", "--patch", "p", "")
    assert "--patch" in offered
    assert "--verify" not in offered


def test_completion_survives_a_broken_config(hoist):
    result = hoist("__complete", "run", "m", "--device", "", env={"HOIST_HOST__PINED": "1"})
    assert (result.stdout, result.stderr) == ("words\ncpu\n", "")


def test_an_unknown_shell_is_refused(hoist):
    assert '"csh" is not one of bash, zsh and fish' in hoist.error("completion", "csh")


def test_every_command_has_help_whose_examples_use_its_own_flags(hoist):
    listing = hoist("--help").stdout.partition("Commands:\n")[2].partition("\n\n")[0]
    commands = re.findall(r"^  (\w+(?: \w+)?)  ", listing, re.MULTILINE)
    assert {"run", "doctor", "config check"} <= set(commands)
    for command in commands:
        page, _, examples = hoist(*command.split(), "--help").stdout.partition("Examples:\n")
        assert max(map(len, page.splitlines())) <= 80
        assert f"hoist {command}" in examples
        used = {word for word in shlex.split(examples, comments=True) if word.startswith("--")}
        assert used <= set(re.findall(r"^  (--[\w-]+)", page, re.MULTILINE)), command
