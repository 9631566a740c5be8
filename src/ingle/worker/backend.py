"""A loaded model, as the rest of the worker sees it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from ingle.backends.ggml.convert import converted
from ingle.backends.ggml.loading import open_model
from ingle.backends.ggml.vocabulary import GgmlVocabulary
from ingle.chat.vocabulary import Vocabulary
from ingle.engine.runner import Runner
from ingle.settings import ModelOptions
from ingle.types import ModelSource, Sampling

_TEMPLATE_KEY = "tokenizer.chat_template"


@dataclass(frozen=True, slots=True)
class Backend:
    runner: Runner
    vocabulary: Vocabulary
    templates: Mapping[str, str]
    sampling: Sampling
    """What the model's own files recommend."""
    state_key: str
    close: Callable[[], None]


Opener: TypeAlias = Callable[[ModelSource, ModelOptions], Backend]


def open_ggml(source: ModelSource, options: ModelOptions) -> Backend:
    path = converted(source.path, options.quantize) if source.path.is_dir() else source.path
    opened = open_model(path, options)
    metadata = opened.model.metadata
    templates = {
        key.removeprefix(_TEMPLATE_KEY).lstrip(".") or "default": text
        for key, text in metadata.items()
        if key == _TEMPLATE_KEY or key.startswith(f"{_TEMPLATE_KEY}.")
    }

    def recommended(name: str) -> float | None:
        text = metadata.get(f"general.sampling.{name}")
        return None if text is None else float(text)

    top_k = recommended("top_k")
    sampling = Sampling(
        temperature=recommended("temp"),
        top_p=recommended("top_p"),
        top_k=None if top_k is None else int(top_k),
        min_p=recommended("min_p"),
        repetition_penalty=recommended("penalty_repeat"),
    )

    def close() -> None:
        opened.runner.close()
        opened.model.close()

    vocabulary = GgmlVocabulary(opened.model)
    return Backend(opened.runner, vocabulary, templates, sampling, opened.state_key, close)
