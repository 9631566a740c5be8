"""Turns a sequence's logits into its next tokens."""

from collections.abc import Iterator

from ingle.engine.grammar.constraint import ConstraintBusy
from ingle.engine.runner import Logits
from ingle.engine.sampling.sampler import Score, log_softmax, score
from ingle.engine.sequence import Ended, Generated, Outcome, Sequence


def score_prompt(sequence: Sequence, start: int, rows: Logits) -> None:
    """`rows` are the logits after each token from `start` on."""
    prompt = sequence.job.prompt
    for position, row in enumerate(rows, start + 1):
        if position == len(sequence.prompt_scores) + 1 and position < len(prompt):
            alternatives = sequence.job.top_logprobs or 0
            sequence.prompt_scores.append(score(log_softmax(row), prompt[position], alternatives))


def sample(sequence: Sequence, rows: Logits, draft: tuple[int, ...]) -> Iterator[Outcome]:
    """Pick from the first row, and from each later one for as long as the draft was right."""
    job, start = sequence.job, len(sequence.tokens)
    if sequence.remaining == 0:
        sequence.ended = True
        yield Ended("length")
    while not (sequence.ended or sequence.constraint_work):
        made = tuple(sequence.tokens[start:])
        if made != draft[: len(made)]:
            return
        row = rows[len(made)]
        logprobs = None if job.top_logprobs is None else log_softmax(row)
        if job.constraint:
            job.constraint.restrict(row)
        token = job.sampler.pick(row, sequence.tokens)
        scored = None if logprobs is None else score(logprobs, token, job.top_logprobs or 0)
        yield from _append(sequence, token, scored)
        yield from force(sequence)


def force(sequence: Sequence) -> Iterator[Outcome]:
    """Append what the constraint leaves no choice in. The next steps compute it like a prompt."""
    constraint, sequence.constraint_work = sequence.job.constraint, None
    while constraint and not sequence.ended and sequence.remaining:
        try:
            tokens = constraint.forced()
        except ConstraintBusy as busy:
            sequence.constraint_work = busy.work
            return
        # A forced token has no logits of its own, so logprobs need each token sampled.
        if not tokens or sequence.job.top_logprobs is not None:
            return
        for token in tokens:
            if not sequence.ended:
                sequence.forced += 1
                yield from _append(sequence, token, None)


def _append(sequence: Sequence, token: int, scored: Score | None) -> Iterator[Outcome]:
    job = sequence.job
    sequence.tokens.append(token)
    yield Generated(token, scored)
    if token in job.end_tokens or sequence.remaining == 0:
        sequence.ended = True
        yield Ended("stop" if token in job.end_tokens else "length")
    elif job.constraint:
        job.constraint.advance(token)
