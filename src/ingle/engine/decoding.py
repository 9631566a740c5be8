"""Gives the sequences of a step their next tokens: sampled, accepted from a draft, or forced."""

from collections.abc import Callable
from contextlib import suppress

from ingle.engine.batching import ScheduledSequence
from ingle.engine.executor import Executor, Pick
from ingle.engine.grammar.constraint import ConstraintBusy
from ingle.engine.sequence import Ended, Generated, Outcome, Sequence


class Decoder:
    """A failure in one sequence's sampling or constraint fails that sequence alone."""

    def __init__(
        self,
        executor: Executor,
        report: Callable[[Sequence, Outcome], None],
        fail: Callable[[Sequence, Exception], None],
        clock: Callable[[], float],
    ) -> None:
        self._executor = executor
        self._report = report
        self._fail = fail
        self._clock = clock
        self.generated = 0

    def score_prompt(self, sequence: Sequence) -> None:
        """Call it before `computed` has grown by the last step."""
        job, scores = sequence.job, sequence.prompt_scores
        if (first := len(scores) - sequence.computed) >= 0:
            following, alternatives = job.prompt[len(scores) + 1 :], job.top_logprobs or 0
            scores += self._executor.scores(sequence.slot, following, first, alternatives)

    def sample(self, batch: list[ScheduledSequence], mask_seconds: float) -> None:
        """Pick from each one's first row, and from later ones for as long as its draft was right.

        A mask that is made now shows forced tokens in time for the next step. After
        `mask_seconds` of that, the others are left to `make_masks`.
        """
        for scheduled in batch:
            self.force(scheduled.sequence)
        while picks := {each: pick for each in batch if (pick := self._pick(each))}:
            results = self._executor.collect(list(picks.values()))
            for scheduled, result in zip(picks, results, strict=True):
                sequence = scheduled.sequence
                try:
                    if isinstance(result, Exception):
                        raise result
                    self._append(sequence, result)
                except Exception as error:
                    self._fail(sequence, error)
                if sequence.job.constraint and (scheduled.draft or mask_seconds > 0):
                    began = self._clock()
                    self.force(sequence)
                    mask_seconds -= self._clock() - began
            batch = [scheduled for scheduled in picks if scheduled.draft]

    @staticmethod
    def make_masks(sequences: list[Sequence]) -> None:
        """While their step computes. What goes wrong does so again when `sample` asks."""
        for sequence in sequences:
            with suppress(Exception):
                if constraint := sequence.job.constraint:
                    constraint.forced()

    def force(self, sequence: Sequence) -> None:
        """Append what the constraint leaves no choice in. Later steps compute it like a prompt."""
        constraint, sequence.constraint_work = sequence.job.constraint, None
        try:
            while constraint and not sequence.ended and sequence.remaining:
                tokens = constraint.forced()
                # A forced token has no logits of its own, so logprobs need each token sampled.
                if not tokens or sequence.job.top_logprobs is not None:
                    return
                for token in tokens:
                    if not sequence.ended:
                        sequence.forced += 1
                        self._append(sequence, Generated(token))
        except ConstraintBusy as busy:
            sequence.constraint_work = busy.work
        except Exception as error:
            self._fail(sequence, error)

    def _pick(self, scheduled: ScheduledSequence) -> Pick | None:
        """None unless the step has logits for its next token."""
        sequence, draft = scheduled.sequence, scheduled.draft
        job, made = sequence.job, sequence.gap
        if sequence.ended or made > len(draft):
            return None
        if made and tuple(sequence.tokens[-made:]) != draft[:made]:
            return None
        if sequence.constraint_work:
            if not made:
                self._executor.hold(sequence.slot, -1 - len(draft))
            return None
        try:
            mask = job.constraint.mask() if job.constraint else None
        except Exception as error:
            self._fail(sequence, error)
            return None
        row = made - len(draft) - 1
        return Pick(sequence.slot, row, job.sampler, sequence.tokens, mask, job.top_logprobs)

    def _append(self, sequence: Sequence, generated: Generated) -> None:
        job, token = sequence.job, generated.token
        sequence.tokens.append(token)
        self.generated += 1
        self._report(sequence, generated)
        if token in job.end_tokens or sequence.remaining == 0:
            sequence.ended = True
            self._report(sequence, Ended("stop" if token in job.end_tokens else "length"))
        elif job.constraint:
            job.constraint.advance(token)
