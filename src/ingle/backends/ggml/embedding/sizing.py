"""Claims memory for an embedder, and sizes its longest passage and its share of the GPU to it."""

import logging
import re
from dataclasses import replace

from ingle import machine
from ingle.backends.contract import InsufficientMemory, MemoryBudget, headroom_of
from ingle.backends.ggml.binding import devices
from ingle.backends.ggml.embedding.embedder import LAST, RANK, EmbedderLayout
from ingle.backends.ggml.memory.footprint import KV_BYTES, MemoryPlan
from ingle.backends.ggml.memory.survey import weigh
from ingle.backends.ggml.runner import ContextLayout
from ingle.fileformats.gguf_header import GgufHeader
from ingle.settings import GIB, ModelOptions
from ingle.types import Memory, Placement

log = logging.getLogger(__name__)

_ENCODERS = re.compile(r"bert|encoder|embed(ding|$)")
"""Architectures that keep no past, though their files may not say so."""
_BYTES_PER_SPELLING = 1300  # measured: a Unigram tokenizer, which is the largest
_SHORTEST = 512
_LEAST_ENCODER_STEP = 128
# Without --context, an embedder that could take a book must still leave room for a chat model.
_DEFAULT_LONGEST, _DEFAULT_WORK_BYTES = 8192, 3 * GIB
_SMALL_WEIGHT_BYTES = GIB
"""Such an embedder is quick enough on a CPU, so it evicts no model from a GPU."""
_NO_STATE = ContextLayout(cells=0, slots=0, step_tokens=0, step_outputs=0, rollback=0, threads=0)


def is_causal(header: GgufHeader) -> bool:
    causal = header.numbers.get("attention.causal", True)
    return bool(causal) and not _ENCODERS.search(header.architecture)


def fit(
    header: GgufHeader, pooling: int, options: ModelOptions, budget: MemoryBudget
) -> tuple[EmbedderLayout, Placement]:
    gpus = devices.gpus_for(options)
    wanted = _wanted_layout(header, pooling, options)
    if not gpus and not is_causal(header):
        wanted = replace(wanted, step_tokens=min(wanted.step_tokens, _encoder_step(header)))
    layouts = [wanted] if options.context else _shorter_layouts(header, wanted)
    weights = weigh(header, header.numbers.get("block_count", 0))
    weights = replace(weights, gpu_shares_host_memory=any(g.shares_host_memory for g in gpus))
    layers, gpu_free = len(weights.layers), sum(gpu.free for gpu in gpus) if gpus else None
    host_experts = len(weights.experts) if options.cpu_moe else 0

    def memory(layout: EmbedderLayout, gpu_layers: int) -> Memory:
        on_host, beside_weights = _work_bytes(header, layout)
        footprint = replace(weights, overhead=on_host, compute=beside_weights)
        return footprint.of(MemoryPlan(_NO_STATE, gpu_layers, host_experts))

    gpu_layers = wanted_layers = min(options.gpu_layers or layers, layers) if gpus else 0
    if gpus and not options.gpu_layers:
        headroom = headroom_of(budget, gpu_free)
        spare = headroom.free if weights.weights <= _SMALL_WEIGHT_BYTES else headroom.beside
        while gpu_layers and memory(layouts[0], gpu_layers).gpu > spare.gpu:
            gpu_layers -= 1
    while True:
        try:
            least, most = (memory(layouts[end], gpu_layers) for end in (0, -1))
            granted = budget.claim(least, most, gpu_free)
            break
        except InsufficientMemory:
            if options.gpu_layers or not gpu_layers:
                raise
            gpu_layers -= 1
    *_, layout = (each for each in layouts if granted.covers(memory(each, gpu_layers)))
    if layout.longest < wanted.longest:
        log.info("A text may have %d tokens. --context allows %d.", layout.longest, wanted.longest)
    if gpu_layers < wanted_layers:
        log.warning(
            "The GPU has room for only %d of %d layers. The rest run on the CPU, more slowly. "
            "Other models would make way for --gpu-layers.",
            gpu_layers,
            layers,
        )
    needed, on_host = memory(layout, gpu_layers), host_experts if gpu_layers else 0
    return layout, Placement("ggml", needed, layers, gpu_layers, host_experts=on_host)


def _wanted_layout(header: GgufHeader, pooling: int, options: ModelOptions) -> EmbedderLayout:
    trained = header.numbers.get("context_length", _SHORTEST)
    own = min(header.numbers.get("ingle.longest_input", trained), trained)
    return EmbedderLayout(
        pooling=pooling,
        in_parts=is_causal(header) and pooling in (LAST, RANK),
        longest=min(options.context or own, own),
        step_tokens=options.step_tokens,
        # Sums are taken in another order when passages share a step.
        step_passages=1 if options.deterministic else options.decode_concurrency,
        threads=options.threads or machine.usable_cores(),
        kv_type=options.kv_type,
    )


def _encoder_step(header: GgufHeader) -> int:
    """An encoder pays for attention between all tokens of a step, also those of different texts.

    Beside the matrix products, that work grows as the step's tokens over the model's width.
    """
    return max(_LEAST_ENCODER_STEP, header.numbers.get("embedding_length", 0) // 3)


def _shorter_layouts(header: GgufHeader, wanted: EmbedderLayout) -> list[EmbedderLayout]:
    """All that would do, the smallest first."""
    most = min(wanted.longest, _DEFAULT_LONGEST)
    lengths = [*range(_SHORTEST, most, _SHORTEST), most]
    least, *longer = (replace(wanted, longest=length) for length in lengths)
    return [least, *(one for one in longer if sum(_work_bytes(header, one)) <= _DEFAULT_WORK_BYTES)]


def _work_bytes(header: GgufHeader, layout: EmbedderLayout) -> tuple[int, int]:
    """What always lies on the host, and what lies wherever the weights do."""
    number = header.numbers.get
    width, heads = number("embedding_length", 0), number("attention.head_count") or 1
    # llama.cpp makes room for the logits of each pooled token, even where a model has none.
    pooled = layout.step_passages if layout.in_parts else layout.batch
    outputs = 4 * pooled * (width + header.vocabulary_size)
    activations = 4 * layout.batch * (2 * number("feed_forward_length", 4 * width) + 4 * width)
    work = activations + 2 * layout.batch * layout.cells  # and the mask
    if is_causal(header):
        keys = number("attention.key_length", width // heads)
        keys *= number("attention.head_count_kv", heads) * number("block_count", 0)
        work += outputs + int(2 * keys * KV_BYTES[layout.kv_type] * layout.cells)
    return outputs + _BYTES_PER_SPELLING * header.vocabulary_size, work
