"""The vocabulary in llama.cpp's own keys, as nearly as they can say it.

Ingle does not tokenise with these. mtmd needs them for the markers around an image, and so do the
servers to which the benchmark gives a converted file.
"""

from typing import Any

from gguf import TokenType

from ingle.backends.huggingface.vocabulary import SPACE, LibraryVocabulary, steps

NO_VOCABULARY = "none"

_CONTRACTIONS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_SIGNS = r" ?[^\s\p{L}\p{N}]+"
_BLANKS = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_LLAMA3 = rf"{_CONTRACTIONS}|{_LEAD}\p{{L}}+|\p{{N}}{{1,3}}|{_SIGNS}[\r\n]*|{_BLANKS}"
_QWEN2 = rf"{_CONTRACTIONS}|{_LEAD}\p{{L}}+|\p{{N}}|{_SIGNS}[\r\n]*|{_BLANKS}"
_TEKKEN = rf"{_LEAD}{_UPPER}*{_LOWER}+|{_LEAD}{_UPPER}+{_LOWER}*|\p{{N}}|{_SIGNS}[\r\n/]*|{_BLANKS}"

# llama.cpp takes no patterns from a file, only a name. By the steps that come before ByteLevel,
# and by whether a word that is in the vocabulary skips the merges:
_SPLITTERS = {
    ((), False): "gpt-2",
    (("Digits",), False): "smollm",
    ((_LLAMA3,), True): "llama-bpe",
    ((_LLAMA3,), False): "smaug-bpe",
    ((_QWEN2,), False): "qwen2",
    ((_TEKKEN,), True): "tekken",
}
_BYTES = {f"<0x{byte:02X}>": byte for byte in range(256)}


def vocabulary_keys(vocabulary: LibraryVocabulary, description: dict[str, Any]) -> dict[str, Any]:
    """`description` is the tokenizer's JSON. One that llama.cpp cannot imitate is NO_VOCABULARY."""
    texts = [vocabulary.tokenizer.id_to_token(token) for token in range(vocabulary.size)]
    # Models often have more rows than tokens.
    tokens = [text or f"[PAD{token}]" for token, text in enumerate(texts)]
    types = [_type(vocabulary, token, text) for token, text in enumerate(texts)]
    framing = vocabulary.framing()
    end = framing.end[-1] if framing.end else vocabulary.eos
    keys: dict[str, Any] = {
        "tokens": tokens,
        "token_type": types,
        # Without this key llama.cpp would take token 11 for the start, whatever that is.
        "bos_token_id": end if vocabulary.bos is None else vocabulary.bos,
        "eos_token_id": end,
        "unknown_token_id": vocabulary.unknown,
        "add_bos_token": vocabulary.adds_bos,
        "add_eos_token": bool(framing.end),
    }
    if description["model"]["type"] == "WordPiece":
        keys |= _wordpiece(tokens, types, description["normalizer"] or {}, end)
    elif description["model"]["type"] == "BPE" and description["model"]["merges"]:
        bpe = _byte_level if vocabulary.byte_level else _sentencepiece
        keys |= bpe(vocabulary, description, tokens)
    # llama.cpp reads spellings as C strings, and aborts if two are alike.
    distinct = {token.partition("\0")[0] for token in keys["tokens"]}
    if "model" not in keys or len(distinct) < len(tokens):
        keys["model"] = NO_VOCABULARY
    return {f"tokenizer.ggml.{key}": value for key, value in keys.items()}


def _type(vocabulary: LibraryVocabulary, token: int, text: str | None) -> int:
    if not text:
        return TokenType.UNUSED
    if token in vocabulary.control_tokens:
        return TokenType.CONTROL
    if text in _BYTES and not vocabulary.byte_level:
        return TokenType.BYTE
    return TokenType.USER_DEFINED if text in vocabulary.added_tokens else TokenType.NORMAL


def _byte_level(
    vocabulary: LibraryVocabulary, description: dict[str, Any], tokens: list[str]
) -> dict[str, Any]:
    splitters = tuple(
        step.get("pattern", {}).get("Regex", step["type"])
        for step in steps(description["pre_tokenizer"])
        if step["type"] != "ByteLevel"
    )
    model = description["model"]
    if not (name := _SPLITTERS.get((splitters, model["ignore_merges"]))):
        return {}
    return {"model": "gpt2", "pre": name, "merges": [" ".join(pair) for pair in model["merges"]]}


def _sentencepiece(
    vocabulary: LibraryVocabulary, description: dict[str, Any], tokens: list[str]
) -> dict[str, Any]:
    # llama.cpp would abort on the first text that needs a missing byte.
    known = set(tokens)
    if not all(name in known or (n < 0x80 and chr(n) in known) for name, n in _BYTES.items()):
        return {}
    # It joins the pair whose result scores highest, so earlier merges score higher.
    merges, ranks = description["model"]["merges"], dict[str, int]()
    for rank, (left, right) in enumerate(merges):
        ranks.setdefault(left + right, rank)
    scores = [-float(ranks.get(token, len(merges))) for token in tokens]
    return {
        "model": "llama",
        "scores": scores,
        "add_space_prefix": vocabulary.space_prefix == "each",
    }


def _wordpiece(
    tokens: list[str], types: list[int], normalizer: dict[str, Any], end: int | None
) -> dict[str, Any]:
    def respelled(token: str) -> str:
        """GGUF marks the pieces that begin a word, where BERT marks those that go on with one."""
        return token[2:] if token.startswith("##") and token[2:] else SPACE + token

    lowercase, strips = normalizer.get("lowercase", False), normalizer.get("strip_accents")
    pairs = zip(tokens, types, strict=True)
    return {
        "model": "bert",
        "tokens": [respelled(text) if kind == TokenType.NORMAL else text for text, kind in pairs],
        "normalizer.lowercase": lowercase,
        "normalizer.strip_accents": lowercase if strips is None else strips,
        "seperator_token_id": end,  # as llama.cpp spells it
        "add_sep_token": False,
    }
