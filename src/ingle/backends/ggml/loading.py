"""From a GGUF file and options to a runner that suits this machine."""

import hashlib
import logging
import os
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ingle import machine
from ingle.backends.contract import MemoryBudget
from ingle.backends.ggml import kernels, probes
from ingle.backends.ggml.binding import devices
from ingle.backends.ggml.memory.footprint import padded
from ingle.backends.ggml.memory.planning import Planned, Planner
from ingle.backends.ggml.model import GgmlModel, OutOfMemory, without_vocabulary
from ingle.backends.ggml.multimodal.vision import GgmlVision, LateVision
from ingle.backends.ggml.rpc import server
from ingle.backends.ggml.runner import ContextLayout, GgmlRunner
from ingle.engine.runner import BLOCK_TOKENS
from ingle.errors import LoadError
from ingle.fileformats import gguf_files
from ingle.fileformats.gguf_header import GgufHeader
from ingle.settings import ModelOptions
from ingle.types import Placement

log = logging.getLogger(__name__)

_RETRIES = 4


@dataclass(frozen=True, slots=True)
class Opened:
    model: GgmlModel
    runner: GgmlRunner
    state_key: str
    """Stands for everything but the tokens that computed state depends on."""
    placement: Placement
    vision: GgmlVision | LateVision | None
    close: Callable[[], None]


def open_model(
    path: Path,
    options: ModelOptions,
    budget: MemoryBudget,
    projector: Path | None = None,
    *,
    has_images: bool = False,
) -> Opened:
    kernels.use(options.kernels)
    if options.deterministic:
        # For weights that are left to ggml: its tiled and repacked products round differently
        # for one token and for many.
        os.environ["GGML_CPU_TILED_MM"] = "0"
    planner = Planner(path, options, budget, projector, has_images=has_images)
    planned = planner.plan()
    for _ in range(_RETRIES):
        try:
            return _load(planner, planned)
        except OutOfMemory as error:
            if not (smaller := planner.smaller(planned, on_host=error.on_host)):
                raise
            log.warning("An allocation failed (%s). Trying with less memory.", error.cause)
            planned = smaller
    return _load(planner, planned)


def _load(planner: Planner, planned: Planned) -> Opened:
    path, options, projector = planner.path, planner.options, planner.projector
    header, footprint, cpu_kernels = planner.header, planner.footprint, kernels.in_use()
    plan, needed, split = planned.plan, planned.memory, planned.split
    if cpu_kernels.operations and not plan.gpu_layers:
        # One build would attend for each sequence apart, and read a shared prefix for each.
        os.environ["LLAMA_KV_ROWS_DISABLE"] = "1"
    free = machine.free_memory()
    # Only a mapping can be larger than memory, and repacked weights are never mapped.
    repack = not options.deterministic and needed.host < free
    # A copy lies on huge pages, which speeds up decoding. Repacking reads the whole file anyway,
    # and from a mapping would leave it resident twice.
    reads_all = repack and planner.is_repacked
    copy = not plan.gpu_layers and (footprint.weights < free / 4 or reads_all)
    blocks, gpus = header.numbers.get("block_count", 0), list(planned.gpus)
    if gpus:
        # llama.cpp counts from the file's last block, also where it does not load the last ones.
        gpus[-1] = gpus[-1][0], gpus[-1][1] + max(0, blocks + 1 - len(footprint.layers))
    # Where Ingle has the model's own tokenizer, only mtmd needs llama.cpp's.
    own_tokenizer_only = header.numbers.get("ingle.own_tokenizer") and not projector
    with ExitStack() as undo:  # the worker lives on, to try again or if this is a draft model
        model = GgmlModel(
            path,
            repack=repack,
            # What is sent from a mapping stays resident until all is sent.
            copy=copy or split is not None,
            overrides=without_vocabulary(header) if own_tokenizer_only else None,
            gpus=gpus,
            host_experts=plan.host_experts,
            remote=split.connect(blocks) if split else (),
        )
        undo.callback(model.close)
        if vision := _vision(planner, planned, model):
            undo.callback(vision.close)
        layout = replace(plan.layout, part_cells=vision.part_cells if vision else 0)
        if gpus:
            layout = replace(layout, on_gpu=True, in_order=False)
        probed = replace(layout, cells=256, slots=1, step_tokens=probes.STEP_TOKENS)
        with closing(GgmlRunner(model, probed)) as small:
            layout = _as_probed(small, layout, options)
        runner = GgmlRunner(model, layout)
        undo.callback(runner.close)
        close = undo.pop_all().close
    planner.log_shortfalls(plan)
    own_kernels = "repacked" if model.is_repacked else server.description()
    host_experts = plan.host_experts if gpus else 0
    # The build and the devices also decide whether attention is flash attention. How much lies on
    # a GPU follows its free memory and changes only rounding, so it must not cost the disk cache.
    causes = (
        gguf_files.identity(path),
        model.library.build,
        model.library.llama_print_system_info(),
        cpu_kernels.name,
        [gpu.name for gpu in devices.gpus()],
        (plan.split, host_experts) if gpus and options.deterministic else int(bool(gpus)),
        layout.kv_type,
        options.deterministic,
        *(["short_rope"] if _has_short_rope(header, layout) else []),
        *([] if layout.flash_attention else ["no_flash_attention"]),
        *(split.kernels(own_kernels) if split else []),
    )
    shares = split.shares if split else ()
    layers = len(footprint.layers)
    placement = Placement("ggml", needed, layers, plan.gpu_layers, shares, host_experts)
    placement = replace(placement, postpones_projector=planner.postpones_projector(plan))
    state_key = hashlib.sha256(repr(causes).encode()).hexdigest()
    return Opened(model, runner, state_key, placement, vision, close)


