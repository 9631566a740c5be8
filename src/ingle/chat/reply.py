"""Turns the tokens of one choice into events."""

import codecs
from collections import deque
from typing import Literal

from ingle.chat.prompt import Prompt
from ingle.chat.stops import StopScanner
from ingle.chat.vocabulary import Vocabulary
from ingle.types import Chat, Event, Finished, Request, Text, Timings, TokenLogprob


class Reply:
    """Every token counts as a completion token, and all but an end token keep their logprob."""

    def __init__(
        self, vocabulary: Vocabulary, prompt: Prompt, request: Request, choice: int
    ) -> None:
        self._vocabulary = vocabulary
        self._choice = choice
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._stops = StopScanner(request.stop)
        # SentencePiece's space is no part of a new text, but one that continues a prompt needs it.
        self._drops_space = vocabulary.space_prefix is not None and (
            isinstance(request.prompt, Chat) or prompt.tokens[-1] in vocabulary.control_tokens
        )
        self._tokens = 0
        self._characters_read = 0
        self._characters_sent = 0
        self._logprobs: deque[tuple[int, TokenLogprob]] = deque()
        """Entries not yet sent, each with the place in the text at which its token ends."""

    @property
    def stopped(self) -> bool:
        """Whether a stop string matched."""
        return self._stops.matched is not None

    def add(self, token: int, logprob: TokenLogprob | None) -> list[Event]:
        self._tokens += 1
        if token in self._vocabulary.end_tokens:
            return []
        text = self._decode(token)
        self._characters_read += len(text)
        if logprob is not None:
            in_character = bool(self._decoder.getstate()[0])
            self._logprobs.append((self._characters_read + in_character, logprob))
        text = self._stops.feed(text)
        if not text:
            return []
        self._characters_sent += len(text)
        entries = []
        while self._logprobs and self._logprobs[0][0] <= self._characters_sent:
            entries.append(self._logprobs.popleft()[1])
        return [Text(self._choice, text, tuple(entries))]

    def finish(self, reason: Literal["stop", "length"], timings: Timings) -> list[Event]:
        text = self._stops.feed(self._decoder.decode(b"", final=True)) + self._stops.flush()
        entries = tuple(entry for _, entry in self._logprobs)
        finished = Finished(
            self._choice,
            "stop" if self.stopped else reason,
            self._tokens,
            stop_string=self._stops.matched,
            timings=timings,
        )
        return [Text(self._choice, text, entries), finished] if text or entries else [finished]

    def _decode(self, token: int) -> str:
        """The characters that this token completes."""
        if token in self._vocabulary.control_tokens:
            return ""
        piece = self._vocabulary.piece(token)
        if self._drops_space:
            self._drops_space = False
            piece = piece.removeprefix(b" ")
        return self._decoder.decode(piece)
