"""Streams and working memory: on the driver doubles, on the CPU, and on a card if there is one."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import hoist
import hoist.torch
from doubles import DOUBLES
from towers import DEVICES, Tower, site_fixture, size_of  # noqa: F401

pytestmark = pytest.mark.release_only

MIB = 1 << 20


@pytest.fixture(scope="module")
def on_doubles(build_dir):
    environment, libraries = dict(os.environ), {}
    for double in (DOUBLES["cuda"], DOUBLES["hip6"]):
        environment |= double.environment(build_dir, "memory=64MiB,jitter_us=300,leaks=ignore")
        libraries[double.backend] = str(build_dir / "lib/doubles" / double.file)
    command = [
        sys.executable,
        Path(__file__).with_name("torch_on_doubles.py"),
        json.dumps(libraries),
    ]
    return json.loads(subprocess.check_output(command, env=environment, timeout=120))


@pytest.mark.parametrize("backend", ["cuda", "rocm"])
class TestOnADouble:
    def test_cards_are_matched_by_uuid(self, on_doubles, backend):
        assert on_doubles[backend]["device"] == f"{backend}:1"
        assert on_doubles[backend]["reverse"] == "cuda:1"

    def test_leases_follow_the_current_stream(self, on_doubles, backend):
        assert on_doubles[backend]["right"] == [12] * 4

    def test_the_host_does_not_wait_for_the_device(self, on_doubles, backend):
        assert not on_doubles[backend]["arrived_while_held"]
        assert on_doubles[backend]["right_after_hold"] == 1

    def test_working_memory_is_left_free(self, on_doubles, backend):
        right, reserved = on_doubles[backend]["in_scope"]
        assert right == 12
        assert 0 < reserved <= (64 - 58) * MIB
        assert on_doubles[backend]["budget_is_back"]


def test_a_scope_frees_weights_which_stream_meanwhile_and_then_return(site):
    module, handle = site.streamed(memory=None)
    site.check(module)
    with hoist.torch.working_memory("100%", site.device, runtime=site.runtime):
        with hoist.torch.working_memory("1KiB", site.device, runtime=site.runtime):
            site.check(module)
        site.check(module)
        assert handle.stats().reserved_bytes < site.third
    site.check(module, passes=8)
    assert handle.plan().streamed_bytes == 0


def test_a_budget_that_is_set_inside_a_scope_outlasts_it(site):
    device = site.streamed(memory=None)[1].model.device
    with hoist.torch.working_memory("100%", device):
        device.set_budget(64 * MIB)
    assert device.memory().budget_bytes == 64 * MIB


@pytest.mark.parametrize("failures", [0, 1, 2])
def test_running_out_of_memory_is_retried_once_with_the_weights_freed(site, failures):
    (module, handle), held = site.streamed(memory=None), []
    budget = handle.model.device.memory().budget_bytes
    site.check(module)

    @hoist.torch.working_memory(device=site.device, runtime=site.runtime)
    def attempt():
        held.append(handle.stats().reserved_bytes > site.third)
        if len(held) <= failures:
            raise torch.OutOfMemoryError
        site.check(module)

    if failures == 2:
        with pytest.raises(torch.OutOfMemoryError):
            attempt()
    else:
        attempt()
    assert held == [True, False][: failures + 1]
    assert handle.model.device.memory().budget_bytes == budget


class TestOnACard:
    """Not collected without one, since no machine of the CI has one."""

    __test__ = "cuda" in DEVICES
    SECOND = 2 * 10**9  # of the card's cycles, roughly

    @pytest.fixture
    def towers(self):
        """A resident Tower of 770 MiB, tokens, and what offloads a twin."""
        torch.manual_seed(0)
        with hoist.Runtime() as self.runtime, torch.no_grad():
            twin, resident = Tower(12, 2048).eval(), Tower(12, 2048).eval()
            resident.load_state_dict(twin.state_dict())

            def streamed(memory=None):
                return twin, hoist.torch.offload(twin, memory=memory, runtime=self.runtime)

            yield resident.cuda(), torch.randint(100, (4, 16), device="cuda"), streamed
        torch.cuda.empty_cache()

    def test_slow_work_on_side_streams_is_not_overtaken_by_the_next_loads(self, towers):
        resident, tokens, streamed = towers
        module, _ = streamed(size_of(resident) // 3)
        for block in module.blocks:
            block.register_forward_pre_hook(lambda *_: torch.cuda._sleep(self.SECOND // 200))
        expected, streams, outputs = resident(tokens), [torch.cuda.Stream() for _ in range(3)], []
        torch.cuda.synchronize()
        for stream in [*streams, torch.cuda.default_stream()] * 2:
            with torch.cuda.stream(stream):
                outputs.append(module(tokens))
        torch.cuda.synchronize()
        assert [torch.equal(output, expected) for output in outputs] == [True] * 8

    @pytest.mark.parametrize("is_streamed", [False, True])
    def test_the_host_runs_ahead_of_a_busy_stream(self, towers, is_streamed):
        resident, tokens, streamed = towers
        module, _ = streamed(size_of(resident) // 2 if is_streamed else None)
        with torch.cuda.stream(stream := torch.cuda.Stream()):
            for _ in range(6):
                module(tokens)
            torch.cuda.synchronize()
            torch.cuda._sleep(self.SECOND // 2)
            slept = stream.record_event()
            x = module.embedding(tokens)
            for block in module.blocks[: 2 if is_streamed else None]:
                x = block(x)
            assert not slept.query()
        torch.cuda.synchronize()

    def test_a_real_out_of_memory_is_cured_by_the_scope_or_by_the_retry(self, towers):
        resident, tokens, streamed = towers
        module, handle = streamed()
        expected = resident(tokens)

        def work(size):
            activations = torch.empty(size, dtype=torch.uint8, device="cuda")
            assert torch.equal(module(tokens), expected), activations.shape

        def beyond_what_is_free():
            for _ in range(40):
                module(tokens)
            torch.cuda.synchronize()
            torch.cuda.empty_cache()
            assert handle.plan().streamed_bytes == 0
            return torch.cuda.mem_get_info()[0] + 256 * MIB

        size = beyond_what_is_free()
        with pytest.raises(torch.OutOfMemoryError):
            work(size)
        with hoist.torch.working_memory(size + 64 * MIB, runtime=self.runtime):
            work(size)
        hoist.torch.working_memory(runtime=self.runtime).run(work, beyond_what_is_free())

    def test_capturing_a_graph_is_refused(self, towers):
        _, tokens, streamed = towers
        module, _ = streamed()
        with torch.cuda.graph(torch.cuda.CUDAGraph()):
            copy = tokens + 0  # so that the graph is not empty
            with pytest.raises(hoist.UnsupportedError, match="CUDA graph"):
                module(copy)
