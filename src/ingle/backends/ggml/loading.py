"""From a GGUF file and options to a runner that suits this machine."""

import ctypes
import hashlib
import logging
import os
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from ingle import machine
from ingle.backends.ggml import files, fitting, probes
from ingle.backends.ggml.binding import PINS, PORTABLE, library
from ingle.backends.ggml.hardware import unused_gpu_advice
from ingle.backends.ggml.model import Model
from ingle.backends.ggml.runner import GgmlRunner, Layout
from ingle.errors import LoadError
from ingle.settings import GIB, ModelOptions

log = logging.getLogger(__name__)

_GPU_KINDS = (1, 2)  # discrete and integrated
_LONGEST_DRAFT = 64
_LONGEST_RECURRENT_DRAFT = 8


@dataclass(frozen=True, slots=True)
class Opened:
    model: Model
    runner: GgmlRunner
    state_key: str
    """Stands for everything but the tokens that computed state depends on."""


def open_model(path: Path, options: ModelOptions) -> Opened:
    weight_bytes = sum(part.stat().st_size for part in files.parts(path))
    host_free = machine.free_memory()
    gpu_layers = _gpu_layers(path, weight_bytes, options.gpu_layers)
    if options.deterministic:
        # Tiled and repacked products round differently for one token and for many.
        os.environ["GGML_CPU_TILED_MM"] = "0"
    # A copy lies on huge pages, which speeds up decoding. A mapping can be larger than memory.
    copy = not gpu_layers and weight_bytes < host_free / 4
    model = Model(path, gpu_layers=gpu_layers, repack=not options.deterministic, copy=copy)
    _require_generative(model)
    gpu_share = min(1, gpu_layers / (model.library.llama_model_n_layer(model.handle) + 1))
    host_free -= int(weight_bytes * (1 - gpu_share))

    layout = _wanted_layout(model, options, on_gpu=gpu_layers > 0)
    with closing(GgmlRunner(model, replace(layout, cells=256, slots=1))) as small:
        footprint = probes.measure_footprint(model, small)
        reusable = _is_reusable(small, layout, options)
    if not reusable:
        layout = replace(layout, rollback=0, reusable=False)
    budget = fitting.state_budget(host_free, sum(free for _, free in _gpus()), gpu_share)
    layout = _fit(layout, footprint, budget, options, gpu_share)

    runner = GgmlRunner(model, layout)
    # The build and the devices also decide whether attention is flash attention.
    causes = (
        files.identity(path),
        model.library.build,
        model.library.llama_print_system_info(),
        [name for name, _ in _gpus()],
        gpu_layers,
        layout.kv_type,
        options.deterministic,
    )
    return Opened(model, runner, hashlib.sha256(repr(causes).encode()).hexdigest())


def _gpus() -> list[tuple[str, int]]:
    """The name and free bytes of each GPU that the build can use."""
    lib, gpus = library(), []
    for index in range(lib.ggml_backend_dev_count()):
        device = lib.ggml_backend_dev_get(index)
        if lib.ggml_backend_dev_type(device) in _GPU_KINDS:
            free, total = ctypes.c_size_t(), ctypes.c_size_t()
            lib.ggml_backend_dev_memory(device, ctypes.byref(free), ctypes.byref(total))
            gpus.append((lib.ggml_backend_dev_description(device).decode(), free.value))
    return gpus


def _gpu_layers(path: Path, weight_bytes: int, wanted: int | None) -> int:
    if wanted == 0:
        return 0
    gpus = _gpus()
    if not gpus:
        if advice := unused_gpu_advice(f"{PORTABLE}=={PINS[PORTABLE]}"):
            log.warning("%s", advice)
        elif wanted:
            log.warning("--gpu-layers has no effect: %s found no GPU.", library().build)
        return 0
    if wanted is not None:
        return wanted
    with closing(Model(path, vocabulary_only=True)) as header:
        architecture = header.metadata["general.architecture"]
        layers = int(header.metadata[f"{architecture}.block_count"])
    return fitting.fit_gpu_layers(layers, weight_bytes, sum(free for _, free in gpus))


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


def _wanted_layout(model: Model, options: ModelOptions, *, on_gpu: bool) -> Layout:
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
        on_gpu=on_gpu,
        row_by_row=options.deterministic and not on_gpu,
    )


def _is_reusable(runner: GgmlRunner, layout: Layout, options: ModelOptions) -> bool:
    limits = runner.limits
    if not limits.reusable or (limits.needs_checkpoints and not probes.restores_faithfully(runner)):
        log.warning("This model's state cannot be restored, so it runs without cache and drafts.")
        return False
    if options.deterministic and not (layout.row_by_row and probes.ignores_step_size(runner)):
        log.warning(
            "With these weights on this device, logits depend on the size of a step. "
            "--deterministic therefore turns off the prefix cache and drafts."
        )
        return False
    return True


def _fit(
    layout: Layout,
    footprint: fitting.Footprint,
    budget: int,
    options: ModelOptions,
    gpu_share: float,
) -> Layout:
    fitted = fitting.fit_slots(layout, footprint, budget // 4)
    if fitted.slots < layout.slots:
        log.info("Memory allows this model %d sequences at once.", fitted.slots)
    if options.context is None:
        # Other programs and the RAM cache need host memory too.
        fitted = fitting.fit_cells(fitted, footprint, budget if gpu_share == 1 else budget // 2)
        if fitted.cells < layout.cells:
            log.info("Memory allows a context of %d of %d tokens.", fitted.cells, layout.cells)
    # Mapped weights that do not fit are slow to run, but state that does not fit is fatal.
    elif (needed := footprint.of(fitted)) > max(budget, machine.free_memory()):
        possible = fitting.fit_cells(fitted, footprint, budget).cells
        raise LoadError(
            f"A context of {fitted.cells} tokens needs {needed / GIB:.1f} GiB, but "
            f"{budget / GIB:.1f} GiB is free. Use --context {possible}, or --kv-type q8_0."
        )
    return fitted
