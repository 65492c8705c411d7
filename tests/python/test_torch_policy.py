"""torch.compile on streamed blocks, and the policy applied to PyTorch."""

import pytest
import torch

import hoist
import hoist.torch
from towers import Block, empty, site_fixture  # noqa: F401

pytestmark = pytest.mark.release_only


@pytest.fixture
def graphs():
    """A backend that is also the list of what it was given. It counts their runs."""

    class Graphs(list):
        __hash__, __eq__ = object.__hash__, object.__eq__
        runs = 0

        def __call__(self, graph, inputs):
            def run(*arguments):
                self.runs += 1
                return graph(*arguments)

            self.append(graph)
            return run

    torch.compiler.reset()
    return Graphs()


@pytest.mark.parametrize("is_early", [True, False])
def test_blocks_compiled_in_place_share_one_whole_graph(site, graphs, is_early):
    module = empty() if is_early else site.streamed()[0]
    for block in module.blocks:
        block.compile(backend=graphs, fullgraph=True)
    if is_early:
        site.offload(module, site.file)
    site.check(module)
    assert (len(graphs), graphs.runs) == (1, 3 * 12)


@pytest.mark.parametrize("is_early", [True, False])
def test_blocks_wrapped_by_torch_compile_work(site, graphs, is_early):
    module = empty() if is_early else site.streamed()[0]
    for index, block in enumerate(module.blocks):
        module.blocks[index] = torch.compile(block, backend=graphs)
    if is_early:
        site.offload(module, site.file)
    site.check(module)
    assert (len(graphs), graphs.runs) == (1, 3 * 12)


def test_compiling_the_whole_module_compiles_its_blocks(site, graphs):
    site.check(torch.compile(site.streamed()[0], backend=graphs))
    assert graphs.runs >= 3 * 12


def test_inductors_kernels_read_streamed_weights(site):
    torch.compiler.reset()
    module, _ = site.streamed()
    assert hoist.torch.compile(module, verified=True)
    for block in site.resident.blocks:
        block.compile()
    site.check(module)
    assert torch._dynamo.utils.counters["inductor"]


def test_compiling_is_granted_by_the_policy_and_done_once(site, graphs):
    module, _ = site.streamed()
    with pytest.warns(RuntimeWarning, match="(?i)compil"):
        assert not hoist.torch.compile(module, family="tower", backend=graphs)
    site.check(module)
    assert not graphs
    for _ in range(2):
        assert hoist.torch.compile(module, family="BS_RoFormer", backend=graphs)
        site.check(module)
    assert len(graphs) == 1


def test_a_failed_compile_warns_and_runs_eagerly(site):
    def broken(graph, inputs):
        raise OSError("no compiler")

    torch.compiler.reset()
    module, _ = site.streamed()
    hoist.torch.compile(module, verified=True, backend=broken)
    with pytest.warns(RuntimeWarning, match="eagerly: no compiler") as warned:
        site.check(module)
    assert len(warned) == 1


def switches(device):
    backends = torch.backends
    return (
        torch.is_autocast_enabled(device),
        backends.cuda.matmul.allow_tf32,
        backends.cudnn.benchmark,
        torch._C._get_sdp_priority_order(),
    )


def test_each_switch_is_turned_only_when_asked_for_and_granted_and_is_turned_back(site):
    before, options = switches(site.device), {"runtime": site.runtime}
    with hoist.torch.execution(site.device, **options):
        assert switches(site.device) == before
    everything = dict.fromkeys(("autocast", "tf32", "tune_convolutions", "attention"), True)
    with hoist.torch.execution(site.device, **everything, **options) as choice:
        assert choice.precision == "autocast"
        is_recent_gpu = site.device == "cuda" and torch.cuda.get_device_capability() >= (8, 0)
        assert switches(site.device)[:2] == (True, is_recent_gpu)
        site.check(site.streamed()[0])
    assert switches(site.device) == before

    with pytest.warns(RuntimeWarning), hoist.torch.execution("cpu", native_fp16=True) as choice:
        assert choice.precision == "fp32"


def test_an_automatic_dtype_is_the_policys(site):
    with hoist.Runtime({"policy.force": "f16"}) as runtime:
        assert hoist.torch.choose_dtype(site.resident, site.device, runtime=runtime) == torch.half
        module, _ = site.streamed(dtype="auto", runtime=runtime)
        site.resident.half()
        site.check(module)
    assert hoist.torch.choose_dtype(10**9, "cpu", runtime=site.runtime) == torch.float32
