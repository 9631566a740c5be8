"""A `.litertlm` file as the worker's backend."""

from importlib.metadata import version
from typing import Any

import litert_lm

from ingle import machine
from ingle.backends.contract import ConversationBackend, MemoryBudget
from ingle.backends.litert.conversation_runner import LiteRtRunner
from ingle.backends.litert.failures import loading
from ingle.errors import LoadError
from ingle.fileformats.gguf_files import identity
from ingle.settings import ModelOptions
from ingle.types import Memory, ModelSource, Placement, Sampling

_USUAL_CONTEXT = 4096
"""For a file that leaves it open. The library does not say what a longer one would cost."""
_WORKING_BYTES = 2**29


def open_model(
    source: ModelSource, options: ModelOptions, budget: MemoryBudget
) -> ConversationBackend:
    path = source.path
    with loading(path), litert_lm.ModelInfo(path) as info:
        if info.is_embedding_model:
            raise LoadError(f"{path} is an embedding model, which the litert backend does not run.")
        context = _context(info, options)
        per_image = max(info.max_vision_token_budget, 0) if info.input_modalities.vision else None
        sampling = _recommended(info.llm.default_sampler_params) if info.llm else Sampling()

    needed = Memory(path.stat().st_size + _WORKING_BYTES)
    memory = budget.claim(needed, needed)
    cpu = litert_lm.Backend.CPU(thread_count=options.threads or machine.usable_cores())
    device = litert_lm.Backend.GPU() if options.gpu_layers else cpu
    with loading(path):
        engine = litert_lm.Engine(
            str(path),
            device,
            max_num_tokens=context,
            vision_backend=None if per_image is None else device,
            cache_dir=":memory",  # or it leaves a copy of the weights beside the file
            enable_benchmark=True,  # for its counts of tokens
        )
    runner = LiteRtRunner(engine, options, context, per_image)
    return ConversationBackend(
        runner,
        context,
        ("chat", "tools", *(() if per_image is None else ("vision",))),
        sampling,
        f"{identity(path)} {version('litert-lm-api')}",
        Placement("litert", memory),
        runner.close,
    )


def _context(info: Any, options: ModelOptions) -> int:
    most: int = info.max_context_tokens
    if most <= 0:
        return options.context or _USUAL_CONTEXT
    if options.context and options.context > most:
        raise LoadError(f"This file was exported for {most} tokens. Use --context {most} or less.")
    return options.context or (min(most, _USUAL_CONTEXT) if info.is_dynamic_context else most)


def _recommended(stated: Any) -> Sampling:
    """A file that says nothing has zeros here, or a top_k of 1 that would undo any temperature."""
    if (stated.top_k or 1) == 1:
        return Sampling()
    return Sampling(stated.temperature or None, stated.top_p or None, stated.top_k)