def _vision(planner: Planner, planned: Planned, model: GgmlModel) -> GgmlVision | LateVision | None:
    """A projector that was merely found beside a model must not keep that from writing text."""
    path, options, place = planner.projector, planner.options, planned.plan.projector
    if path is None:
        return None
    load = partial(GgmlVision, path, model, options, bool(planned.gpus))
    if not place:
        late = partial(load, None, steps_are_fixed=True)
        return LateVision(path, late, options.step_tokens, planner.budget)
    try:
        return load(planned.gpus[0][0] if planned.gpus and place == "gpu" else None)
    except OutOfMemory:
        raise  # a smaller plan may leave it on the host
    except LoadError as error:
        log.warning("Images will be refused: %s cannot be used (%s).", path, error.message)
        return None


def _has_short_rope(header: GgufHeader, layout: ContextLayout) -> bool:
    """With LongRoPE, as in Phi, the size of the whole context decides how keys are rotated."""
    trained = header.numbers.get("context_length", 0)
    original = header.numbers.get("rope.scaling.original_context_length", trained)
    is_short = padded(layout.cells + BLOCK_TOKENS) <= original
    return is_short and "rope_factors_short.weight" in header.tensors


def _as_probed(runner: GgmlRunner, layout: ContextLayout, options: ModelOptions) -> ContextLayout:
    if not _is_reusable(runner, layout, options):
        return replace(layout, rollback=0, reusable=False)
    is_doubtful = runner.limits.rollback and not runner.limits.rolls_back_in_part
    if is_doubtful and not probes.rolls_back_faithfully(runner):
        log.warning("This model's state cannot be taken back, so it runs without drafts.")
        return replace(layout, rollback=0)
    return layout


def _is_reusable(runner: GgmlRunner, layout: ContextLayout, options: ModelOptions) -> bool:
    limits = runner.limits
    if not limits.reusable or (limits.needs_checkpoints and not probes.restores_faithfully(runner)):
        log.warning("This model's state cannot be restored, so it runs without cache and drafts.")
        return False
    if options.deterministic and (layout.on_gpu or not probes.ignores_step_size(runner)):
        log.warning(
            "With these weights and kernels, logits depend on the size of a step. "
            "--deterministic therefore turns off the prefix cache and drafts."
        )
        return False
    return True
