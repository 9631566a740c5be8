"""A folder's tokenizer, as `ingle.chat.vocabulary.Vocabulary` describes it."""

import json
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel
from tokenizers import Tokenizer

from ingle.backends.ggml.convert.pipelines import SPACE
from ingle.backends.ggml.convert.repo import damaged, read_json
from ingle.backends.ggml.convert.schemas import AddedToken, NumberedToken, checked
from ingle.backends.ggml.convert.tokenizer import read_settings as read_settings
from ingle.backends.huggingface.folder import declared_tokens

_BYTE = re.compile("<0x([0-9A-F]{2})>")
# Byte-level vocabularies spell a visible byte as itself, and the others from U+0100 on.
_VISIBLE = sorted({*range(0x21, 0x7F), *range(0xA1, 0x100)} - {0xAD})
_BYTE_OF = {chr(byte): byte for byte in _VISIBLE} | {
    chr(0x100 + place): byte for place, byte in enumerate(sorted({*range(256)} - {*_VISIBLE}))
}
_INFILLS = (
    ("<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"),
    ("<fim_prefix>", "<fim_suffix>", "<fim_middle>"),
    ("<fim-prefix>", "<fim-suffix>", "<fim-middle>"),
    ("<|code_prefix|>", "<|code_suffix|>", "<|code_middle|>"),
    (f"{SPACE}<PRE>", f"{SPACE}<SUF>", f"{SPACE}<MID>"),
    tuple(f"<\uff5cfim{SPACE}{part}\uff5c>" for part in ("begin", "hole", "end")),
)


class _Added(BaseModel):
    added_tokens: list[NumberedToken] = []


class FolderVocabulary:
    """`size` is the width of the model's logits, which often differs from the tokenizer's count.

    `description` stands in for tokenizer.json, in a folder that has only older files.
    """

    template_owns_bos = True
    normalizer: Literal["NFC"] | None = None  # `encode` applies the tokenizer's own

    def __init__(self, folder: Path, size: int, description: dict[str, Any] | None = None) -> None:
        file = folder / "tokenizer.json"
        description = description or read_json(file)
        settings = read_settings(folder)
        listed = checked(_Added, description, file).added_tokens
        added: dict[int, AddedToken] = {
            token: entry
            for token, entry in (settings.added_tokens_decoder | {t.id: t for t in listed}).items()
            if token < size and entry.content
        }
        try:
            self.space_prefix = _take_space_prefix(description)
            self._tokenizer = _merger(description, size)
        except Exception as error:  # the library has no narrower class
            raise damaged(file, str(error)) from error
        stages = _steps(description, "pre_tokenizer") + _steps(description, "decoder")
        self._byte_level = any(step["type"] == "ByteLevel" for step in stages)
        self._byte_fallback = bool(description["model"].get("byte_fallback"))
        self.size = size

        ids = {entry.content: token for token, entry in added.items()}

        def find(spelling: str | None) -> list[int]:
            token = ids.get(spelling, self._tokenizer.token_to_id(spelling)) if spelling else None
            return [token] if token is not None and token < size else []

        starts, ends = ([t for t in named if 0 <= t < size] for named in declared_tokens(folder))
        ends = find(settings.eos_token) + ends
        framed = self._tokenizer.encode("a")
        self.adds_bos: bool = framed.special_tokens_mask[:1] == [1] and framed.ids[0] < size
        starts = framed.ids[: self.adds_bos] + find(settings.bos_token) + starts
        self.bos: int | None = next(iter(starts), None)
        self.eos: int | None = next(iter(ends), None)
        self.end_tokens = frozenset(ends)
        found = ([token for part in parts for token in find(part)] for parts in _INFILLS)
        self.infill = next(((p[0], p[1], p[2]) for p in found if len(p) == 3), None)

        for role in (
            settings.bos_token,
            settings.eos_token,
            settings.unk_token,
            settings.pad_token,
        ):
            for token in find(role):
                entry = added.get(token, AddedToken(content=role or ""))
                added[token] = entry.model_copy(update={"special": True})

        def having(flag: Callable[[AddedToken], bool]) -> frozenset[int]:
            return frozenset(token for token, entry in added.items() if flag(entry))

        self.control_tokens = having(lambda entry: entry.special)
        self.strips_left = having(lambda entry: entry.lstrip)
        self.strips_right = having(lambda entry: entry.rstrip)
        # Gemma's indents are added tokens too, but stand for spaces and not for their spelling.
        self._spellings = {
            token: entry.content
            for token, entry in added.items()
            if entry.special or self._byte_level or SPACE not in entry.content
        }
        self.added_tokens: Mapping[str, int] = {text: t for t, text in self._spellings.items()}

    def piece(self, token: int) -> bytes:
        if not 0 <= token < self.size:
            raise IndexError(f"There is no token {token}.")
        if token in self._spellings:
            return self._spellings[token].encode()
        spelling: str = self._tokenizer.id_to_token(token) or ""
        if self._byte_level and all(letter in _BYTE_OF for letter in spelling):
            return bytes(_BYTE_OF[letter] for letter in spelling)
        if self._byte_fallback and (byte := _BYTE.fullmatch(spelling)):
            return bytes.fromhex(byte[1])
        decoder = self._tokenizer.decoder
        if decoder is None or not spelling:
            return spelling.replace(SPACE, " ").encode()
        # Decoders treat the first and the last token of a text differently.
        around: str = decoder.decode(["a", spelling, "a"])
        return around[1:].removesuffix(decoder.decode(["a", "a"])[1:]).encode()

    def encode(self, text: str) -> list[int]:
        # Unlike `encode`, this lets go of the interpreter's lock.
        (encoding,) = self._tokenizer.encode_batch_fast([text], add_special_tokens=False)
        return list(encoding.ids)


def _merger(description: dict[str, Any], size: int) -> Tokenizer:
    added = [token for token in description.get("added_tokens", ()) if token["id"] < size]
    changes = {"added_tokens": added, "truncation": None, "padding": None}
    tokenizer = Tokenizer.from_str(json.dumps(description | changes))
    tokenizer.encode_special_tokens = True  # that is, as text
    return tokenizer


def _take_space_prefix(description: dict[str, Any]) -> Literal["each", "always", "first"] | None:
    """Turn off the tokenizer's leading space. It would land inside texts that come in parts."""
    for step in _steps(description, "normalizer"):
        if step["type"] == "Prepend" and step["prepend"] == SPACE:
            step["prepend"] = ""
            return "each"
    # A later step sees words, and so puts its space before each of them, wherever a text is cut.
    for step in _steps(description, "pre_tokenizer")[:1]:
        adds_space = step.get("add_prefix_space", True)
        if step["type"] == "ByteLevel" and adds_space:
            step["add_prefix_space"] = False
            return "always"
        if step["type"] == "Metaspace" and adds_space:
            scheme = step.get("prepend_scheme", "always")
            step.pop("add_prefix_space", None)
            step["prepend_scheme"] = "never"
            return None if scheme == "never" else "first" if scheme == "first" else "always"
    return None


def _steps(description: dict[str, Any], stage: str) -> list[dict[str, Any]]:
    def flat(step: dict[str, Any]) -> list[dict[str, Any]]:
        members = step.get(f"{stage.replace('_', '')}s")
        return [step] if members is None else [part for one in members for part in flat(one)]

    return flat(description[stage]) if description.get(stage) else []
