"""An offloaded module behaves as the resident one does."""

import copy
import gc
import io
import itertools
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import torch
from torch import nn

import hoist
import hoist.torch
from towers import WIDTH, Block, Tower, empty, site_fixture, size_of, state_of  # noqa: F401

pytestmark = pytest.mark.release_only


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode, torch.enable_grad])
@pytest.mark.parametrize("share", [2, 1 / 3, 1 / 20])
def test_outputs_are_the_resident_ones_within_the_budget(site, mode, share):
    memory = int(size_of(site.resident) * share)
    with mode():
        module, handle = site.streamed(memory=memory)
        for _ in range(4):
            assert torch.equal(module(site.tokens), site.resident(site.tokens))
    assert handle.stats().reserved_bytes <= memory
    assert (handle.plan().streamed_bytes > 0) == (share < 1)


def test_blocks_are_the_groups_and_a_tied_weight_is_held_once(site):
    module, handle = site.streamed()
    blocks = [f"blocks.{index}" for index in range(12)]
    assert handle.model.groups == ["positions", "embedding", *blocks, "head"]
    assert handle.stats().model_bytes == size_of(site.resident)
    assert module.head.weight is module.embedding.weight


def test_named_blocks_are_leased_whole_and_must_exist(site):
    memory = site.third // 2
    assert "blocks.0" not in site.streamed(memory=memory)[1].model.groups
    assert "blocks.0" in site.streamed(memory=memory, blocks=["Block"])[1].model.groups
    with pytest.raises(hoist.NotFoundError, match='"Blok"'):
        site.streamed(blocks=["Blok"])


def test_an_order_other_than_that_of_definition_is_learned(site):
    module, handle = site.streamed()

    def misses_of_a_backward_walk():
        before, x = handle.stats().misses, torch.ones(WIDTH, device=site.device)
        for block in reversed(module.blocks):
            x = block(x)
        return handle.stats().misses - before

    misses = [misses_of_a_backward_walk() for _ in range(12)]
    assert misses[0] > 0
    assert 0 in misses[4:]


def test_a_loaded_module_streams_from_its_own_memory_and_gets_it_back(site):
    module = copy.deepcopy(site.resident)
    before = list(module.parameters())
    with site.offload(module, None) as handle:
        site.check(module)
        assert handle.plan().streamed_bytes > 0
    assert all(now is then for now, then in zip(module.parameters(), before, strict=True))
    assert type(module.blocks[0]) is Block
    assert site.runtime.models() == []
    site.check(module)
    module(site.tokens).sum().backward()


def test_a_loaded_module_with_a_checkpoint_gives_up_its_weights_until_removal(site):
    module = copy.deepcopy(site.resident)
    weight = weakref.ref(module.blocks[0].up.weight)
    handle = site.offload(module, site.file, dtype=torch.bfloat16)
    assert weight() is None
    assert module(site.tokens).dtype == torch.bfloat16
    handle.remove()
    handle.remove()
    site.check(copy.deepcopy(module))
    assert module.head.weight is module.embedding.weight


@pytest.mark.parametrize("has_file", [False, True])
def test_removal_gives_back_a_memory_format_and_the_freedom_to_move(site, has_file):
    module = nn.Sequential(nn.Conv2d(4, 4, 3)).to(site.device, memory_format=torch.channels_last)
    before = module[0].weight.detach().clone()
    site.offload(module, site.save(state_of(module), "conv") if has_file else None).remove()
    assert module[0].weight.stride() == before.stride()
    assert torch.equal(module[0].double().weight, before.double())


def test_removal_leaves_an_empty_module_empty_unless_it_is_to_be_loaded(site):
    module, handle = site.streamed()
    kept = module.positions
    handle.remove()
    assert all(parameter.is_meta for parameter in module.parameters())
    with pytest.raises(hoist.InvalidArgumentError, match="removed"):
        kept.sum()
    site.offload(module, site.file).remove(load=True)
    assert {type(parameter) for parameter in module.parameters()} == {nn.Parameter}
    site.check(module)


def test_dropping_the_module_frees_the_model_without_the_collector(site):
    gc.disable()
    try:
        module = site.streamed()[0]
        site.check(module)
        assert len(site.runtime.models()) == 1
        del module
        assert site.runtime.models() == []
    finally:
        gc.enable()


def test_weights_read_outside_their_block_have_their_values_and_hold_nothing(site):
    module, handle = site.streamed()
    views = [(block.up.weight.T[3:], block.up.weight.data.view(-1)) for block in module.blocks]
    state = module.state_dict()
    site.check(module)
    for (columns, flat), block in zip(views, site.resident.blocks, strict=True):
        assert torch.equal(columns, block.up.weight.T[3:])
        assert flat.tolist() == block.up.weight.flatten().tolist()
    assert (module.gain.cpu().numpy() == site.resident.gain.cpu().numpy()).all()
    assert torch.equal(
        module.positions.view(torch.int32), site.resident.positions.view(torch.int32)
    )

    torch.save(state, file := io.BytesIO())
    loaded = Tower().to(site.device)
    loaded.load_state_dict(torch.load(io.BytesIO(file.getvalue())))
    site.check(loaded)
    handle.unload()
    assert handle.stats().reserved_bytes == 0


@pytest.mark.parametrize("share", [2, 1 / 3])
@pytest.mark.parametrize("keep", [lambda w: w, lambda w: w[1:], lambda w: w.data], ids=range(3))
def test_a_weight_that_a_hook_keeps_never_becomes_another(site, keep, share):
    module, handle = site.streamed(memory=int(size_of(site.resident) * share))
    kept = []
    hook = module.blocks[4].register_forward_hook(lambda b, *_: kept.append(keep(b.up.weight)))
    site.check(module, passes=1)
    hook.remove()
    handle.unload()
    site.check(module)
    assert torch.equal(kept.pop(), keep(site.resident.blocks[4].up.weight))
    handle.unload()
    assert handle.stats().reserved_bytes == 0


