"""Follows one reply through its grammar, with llguidance, in steps of bounded work."""

import time
from dataclasses import dataclass

import numpy as np
from llguidance import LLMatcher

from ingle.engine.grammar.compiler import one_line
from ingle.engine.grammar.vocabulary import GrammarVocabulary
from ingle.engine.sampling.masks import Mask, only, unpacked

_LONGEST_RUN = 256  # tokens; the model spells out a longer run of forced text, until this is left


class OutOfTime(Exception):
    pass


@dataclass(frozen=True, slots=True)
class Outlook:
    """What may come next."""

    forced: list[int]
    allowed: Mask


class Matcher:
    """It never raises for its grammar: in `error`, it answers as if that were at its end."""

    def __init__(self, start: LLMatcher, vocabulary: GrammarVocabulary) -> None:
        self._matcher = start
        self._vocabulary = vocabulary
        self._consumed = 0
        self._run = b""
        """What is left of the forced text that was found last."""
        self._unforced_until = 0

    @property
    def error(self) -> str | None:
        return one_line(self._matcher.get_error()) if self._matcher.is_error() else None

    def outlook(self, tokens: list[int], deadline: float) -> Outlook:
        """After `tokens`, which begin with those of the last call.

        Past `deadline`, in the thread's CPU time, it may raise `OutOfTime`. Then ask again.
        """
        for token in tokens[self._consumed :]:
            _check(deadline)
            self._matcher.consume_token(token)
            self._consumed += 1
            piece = self._vocabulary.pieces[token]
            self._run = self._run[len(piece) :] if self._run.startswith(piece) else b""
        mask = None if self._run else self._matcher.compute_bitmask()
        if mask is None or self._ends_soon(mask, deadline):
            self._run = self._matcher.compute_ff_bytes()
        if self._matcher.is_stopped():
            ends = self._vocabulary.end_tokens
            return Outlook(ends[:1], only(ends))
        if self._run and (forced := self._forced_tokens()):
            # The first forced token may be a scrap of a marker.
            markers = [m for m in self._vocabulary.markers if self._matcher.validate_tokens([m])]
            return Outlook(self._before_markers(forced), only([forced[0], *markers]))
        mask = mask or self._matcher.compute_bitmask()
        return Outlook(self._before_markers(self._held_back(mask)) if self._run else [], mask)

    def _ends_soon(self, mask: bytes, deadline: float) -> bool:
        """Whether any forced text ends soon. llguidance would follow it until memory runs out."""
        if self._consumed < self._unforced_until:
            return False
        trial = None
        for _ in range(_LONGEST_RUN):
            if (token := self._only_way(mask)) is None:
                return not (trial and trial.is_error())
            _check(deadline)
            trial = trial or self._matcher.deep_copy()
            trial.consume_token(token)
            mask = trial.compute_bitmask()
        self._unforced_until = self._consumed + _LONGEST_RUN // 2
        return False

    def _only_way(self, mask: bytes) -> int | None:
        """The longest token of the mask, if it begins with each of the others."""
        words, pieces = np.frombuffer(mask, np.uint32), self._vocabulary.pieces
        longest = None
        for place in (words != 0).nonzero()[0]:
            word = int(words[place])
            while word:
                bit = word.bit_length() - 1
                token, word = 32 * int(place) + bit, word ^ 1 << bit
                if token in self._vocabulary.end_tokens:
                    return None
                if longest is None or pieces[token].startswith(pieces[longest]):
                    longest = token
                elif not pieces[longest].startswith(pieces[token]):
                    return None
        return longest

    def _forced_tokens(self) -> list[int]:
        """A broken lexer forces the one way that it knows, and fails only once that is taken."""
        tokens = self._matcher.compute_ff_tokens()
        if tokens and not (trial := self._matcher.deep_copy()).consume_token(tokens[0]):
            self._matcher = trial
        return tokens

    def _held_back(self, mask: bytes) -> list[int]:
        """llguidance keeps a token back even if only a part of it could grow into a longer one.

        Tokenizers do not split so, and a step is saved if no longer token can begin here.
        """
        lengths = self._vocabulary.lengths
        if lengths[unpacked(mask, len(lengths))].max(initial=0) > len(self._run):
            return []
        return self._vocabulary.tokenizer.tokenize_bytes(self._run)[:1]

    def _before_markers(self, tokens: list[int]) -> list[int]:
        """Where one of several markers must follow, their common beginning is not spelled out.

        The model knows each only as a whole token.
        """
        start = 0
        for index, token in enumerate(tokens):
            if self._vocabulary.may_become_marker(self._run[start : start + 256]):
                return tokens[:index]
            start += len(self._vocabulary.pieces[token])
        return tokens


def _check(deadline: float) -> None:
    if time.thread_time() > deadline:
        raise OutOfTime
