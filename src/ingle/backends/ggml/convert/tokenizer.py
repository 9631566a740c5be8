"""The GGUF keys for a model's vocabulary, its chat templates and its sampling defaults."""

from collections import Counter
from pathlib import Path
from typing import Any

from gguf import TokenType

from ingle.backends.ggml.convert.pipelines import SPACE, framing, pipeline_keys
from ingle.backends.ggml.convert.repo import damaged, read_json, read_text, unsupported
from ingle.backends.ggml.convert.schemas import (
    AddedToken,
    Bpe,
    Config,
    GenerationConfig,
    Tokenizer,
    TokenizerConfig,
    checked,
    read_optional,
)

_BYTES = {f"<0x{byte:02X}>": byte for byte in range(256)}
_OLDER_FILES = ("tokenizer.model", "vocab.json", "vocab.txt", "tekken.json")
_ROLES = ("bos_token", "eos_token", "unk_token", "pad_token")


def text_keys(folder: Path, config: Config) -> dict[str, Any]:
    file = folder / "tokenizer.json"
    tokenizer, settings = _read_tokenizer(file), read_settings(folder)
    generation = read_optional(GenerationConfig, folder / "generation_config.json")
    keys = pipeline_keys(tokenizer, file)
    sentencepiece = keys["tokenizer.ggml.model"] == "llama"

    added = settings.added_tokens_decoder | {token.id: token for token in tokenizer.added_tokens}
    texts = token_texts(tokenizer.model.vocab, added, config.vocab_size, file)
    roles = {getattr(settings, role) for role in _ROLES}
    types = [
        _token_type(text, added.get(index), text in roles, sentencepiece)
        for index, text in enumerate(texts)
    ]
    tokens = distinct(texts)
    ids = {text: index for index, text in enumerate(tokens)}

    keys |= {"tokenizer.ggml.tokens": tokens, "tokenizer.ggml.token_type": types}
    if sentencepiece:
        _require_bytes(ids)
        keys["tokenizer.ggml.scores"] = _scores(tokenizer.model, tokens)
    else:
        keys["tokenizer.ggml.merges"] = [" ".join(pair) for pair in tokenizer.model.merges]
    declared_ends = [*generation.eos_token_id, *config.eos_token_id]
    keys |= _role_keys(ids, settings, framing(tokenizer, file), config.bos_token_id, declared_ends)
    return keys | _template_keys(folder) | _sampling_keys(generation)


def _read_tokenizer(file: Path) -> Tokenizer:
    for name in _OLDER_FILES:
        if not file.exists() and file.with_name(name).exists():
            raise unsupported(f"a tokenizer that has a {name} but no {file.name}")
    raw = read_json(file)
    match raw:
        case {"model": {"type": kind}} if kind != "BPE":
            raise unsupported(f"a {kind!r} tokenizer")
    return checked(Tokenizer, raw, file)


def read_settings(folder: Path) -> TokenizerConfig:
    settings = read_optional(TokenizerConfig, folder / "tokenizer_config.json")
    older = read_optional(TokenizerConfig, folder / "special_tokens_map.json")
    unset = [role for role in _ROLES if role not in settings.model_fields_set]
    return settings.model_copy(update={role: getattr(older, role) for role in unset})


def token_texts(
    vocabulary: dict[str, int], added: dict[int, AddedToken], size: int, file: Path
) -> list[str | None]:
    """The spelling of each row of the embedding, or None where no token has it."""
    texts: list[str | None] = [None] * size
    for text, index in vocabulary.items():
        if index >= size and index not in added:
            raise unsupported(f"a tokenizer with more tokens than the model's {size}")
        if index < size:
            if texts[index] is not None:
                raise damaged(file, f"two tokens have the id {index}")
            texts[index] = text
    # An added token without a row, such as the image token of a text-only Gemma, is left out.
    for index, token in added.items():
        if index < size:
            if token.lstrip or token.rstrip or token.single_word:
                raise unsupported(f"the token {token.content!r}, which depends on blanks around it")
            texts[index] = token.content
    for spelling in texts:
        # llama.cpp reads spellings as C strings.
        if spelling is not None and (not spelling or "\0" in spelling):
            raise unsupported(f"a vocabulary with the token {spelling!r}")
    return texts


def distinct(texts: list[str | None]) -> list[str]:
    """Models often have more rows than tokens. llama.cpp needs a distinct spelling for each."""
    tokens = [f"[PAD{index}]" if text is None else text for index, text in enumerate(texts)]
    if len(set(tokens)) < len(tokens):
        raise unsupported(f"a vocabulary that has {Counter(tokens).most_common(1)[0][0]!r} twice")
    return tokens


