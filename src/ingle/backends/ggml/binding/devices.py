"""The GPUs that the installed build of llama.cpp can use."""

import ctypes
import logging
import platform
from dataclasses import dataclass
from typing import Any

from ingle.backends.ggml.binding.hardware import unused_gpu_advice
from ingle.backends.ggml.binding.libllama import library
from ingle.backends.ggml.binding.structs import DeviceProperties
from ingle.settings import ModelOptions

log = logging.getLogger(__name__)

_DISCRETE, _INTEGRATED = 1, 2


@dataclass(frozen=True, slots=True)
class Gpu:
    name: str
    free: int
    total: int
    """Metal gives its recommended working set, and as free what this process leaves of that."""
    shares_host_memory: bool = False
    copies_weights: bool = False
    """Whether it cannot read them from the mapped file."""
    handle: int = 0


def gpus() -> list[Gpu]:
    lib, found = library(), dict[bytes | int, Gpu]()
    is_apple = (platform.system(), platform.machine()) == ("Darwin", "arm64")
    for handle in map(lib.ggml_backend_dev_get, range(lib.ggml_backend_dev_count())):
        device = properties(handle)
        if device.type in (_DISCRETE, _INTEGRATED):
            shares = is_apple or device.type == _INTEGRATED
            name, copies = device.description.decode(), not device.buffer_from_host_ptr
            gpu = Gpu(name, device.memory_free, device.memory_total, shares, copies, handle)
            found.setdefault(device.device_id or handle, gpu)  # two backends may see one card
    # As llama.cpp does, take an integrated GPU only where there is no other.
    return [gpu for gpu in found.values() if not gpu.shares_host_memory] or list(found.values())


def free(gpu: Gpu) -> int:
    """What it has now."""
    return next((each.free for each in gpus() if each.handle == gpu.handle), gpu.free)


def properties(handle: int) -> Any:
    device = DeviceProperties()
    library().ggml_backend_dev_get_props(handle, ctypes.byref(device))
    return device


def gpus_for(options: ModelOptions) -> list[Gpu]:
    """Those that a model may use. Warns if there should have been some."""
    if options.gpu_layers == 0:
        return []
    if found := gpus():
        return found
    if advice := unused_gpu_advice():
        log.warning("%s", advice)
    elif options.gpu_layers or options.cpu_moe:
        flag = "--gpu-layers" if options.gpu_layers else "--cpu-moe"
        log.warning("%s has no effect: %s found no GPU.", flag, library().build)
    return []
