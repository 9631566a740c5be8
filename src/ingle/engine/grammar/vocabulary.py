"""A vocabulary as grammars see it."""

import re
from array import array
from bisect import bisect_left
from collections.abc import Callable, Sequence

import numpy as np
from llguidance import LLTokenizer, TokenizerWrapper


class GrammarVocabulary:
    """Grammars speak of text alone, so they need not know how a model spells its markup.

    `pieces` holds each token's text. `control` tokens have no text, only a name, and no grammar
    offers them unasked. `markers` are tokens such as `<tool_call>`: they count as their text, and
    where that text is forced, so is the token. `encode` tokenises text that follows other text.
    """

    def __init__(
        self,
        pieces: Sequence[bytes],
        *,
        control: frozenset[int],
        markers: frozenset[int],
        end_tokens: frozenset[int],
        encode: Callable[[str], Sequence[int]],
    ) -> None:
        self.pieces = pieces
        self.lengths = np.array([len(piece) for piece in pieces], np.int32)
        self._by_text = array("i", sorted(range(len(pieces)), key=pieces.__getitem__))
        self.markers = markers
        self.end_tokens = sorted(end_tokens)
        self._textless = (control - markers) | end_tokens
        self._encode = encode
        self._marker_tokens = {pieces[token].decode(): token for token in markers}
        beginnings = {text[:end] for text in self._marker_tokens for end in range(1, len(text))}
        self._beginnings = frozenset(text.encode() for text in beginnings)
        whole = [re.escape(text) for text in sorted(self._marker_tokens, key=len, reverse=True)]
        begun = [re.escape(text) + r"\Z" for text in beginnings]
        self._marker_pattern = re.compile(f"({'|'.join(whole + begun) or '(?!)'})")
        self.tokenizer = LLTokenizer(
            TokenizerWrapper(_Callback(self, self._textless)), eos_token=self.end_tokens
        )

    def tokenize(self, text: str) -> list[int]:
        """The tokens with which the model would write this in the middle of a reply."""
        tokens: list[int] = []
        for part in self._marker_pattern.split(text):
            if part in self._marker_tokens:
                tokens.append(self._marker_tokens[part])
            elif part:
                tokens += self._tokenize_plain(part)
        return tokens

    def beginning_with(self, text: bytes) -> Sequence[int]:
        return self._between(text, text + b"\xff")

    def spelling(self, text: bytes) -> Sequence[int]:
        return self._between(text, text + b"\0")

    def _between(self, *texts: bytes) -> Sequence[int]:
        start, end = (bisect_left(self._by_text, t, key=self.pieces.__getitem__) for t in texts)
        return self._by_text[start:end]

    def may_become_marker(self, text: bytes) -> bool:
        return text in self._beginnings

    def _tokenize_plain(self, text: str) -> list[int]:
        tokens = list(self._encode(text))
        spelled = b"".join(self.pieces[token] for token in tokens)
        if spelled == text.encode() and self._textless.isdisjoint(tokens):
            return tokens
        # The tokenizer changes this text, but the reply must hold it exactly.
        return self.tokenizer.greedy_tokenize(text)


class _Callback:
    """The shape of tokenizer that llguidance wraps."""

    def __init__(self, vocabulary: GrammarVocabulary, textless: frozenset[int]) -> None:
        self.tokens = vocabulary.pieces
        self.special_token_ids = sorted(textless)
        self.eos_token_id = vocabulary.end_tokens[0]
        self.bos_token_id = None
        self._vocabulary = vocabulary

    def __call__(self, text: str) -> list[int]:
        return self._vocabulary.tokenize(text)
