"""The GGUF keys for BERT's vocabulary, from tokenizer.json or else from vocab.txt."""

from pathlib import Path
from typing import Any

from gguf import TokenType
from pydantic import BaseModel

from ingle.backends.ggml.convert.pipelines import SPACE, framing
from ingle.backends.ggml.convert.repo import read_json, read_text, unsupported
from ingle.backends.ggml.convert.schemas import (
    AddedToken,
    Index,
    Pipeline,
    Spelling,
    checked,
    read_optional,
    require_values,
)
from ingle.backends.ggml.convert.tokenizer import distinct, read_settings, token_texts

_CONTINUES = "##"
_FIXED_MODEL = {
    "type": ("WordPiece",),
    "continuing_subword_prefix": (_CONTINUES,),
    "max_input_chars_per_word": (100,),
}
_FIXED_NORMALIZER = {
    "type": ("BertNormalizer",),
    "clean_text": (True,),
    "handle_chinese_chars": (True,),
}


class _Settings(BaseModel):
    """tokenizer_config.json."""

    tokenizer_class: str | None = None
    do_lower_case: bool = True
    strip_accents: bool | None = None
    tokenize_chinese_chars: bool = True
    cls_token: Spelling = "[CLS]"
    sep_token: Spelling = "[SEP]"
    unk_token: Spelling = "[UNK]"
    pad_token: Spelling = "[PAD]"
    mask_token: Spelling = "[MASK]"


class _Pieces(BaseModel):
    vocab: dict[str, Index]
    unk_token: str


class _Tokenizer(Pipeline):
    model: _Pieces


def wordpiece_keys(folder: Path, size: int) -> dict[str, Any]:
    settings = read_optional(_Settings, folder / "tokenizer_config.json")
    added = read_settings(folder).added_tokens_decoder
    file = folder / "tokenizer.json"
    if file.exists() or not (folder / "vocab.txt").exists():
        tokenizer = _read_tokenizer(file)
        vocabulary, settings = tokenizer.model.vocab, _completed(settings, tokenizer, file)
        added = added | {token.id: token for token in tokenizer.added_tokens}
    else:
        file = folder / "vocab.txt"
        vocabulary = _read_lines(file, settings)
    if not settings.tokenize_chinese_chars:
        raise unsupported("a tokenizer whose tokenize_chinese_chars is False")

    texts = token_texts(vocabulary, added, size, file)
    roles = {
        "bos": settings.cls_token,
        "eos": settings.sep_token,
        "seperator": settings.sep_token,  # as llama.cpp spells it
        "unknown": settings.unk_token,
        "padding": settings.pad_token,
        "mask": settings.mask_token,
    }
    ids = {role: texts.index(text) for role, text in roles.items() if text and text in texts}
    if lacking := {"bos", "eos", "unknown"} - ids.keys():
        raise unsupported(f"a WordPiece vocabulary that lacks {roles[min(lacking)]!r}")
    rows = [_row(text, added.get(index), index in ids.values()) for index, text in enumerate(texts)]
    strips = settings.do_lower_case if settings.strip_accents is None else settings.strip_accents
    keys = {
        "model": "bert",
        "tokens": distinct([text for text, _ in rows]),
        "token_type": [kind for _, kind in rows],
        "normalizer.lowercase": settings.do_lower_case,
        "normalizer.strip_accents": strips,
        "add_bos_token": True,
        "add_eos_token": True,
        "add_sep_token": False,
        **{f"{role}_token_id": token for role, token in ids.items()},
    }
    return {f"tokenizer.ggml.{key}": value for key, value in keys.items()}


def _read_tokenizer(file: Path) -> _Tokenizer:
    raw = read_json(file)
    if isinstance(model := raw.get("model"), dict):
        require_values(model, _FIXED_MODEL, "a BERT tokenizer")
    tokenizer = checked(_Tokenizer, raw, file)
    require_values(tokenizer.normalizer or {"type": None}, _FIXED_NORMALIZER, "a normalizer")
    splitter = tokenizer.pre_tokenizer or {"type": None}
    require_values(splitter, {"type": ("BertPreTokenizer",)}, "a BERT pre-tokenizer")
    return tokenizer


def _completed(settings: _Settings, tokenizer: _Tokenizer, file: Path) -> _Settings:
    """As in transformers, tokenizer_config.json has the last word on case and accents."""
    normalizer = tokenizer.normalizer or {}
    start, end = framing(tokenizer, file)
    values = {
        "do_lower_case": normalizer.get("lowercase", True),
        "strip_accents": normalizer.get("strip_accents"),
        **settings.model_dump(exclude_unset=True),
        "cls_token": start,
        "sep_token": end,
        "unk_token": tokenizer.model.unk_token,
    }
    return checked(_Settings, values, file)


def _read_lines(file: Path, settings: _Settings) -> dict[str, int]:
    if settings.tokenizer_class not in (None, "BertTokenizer", "BertTokenizerFast"):
        raise unsupported(f"the tokenizer {settings.tokenizer_class!r}")
    if read_json(file.with_name("added_tokens.json"), optional=True):
        raise unsupported("a vocab.txt with added tokens")
    lines = read_text(file).removesuffix("\n").split("\n")
    return {line: index for index, line in enumerate(lines)}


def _row(text: str | None, added: AddedToken | None, has_role: bool) -> tuple[str | None, int]:
    """GGUF marks the pieces that begin a word, where BERT marks those that go on with one."""
    if text is None:
        return None, TokenType.UNUSED
    if has_role or (added and added.special):
        return text, TokenType.CONTROL
    if added:
        raise unsupported(f"a WordPiece vocabulary with the added word {text!r}")
    rest = text.removeprefix(_CONTINUES)
    if rest in (text, ""):
        return SPACE + text, TokenType.NORMAL
    if rest.startswith(SPACE) and rest != SPACE:
        raise unsupported(f"a WordPiece vocabulary with the token {text!r}")
    return rest, TokenType.NORMAL
