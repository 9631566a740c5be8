"""Recognises how a tokenizer.json prepares text, and names llama.cpp's way of doing the same.

llama.cpp takes no regular expressions from a file, only the name of a built-in set.
"""

from pathlib import Path
from typing import Any

from ingle.backends.ggml.convert.repo import damaged, unsupported
from ingle.backends.ggml.convert.schemas import Pipeline, Tokenizer

SPACE = "\u2581"
"""How SentencePiece spells a space."""

_CONTRACTIONS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_SIGNS = r" ?[^\s\p{L}\p{N}]+"
_BLANKS = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_LLAMA3 = rf"{_CONTRACTIONS}|{_LEAD}\p{{L}}+|\p{{N}}{{1,3}}|{_SIGNS}[\r\n]*|{_BLANKS}"
_QWEN2 = rf"{_CONTRACTIONS}|{_LEAD}\p{{L}}+|\p{{N}}|{_SIGNS}[\r\n]*|{_BLANKS}"
_TEKKEN = rf"{_LEAD}{_UPPER}*{_LOWER}+|{_LEAD}{_UPPER}+{_LOWER}*|\p{{N}}|{_SIGNS}[\r\n/]*|{_BLANKS}"

Step = tuple[Any, ...]

# The fields of each type of step that affect ids, with the values that they have when absent.
_FIELDS: dict[str, dict[str, Any]] = {
    "ByteLevel": {"add_prefix_space": True, "use_regex": True},
    "Digits": {"individual_digits": False},
    "Split": {"pattern": None, "behavior": None, "invert": False},
    "Metaspace": {"replacement": SPACE, "prepend_scheme": "always", "split": True},
    "Prepend": {"prepend": None},
    "Replace": {"pattern": None, "content": None},
}
_GPT2_WORDS = ("ByteLevel", False, True)
_ESCAPE = ("Replace", {"String": " "}, SPACE)


def _words(pattern: str) -> list[Step]:
    return [("Split", {"Regex": pattern}, "Isolated", False), ("ByteLevel", False, False)]


# The steps, whether a word that is in the vocabulary skips the merges, and llama.cpp's name.
_BYTE_LEVEL: list[tuple[list[Step], bool, str]] = [
    ([_GPT2_WORDS], False, "gpt-2"),
    ([("Digits", True), _GPT2_WORDS], False, "smollm"),
    (_words(_LLAMA3), True, "llama-bpe"),
    (_words(_LLAMA3), False, "smaug-bpe"),
    (_words(_QWEN2), False, "qwen2"),
    (_words(_TEKKEN), True, "tekken"),
]

_PREFIX = "tokenizer.ggml.add_space_prefix"
# The normalizer's steps and then the pre-tokenizer's, and the keys that make llama.cpp agree.
_SENTENCEPIECE: list[tuple[list[Step], dict[str, Any]]] = [
    ([("Prepend", SPACE), _ESCAPE], {_PREFIX: True}),
    ([_ESCAPE], {_PREFIX: False}),
    # Gemma's split never happens: the spaces are gone by then.
    ([_ESCAPE, ("Split", {"String": " "}, "MergedWithPrevious", False)], {_PREFIX: False}),
    ([("Metaspace", SPACE, "never", False)], {_PREFIX: False}),
    # llama.cpp's prefix follows every control token and doubles a space, so Ingle adds these.
    ([("Metaspace", SPACE, "first", False)], {_PREFIX: False, "ingle.space_prefix": "first"}),
    ([("Metaspace", SPACE, "always", False)], {_PREFIX: False, "ingle.space_prefix": "always"}),
]


def pipeline_keys(tokenizer: Tokenizer, file: Path) -> dict[str, Any]:
    model = tokenizer.model
    for option in ("dropout", "continuing_subword_prefix", "end_of_word_suffix"):
        if getattr(model, option):
            raise unsupported(f"a tokenizer with a {option}")
    normalizer = [_step(part) for part in _parts(tokenizer.normalizer, "normalizers", file)]
    splitter = [_step(part) for part in _parts(tokenizer.pre_tokenizer, "pretokenizers", file)]

    if model.byte_fallback and not model.ignore_merges:
        for steps, keys in _SENTENCEPIECE:
            if steps == normalizer + splitter:
                return {"tokenizer.ggml.model": "llama", **keys}
        raise unsupported(f"a SentencePiece tokenizer with the steps {normalizer + splitter}")
    if normalizer not in ([], [("NFC",)]):
        raise unsupported(f"a tokenizer with the normalizer {normalizer}")
    for steps, ignore_merges, name in _BYTE_LEVEL:
        if (steps, ignore_merges) == (splitter, model.ignore_merges):
            return {
                "tokenizer.ggml.model": "gpt2",
                "tokenizer.ggml.pre": name,
                "ingle.normalizer": "NFC" if normalizer else None,
            }
    raise unsupported(
        f"a tokenizer with the pre-tokenizer {splitter} and ignore_merges {model.ignore_merges}"
    )


def framing(tokenizer: Pipeline, file: Path) -> tuple[str | None, str | None]:
    """The tokens that the tokenizer puts before and after a text.

    Like transformers, this ignores `add_bos_token` in tokenizer_config.json.
    """
    parts = _parts(tokenizer.post_processor, "processors", file)
    match [part for part in parts if part["type"] != "ByteLevel"]:
        case []:
            return None, None
        case [{"type": "BertProcessing", "cls": [str(start), _], "sep": [str(end), _]}]:
            return start, end
        case [{"type": "TemplateProcessing", "single": list(single)}]:
            match [_frame_piece(piece) for piece in single]:
                case [None]:
                    return None, None
                case [str(start), None]:
                    return start, None
                case [None, str(end)]:
                    return None, end
                case [str(start), None, str(end)]:
                    return start, end
    raise unsupported(f"a tokenizer with this post-processor: {[p['type'] for p in parts]}")


def _frame_piece(piece: object) -> str | None:
    """A special token's spelling, or None for the text."""
    match piece:
        case {"SpecialToken": {"id": str(spelling)}}:
            return spelling
    return None


def _parts(stage: object, key: str, file: Path) -> list[dict[str, Any]]:
    match stage:
        case None:
            return []
        case {"type": "Sequence", **fields} if isinstance(members := fields.get(key), list):
            return [part for member in members for part in _parts(member, key, file)]
        case {"type": str()} if isinstance(stage, dict):
            return [stage]
    raise damaged(file, f"one of its {key} has no type")


def _step(part: dict[str, Any]) -> Step:
    fields = _FIELDS.get(part["type"], {})
    return part["type"], *(part.get(name, default) for name, default in fields.items())
