"""The GPUs that the installed build of llama.cpp can use."""

import ctypes
import logging
import platform
from dataclasses import dataclass

from ingle.backends.ggml.binding import library
from ingle.backends.ggml.hardware import unused_gpu_advice
from ingle.builds import PINS, PORTABLE
from ingle.settings import ModelOptions

log = logging.getLogger(__name__)

_DISCRETE, _INTEGRATED = 1, 2


@dataclass(frozen=True, slots=True)
class Gpu:
    name: str
    free: int
    total: int
    shares_host_memory: bool = False


def gpus() -> list[Gpu]:
    lib, found = library(), []
    is_apple = (platform.system(), platform.machine()) == ("Darwin", "arm64")
    for index in range(lib.ggml_backend_dev_count()):
        device = lib.ggml_backend_dev_get(index)
        if (kind := lib.ggml_backend_dev_type(device)) in (_DISCRETE, _INTEGRATED):
            free, total = ctypes.c_size_t(), ctypes.c_size_t()
            lib.ggml_backend_dev_memory(device, ctypes.byref(free), ctypes.byref(total))
            name = lib.ggml_backend_dev_description(device).decode()
            found.append(Gpu(name, free.value, total.value, is_apple or kind == _INTEGRATED))
    # llama.cpp takes an integrated GPU only where there is no other.
    return [gpu for gpu in found if not gpu.shares_host_memory] or found


def gpus_for(options: ModelOptions) -> list[Gpu]:
    """Those that a model may use. Warns if there should have been some."""
    if options.gpu_layers == 0:
        return []
    if found := gpus():
        return found
    if advice := missing_gpu_advice():
        log.warning("%s", advice)
    elif options.gpu_layers or options.cpu_moe:
        flag = "--gpu-layers" if options.gpu_layers else "--cpu-moe"
        log.warning("%s has no effect: %s found no GPU.", flag, library().build)
    return []


def missing_gpu_advice() -> str | None:
    return unused_gpu_advice(f"{PORTABLE}=={PINS[PORTABLE]}")
