"""Decides how many tokens of which sequences go into the next step."""

from dataclasses import dataclass

from ingle.engine.pace import Pace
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
        return Chunk(sequence.slot, sequence.computed, tokens, self.outputs)


def plan(running: list[Sequence], limits: Limits, pace: Pace) -> list[Share]:
    """Streams come first. Prompts get what is left of the budget, the shortest first."""
    running = [sequence for sequence in running if sequence.suspect][:1] or running
    shares = []
    tokens, outputs = limits.step_tokens, limits.step_outputs

    def give(sequence: Sequence, at_most: int) -> None:
        nonlocal tokens, outputs
        pauses = (pause - sequence.computed for pause in sequence.pauses)
        known = min(at_most, sequence.gap, *(ahead for ahead in pauses if ahead > 0))
        if sequence.scoring:
            known = min(known, outputs)
        if known > 0 and outputs > 0:
            shares.append(Share(sequence, known))
            tokens -= known
            outputs -= shares[-1].outputs

    for sequence in running:
        if sequence.streaming:
            give(sequence, tokens)
    if prompts := [sequence for sequence in running if not sequence.streaming]:
        tokens = min(tokens, pace.prompt_tokens(limits.step_tokens - tokens))
        oldest = prompts[0]
        # Held back for the oldest, so that a flow of short prompts cannot starve a long one.
        reserve = tokens // 4
        for sequence in sorted(prompts, key=lambda sequence: sequence.gap):
            if sequence is oldest:
                reserve = 0
            give(sequence, tokens - reserve)
    return shares
