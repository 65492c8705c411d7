"""Runs clang-tidy on files in parallel, leaving out those that have passed as they are now.

A pass is remembered under a hash of all that decides it: clang-tidy's version and configuration,
the compiler's flags, and the source with its headers. The checkout's path is left out of the hash,
so one cache serves every clone. A file that the build compiles as part of a larger unit is checked
in that unit.
"""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

CLANG = "clang-19"
CLANG_TIDY = "clang-tidy-19"
# The commands are written for g++, some of whose warnings clang does not know.
EXTRA_FLAG = "-Wno-unknown-warning-option"
UNUSED_SECONDS_KEPT = 30 * 24 * 3600


@dataclass(frozen=True)
class Compilation:
    directory: Path
    flags: list[str]

    def expanded_source(self) -> bytes:
        """The source with its headers pasted in; comments and macros, which checks read, stay."""
        return output_of([CLANG, *self.flags, "-w", "-E", "-frewrite-includes"], self.directory)


@dataclass(frozen=True)
class Outcome:
    cached: bool = False
    findings: str | None = None


def output_of(command: list[str], directory: Path | None = None) -> bytes:
    return subprocess.run(command, cwd=directory, check=True, capture_output=True).stdout


def read_compilations(build: Path) -> dict[Path, list[Compilation]]:
    compilations = defaultdict(list)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        _compiler, *flags = shlex.split(entry["command"])
        output = flags.index("-o")
        del flags[output : output + 2]
        directory = Path(entry["directory"])
        compilations[(directory / entry["file"]).resolve()].append(Compilation(directory, flags))
    return dict(compilations)


def units_by_source(units: Iterable[Path]) -> dict[Path, set[Path]]:
    found = defaultdict(set)
    for unit in units:
        found[unit].add(unit)
        if unit.parent.name == "Unity":
            for source in re.findall(r'^#include "(.*)"', unit.read_text(), re.MULTILINE):
                found[Path(source).resolve()].add(unit)
    return dict(found)


class Linter:
    def __init__(self, build: Path, cache: Path) -> None:
        self.cache = cache
        self.compilations = read_compilations(build)
        self.command = [CLANG_TIDY, "--quiet", f"-p={build}", f"--extra-arg={EXTRA_FLAG}"]
        self.version = output_of([CLANG_TIDY, "--version"])

    def fingerprint(self, file: Path) -> str:
        parts = [self.version, output_of([*self.command, "--dump-config", str(file)])]
        for compilation in self.compilations[file]:
            parts += [os.fsencode(flag) for flag in (*self.command, *compilation.flags)]
            parts.append(compilation.expanded_source())
        return hashlib.sha256(b"\0".join(parts).replace(bytes(Path.cwd()), b"")).hexdigest()

    def lint(self, file: Path) -> Outcome:
        try:
            stamp = self.cache / self.fingerprint(file)
        except subprocess.CalledProcessError as error:
            return Outcome(findings=error.stderr.decode(errors="replace"))
        cached = stamp.exists()
        if not cached:
            result = subprocess.run([*self.command, str(file)], check=False, capture_output=True)
            if result.returncode != 0:
                return Outcome(findings=(result.stdout + result.stderr).decode(errors="replace"))
        stamp.touch()
        return Outcome(cached=cached)


def forget_unused(cache: Path) -> None:
    for stamp in cache.glob("?" * 64):
        if time.time() - stamp.stat().st_mtime > UNUSED_SECONDS_KEPT:
            stamp.unlink(missing_ok=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="holds compile_commands.json")
    parser.add_argument("--cache", type=Path, required=True, help="where passes are remembered")
    parser.add_argument("files", type=Path, nargs="+")
    arguments = parser.parse_args()

    arguments.cache.mkdir(parents=True, exist_ok=True)
    linter = Linter(arguments.build, arguments.cache)
    units = units_by_source(linter.compilations)
    wanted: set[Path] = set()
    for file in arguments.files:
        if file.resolve() in units:
            wanted |= units[file.resolve()]
        else:
            print(f"clang-tidy: {file} is not part of this build, so it is not checked")

    files = sorted(wanted)
    cached = failed = 0
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for file, outcome in zip(files, pool.map(linter.lint, files), strict=True):
            cached += outcome.cached
            if outcome.findings is not None:
                failed += 1
                print(f"clang-tidy: in {file}:\n{outcome.findings}", flush=True)
    forget_unused(arguments.cache)
    print(f"clang-tidy: {len(files)} files, {cached} unchanged, {failed} with findings")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
