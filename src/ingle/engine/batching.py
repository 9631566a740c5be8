"""Decides how many tokens of which sequences go into the next step."""

from dataclasses import dataclass

from ingle.engine.cost_model import Pace
from ingle.engine.runner import Chunk, Limits
from ingle.engine.sequence import Sequence


@dataclass(slots=True)
class Share:
    """A sequence's part of a step: known tokens, then guessed ones."""

    sequence: Sequence
    known: int
    draft: tuple[int, ...] = ()

    @property
    def catches_up(self) -> bool:
        return self.known == self.sequence.gap

    @property
    def outputs(self) -> int:
        return self.known if self.sequence.scoring else self.catches_up + len(self.draft)

    def chunk(self) -> Chunk:
        sequence = self.sequence
        tokens = sequence.tokens[sequence.computed : sequence.computed + self.known]
        tokens.extend(self.draft)
        return Chunk(sequence.slot, sequence.computed, tokens, self.outputs, sequence.media)


def plan(group: list[Sequence], limits: Limits, pace: Pace, streams: int) -> list[Share]:
    """Streams come first. Prompts get what is left of the budget, the shortest first.

    `streams` also counts those that wait for their turn.
    """
    if media := group[0].media:
        return [Share(group[0], media.cells)]
    shares = []
    tokens, outputs = limits.step_tokens, limits.step_outputs

    def give(sequence: Sequence, at_most: int) -> None:
        nonlocal tokens, outputs
        known = min(at_most, sequence.gap)
        if known > 1:
            stops = (*sequence.pauses, *(span.start for span in sequence.job.spans))
            pauses = (stop - sequence.computed for stop in stops)
            known = min([known, *(ahead for ahead in pauses if ahead > 0)])
        if sequence.scoring:
            known = min(known, outputs)
        if known > 0 and outputs > 0:
            shares.append(Share(sequence, known))
            tokens -= known
            outputs -= shares[-1].outputs

    prompts = [sequence for sequence in group if not sequence.streaming]
    if streaming := [sequence for sequence in group if sequence.streaming]:
        # Forced text may neither crowd out the others nor make a step longer than a prompt would.
        room = min(tokens, pace.prompt_tokens(0)) // (2 if prompts else 1)
        fits = sum(sequence.gap for sequence in streaming) <= room
        for sequence in streaming:
            give(sequence, min(tokens, room if fits else max(1, room // len(streaming))))
    if prompts:
        oldest = prompts[0]
        tokens = min(tokens, pace.prompt_tokens(max(streams, limits.step_tokens - tokens)))
        if oldest.job.background:
            tokens = min(tokens, pace.background_tokens())
        # Held back for the oldest, so that a flow of short prompts cannot starve a long one.
        reserve = tokens // 4
        for sequence in sorted(prompts, key=lambda sequence: sequence.gap):
            if sequence is oldest:
                reserve = 0
            give(sequence, tokens - reserve)
    return shares