def _token_type(
    text: str | None, added: AddedToken | None, has_role: bool, sentencepiece: bool
) -> int:
    if text is None:
        return TokenType.UNUSED
    if has_role or (added and added.special):
        return TokenType.CONTROL
    if sentencepiece and text in _BYTES:
        return TokenType.BYTE
    if added and sentencepiece and SPACE in text:
        if added.normalized:
            raise unsupported(f"the added token {text!r}, which stands for text with spaces")
        # Gemma's indents come about by merging. As user-defined they would print as spelled.
        return TokenType.NORMAL
    return TokenType.USER_DEFINED if added else TokenType.NORMAL


def _require_bytes(ids: dict[str, int]) -> None:
    """llama.cpp would abort on the first text that needs a missing one."""
    for spelling, byte in _BYTES.items():
        if spelling not in ids and not (byte < 0x80 and chr(byte) in ids):
            raise unsupported(f"a byte-fallback vocabulary that lacks {spelling}")


def _scores(model: Bpe, tokens: list[str]) -> list[float]:
    """llama.cpp joins the pair whose result scores highest, so earlier merges score higher."""
    ranks: dict[str, int] = {}
    for rank, (left, right) in enumerate(model.merges):
        ranks.setdefault(left + right, rank)
    return [-float(ranks.get(token, len(model.merges))) for token in tokens]


def _role_keys(
    ids: dict[str, int],
    settings: TokenizerConfig,
    frame: tuple[str | None, str | None],
    declared_starts: list[int],
    declared_ends: list[int],
) -> dict[str, Any]:
    def known(spelling: str | None, declared: list[int]) -> list[int]:
        spelled = [ids[spelling]] if spelling in ids else []
        return spelled + [index for index in declared if 0 <= index < len(ids)]

    start, end = frame
    for spelling in frame:
        if spelling is not None and spelling not in ids:
            raise unsupported(f"a tokenizer that adds {spelling!r}, which is not in its vocabulary")
    ends = known(end, []) + known(settings.eos_token, declared_ends)
    if not ends:
        raise unsupported("a model that names no end token")
    # Without this key llama.cpp would take token 11 for the start, whatever that is.
    starts = known(start or settings.bos_token, declared_starts) + ends
    return {
        "tokenizer.ggml.bos_token_id": starts[0],
        "tokenizer.ggml.eos_token_id": ends[0],
        "tokenizer.ggml.unknown_token_id": ids.get(settings.unk_token or ""),
        "tokenizer.ggml.padding_token_id": ids.get(settings.pad_token or ""),
        "tokenizer.ggml.add_bos_token": start is not None,
        "tokenizer.ggml.add_eos_token": end is not None,
        "ingle.end_tokens": ",".join(map(str, sorted(set(ends)))),
    }


def read_templates(folder: Path) -> dict[str, str]:
    files = {file.stem: file for file in sorted(folder.glob("additional_chat_templates/*.jinja"))}
    if (folder / "chat_template.jinja").exists():
        files["default"] = folder / "chat_template.jinja"
    # As in transformers, files of their own replace all that the JSON files have.
    given = (
        {name: read_text(file) for name, file in files.items()}
        or read_settings(folder).chat_template
        or read_optional(TokenizerConfig, folder / "chat_template.json").chat_template
        or {}
    )
    if isinstance(given, str):
        return {"default": given}
    if isinstance(given, list):
        return {entry.name: entry.template for entry in given}
    return given


def _template_keys(folder: Path) -> dict[str, Any]:
    return {
        "tokenizer.chat_template" + ("" if name == "default" else f".{name}"): template
        for name, template in read_templates(folder).items()
    }


def _sampling_keys(generation: GenerationConfig) -> dict[str, Any]:
    suppressed = [token for token in generation.suppress_tokens if 0 <= token < 2**31]
    return {
        "general.sampling.temp": generation.temperature,
        # Some files say "no limit" with -1.
        "general.sampling.top_k": generation.top_k and max(generation.top_k, 0),
        "general.sampling.top_p": generation.top_p,
        "general.sampling.min_p": generation.min_p,
        "general.sampling.penalty_repeat": generation.repetition_penalty,
        "general.sampling.penalty_present": generation.presence_penalty,
        "general.sampling.penalty_freq": generation.frequency_penalty,
        "tokenizer.ggml.suppress_tokens": suppressed or None,
    }
