"""tools/abi-check tells growth of a C header from a change that would break its users."""

import functools
import shutil

import pytest

from conftest import ROOT, Command

pytestmark = pytest.mark.release_only

HEADER = ROOT / "sdk/include/hoist/plugin.h"
HOST_HEADER = ROOT / "core/include/hoist/hoist.h"
LIMITS = "  uint64_t total_bytes;\n  uint64_t max_allocation_bytes;\n"
SWAPPED_LIMITS = "  uint64_t max_allocation_bytes;\n  uint64_t total_bytes;\n"
APPENDED_FIELD = {"} hoist_device_info;": "uint64_t later; } hoist_device_info;"}
APPENDED_HOOK = {"} hoist_plugin;": "void (*later)(hoist_device*); } hoist_plugin;"}
NEW_GROUP = {
    "HOIST_GROUP_PINNING = 1,": "HOIST_GROUP_PINNING = 1, HOIST_GROUP_NEW = 99,",
    "} hoist_group_cache;": """} hoist_group_cache;
        typedef struct hoist_group_new { uint32_t struct_size; } hoist_group_new;""",
}


def check(edits, folder, status, header=HEADER):
    text = header.read_text()
    for old, new in edits.items():
        assert text.count(old) == 1, old
        text = text.replace(old, new)
    (folder / header.name).write_text(text)
    return Command(ROOT / "tools/abi-check")(folder / header.name, status=status).stdout


@pytest.mark.parametrize("edits", [{}, APPENDED_FIELD, APPENDED_HOOK, NEW_GROUP])
def test_growth_is_allowed(edits, tmp_path):
    assert check(edits, tmp_path, status=0) == ""


@pytest.mark.parametrize(
    ("edits", "named"),
    [
        ({LIMITS: SWAPPED_LIMITS}, "total_bytes"),
        ({LIMITS: SWAPPED_LIMITS} | APPENDED_FIELD, "total_bytes"),
        ({LIMITS: "uint64_t inserted;" + LIMITS}, "inserted"),
        ({"uint32_t stream_domain;": ""}, "stream_domain"),
        ({"uint64_t dtypes;": "double dtypes;"}, "dtypes"),
        ({"uint64_t timeout_ns,": "uint32_t timeout_ns,"} | APPENDED_HOOK, "stream_wait"),
        ({"} hoist_place;": "uint64_t later; } hoist_place;"}, "hoist_place"),
        ({"HOIST_GROUP_PEER = 4": "HOIST_GROUP_PEER = 40"}, "HOIST_GROUP_PEER"),
        ({"HOIST_IMAGE_CUBIN = 2,": ""}, "HOIST_IMAGE_CUBIN"),
        ({"(uint16_t abi_major, uint16_t abi_minor)": "(uint16_t abi_major)"}, "entry"),
    ],
)
def test_any_other_change_is_named(edits, named, tmp_path):
    assert named in check(edits, tmp_path, status=1)


def test_the_header_for_hosts_may_grow(tmp_path):
    grown = "uint64_t later; } hoistrt_model_options;\nHOISTRT_API void hoistrt_new(void);"
    assert check({"} hoistrt_model_options;": grown}, tmp_path, 0, HOST_HEADER) == ""


@pytest.mark.parametrize(
    ("edits", "named"),
    [
        ({"} hoistrt_region;": "uint64_t later; } hoistrt_region;"}, "hoistrt_region"),
        ({"HOISTRT_IO = 10": "HOISTRT_IO = 20"}, "HOISTRT_IO"),
        ({"uint64_t* reclaimed_bytes": "uint32_t* reclaimed_bytes"}, "hoistrt_device_reclaim"),
        ({"hoistrt_lease_destroy(": "hoistrt_lease_end("}, "hoistrt_lease_destroy"),
    ],
)
def test_any_other_change_for_hosts_is_named(edits, named, tmp_path):
    assert named in check(edits, tmp_path, 1, HOST_HEADER)


def test_a_release_is_frozen_once_and_later_ones_add_to_it(tmp_path):
    frozen, header = tmp_path / "frozen", tmp_path / "plugin.h"
    shutil.copytree(ROOT / "tests/frozen/1.0", frozen / "1.0")
    abi_check = functools.partial(Command(ROOT / "tools/abi-check"), "--frozen", frozen, header)

    header.write_text(HEADER.read_text().replace(LIMITS, SWAPPED_LIMITS))
    assert "frozen for good" in abi_check("--freeze", "1.0", status=2).stderr
    assert "MAJOR.MINOR" in abi_check("--freeze", "../1.0", status=2).stderr
    abi_check("--freeze", "1.1", status=1)
    assert not (frozen / "1.1").exists()

    header.write_text(HEADER.read_text().replace(*next(iter(APPENDED_FIELD.items()))))
    abi_check("--freeze", "1.1")
    assert "='/" not in (frozen / "1.1/plugin.abi").read_text()
    header.write_text(HEADER.read_text())
    assert "plugin.h of 1.1" in abi_check(status=1).stderr
