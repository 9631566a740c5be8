"""Turns what the engine reports of one sequence into a request's events."""

import time
from typing import Literal

from ingle.chat.reply import Reply
from ingle.chat.vocabulary import Vocabulary
from ingle.engine.sampling import Score
from ingle.engine.sequence import Computed, Ended, Generated, Sequence
from ingle.types import CacheReport, Event, Progress, Text, Timings, TokenLogprob
from ingle.worker.next_turn import Turn


class Choice:
    def __init__(
        self,
        index: int,
        sequence: Sequence,
        reply: Reply,
        vocabulary: Vocabulary,
        echo: str | None,
        turn: Turn | None,
    ) -> None:
        """`turn` gets the events, if the chat's next prompt is to be foreseen."""
        self.sequence = sequence
        self.turn = turn
        self.finished = False
        self.has_stops = reply.has_stops
        self._index = index
        self._reply = reply
        self._vocabulary = vocabulary
        self._echo = echo
        self._queued = self._seated = self._prompt_done = time.perf_counter()
        self._done: int | None = None

    def take(self, outcome: Computed | Generated | Ended) -> list[Event]:
        if isinstance(outcome, Computed):
            return self._progress(outcome.done)
        events = self._events(outcome)
        if self.turn:
            self.turn.add(events)
        return events

    def _events(self, outcome: Generated | Ended) -> list[Event]:
        events = self._echoed() if self._echo is not None else []
        if isinstance(outcome, Ended):
            return events + self._finish(outcome.reason)
        logprob = self._logprob(outcome.token, outcome.score) if outcome.score else None
        events += self._reply.add(outcome.token, logprob)
        return events + self._finish("stop") if self._reply.stopped else events

    def _progress(self, done: int) -> list[Event]:
        if self._done is None:
            self._seated = time.perf_counter()
        elif done <= self._done:
            return []  # it is finding its way back after a preemption
        self._done, self._prompt_done = done, time.perf_counter()
        return [Progress(done, len(self.sequence.job.prompt))] if self._index == 0 else []

    def _echoed(self) -> list[Event]:
        text, self._echo = self._echo or "", None
        job = self.sequence.job
        if not job.score_prompt:
            return [Text(self._index, text)]
        first = TokenLogprob(job.prompt[0], self._vocabulary.piece(job.prompt[0]), None)
        others = map(self._logprob, job.prompt[1:], self.sequence.prompt_scores)
        return [Text(self._index, text, (first, *others))]

    def _logprob(self, token: int, score: Score) -> TokenLogprob:
        piece = self._vocabulary.piece
        top = tuple(TokenLogprob(other, piece(other), logprob) for other, logprob in score.top)
        return TokenLogprob(token, piece(token), score.logprob, top)

    def _finish(self, reason: Literal["stop", "length"]) -> list[Event]:
        self.finished = True
        sequence = self.sequence
        timings = Timings(
            queue_seconds=self._seated - self._queued,
            prompt_seconds=self._prompt_done - self._seated,
            reply_seconds=time.perf_counter() - self._prompt_done,
            cache=sequence.reuse or CacheReport(),
            drafted_tokens=sequence.drafted,
            accepted_draft_tokens=sequence.accepted,
            forced_tokens=sequence.forced,
        )
        return self._reply.finish(reason, timings)
