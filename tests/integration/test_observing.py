"""Traces and metrics as other programs read them: Python's json, and prometheus_client."""

import json
import os
from collections import defaultdict
from decimal import Decimal
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families
from safetensors.numpy import save_file

from conftest import Command

LAYER = 65536
NAME = os.fsdecode(b'a "b" \\n {c},</script>\n# TYPE \xff \xc3\xa9')
SHOWN = r'a "b" \n {c},</script>\x0a# TYPE \xff é'
GROUPS = [f'<b>"\\\t.{layer}' for layer in range(6)]
GROUPS_SHOWN = [group.replace("\t", r"\x09") for group in GROUPS]


@pytest.fixture(scope="module")
def observe(build_dir, tmp_path_factory):
    model = tmp_path_factory.mktemp("observed") / "model.safetensors"
    save_file({f"{group}.weight": np.zeros(LAYER, np.uint8) for group in GROUPS}, model)

    def run(folder, *, memory="16MiB", passes=3):
        config = folder / "hoist.toml"
        config.write_text(
            f'trace = {{ file = "trace.json", memory = "{memory}" }}\n'
            'backends.sim.bandwidth = "30MB/s"\ntransfers.cache = false\n'
        )
        program = Command(build_dir / "bin/hoist-observe")
        result = program(model, NAME, 3 * LAYER, passes, env={"HOIST_CONFIG": str(config)})
        text = (folder / "trace.json").read_text(encoding="utf-8")
        trace = json.loads(text, parse_float=Decimal)
        return SimpleNamespace(metrics=result.stdout, log=result.stderr, trace=trace)

    return run


@pytest.fixture(scope="module")
def seen(observe, tmp_path_factory):
    return observe(tmp_path_factory.mktemp("seen"))


def test_prometheus_reads_the_metrics_and_names_stay_labels(seen):
    families = list(text_string_to_metric_families(seen.metrics))
    assert len({family.name for family in families}) == len(families)
    values = {}
    for family in families:
        assert family.name.startswith("hoist_")
        assert family.type in ("gauge", "counter")
        assert family.documentation
        for sample in family.samples:
            key = (sample.name, *(sample.labels[name] for name in sorted(sample.labels)))
            assert key not in values
            values[key] = sample.value

    assert values["hoist_model_leases_total", "sim:0", SHOWN, "0"] == 18
    assert values["hoist_model_leases_total", "sim:0", SHOWN, "1"] == 0
    assert values["hoist_model_bytes", "sim:0", SHOWN, "0"] == 6 * LAYER
    assert values["hoist_device_reserved_bytes", "sim:0"] <= 6 * LAYER
    assert values["hoist_transfer_bytes_total", "sim:0"] >= 12 * LAYER
    assert values["hoist_stall_seconds_total", "link", "sim:0"] > 0
    assert values["hoist_queue_paused", "host"] == 0
    assert values["hoist_tracing",] == 1


def test_the_trace_has_a_track_for_each_stream_and_nothing_on_one_overlaps(seen):
    events = seen.trace["traceEvents"]
    devices = {e["pid"]: e["args"]["name"] for e in events if e["name"] == "process_name"}
    streams = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    tracks = defaultdict(list)
    for event in sorted((e for e in events if e["ph"] == "X"), key=lambda e: e["ts"]):
        tracks[devices[event["pid"]], streams[event["tid"]]].append(event)
    for track in tracks.values():
        assert all(one["ts"] + one["dur"] <= later["ts"] for one, later in pairwise(track))
        assert {event["args"]["model"] for event in track} == {SHOWN}

    compute = tracks["sim:0 (simulated)", "compute"]
    assert [e["name"] for e in compute if e["cat"] == "compute"] == 3 * GROUPS_SHOWN
    assert "stall: link" in {event["name"] for event in compute}
    assert {e["cat"] for e in tracks["sim:0 (simulated)", "transfer 1"]} == {"copy"}
    assert "read" in {event["cat"] for event in tracks["host", "thread 1"]}
    counters = {(devices[e["pid"]], e["name"]) for e in events if e["ph"] == "C"}
    assert {("sim:0 (simulated)", f"model {SHOWN}"), ("host", "pinned")} <= counters
    assert seen.trace["otherData"]["dropped"] == 0
    assert seen.log == ""


def test_a_trace_that_outgrows_its_memory_says_so(observe, tmp_path):
    seen = observe(tmp_path, memory="64KiB", passes=80)
    dropped = seen.trace["otherData"]["dropped"]
    assert dropped > 0
    assert f"sink: {tmp_path}/trace.json lacks {dropped} events" in seen.log
