"""Holds a sequence to a grammar."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np
from llguidance import LLMatcher
from numpy.typing import NDArray

from ingle.engine.compiler import Grammar, compile_grammar, one_line
from ingle.engine.lexicon import Lexicon
from ingle.engine.runner import Logits
from ingle.errors import EngineError

_CACHED_GRAMMARS = 32
_T = TypeVar("_T")


class GrammarGuide:
    """Copies of a matcher share one lexer, which stays broken once their sum has hit a limit.

    So at its first error a guide goes on with a matcher of its own, from `renew`.
    """

    def __init__(
        self, matcher: LLMatcher, lexicon: Lexicon, renew: Callable[[], LLMatcher]
    ) -> None:
        self._matcher = matcher
        self._lexicon = lexicon
        self._renew = renew
        self._is_shared = True
        self._taken: list[int] = []

    def restrict(self, logits: Logits) -> None:
        allowed = self._checked(lambda: self._mask(len(logits)))
        np.copyto(logits, -np.inf, where=~allowed)

    def forced(self) -> list[int]:
        return self._checked(self._forced)

    def advance(self, token: int) -> None:
        self._checked(lambda: self._matcher.consume_token(token))
        self._taken.append(token)

    def _checked(self, work: Callable[[], _T]) -> _T:
        """A matcher never raises: in error, it answers as if the grammar were at its end."""
        result = work()
        if self._matcher.is_error() and self._is_shared:
            self._matcher, self._is_shared = self._renew(), False
            for token in self._taken:
                self._matcher.consume_token(token)
            result = work()
        if self._matcher.is_error():
            raise EngineError(f"The grammar failed: {one_line(self._matcher.get_error())}.")
        return result

    def _mask(self, size: int) -> NDArray[np.bool_]:
        is_forced = bool(self._forced_tokens())
        allowed = self._allowed(size)
        if is_forced:
            # The mask holds only the first forced token, which may be a scrap of a marker.
            for marker in self._lexicon.markers:
                allowed[marker] = self._matcher.validate_tokens([marker])
        return allowed

    def _forced(self) -> list[int]:
        text = self._matcher.compute_ff_bytes()
        if self._matcher.is_stopped():
            return self._lexicon.end_tokens[:1]
        tokens = (self._forced_tokens() or self._held_back(text)) if text else []
        # Where one of several markers must follow, their common beginning is not spelled out:
        # the model knows each only as a whole token.
        start = 0
        for index, token in enumerate(tokens):
            if self._lexicon.may_become_marker(text[start : start + 256]):
                return tokens[:index]
            start += len(self._lexicon.pieces[token])
        return tokens

    def _forced_tokens(self) -> list[int]:
        """A broken lexer forces the one way that it knows, and fails only once that is taken."""
        tokens = self._matcher.compute_ff_tokens()
        if tokens and not (trial := self._matcher.deep_copy()).consume_token(tokens[0]):
            self._matcher = trial
        return tokens

    def _held_back(self, text: bytes) -> list[int]:
        """llguidance keeps a token back even if only a part of it could grow into a longer one.

        Tokenizers do not split so, and a step is saved if no longer token can begin here.
        """
        lengths = self._lexicon.lengths
        if lengths[self._allowed(len(lengths))].max(initial=0) > len(text):
            return []
        return self._lexicon.tokenizer.tokenize_bytes(text)[:1]

    def _allowed(self, size: int) -> NDArray[np.bool_]:
        bits = np.frombuffer(self._matcher.compute_bitmask(), np.uint8)
        return np.unpackbits(bits, count=size, bitorder="little").view(np.bool_)


class Grammars:
    """Compiles grammars and keeps the latest. Any thread may call it."""

    def __init__(self, lexicon: Lexicon) -> None:
        self.lexicon = lexicon
        self._compiled: OrderedDict[Grammar, LLMatcher] = OrderedDict()
        self._lock = threading.Lock()

    def guide(self, grammar: Grammar) -> GrammarGuide:
        """A guide at the start of `grammar`. Raises `GrammarError`."""
        with self._lock:
            matcher = self._compiled.get(grammar)
        if matcher is None:
            matcher = compile_grammar(self.lexicon.tokenizer, grammar)
        with self._lock:
            self._compiled[grammar] = matcher
            self._compiled.move_to_end(grammar)
            if len(self._compiled) > _CACHED_GRAMMARS:
                self._compiled.popitem(last=False)
        return GrammarGuide(matcher.deep_copy(), self.lexicon, partial(self._renew, grammar))

    def _renew(self, grammar: Grammar) -> LLMatcher:
        with self._lock:
            self._compiled.pop(grammar, None)
        return compile_grammar(self.lexicon.tokenizer, grammar)
