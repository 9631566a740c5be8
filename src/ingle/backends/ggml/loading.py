"""From a GGUF file and options to a runner that suits this machine."""

import hashlib
import logging
import os
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from ingle import machine
from ingle.backends.contract import NoRoom, Room, SharedRoom
from ingle.backends.ggml import devices, files, fitting, kernels, lending, probes, splitting
from ingle.backends.ggml.footprint import Footprint, Plan, padded
from ingle.backends.ggml.header import Header, read_header
from ingle.backends.ggml.model import Model, outline_of
from ingle.backends.ggml.runner import GgmlRunner, Layout
from ingle.backends.ggml.survey import survey
from ingle.backends.ggml.vision import GgmlVision, memory_for, open_vision
from ingle.engine.runner import BLOCK_TOKENS
from ingle.errors import LoadError
from ingle.settings import ModelOptions
from ingle.types import Memory, Placement

log = logging.getLogger(__name__)

_ALL_LAYERS = 999
_LONGEST_DRAFT = 64
_LONGEST_RECURRENT_DRAFT = 8


@dataclass(frozen=True, slots=True)
class Opened:
    model: Model
    runner: GgmlRunner
    state_key: str
    """Stands for everything but the tokens that computed state depends on."""
    placement: Placement
    vision: GgmlVision | None


def open_model(
    path: Path, options: ModelOptions, room: Room, projector: Path | None = None
) -> Opened:
    _check_attention(options)
    cpu_kernels = kernels.use(options.kernels)
    if options.deterministic:
        # For weights that are left to ggml: its tiled and repacked products round differently
        # for one token and for many.
        os.environ["GGML_CPU_TILED_MM"] = "0"
    # Where there is no header, making the outline fails and says why.
    header = read_header(path) or Header("", {}, {})
    plan, footprint, is_repacked, split = _plan(path, header, projector, options, room)
    if cpu_kernels.operations and not plan.gpu_layers:
        # One build would attend for each sequence apart, and read a shared prefix for each.
        os.environ["LLAMA_KV_ROWS_DISABLE"] = "1"
    needed = Memory(split.shares[0].size) if split else footprint.of(plan)
    free = machine.free_memory()
    # Only a mapping can be larger than memory, and repacked weights are never mapped.
    repack = not options.deterministic and needed.host < free
    # A copy lies on huge pages, which speeds up decoding. Repacking reads the whole file anyway,
    # and from a mapping would leave it resident twice.
    copy = not plan.gpu_layers and (footprint.weights < free / 4 or (repack and is_repacked))
    # llama.cpp counts from the file's last block, also where it does not load the last ones.
    unloaded = max(0, header.numbers.get("block_count", 0) + 1 - len(footprint.layers))
    model = Model(
        path,
        gpu_layers=plan.gpu_layers + unloaded if plan.gpu_layers else 0,
        repack=repack,
        # What is sent from a mapping stays resident until all is sent.
        copy=copy or split is not None,
        cpu_moe=options.cpu_moe,
        remote=split.connect(header.numbers.get("block_count", 0)) if split else (),
    )
    vision = open_vision(projector, model, options, on_gpu=plan.gpu_layers > 0)
    try:
        layout = replace(plan.layout, part_cells=vision.part_cells if vision else 0)
        probed = replace(layout, cells=256, slots=1, step_tokens=probes.STEP_TOKENS)
        with closing(GgmlRunner(model, probed)) as small:
            if not _is_reusable(small, layout, options):
                layout = replace(layout, rollback=0, reusable=False)
        runner = GgmlRunner(model, layout)
    except LoadError:
        if vision:
            vision.close()
        model.close()  # a draft model's worker lives on
        raise
    own_kernels = "repacked" if model.is_repacked else lending.description()
    # The build and the devices also decide whether attention is flash attention.
    causes = (
        files.identity(path),
        model.library.build,
        model.library.llama_print_system_info(),
        cpu_kernels.name,
        [gpu.name for gpu in devices.gpus()],
        plan.gpu_layers,
        layout.kv_type,
        options.deterministic,
        *(["short_rope"] if _has_short_rope(header, layout) else []),
        *([] if layout.flash_attention else ["no_flash_attention"]),
        *(["cpu_moe"] if options.cpu_moe and plan.gpu_layers else []),
        *(split.kernels(own_kernels) if split else []),
    )
    shares = split.shares if split else ()
    placement = Placement("ggml", needed, len(footprint.layers), plan.gpu_layers, shares)
    state_key = hashlib.sha256(repr(causes).encode()).hexdigest()
    return Opened(model, runner, state_key, placement, vision)


