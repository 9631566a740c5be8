"""From a GGUF file's header to a plan, and the memory for it. It reads no weights."""

import logging
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from ingle import machine
from ingle.backends.contract import (
    UNLIMITED,
    ClusterBudget,
    InsufficientMemory,
    MemoryBudget,
    headroom_of,
)
from ingle.backends.ggml.binding import devices
from ingle.backends.ggml.binding.devices import Gpu
from ingle.backends.ggml.memory.advice import advice, log_shortfalls
from ingle.backends.ggml.memory.fitting import Capacity, Fitting
from ingle.backends.ggml.memory.footprint import MemoryPlan
from ingle.backends.ggml.memory.survey import survey
from ingle.backends.ggml.model import GgmlModel, outline_of
from ingle.backends.ggml.multimodal.vision import memory_for
from ingle.backends.ggml.rpc import splitting
from ingle.backends.ggml.runner import ContextLayout
from ingle.errors import LoadError
from ingle.fileformats.gguf_header import read_header
from ingle.machine import size_text
from ingle.settings import ModelOptions
from ingle.types import Memory

log = logging.getLogger(__name__)

_LONGEST_DRAFT = 64
_SHARE_AFTER_A_FAILURE = 0.8


@dataclass(frozen=True, slots=True)
class Planned:
    plan: MemoryPlan
    memory: Memory
    """What it holds of this node's budget."""
    gpus: tuple[tuple[int, int], ...] = ()
    """Each device that it uses, with its count of layers."""
    split: splitting.Split | None = None


class Planner:
    def __init__(
        self,
        path: Path,
        options: ModelOptions,
        budget: MemoryBudget,
        projector: Path | None = None,
        *,
        idle_gpus: bool = False,
        has_images: bool = False,
    ) -> None:
        """With `idle_gpus`, it plans as if nothing else used them.

        With `has_images`, the projector comes before the context.
        """
        _check_attention(options)
        self.path, self.options, self.budget, self.projector = path, options, budget, projector
        self._idle_gpus, self._has_images = idle_gpus, has_images
        self._most_host, self._capacity = UNLIMITED, Capacity(Memory())
        # The emptiest is filled first, so that a model uses as few as it can.
        self._gpus = gpus = sorted(devices.gpus_for(options), key=lambda gpu: -gpu.free)
        # Where there is no header, making the outline fails and says why.
        self.header = header = read_header(path)
        with closing(outline_of(path, header, gpus[0].handle if gpus else None)) as outline:
            _require_generative(outline)
            layout = _wanted_layout(outline, options)
            footprint = survey(outline, header, layout)
            self._parameters = outline.library.llama_model_n_params(outline.handle)
        self.is_repacked = outline.is_repacked
        self.footprint = footprint = replace(
            footprint,
            projector=memory_for(projector),
            gpu_shares_host_memory=any(gpu.shares_host_memory for gpu in gpus),
            gpu_copies_weights=any(gpu.copies_weights for gpu in gpus),
        )
        layers = min(options.gpu_layers or UNLIMITED, len(footprint.layers)) if gpus else 0
        wanted = MemoryPlan(layout, layers, len(footprint.experts) if options.cpu_moe else 0)
        self._fitting = Fitting(wanted, footprint, options)

    def plan(self) -> Planned:
        """Claims the memory. Raises InsufficientMemory, with the changes that would help."""
        try:
            return self._claim()
        except InsufficientMemory as refusal:
            ways_out = advice(self._fitting, self._capacity, self._parameters)
            alone = InsufficientMemory(refusal.shortage, refusal.most, ways_out)
        if not isinstance(self.budget, ClusterBudget):
            raise alone
        # A tensor passes through this process on its way to another node.
        sent = (each.size for name, each in self.header.tensors.items() if name.startswith("blk."))
        whole = replace(self.footprint, overhead=self.footprint.overhead + max(sent, default=0))
        split = splitting.split(replace(self._fitting, footprint=whole), self.budget, alone)
        return Planned(split.plan, Memory(split.shares[0].size), split=split)

    def smaller(self, failed: Planned, *, on_host: bool) -> Planned | None:
        """In place of a plan whose memory could not be allocated. None if there is no other."""
        if failed.split:
            return None
        if on_host := on_host or not failed.plan.gpu_layers:
            self._most_host = int(failed.memory.host * _SHARE_AFTER_A_FAILURE)
        else:
            sizes = self.footprint.on_each_gpu(failed.plan)
            self._gpus = [
                replace(gpu, total=int(size * _SHARE_AFTER_A_FAILURE)) if size else gpu
                for gpu, size in zip(self._gpus, sizes, strict=True)
            ]
        self.budget.release(failed.memory)
        try:
            planned = self._claim()
        except InsufficientMemory:
            return None
        return None if on_host and planned.memory.host >= failed.memory.host else planned

    def postpones_projector(self, plan: MemoryPlan) -> bool:
        """Whether the plan lacks it, but one with `has_images` would not."""
        return not (plan.projector or self._has_images) and self._could_see()

    def _could_see(self) -> bool:
        plans = self._fitting.seeing.least_plans(self._capacity)
        return bool(self.footprint.projector) and any(plans)

    def log_shortfalls(self, plan: MemoryPlan) -> None:
        log_shortfalls(self._fitting, self._capacity, plan)

    def _claim(self) -> Planned:
        gpus = self._gpus_now()
        gpu_free = sum(gpu.free for gpu in gpus) if gpus else None
        headroom, refusals = headroom_of(self.budget, gpu_free), {}
        self._capacity, beside = (
            self._bounded(memory, _if_others_made_way(gpus, memory.gpu))
            for memory in (headroom.most, headroom.beside)
        )
        if self._has_images and self._could_see():
            self._fitting = self._fitting.seeing
        for least in self._candidates(beside):
            # It may grow onto every GPU, each with buffers of its own. What is left goes back.
            fullest = self.footprint.of(self._fitting.fullest(least))
            wanted = Memory(fullest.host, fullest.gpu * len(gpus))
            needed = self.footprint.of(least)
            try:
                granted = self.budget.claim(needed, wanted, gpu_free)
            except InsufficientMemory as error:
                refusals[needed.host] = error
            else:
                before = headroom.free if headroom.free.covers(needed) else headroom.most
                return self._spend(least, granted, left=before - granted)
        raise refusals[min(refusals)]

    def _candidates(self, beside: Capacity) -> Iterator[MemoryPlan]:
        fitting, smallest = self._fitting, self._fitting.smallest
        if sharing := fitting.plan_beside(beside, self._capacity):
            yield sharing
        yield from fitting.least_plans(self._capacity)
        # --max-memory may allow more than there is. The model then runs from its mapped file.
        paging = self._capacity.with_host(UNLIMITED)
        if self._most_host == UNLIMITED:
            yield from fitting.plans_for(fitting.small_contexts, paging)
            yield from filter(None, [fitting.leanest(paging)])
        placed = fitting.within(smallest, paging)
        if not placed and self.footprint.of(smallest).gpu <= paging.memory.gpu:
            # The budget knows only the GPUs' sum, and would grant it.
            sizes = " and ".join(map(size_text, paging.gpus))
            shortage = f"{smallest.gpu_layers} layers do not fit in {sizes} of GPU memory."
            raise InsufficientMemory(shortage, self._capacity.memory)
        yield placed or smallest

    def _spend(self, least: MemoryPlan, granted: Memory, left: Memory) -> Planned:
        fitting = self._fitting
        # Only now does it show on which GPUs the other models have made way.
        capacity = self._bounded(granted, [gpu.free for gpu in self._gpus_now()])
        others = fitting.plans_for(fitting.contexts, capacity)
        start = fitting.within(least, capacity) or next(others, least)
        plan = fitting.grow(start, capacity, left.host)
        needed = self.footprint.of(plan)
        self.budget.release(granted - needed)
        used = zip(self._gpus, plan.split, strict=False)
        return Planned(plan, needed, tuple((gpu.handle, layers) for gpu, layers in used if layers))

    def _gpus_now(self) -> list[Gpu]:
        return [
            replace(gpu, free=min(gpu.total, UNLIMITED if self._idle_gpus else devices.free(gpu)))
            for gpu in self._gpus
        ]

    def _bounded(self, memory: Memory, gpus: list[int]) -> Capacity:
        return Capacity(memory, tuple(gpus)).with_host(min(memory.host, self._most_host))


