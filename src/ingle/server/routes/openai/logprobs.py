"""OpenAI's two shapes of logprobs."""

import codecs
import math
from collections.abc import Sequence
from typing import Any

from ingle.types import TokenLogprob

# JSON has no infinity. OpenAI writes this for a token that is all but impossible.
_IMPOSSIBLE = -9999.0


def chat_logprobs(tokens: Sequence[TokenLogprob]) -> dict[str, Any]:
    content = [
        _entry(token) | {"top_logprobs": [_entry(other) for other in token.top]} for token in tokens
    ]
    return {"content": content, "refusal": None}


class CompletionLogprobs:
    """Those of one choice, which may come in pieces: offsets go on from piece to piece."""

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._offset = 0

    def of(self, tokens: Sequence[TokenLogprob]) -> dict[str, Any]:
        offsets = []
        for token in tokens:
            offsets.append(self._offset)
            self._offset += len(self._decoder.decode(token.piece))
        return {
            "tokens": [_spelling(token) for token in tokens],
            "token_ids": [token.id for token in tokens],
            "token_logprobs": [_number(token.logprob) for token in tokens],
            "top_logprobs": [_by_spelling(token) for token in tokens],
            "text_offset": offsets,
        }


def _by_spelling(token: TokenLogprob) -> dict[str, float | None] | None:
    if token.logprob is None:
        return None
    alternatives: dict[str, float | None] = {}
    for one in (*token.top, token):
        alternatives.setdefault(_spelling(one), _number(one.logprob))
    return alternatives


def _entry(token: TokenLogprob) -> dict[str, Any]:
    return {
        "id": token.id,
        "token": _spelling(token),
        "logprob": _number(token.logprob),
        "bytes": list(token.piece),
    }


def _spelling(token: TokenLogprob) -> str:
    # Escapes keep parts of characters apart, where U+FFFD would make them all one key.
    return token.piece.decode(errors="backslashreplace")


def _number(logprob: float | None) -> float | None:
    return logprob if logprob is None or math.isfinite(logprob) else _IMPOSSIBLE
