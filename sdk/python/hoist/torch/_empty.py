"""Making a module without memory for its weights."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from torch import nn
from torch.nn.modules.module import register_module_parameter_registration_hook
from torch.utils.weak import WeakIdKeyDictionary


@contextmanager
def empty_weights() -> Iterator[None]:
    """Modules that this thread makes meanwhile have their parameters on the meta device.

    Unlike under torch.device("meta"), buffers are real, so those that no checkpoint holds keep the
    values that their constructors work out.
    """
    thread = threading.get_ident()
    emptied = WeakIdKeyDictionary()  # so that a parameter which is given to two modules stays tied

    def empty(module: nn.Module, name: str, parameter: nn.Parameter) -> Any:
        if threading.get_ident() != thread or type(parameter) is not nn.Parameter:
            return None
        if parameter.is_meta:
            return None
        if parameter not in emptied:
            emptied[parameter] = nn.Parameter(parameter.to("meta"), parameter.requires_grad)
            emptied[parameter].__dict__.update(parameter.__dict__)
        return emptied[parameter]

    with register_module_parameter_registration_hook(empty):
        yield
