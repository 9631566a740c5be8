"""The GGUF keys for a model's tokenizer, its chat templates and its sampling defaults."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ingle.backends.ggml.convert.vocabulary import vocabulary_keys
from ingle.backends.huggingface.folder import read_templates
from ingle.backends.huggingface.vocabulary import FolderVocabulary
from ingle.fileformats.configs import GenerationConfig, read_optional
from ingle.fileformats.model_folder import damaged, unsupported

# These end a reply whatever the configs say, for fine-tuners often forget to name them there.
_ALWAYS_ENDS = (
    *("<|im_end|>", "<|eot_id|>", "<|eom_id|>", "<|end|>", "<end_of_turn>", "<end_of_utterance>"),
    *("<|endoftext|>", "<|end_of_text|>", "<\uff5cend\u2581of\u2581sentence\uff5c>"),
    *("<EOT>", "\u2581<EOT>", "<|fim_pad|>", "<|repo_name|>", "<|file_sep|>"),
)


def tokenizer_keys(folder: Path, vocabulary: FolderVocabulary) -> dict[str, Any]:
    ids, size = vocabulary.tokenizer.get_vocab(with_added_tokens=False).values(), vocabulary.size
    if len(set(ids)) < len(ids):
        raise damaged(folder / "tokenizer.json", "two tokens have the same id")
    if max(ids, default=0) >= size:
        raise unsupported(f"a tokenizer with more tokens than the model's {size}")
    framing = vocabulary.framing()
    if any(token >= size for token in framing.start + framing.between + framing.end):
        raise unsupported("a tokenizer that adds a token which the model lacks")
    description = json.loads(vocabulary.tokenizer.to_str())
    return {
        # In ASCII, Python holds it in a quarter of the memory.
        "tokenizer.huggingface.json": json.dumps(description, separators=(",", ":")),
        "ingle.own_tokenizer": True,
        **vocabulary_keys(vocabulary, description),
    }


def text_keys(folder: Path, vocabulary: FolderVocabulary) -> dict[str, Any]:
    """For a model that writes."""
    if vocabulary.eos is None:
        raise unsupported("a model that names no end token")
    if len(vocabulary.framing().start) > 1:
        raise unsupported("a tokenizer that begins each text with several tokens")
    ends = set(vocabulary.find(*_ALWAYS_ENDS))
    if vocabulary.find("<|channel|>"):
        ends -= {*vocabulary.find("<|end|>")}  # there it only ends one message of a reply
    generation = read_optional(GenerationConfig, folder / "generation_config.json")
    suppressed = [token for token in generation.suppress_tokens if 0 <= token < vocabulary.size]
    return {
        "ingle.end_tokens": _listed(vocabulary.end_tokens | ends),
        "ingle.suppressed_tokens": _listed(suppressed) or None,
        **_template_keys(folder),
        **_sampling_keys(generation),
    }


def _listed(tokens: Iterable[int]) -> str:
    """llama.cpp gives no arrays of a model's metadata."""
    return ",".join(map(str, sorted(tokens)))


def _template_keys(folder: Path) -> dict[str, Any]:
    return {
        "tokenizer.chat_template" + ("" if name == "default" else f".{name}"): template
        for name, template in read_templates(folder).items()
    }


def _sampling_keys(generation: GenerationConfig) -> dict[str, Any]:
    return {
        "general.sampling.temp": generation.temperature,
        # Some files say "no limit" with -1.
        "general.sampling.top_k": generation.top_k and max(generation.top_k, 0),
        "general.sampling.top_p": generation.top_p,
        "general.sampling.min_p": generation.min_p,
        "general.sampling.penalty_repeat": generation.repetition_penalty,
        "general.sampling.penalty_present": generation.presence_penalty,
        "general.sampling.penalty_freq": generation.frequency_penalty,
    }