def test_a_view_that_a_layer_returns_is_copied_out(site):
    class Rows(nn.Embedding):
        def forward(self, count):
            return self.weight[:count]

    module = Rows(8, 4)
    expected = module(3).detach().to(site.device, copy=True)
    handle = site.offload(module, None)
    rows = module(3)
    handle.unload()
    assert handle.stats().reserved_bytes == 0
    assert torch.equal(rows, expected)


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_an_exception_in_mid_pass_holds_nothing_even_while_it_is_kept(site, error):
    module, handle = site.streamed()

    def fail(layer, _):
        weight = layer.weight
        raise error(weight.shape)

    hook = module.blocks[5].up.register_forward_pre_hook(fail)
    with pytest.raises(error) as caught:
        module(site.tokens)
    hook.remove()
    assert torch.is_grad_enabled()
    handle.unload()
    assert handle.stats().reserved_bytes == 0
    site.check(module)
    assert caught.value.args == ((2 * WIDTH, WIDTH),)


def test_ctrl_c_on_any_line_around_a_block_leaves_the_module_sound(site):
    module, handle = site.streamed()

    def interrupt(fatal, lines, frame, event, _):
        if not frame.f_code.co_filename.endswith(("_hooks.py", "_binding.py")):
            return None
        if event == "line" and next(lines) == fatal:
            raise KeyboardInterrupt
        return partial(interrupt, fatal, lines)

    x = torch.ones(WIDTH, device=site.device)
    for fatal in itertools.count():
        before = sys.gettrace()
        sys.settrace(partial(interrupt, fatal, itertools.count()))
        try:
            module.blocks[5](x)
            break
        except KeyboardInterrupt:
            assert torch.is_grad_enabled()
            assert {type(each) for each in module.parameters()} == {hoist.torch.StreamedWeight}
        finally:
            sys.settrace(before)
    assert fatal > 50
    site.check(module)
    handle.unload()
    assert handle.stats().reserved_bytes == 0


def test_asking_for_gradients_is_a_clear_error(site):
    module, _ = site.streamed()
    with pytest.raises(hoist.torch.GradientError, match=r'"head".*inference only'):
        module(site.tokens).sum().backward()
    with pytest.raises(hoist.torch.GradientError, match='"positions"'):
        module.positions.sum().backward()

    module.requires_grad_(False)
    assert not module(site.tokens).requires_grad
    x = torch.ones(WIDTH, device=site.device, requires_grad=True)
    with pytest.raises(hoist.torch.GradientError, match=r'"blocks\.0"'):
        torch.autograd.grad((x + module.blocks[0](x)).sum(), x)


def test_what_would_change_or_load_all_weights_is_refused_and_changes_nothing(site):
    module, _ = site.streamed()
    for part in (module, module.blocks, module.blocks[3].up):
        with pytest.raises(hoist.UnsupportedError, match="dtype="):
            part.half()
    weight = module.blocks[0].up.weight
    for value in (torch.zeros(weight.shape, device=site.device), module.blocks[1].up.weight.data):
        with pytest.raises(hoist.UnsupportedError, match="read-only"):
            weight.data = value
    weight.data = weight.data.to(site.device)
    with pytest.raises(hoist.UnsupportedError, match="read-only"):
        module.blocks[0].up.weight.data.mul_(2)
    with pytest.raises(hoist.UnsupportedError, match="copied or pickled"):
        copy.deepcopy(module)
    with pytest.raises(hoist.InvalidArgumentError, match="offloaded already"):
        site.offload(module, site.file)
    site.check(module.to(site.device).float())


def test_a_parameter_that_the_application_replaces_is_used(site):
    module, _ = site.streamed()
    site.check(module)
    for each in (module, site.resident):
        each.blocks[2].up.bias = nn.Parameter(torch.ones(2 * WIDTH, device=site.device))
    site.check(module)


def test_threads_may_call_one_module_at_once(site):
    module, _ = site.streamed()
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(site.check, [module] * 6))


def test_autocast_keeps_no_stale_copies(site):
    module, _ = site.streamed()
    with torch.autocast(site.device, torch.bfloat16):
        site.check(module)


class Assorted(nn.Module):
    def __init__(self):
        super().__init__()
        layer = nn.TransformerEncoderLayer(32, 4, 64, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 3)
        self.recurrent = nn.ModuleList(nn.LSTM(32, 32, batch_first=True) for _ in range(4))
        self.normed = nn.utils.parametrizations.weight_norm(nn.Conv1d(5, 5, 1))
        self.scales = nn.ParameterList(torch.randn(32) for _ in range(2))
        self.tail = nn.Sequential(nn.BatchNorm1d(5), nn.ReLU(inplace=True), nn.Linear(32, 3))

    def forward(self, x):
        x = self.encoder(x)
        for layer in self.recurrent:
            x = layer(x)[0]
        return self.tail(self.normed(x) * self.scales[0] + self.scales[1])


@pytest.mark.filterwarnings("ignore:RNN module weights")
def test_layers_that_keep_or_lend_their_weights_work(site):
    resident, module = Assorted().eval().to(site.device), empty(Assorted)
    file = site.save(state_of(resident), "assorted")
    handle = site.offload(module, file, memory=size_of(resident) // 2)
    x = torch.randn(2, 5, 32, device=site.device)
    with torch.no_grad():
        for _ in range(3):
            torch.testing.assert_close(module(x), resident(x))
    assert module(x).requires_grad
    handle.unload()
    assert handle.stats().reserved_bytes == 0
