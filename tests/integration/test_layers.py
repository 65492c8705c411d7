"""tools/lib/layers.py catches what breaks the layering, and nothing that keeps to it."""

import sys

import pytest

from conftest import ROOT, Command

pytestmark = pytest.mark.release_only

HEADERS = """core/base/file.hpp core/memory/heap.hpp core/runtime/parts.hpp
    core/include/hoist/cast.hpp core/include/hoist/runtime.hpp sdk/include/hoist/plugin.h
    plugins/common/device.hpp plugins/cuda/driver.hpp plugins/on_host/shares.hpp"""

ALLOWED = [
    ("core/memory/a.cpp", '#include "base/file.hpp"'),
    ("core/memory/deep/a.cpp", '#include "memory/heap.hpp"'),
    ("core/base/a.cpp", "#include <unistd.h>"),
    ("core/include/hoist/asio.hpp", "#include <boost/asio/post.hpp>"),
    ("core/tensor/a.cpp", 'Hardware fast{"cuda", "8.9"};  // if it is "cuda"'),
    ("plugins/sim/a.cpp", '#include "hoist/cast.hpp"'),
    ("plugins/rocm/a.cpp", '#include "common/device.hpp"'),
    ("plugins/rocm/b.cpp", 'if (name == "rocm") {}'),
    ("tools/hoist/a.cpp", '#include "hoist/runtime.hpp"'),
]
PLANTED = [
    ("core/memory/b.cpp", '#include "runtime/parts.hpp"', "may not include core/runtime/"),
    ("core/base/b.cpp", '#  include "../memory/heap.hpp"', "may not include core/memory/"),
    ("core/memory/c.cpp", "#include <sys/mman.h>", "operating system"),
    ("core/memory/d.cpp", 'if (info.backend == "cuda") {}', "vendor"),
    ("core/memory/e.cpp", "case NativeKind::hip_stream:", "vendor"),
    ("core/novel/a.cpp", "", "no place among the layers"),
    ("core/include/hoist/a.hpp", '#include "base/file.hpp"', "may not include core/base/"),
    ("core/include/hoist/b.hpp", "#include <boost/crc.hpp>", "public header"),
    ("mpi/include/hoist/a.hpp", "#include <nlohmann/json.hpp>", "public header"),
    ("sdk/include/hoist/a.hpp", "#include <toml++/toml.h>", "public header"),
    ("sdk/include/hoist/b.hpp", '#include "hoist/cast.hpp"', "may not include core/include/"),
    ("plugins/cuda/a.cpp", '#include "hoist/cast.hpp"', "may not include core/include/"),
    ("plugins/cuda/b.cpp", '#include "on_host/shares.hpp"', "may not include plugins/on_host/"),
    ("plugins/rocm/c.cpp", '#include "cuda/driver.hpp"', "may not include plugins/cuda/"),
    ("plugins/cpu/a.cpp", "#include <hoist/runtime.hpp>", "may not include core/include/"),
    ("tools/hoist/b.cpp", '#include "base/file.hpp"', "may not include core/base/"),
    ("sdk/examples/one/a.cpp", '#include "memory/heap.hpp"', "may not include core/memory/"),
    ("sdk/python/binding/a.cpp", '#include "runtime/parts.hpp"', "may not include core/runtime/"),
    ("mpi/a.cpp", '#include "base/file.hpp"', "may not include core/base/"),
]


def check(tree, lines, status):
    for file, line, *_ in [*((header, "") for header in HEADERS.split()), *lines]:
        (tree / file).parent.mkdir(parents=True, exist_ok=True)
        (tree / file).write_text(line)
    return Command(sys.executable)(ROOT / "tools/lib/layers.py", tree, status=status).stdout


def test_what_keeps_to_the_layers_passes(tmp_path):
    assert check(tmp_path, ALLOWED, status=0) == ""


def test_each_planted_violation_is_named(tmp_path):
    found = dict(line.split(":1: ") for line in check(tmp_path, PLANTED, status=1).splitlines())
    assert found.keys() == {file for file, *_ in PLANTED}
    for file, _, words in PLANTED:
        assert words in found[file]
