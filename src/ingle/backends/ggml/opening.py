"""A GGUF file, or a folder that converts to one, as the worker's backend."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from ingle.backends.contract import Backend, EmbeddingBackend, MemoryBudget
from ingle.backends.ggml import loading
from ingle.backends.ggml.convert import converted, converted_projector, outlined
from ingle.backends.ggml.embedding.loading import open_embedder, plan_embedder
from ingle.backends.ggml.memory.planning import Planner
from ingle.backends.ggml.vocabulary import suppressed_tokens, vocabulary_of
from ingle.settings import ModelOptions
from ingle.types import SUPPRESSING_BIAS, ModelSource, Sampling
from ingle.wire import Forecast

_TEMPLATE_KEY = "tokenizer.chat_template"


def open_model(
    source: ModelSource, options: ModelOptions, budget: MemoryBudget
) -> Backend | EmbeddingBackend:
    path = converted(source.path, options.quantize) if source.path.is_dir() else source.path
    if embedding := open_embedder(path, options, budget):
        return embedding
    projector = _projector(source, options)
    opened = loading.open_model(path, options, budget, projector, has_images=source.has_images)
    metadata = opened.model.metadata
    templates = {
        key.removeprefix(_TEMPLATE_KEY).lstrip(".") or "default": text
        for key, text in metadata.items()
        if key == _TEMPLATE_KEY or key.startswith(f"{_TEMPLATE_KEY}.")
    }
    try:
        vocabulary = vocabulary_of(opened.model)
        sampling = _recommended(metadata, suppressed_tokens(opened.model))
    except Exception:
        opened.close()  # the worker lives on if this is a draft model
        raise
    return Backend(
        opened.runner,
        vocabulary,
        templates,
        sampling,
        opened.state_key,
        opened.placement,
        opened.close,
        vision=opened.vision,
        read_adapter=opened.runner.adapters.read,
    )


def forecast_model(
    source: ModelSource, options: ModelOptions, budget: MemoryBudget, idle_gpus: bool
) -> Forecast:
    """The checks and claims of `open_model`, without reading a weight."""
    with TemporaryDirectory(prefix="ingle-") as scratch:
        path, projector = source.path, source.projector
        if path.is_dir():
            path, projector = outlined(path, options.quantize, Path(scratch))
        if not (context := plan_embedder(path, options, budget)):
            planner = Planner(path, options, budget, projector, idle_gpus=idle_gpus)
            context = planner.plan().plan.layout.cells
        return Forecast(context, sum(file.stat().st_size for file in Path(scratch).iterdir()))


def _recommended(metadata: Mapping[str, str], suppressed: Iterable[int]) -> Sampling:
    def number(name: str) -> float | None:
        text = metadata.get(f"general.sampling.{name}")
        return None if text is None else float(text)

    # For llama.cpp, a window of -1 is the whole context, and one of 0 turns the penalty off.
    top_k, window = number("top_k"), number("penalty_last_n")
    return Sampling(
        temperature=number("temp"),
        top_p=number("top_p"),
        top_k=None if top_k is None else max(int(top_k), 0),
        min_p=number("min_p"),
        repetition_penalty=None if window == 0 else number("penalty_repeat"),
        repetition_context_size=max(int(window), 0) if window else None,
        presence_penalty=number("penalty_present"),
        frequency_penalty=number("penalty_freq"),
        xtc_probability=number("xtc_probability"),
        xtc_threshold=number("xtc_threshold"),
        logit_bias=dict.fromkeys(suppressed, SUPPRESSING_BIAS),
    )


def _projector(source: ModelSource, options: ModelOptions) -> Path | None:
    if source.text_only:
        return None
    if source.path.is_dir():
        return converted_projector(source.path, options.quantize)
    return source.projector
