"""Ends reasoning that has used up its tokens."""

import codecs
from collections.abc import Sequence

from ingle.engine.grammar.constraint import TokenConstraint
from ingle.engine.grammar.vocabulary import GrammarVocabulary
from ingle.engine.sampling.masks import Mask, only


class ReasoningBudget:
    """Wraps the constraint of a reply that may begin with one block of reasoning.

    It begins after one of `openings`, or at once if there are none. After `tokens` tokens
    of it, `wrap_up` and `closing` are forced.
    """

    def __init__(
        self,
        constraint: TokenConstraint,
        vocabulary: GrammarVocabulary,
        openings: Sequence[str],
        closing: str,
        tokens: int,
        wrap_up: str = "",
    ) -> None:
        self._constraint = constraint
        self._vocabulary = vocabulary
        self._openings = openings
        self._closing = closing
        self._wrap_up = wrap_up
        self._tokens_left = tokens
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._recent = ""
        self._state = "waiting" if openings else "thinking"
        self._due: list[int] = []
        self._close_if_spent()

    def mask(self) -> Mask:
        return only(self._due[:1]) if self._due else self._constraint.mask()

    def forced(self) -> list[int]:
        return list(self._due) or self._constraint.forced()

    def advance(self, token: int) -> None:
        self._constraint.advance(token)
        if self._state == "done":
            del self._due[:1]
            return
        self._recent += self._decoder.decode(self._vocabulary.pieces[token])
        if self._state == "waiting":
            self._look_for_opening()
        else:
            self._tokens_left -= 1
        if self._state == "thinking" and self._closing in self._recent:
            self._state = "done"
        self._close_if_spent()

    def _look_for_opening(self) -> None:
        for opening in self._openings:
            if self._recent.startswith(opening):
                self._state, self._recent = "thinking", self._recent.removeprefix(opening)
                return
        if not any(opening.startswith(self._recent) for opening in self._openings):
            self._state = "done"

    def _close_if_spent(self) -> None:
        if self._state != "thinking":
            return
        self._recent = self._recent[-len(self._closing) :]
        half_a_character, _ = self._decoder.getstate()
        if self._tokens_left <= 0 and not half_a_character:
            begun = max(
                size
                for size in range(len(self._closing))
                if self._recent.endswith(self._closing[:size])
            )
            self._state = "done"
            rest = self._closing[begun:] if begun else self._wrap_up + self._closing
            self._due = self._vocabulary.tokenize(rest)