def _if_others_made_way(gpus: list[Gpu], most: int) -> list[int]:
    """The budget knows only the sum. Other models are taken to lie where memory is in use."""
    held = max(0, most - sum(gpu.free for gpu in gpus))
    in_use = sum(gpu.total - gpu.free for gpu in gpus) or 1
    return [min(gpu.total, gpu.free + held * (gpu.total - gpu.free) // in_use) for gpu in gpus]


def _check_attention(options: ModelOptions) -> None:
    if options.no_flash_attention and (options.deterministic or options.kv_type.startswith("q")):
        other = "--deterministic" if options.deterministic else f"--kv-type {options.kv_type}"
        raise LoadError(f"{other} needs flash attention. Leave it or --no-flash-attention out.")


def _require_generative(model: GgmlModel) -> None:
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


def _wanted_layout(model: GgmlModel, options: ModelOptions) -> ContextLayout:
    trained = model.library.llama_model_n_ctx_train(model.handle)
    if options.context and options.context > trained:
        log.warning("%s was trained on %d tokens, fewer than --context.", model.path.name, trained)
    # Logits depend on where a sequence's cells lie, and only a lone sequence's always lie alike.
    slots = 1 if options.deterministic else options.decode_concurrency
    return ContextLayout(
        cells=options.context or trained,
        slots=slots,
        step_tokens=max(options.step_tokens, slots),
        step_outputs=slots + _LONGEST_DRAFT,
        rollback=_LONGEST_DRAFT,
        threads=options.threads or machine.usable_cores(),
        kv_type=options.kv_type,
        flash_attention=not options.no_flash_attention,
        in_order=options.deterministic,
    )