def _check_attention(options: ModelOptions) -> None:
    if options.no_flash_attention and (options.deterministic or options.kv_type.startswith("q")):
        other = "--deterministic" if options.deterministic else f"--kv-type {options.kv_type}"
        raise LoadError(f"{other} needs flash attention. Leave it or --no-flash-attention out.")


def _plan(
    path: Path, header: Header, projector: Path | None, options: ModelOptions, room: Room
) -> tuple[Plan, Footprint, bool, splitting.Split | None]:
    gpus = devices.gpus_for(options)
    layers = (options.gpu_layers or _ALL_LAYERS) if gpus else 0
    with closing(outline_of(path, header, gpu_layers=layers, cpu_moe=options.cpu_moe)) as outline:
        _require_generative(outline)
        layout = _wanted_layout(outline, options)
        footprint = survey(outline, header, layout, cpu_moe=options.cpu_moe)
        parameters = outline.library.llama_model_n_params(outline.handle)
    shared = any(gpu.shares_host_memory for gpu in gpus)
    # Like the output, the projector goes to the GPU if any layer does.
    sizes = *footprint.layers[:-1], footprint.layers[-1] + memory_for(projector)
    footprint = replace(footprint, layers=sizes, gpu_shares_host_memory=shared)
    wanted = Plan(layout, min(layers, len(footprint.layers)))
    gpu_free = sum(gpu.free for gpu in gpus) if gpus else None
    split = None
    try:
        plan = fitting.fit(wanted, footprint, options, room, gpu_free)
    except NoRoom as refusal:
        advice = fitting.advice(wanted, footprint, options, refusal.most, parameters)
        alone = NoRoom(refusal.shortage, refusal.most, advice)
        if not isinstance(room, SharedRoom):
            raise alone from None
        # A tensor passes through this process on its way to another node.
        sent = (tensor.size for name, tensor in header.tensors.items() if name.startswith("blk."))
        whole = replace(footprint, overhead=footprint.overhead + max(sent, default=0))
        split = splitting.split(wanted, whole, options, room, alone)
        plan = split.plan
    for what, got, of in (
        ("tokens of context", plan.layout.cells, layout.cells),
        ("sequences at once", plan.layout.slots, layout.slots),
        ("layers on the GPU", plan.gpu_layers, wanted.gpu_layers),
    ):
        if got < of:
            log.info("Memory allows %d of %d %s.", got, of, what)
    if plan.gpu_layers:
        plan = replace(plan, layout=replace(plan.layout, on_gpu=True, in_order=False))
    return plan, footprint, outline.is_repacked, split


def _has_short_rope(header: Header, layout: Layout) -> bool:
    """With LongRoPE, as in Phi, the size of the whole context decides how keys are rotated."""
    trained = header.numbers.get("context_length", 0)
    original = header.numbers.get("rope.scaling.original_context_length", trained)
    is_short = padded(layout.cells + BLOCK_TOKENS) <= original
    return is_short and "rope_factors_short.weight" in header.tensors


def _require_generative(model: Model) -> None:
    lib, architecture = model.library, model.metadata["general.architecture"]
    if (
        lib.llama_model_has_encoder(model.handle)
        or lib.llama_model_is_diffusion(model.handle)
        or model.metadata.get(f"{architecture}.attention.causal") == "false"
    ):
        raise LoadError(
            f"{model.path} is a {architecture} model, which does not write text token by token. "
            "Choose a chat or completion model."
        )


def _wanted_layout(model: Model, options: ModelOptions) -> Layout:
    trained = model.library.llama_model_n_ctx_train(model.handle)
    if options.context and options.context > trained:
        log.warning("%s was trained on %d tokens, fewer than --context.", model.path.name, trained)
    # Logits depend on where a sequence's cells lie, and only a lone sequence's always lie alike.
    slots = 1 if options.deterministic else options.decode_concurrency
    recurrent_draft = min(options.num_draft_tokens, _LONGEST_RECURRENT_DRAFT)
    return Layout(
        cells=options.context or trained,
        slots=slots,
        step_tokens=max(options.prefill_step_size, slots),
        step_outputs=slots + _LONGEST_DRAFT,
        rollback=recurrent_draft if model.recurrent else _LONGEST_DRAFT,
        threads=options.threads or machine.usable_cores(),
        kv_type=options.kv_type,
        flash_attention=not options.no_flash_attention,
        in_order=options.deterministic,
    )


def _is_reusable(runner: GgmlRunner, layout: Layout, options: ModelOptions) -> bool:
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
