"""A device as both libraries know it, and the stream that PyTorch is using there."""

import itertools
import logging
from typing import Literal, TypeAlias

import torch

import hoist

DeviceLike: TypeAlias = hoist.Device | torch.device | str | int
Role: TypeAlias = Literal["main", "text_encoder", "decoder"]

_XPU = (
    "PyTorch's XPU queues live in a SYCL context of their own, which cannot read Hoist's memory; "
    'use device="cpu"'
)


class Place:
    def __init__(self, device: hoist.Device, torch_device: torch.device) -> None:
        self.device = device
        self.torch_device = torch_device
        self.is_gpu = torch_device.type == "cuda"
        # By PyTorch's handle. It never destroys a stream, so a handle keeps its meaning.
        self._streams: dict[int, hoist.Stream] = {}
        self._pressure = None
        if self.is_gpu:
            self._pressure = device.on_pressure(lambda _: torch.cuda.empty_cache())
        else:
            self._streams[0] = device.create_stream()

    def stream(self) -> hoist.Stream:
        """What a lease must be ordered against, for the kernels that this thread queues next."""
        if not self.is_gpu:
            return self._streams[0]
        if torch.cuda.is_current_stream_capturing():
            raise hoist.UnsupportedError(
                "an offloaded module cannot be captured in a CUDA graph, because its weights move; "
                'compile it without mode="reduce-overhead", as hoist.torch.compile does'
            )
        handle = torch.cuda.current_stream(self.torch_device).cuda_stream
        stream = self._streams.get(handle)
        if stream is None:
            stream = self._streams[handle] = self.device.import_stream(handle)
        return stream


def find_place(device: DeviceLike | None, role: Role, runtime: hoist.Runtime | None) -> Place:
    """Text and numbers mean what they do to PyTorch, except for "rocm:N" and "cuda:UUID"."""
    if isinstance(device, hoist.Device):
        if runtime is not None and device.runtime is not runtime:
            raise hoist.InvalidArgumentError(
                f"{device.id} belongs to another runtime than runtime="
            )
        return _place_of(device)
    runtime = runtime or hoist.default_runtime()
    if device is None or device == "auto":
        return _best_place(runtime, role)
    try:
        named = torch.device("cuda", device) if isinstance(device, int) else torch.device(device)
    except RuntimeError:
        return _place_of(runtime.device(str(device)))

    if named.type == "cpu":
        return _place_of(runtime.device("cpu"))
    if named.type == "cuda":
        return _gpu_place(runtime, named.index)
    if named.type == "xpu":
        raise hoist.UnsupportedError(f"{named}: {_XPU}")
    return _place_of(runtime.device(str(named)))


def _gpu_backend() -> str:
    return "rocm" if torch.version.hip else "cuda"


def _is_card(info: hoist.DeviceInfo, index: int) -> bool:
    """By UUID, or by PCI address for a card that has none."""
    card = torch.cuda.get_device_properties(index)
    if info.uuid:
        return info.uuid == str(card.uuid).lower().removeprefix("gpu-")
    address = f"{card.pci_domain_id:04x}:{card.pci_bus_id:02x}:{card.pci_device_id:02x}."
    return info.pci_address.lower().startswith(address)


def _place_of(device: hoist.Device) -> Place:
    info = device.info
    if info.backend == "cpu":
        return Place(device, torch.device("cpu"))
    if info.backend == "xpu":
        raise hoist.UnsupportedError(f"{info.id}: {_XPU}")
    if info.backend != _gpu_backend():
        raise hoist.UnsupportedError(
            f"{info.id}: PyTorch {torch.__version__} cannot compute on the backend {info.backend}"
        )
    for index in range(torch.cuda.device_count()):
        if _is_card(info, index):
            return Place(device, torch.device("cuda", index))
    raise hoist.NotFoundError(
        f"{info.id} is the GPU {info.uuid or info.pci_address}, which PyTorch {torch.__version__} "
        "does not see"
    )


def _gpu_place(runtime: hoist.Runtime, index: int | None) -> Place:
    """The two libraries may number the cards differently."""
    count = torch.cuda.device_count()
    if index is None:
        index = torch.cuda.current_device() if count else 0
    if not 0 <= index < count:
        raise hoist.NotFoundError(f"cuda:{index}: PyTorch sees {count} GPUs")
    for ours in itertools.count():
        try:
            device = runtime.device(f"{_gpu_backend()}:{ours}")
        except hoist.NotFoundError as error:
            raise hoist.NotFoundError(
                f"PyTorch's cuda:{index} is unknown to Hoist: {error}"
            ) from None
        if _is_card(device.info, index):
            break
    return Place(device, torch.device("cuda", index))


def _best_place(runtime: hoist.Runtime, role: Role) -> Place:
    best = runtime.device_for(role)
    try:
        return _place_of(best)
    except (hoist.UnsupportedError, hoist.NotFoundError) as refusal:
        if torch.cuda.is_available():
            return _gpu_place(runtime, None)
        logging.getLogger("hoist").warning("running on the CPU, since %s", refusal)
        return _place_of(runtime.device("cpu"))


def torch_device(
    device: DeviceLike | None = None, *, role: Role = "main", runtime: hoist.Runtime | None = None
) -> torch.device:
    """PyTorch's name for a device of Hoist, by default for the best one for the role."""
    return find_place(device, role, runtime).torch_device
