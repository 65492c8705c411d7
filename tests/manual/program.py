"""Builds the manual's C and C++ blocks into one program, whose argument names the one to run."""

import re
import shutil
import subprocess

from conftest import ROOT

_INCLUDE = re.compile(r"^#include .*", re.MULTILINE)
_FOLDERS = ("core/include", "sdk/include", "mpi/include", "tests/manual")
_WARNINGS = ("-Wall", "-Wextra", "-Werror", "-Wno-unused")


def needs_mpi(block):
    return "<hoist/mpi.hpp>" in block.text


def _placed(block):
    """Its text, so that the compiler's messages point at the page."""
    return f'#line {block.line} "{block.path.relative_to(ROOT)}"\n{_INCLUDE.sub("", block.text)}'


def _includes(blocks):
    return [line for block in blocks for line in _INCLUDE.findall(block.text)]


def _c_function(name, block):
    return f"void {name}(void) {{\n{_placed(block)}}}"


def _cpp_function(name, block):
    outside, inside = (
        (_placed(block), "") if block.mark == "at file scope" else ("", _placed(block))
    )
    result = "boost::asio::awaitable<void>" if "co_await" in inside else "void"
    return (
        f'{outside}struct Of_{name} : Surroundings<"{block.path.stem}"> {{\n'
        f"{result} example() {{\n{inside}}}\n}};\n"
        f"void {name}() {{ perform<Of_{name}>(); }}"
    )


def _sources(blocks):
    named = {f"example_{i}": block for i, block in enumerate(blocks)}
    c = {name: block for name, block in named.items() if block.kind == "c"}
    cpp = {name: block for name, block in named.items() if block.kind == "cpp"}
    entries = ", ".join(f'{{"{block}", {name}}}' for name, block in named.items())
    return {
        "c.c": [
            '#include "surroundings.h"',
            *_includes(c.values()),
            *(_c_function(*each) for each in c.items()),
        ],
        "cpp.cpp": [
            '#include "surroundings.hpp"',
            *_includes(cpp.values()),
            *(f'extern "C" void {name}();' for name in c),
            *(_cpp_function(*each) for each in cpp.items()),
            f"const std::map<std::string, void (*)()> examples{{{entries}}};",
            "int main(int, char** words) { examples.at(words[1])(); }",
        ],
    }


def _run(*command, folder):
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stderr
    return result.stdout.split()


def build_program(blocks, build_dir):
    """Without MPI, the blocks that need it are left out."""
    libraries, folder = build_dir / "lib", build_dir / "manual"
    folder.mkdir(exist_ok=True)
    flags = [*_WARNINGS, *(f"-I{ROOT / each}" for each in _FOLDERS)]
    linked = [f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lhoist", "-pthread"]
    if (libraries / "libhoist-mpi.so").exists():
        flags += ["-DOMPI_SKIP_MPICXX", *_run("mpicc", "--showme:compile", folder=folder)]
        linked += ["-lhoist-mpi", *_run("mpicc", "--showme:link", folder=folder)]
    else:
        blocks = [block for block in blocks if not needs_mpi(block)]

    for name, lines in _sources(blocks).items():
        (folder / name).write_text("\n".join(lines) + "\n")
    cache = ["env", f"CCACHE_BASEDIR={ROOT}", "ccache"] if shutil.which("ccache") else []
    _run(*cache, "cc", "-std=c99", *flags, "-c", "c.c", folder=folder)
    _run(*cache, "c++", "-std=c++20", *flags, "-c", "cpp.cpp", folder=folder)
    _run("c++", "c.o", "cpp.o", *linked, "-o", "examples", folder=folder)
    return folder / "examples"
