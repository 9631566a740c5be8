"""The GGUF keys for a model's tokenizer, its chat templates and its sampling defaults."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ingle.backends.ggml.convert.vocabulary import vocabulary_keys
from ingle.backends.huggingface.folder import read_sampling, read_templates
from ingle.backends.huggingface.vocabulary import FolderVocabulary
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
    sampling = read_sampling(folder, vocabulary.size)
    templates = {
        "tokenizer.chat_template" + ("" if name == "default" else f".{name}"): template
        for name, template in read_templates(folder).items()
    }
    return {
        "ingle.end_tokens": _listed(vocabulary.end_tokens | ends),
        "ingle.suppressed_tokens": _listed(sampling.logit_bias) or None,
        **templates,
        "general.sampling.temp": sampling.temperature,
        "general.sampling.top_k": sampling.top_k,
        "general.sampling.top_p": sampling.top_p,
        "general.sampling.min_p": sampling.min_p,
        "general.sampling.penalty_repeat": sampling.repetition_penalty,
        "general.sampling.penalty_present": sampling.presence_penalty,
        "general.sampling.penalty_freq": sampling.frequency_penalty,
    }


def _listed(tokens: Iterable[int]) -> str:
    """llama.cpp gives no arrays of a model's metadata."""
    return ",".join(map(str, sorted(tokens)))
