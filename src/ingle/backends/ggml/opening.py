"""A GGUF file, or a folder that converts to one, as the worker's backend."""

from pathlib import Path

from ingle.backends.contract import SUPPRESSING_BIAS, Backend, EmbeddingBackend, Room
from ingle.backends.ggml import loading
from ingle.backends.ggml.convert import converted, converted_projector
from ingle.backends.ggml.embedding.loading import open_embedder
from ingle.backends.ggml.vocabulary import GgmlVocabulary
from ingle.settings import ModelOptions
from ingle.types import ModelSource, Sampling

_TEMPLATE_KEY = "tokenizer.chat_template"


def open_model(
    source: ModelSource, options: ModelOptions, room: Room
) -> Backend | EmbeddingBackend:
    path = converted(source.path, options.quantize) if source.path.is_dir() else source.path
    if embedding := open_embedder(path, options, room):
        return embedding
    opened = loading.open_model(path, options, room, _projector(source, options))
    metadata = opened.model.metadata
    templates = {
        key.removeprefix(_TEMPLATE_KEY).lstrip(".") or "default": text
        for key, text in metadata.items()
        if key == _TEMPLATE_KEY or key.startswith(f"{_TEMPLATE_KEY}.")
    }

    def recommended(name: str) -> float | None:
        text = metadata.get(f"general.sampling.{name}")
        return None if text is None else float(text)

    vocabulary = GgmlVocabulary(opened.model)
    top_k = recommended("top_k")
    sampling = Sampling(
        temperature=recommended("temp"),
        top_p=recommended("top_p"),
        top_k=None if top_k is None else int(top_k),
        min_p=recommended("min_p"),
        repetition_penalty=recommended("penalty_repeat"),
        logit_bias=dict.fromkeys(vocabulary.suppressed, SUPPRESSING_BIAS),
    )

    def close() -> None:
        if opened.vision:
            opened.vision.close()
        opened.runner.close()
        opened.model.close()

    return Backend(
        opened.runner,
        vocabulary,
        templates,
        sampling,
        opened.state_key,
        opened.placement,
        close,
        vision=opened.vision,
        read_adapter=opened.runner.adapters.read,
    )


def _projector(source: ModelSource, options: ModelOptions) -> Path | None:
    if source.text_only:
        return None
    if source.path.is_dir():
        return converted_projector(source.path, options.quantize)
    return source.projector
