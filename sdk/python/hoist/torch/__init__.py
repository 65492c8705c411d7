"""Runs PyTorch modules that do not fit their device. docs/pytorch.md is the manual.

model = hoist.torch.from_pretrained(AutoModelForCausalLM, "openai-community/gpt2")
handle = hoist.torch.offload(module, checkpoint, device="cuda:0", role="decoder")
"""

from hoist.torch._compile import compile
from hoist.torch._empty import empty_weights
from hoist.torch._gradients import GradientError
from hoist.torch._handle import Handle, handle_of
from hoist.torch._memory import WorkingMemory, working_memory
from hoist.torch._offload import offload
from hoist.torch._packed import PackedWeight, register_handler
from hoist.torch._place import torch_device
from hoist.torch._policy import choose_dtype, execution
from hoist.torch._pretrained import from_pretrained
from hoist.torch._streamed import StreamedWeight

__all__ = [
    "GradientError",
    "Handle",
    "PackedWeight",
    "StreamedWeight",
    "WorkingMemory",
    "choose_dtype",
    "compile",
    "empty_weights",
    "execution",
    "from_pretrained",
    "handle_of",
    "offload",
    "register_handler",
    "torch_device",
    "working_memory",
]
