"""A folder that diffusers loads, as the worker's backend."""

import logging
import os
from importlib.util import find_spec

import diffusers
import huggingface_hub.constants
import torch

from ingle.backends.contract import ImageBackend, MemoryBudget
from ingle.backends.diffusers.generator import PipelineGenerator
from ingle.backends.diffusers.loading import load_pipeline
from ingle.backends.huggingface.failures import loaded_by
from ingle.backends.huggingface.folder import state_key
from ingle.backends.transformers.loading import choose_device, import_bitsandbytes, set_up_libraries
from ingle.errors import LoadError
from ingle.settings import ModelOptions
from ingle.types import ModelSource, Placement

log = logging.getLogger(__name__)


def open_model(source: ModelSource, options: ModelOptions, budget: MemoryBudget) -> ImageBackend:
    if options.gpu_layers:
        raise LoadError(
            "An image model runs on one device. Leave --gpu-layers unset, or give 0 for the CPU."
        )
    set_up_libraries(options)
    _seclude()
    device, folder = choose_device(options.gpu_layers), source.path
    with loaded_by("diffusers", source):
        pipeline, size = load_pipeline(folder, device, budget, trusted=options.trust_remote_code)
        generator = PipelineGenerator(pipeline)
    parts = [state_key(part) for part in sorted(folder.iterdir()) if part.is_dir()]
    key = state_key(folder, parts, torch.__version__, diffusers.__version__, device, pipeline.dtype)
    placement = Placement("diffusers", device.memory(size))
    return ImageBackend(generator, generator.longest_prompt, key, placement)


def _seclude() -> None:
    """The libraries would fetch what a config names, and would quote prompts in the log."""
    os.environ["HF_HUB_OFFLINE"] = "1"
    huggingface_hub.constants.HF_HUB_OFFLINE = True
    diffusers.utils.logging.set_verbosity_error()
    diffusers.utils.logging.disable_progress_bar()
    # diffusers imports it wherever it is installed.
    if find_spec("bitsandbytes") and find_spec("kernels"):
        import_bitsandbytes()
