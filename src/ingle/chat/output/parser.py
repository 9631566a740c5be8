"""Splits a reply into its reasoning, its answer and its calls, as the text arrives."""

import contextlib
from functools import partial
from typing import Literal, NamedTuple, TypeAlias

from ingle.chat.constraints.structure import Structure
from ingle.chat.formats.cursor import Cursor, EndOfText, Reading
from ingle.chat.formats.reasoning import ReasoningFormat

Kind: TypeAlias = Literal["reasoning", "answer", "call", "arguments"]


class ReplyPiece(NamedTuple):
    kind: Kind
    text: str
    """For a `call`, the tool's name. Its `arguments` follow, as JSON."""


class ReplyParser:
    """The pieces, joined, do not depend on how the text was split."""

    def __init__(self, structure: Structure, drops_space: bool = False) -> None:
        """With `drops_space`, a space at the very start is no part of a free answer."""
        self._drops_space = drops_space
        self._structure = structure
        self._cursor = Cursor()
        self._pieces: list[ReplyPiece] = []
        self.part: Literal["start", "reasoning", "answer", "calls"] = "start"
        """Where in the reply the parser is."""
        self.answer_offset = 0
        """Where in the text the answer starts, once it has."""
        self._reading = self._read()
        self.feed("")

    def feed(self, text: str) -> list[ReplyPiece]:
        self._cursor.feed(text)
        with contextlib.suppress(EndOfText):
            next(self._reading, None)
        pieces, self._pieces = self._pieces, []
        return pieces

    def end(self, cut: bool) -> list[ReplyPiece]:
        """What was held back. `cut` says that the model had not finished."""
        self._cursor.end(cut)
        return self.feed("")

    def _read(self) -> Reading[None]:
        structure, cursor = self._structure, self._cursor
        reasoning = structure.reasoning_format
        has_reasoning = reasoning is not None and (yield from self._read_reasoning(reasoning))
        triggers = tuple(structure.triggers()) if structure.tools else ()
        leading = {lead + trigger: lead for lead in structure.leads() for trigger in triggers}
        if structure.calls_lead and (found := (yield from cursor.peek(leading))):
            yield from cursor.skip((leading[found],))
        else:
            endings = () if structure.calls_lead else triggers
            if reasoning:
                if structure.answer is not None and has_reasoning:
                    yield from cursor.skip((reasoning.gap,))
                yield from cursor.skip(reasoning.answer_openings)
                if structure.answer is None and reasoning.answer_closing:
                    endings += (reasoning.answer_closing,)
            self.part = "answer"
            if structure.answer is None and has_reasoning:
                yield from self._skip_newlines()
            elif structure.answer is None and self._drops_space:
                yield from cursor.skip((" ",))
            self.answer_offset = cursor.offset
            endings += (structure.after_answer,) if structure.after_answer else ()
            ending = yield from self._read_prose("answer", endings)
            if ending == structure.after_answer:
                yield from cursor.expect((ending,))
            elif ending not in triggers:
                return
        assert structure.calls
        self.part = "calls"
        tools = {tool.name: tool.form.parameters for tool in structure.tools}
        yield from structure.calls.read(
            cursor, tools, partial(self._add, "call"), partial(self._add, "arguments")
        )

    def _read_reasoning(self, reasoning: ReasoningFormat) -> Reading[bool]:
        state, has_reasoning = self._structure.reasoning_state, False
        # Some models close reasoning that they have not opened, to show that they need none.
        may_skip = state == "allowed" and not reasoning.channels
        if may_skip and (yield from self._cursor.skip((reasoning.closing,))):
            return True
        while state == "open" or (
            state == "allowed" and (yield from self._cursor.skip(reasoning.openings))
        ):
            self.part = "reasoning"
            if has_reasoning:
                self._add("reasoning", "\n\n")
            yield from self._skip_newlines()
            yield from self._read_prose("reasoning", (reasoning.closing,))
            yield from self._cursor.expect((reasoning.closing,))
            self.part = "start"
            state, has_reasoning = "allowed" if reasoning.channels else "closed", True
        return has_reasoning

    def _skip_newlines(self) -> Reading[None]:
        while (yield from self._cursor.skip(("\n",))):
            pass

    def _read_prose(self, kind: Kind, endings: tuple[str, ...]) -> Reading[str]:
        """Whitespace before an ending is only layout."""
        held: list[str] = []

        def emit(text: str) -> None:
            visible = text.rstrip() if endings else text
            if visible:
                self._add(kind, "".join(held) + visible)
                held.clear()
            held.append(text[len(visible) :])

        try:
            return (yield from self._cursor.until(endings, emit))
        except EndOfText:
            self._add(kind, "".join(held))
            raise

    def _add(self, kind: Kind, text: str) -> None:
        if text:
            self._pieces.append(ReplyPiece(kind, text))
