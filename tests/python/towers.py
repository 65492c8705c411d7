"""A small module with what real ones have, and the fixtures that the PyTorch tests share."""

import pytest
import torch
from safetensors.torch import save_file
from torch import nn

import hoist
import hoist.torch

WIDTH = 64
torch.set_num_threads(1)  # more only spin, beside the other worker of pytest

DEVICES = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.up = nn.Linear(width, 2 * width)
        self.down = nn.Linear(2 * width, width, bias=False)

    def forward(self, x):
        return x + self.down(torch.relu(self.up(self.norm(x))))


class Tower(nn.Module):
    """Has a tie, a parameter of its own, and buffers that are and are not saved."""

    def __init__(self, layers=12, width=WIDTH):
        super().__init__()
        self.embedding = nn.Embedding(100, width)
        self.positions = nn.Parameter(torch.randn(16, width))
        self.blocks = nn.ModuleList(Block(width) for _ in range(layers))
        self.head = nn.Linear(width, 100, bias=False)
        self.head.weight = self.embedding.weight
        self.register_buffer("gain", torch.rand(width))
        self.register_buffer("ramp", torch.linspace(0, 1, width), persistent=False)

    def forward(self, tokens):
        x = self.embedding(tokens) + self.positions[: tokens.shape[1]] * self.gain + self.ramp
        for block in self.blocks:
            x = block(x)
        return self.head(x)


def size_of(module):
    return sum(parameter.nbytes for parameter in module.parameters())


def state_of(module, prefix=""):
    """Without the second name of a tied weight, as libraries save it."""
    saved = module.state_dict()
    named = (*module.named_parameters(), *module.named_buffers())
    return {prefix + name: saved[name].cpu() for name, _ in named if name in saved}


def aligned(module):
    """transformers leaves weights in the mapped file, where sums may be taken in another order."""
    for parameter in module.parameters():
        parameter.data = parameter.data.clone()
    return module


def empty(cls=Tower, *arguments):
    with hoist.torch.empty_weights():
        return cls(*arguments).eval()


class Site:
    """A resident Tower with its file, and a runtime to stream others like it in."""

    def __init__(self, device, folder, runtime):
        torch.manual_seed(0)
        self.device, self.folder, self.runtime = device, folder, runtime
        self.resident = Tower().eval().to(device)
        self.file = self.save(state_of(self.resident))
        self.tokens = torch.randint(100, (2, 9)).to(device)
        self.third = size_of(self.resident) // 3

    def save(self, tensors, name="model", metadata=None):
        path = self.folder / f"{name}.safetensors"
        save_file(
            {key: tensor.cpu().contiguous() for key, tensor in tensors.items()}, path, metadata
        )
        return path

    def offload(self, module, checkpoint, **options):
        options = {"device": self.device, "runtime": self.runtime, "memory": self.third} | options
        return hoist.torch.offload(module, checkpoint, **options)

    def streamed(self, **options):
        module = empty()
        return module, self.offload(module, self.file, **options)

    @torch.no_grad()
    def check(self, module, passes=3):
        expected = self.resident(self.tokens)
        for _ in range(passes):
            assert torch.equal(module(self.tokens), expected)


@pytest.fixture(name="site", params=DEVICES)
def site_fixture(request, tmp_path):
    with hoist.Runtime() as runtime:
        yield Site(request.param, tmp_path, runtime)
