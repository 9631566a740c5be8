"""Turns what the engine reports of one sequence into a request's events."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Literal

from ingle.chat.output.reply import ReplyDecoder
from ingle.chat.vocabulary import Vocabulary
from ingle.engine.grammar.constraint import TokenConstraint
from ingle.engine.sampling.logprobs import Score
from ingle.engine.sampling.sampler import Sampler
from ingle.engine.sequence import Computed, Ended, Generated, Sequence
from ingle.engine.tokens import pack
from ingle.types import CacheReport, Event, Progress, Text, Timings, TokenLogprob
from ingle.worker.next_turn import ChatTurn
from ingle.worker.validation import Checking

_ECHO_TOKENS = 128


class RunningChoice:
    def __init__(
        self,
        index: int,
        sequence: Sequence,
        reply: ReplyDecoder,
        vocabulary: Vocabulary,
        echo: str | None,
        turn: ChatTurn | None,
        checking: Checking | None,
        begin: Callable[[int], tuple[Sampler, TokenConstraint | None, ReplyDecoder]],
    ) -> None:
        """`turn` gets the events, if the chat's next prompt is to be foreseen. `checking` is for a
        grammar that allows more than its schemas do, and `begin` gives what a try needs anew.
        """
        self.sequence = sequence
        self.turn = turn
        self.finished = False
        self.awaits_check = False
        """Its sequence is over, and `check` and then `resume` must follow."""
        self._checking, self._begin = checking, begin
        self._first = sequence
        self._discarded = 0
        self.has_stops = reply.has_stops
        self._index = index
        self._reply = reply
        self._vocabulary = vocabulary
        self._echo = echo
        self._echoed_tokens = 0
        self._queued = self._admitted = self._prompt_done = time.perf_counter()
        self._done: int | None = None

    def take(self, outcome: Computed | Generated | Ended) -> list[Event]:
        if isinstance(outcome, Computed):
            return self._progress(outcome.done) if self.sequence is self._first else []
        if isinstance(outcome, Ended):
            return self._sent(self._finish(outcome.reason))
        logprob = self._logprob(outcome.token, outcome.score) if outcome.score else None
        made = self._reply.add(outcome.token, logprob)
        events = self._checking.pass_on(made, outcome.token) if self._checking else made
        return self._sent(events + self._finish("stop") if self._reply.stopped else events)

    def check(self) -> None:
        """Off the step loop. If the reply is refused, it makes the sequence of another try."""
        assert self._checking
        checking, job = self._checking, self._first.job
        if checking.accepts():
            return
        self._discarded += checking.start_over()
        kept = checking.tokens
        sampler, constraint, self._reply = self._begin(checking.tries)
        assert constraint
        for token in kept:
            constraint.advance(token)
            self._reply.add(token, None)
        prompt, left = job.prompt + pack(kept), job.max_tokens - len(kept)
        again = replace(job, prompt=prompt, max_tokens=left, score_prompt=False)
        self.sequence = Sequence(replace(again, sampler=sampler, constraint=constraint))

    def resume(self) -> list[Event]:
        """After `check`. Unless the choice is then finished, its `sequence` must run."""
        assert self._checking
        held = self._checking.held
        self.awaits_check, self.finished = False, bool(held)
        return self._sent(held)

    def _sent(self, events: list[Event]) -> list[Event]:
        if self.turn:
            self.turn.add(events)
        return events

    def _progress(self, done: int) -> list[Event]:
        if self._done is None:
            self._admitted = time.perf_counter()
        elif done <= self._done:
            return []  # it is finding its way back after a preemption
        self._done, self._prompt_done = done, time.perf_counter()
        return [Progress(done, len(self.sequence.job.prompt))] if self._index == 0 else []

    @property
    def owes_echo(self) -> bool:
        """If so, `echoed` must be called before it takes a token or its end."""
        return self._echo is not None

    def echoed(self) -> list[Event]:
        """The next part of the echo. With logprobs, all of it would stall the loop for seconds."""
        text, self._echo = self._echo or "", None
        job, start = self.sequence.job, self._echoed_tokens
        if not job.score_prompt:
            return [Text(self._index, text)]
        self._echoed_tokens = end = start + _ECHO_TOKENS
        if end < len(job.prompt) - 1:
            self._echo = ""
        first = TokenLogprob(job.prompt[0], self._vocabulary.piece(job.prompt[0]), None)
        tokens, scores = job.prompt[start + 1 : end + 1], self.sequence.prompt_scores[start:end]
        others = tuple(map(self._logprob, tokens, scores))
        return [Text(self._index, text, others if start else (first, *others))]

    def _logprob(self, token: int, score: Score) -> TokenLogprob:
        piece = self._vocabulary.piece
        top = tuple(TokenLogprob(other, piece(other), logprob) for other, logprob in score.top)
        return TokenLogprob(token, piece(token), score.logprob, top)

    def _finish(self, reason: Literal["stop", "length"]) -> list[Event]:
        sequence = self.sequence
        timings = Timings(
            queue_seconds=self._admitted - self._queued,
            prompt_seconds=self._prompt_done - self._admitted,
            reply_seconds=time.perf_counter() - self._prompt_done,
            cache=self._first.reuse or CacheReport(),
            drafted_tokens=sequence.drafted,
            accepted_draft_tokens=sequence.accepted,
            forced_tokens=sequence.forced,
            discarded_tokens=self._discarded,
        )
        events = self._reply.finish(reason, timings)
        if self._checking:
            events = self._checking.end(events)
        self.finished, self.awaits_check = bool(events), not events
        return events
