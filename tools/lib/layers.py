"""Checks that each part of the tree includes only what docs/architecture.md allows it.

Prints a line for each violation, and then exits with status 1.
"""

import argparse
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# The folders of core/. Each includes only those after it.
LAYERS = [
    "c_api",
    "runtime",
    "shard",
    "residency",
    "ops",
    "transfer",
    "schedule",
    "memory",
    "backend",
    "checkpoint",
    "policy",
    "config",
    "tensor",
    "base",
]
CORE_API, PLUGIN_API, MPI_API = "core/include/", "sdk/include/", "mpi/include/"
PUBLIC = [CORE_API, PLUGIN_API, MPI_API]
CASTS = [f"{CORE_API}hoist/{name}.hpp" for name in ("cast", "dtype", "layout", "low_rank")]
SHARED_BY_PLUGINS, ON_HOST = "plugins/common/", "plugins/on_host/"

# What a part may include besides its own files and what `visible_to` gives any of its kind.
EXTRAS = {
    "plugins/cpu/": [ON_HOST, *CASTS],
    "plugins/sim/": [ON_HOST, *CASTS],
    ON_HOST: CASTS,
    # The suite runs blocking backends on the core's own streams, so that they behave as there.
    "sdk/conformance/": ["core/backend/blocking.hpp", "core/backend/abi_dtype.hpp"],
    # It is the loader's child process, and is installed as a part of the library.
    "tools/probe/": ["core/backend/probe.hpp"],
    # Its peer is a plugin's bare copy, made without the library as the suite makes it.
    "tools/link-bench/": ["sdk/conformance/"],
}

CHECKED = ["core", "mpi", "plugins", "sdk", "tools"]
SOURCES = {".c", ".cpp", ".cu", ".h", ".hpp"}
SEARCHED = [*PUBLIC, "sdk/conformance/include", "core", "plugins", "sdk", "tools/hoist", "."]

INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)')
LIBRARY = re.compile(r"(boost|nlohmann|toml\+\+|fmt|spdlog|CLI)/")
SYSTEM = re.compile(r"(sys|linux)/|(dlfcn|fcntl|hwloc|link|poll|pthread|sched|spawn|unistd)\.h")
VENDOR = re.compile(
    r'"(cuda|rocm|hip|xpu|opencl|webgpu|metal|directml|nvidia|amd|intel|sim)\b'
    r"|NativeKind::(cuda|hip|ze|cl|wgpu)_",
    re.IGNORECASE,
)
BRANCH = re.compile(r"\b(if|case|while|starts_with|ends_with|contains)\b|[=!]=")


def part_of(file: str) -> str:
    """Such as "core/memory/". The files of a part may include one another."""
    folders = file.split("/")[:-1]
    depth = 1 if file.startswith("mpi/") and not file.startswith(MPI_API) else 2
    return "/".join(folders[:depth]) + "/"


def visible_to(part: str) -> list[str]:
    kind, _, name = part.rstrip("/").partition("/")
    if part in PUBLIC:
        return [CORE_API] if part == MPI_API else []
    if kind == "core":
        below = LAYERS[LAYERS.index(name) + 1 :] if name in LAYERS else []
        return [CORE_API, PLUGIN_API, *(f"core/{layer}/" for layer in below)]
    if kind == "plugins":
        return [PLUGIN_API, SHARED_BY_PLUGINS]
    return [PLUGIN_API] if part == "sdk/template/" else PUBLIC


def resolve(root: Path, file: str, header: str) -> str | None:
    """The file of this tree that an #include names, if it is one."""
    for folder in [str(Path(file).parent), *SEARCHED]:
        found = os.path.normpath(Path(folder, header))
        if (root / found).is_file():
            return found
    return None


def fault_of_include(root: Path, file: str, header: str) -> str | None:
    part = part_of(file)
    if target := resolve(root, file, header):
        allowed = (part, *visible_to(part), *EXTRAS.get(part, []))
        return None if target.startswith(allowed) else f"{part} may not include {target}"
    if part in PUBLIC and LIBRARY.match(header):
        is_opt_in = file == f"{CORE_API}hoist/asio.hpp" and header.startswith("boost/")
        return None if is_opt_in else f"a public header may not include {header}"
    if file.startswith("core/") and part != "core/base/" and SYSTEM.match(header):
        return f"only core/base/ calls the operating system, through {header}"
    return None


def fault_of_line(root: Path, file: str, line: str) -> str | None:
    if include := INCLUDE.match(line):
        return fault_of_include(root, file, include[1])
    code = re.sub(r"//.*|/\*.*|^\s*\* .*", "", line)
    if file.startswith("core/") and VENDOR.search(code) and BRANCH.search(code):
        return "the core may not branch on a vendor; ask for a capability"
    return None


def violations(root: Path) -> Iterator[str]:
    for path in sorted(path for folder in CHECKED for path in (root / folder).rglob("*")):
        if path.suffix not in SOURCES or not path.is_file():
            continue
        file = path.relative_to(root).as_posix()
        part = part_of(file)
        if part.startswith("core/") and part.split("/")[1] not in [*LAYERS, "include"]:
            yield f"{file}:1: {part} has no place among the layers"
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), start=1):
            if fault := fault_of_line(root, file, line):
                yield f"{file}:{number}: {fault}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, nargs="?", default=Path(__file__).resolve().parents[2])
    found = list(violations(parser.parse_args().root))
    for violation in found:
        print(violation)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
