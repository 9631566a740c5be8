"""Decides how many tokens of which sequences go into the next step."""

from collections.abc import Hashable
from dataclasses import dataclass

from ingle.engine.cost_model import CostModel
from ingle.engine.runner import Chunk, Limits
from ingle.engine.sequence import Sequence

_TURN_STEPS = 8  # changing the adapter costs about as much as a step


@dataclass(eq=False, slots=True)
class ScheduledSequence:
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


def plan(
    group: list[Sequence], limits: Limits, cost_model: CostModel, decodes: int
) -> list[ScheduledSequence]:
    """Decodes come first. Prefills get what is left of the budget, the shortest first.

    `decodes` also counts those that wait for their turn.
    """
    if media := group[0].media:
        return [ScheduledSequence(group[0], media.cells)]
    batch = []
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
            batch.append(ScheduledSequence(sequence, known))
            tokens -= known
            outputs -= batch[-1].outputs

    prefills = [sequence for sequence in group if not sequence.decoding]
    if decoding := [sequence for sequence in group if sequence.decoding]:
        # Forced text may neither crowd out the others nor make a step longer than a prompt would.
        room = min(tokens, cost_model.prefill_tokens(0)) // (2 if prefills else 1)
        fits = sum(sequence.gap for sequence in decoding) <= room
        for sequence in decoding:
            give(sequence, min(tokens, room if fits else max(1, room // len(decoding))))
    if prefills:
        oldest = prefills[0]
        tokens = min(tokens, cost_model.prefill_tokens(max(decodes, limits.step_tokens - tokens)))
        if oldest.job.background:
            tokens = min(tokens, cost_model.background_tokens())
        # Held back for the oldest, so that a flow of short prompts cannot starve a long one.
        reserve = tokens // 4
        for sequence in sorted(prefills, key=lambda sequence: sequence.gap):
            if sequence is oldest:
                reserve = 0
            give(sequence, tokens - reserve)
    return batch


def still_holds(ahead: list[ScheduledSequence], running: list[Sequence]) -> bool:
    """Whether a plan of one token each, made before the last step's tokens were known, is right."""
    return len(ahead) == len(running) and all(
        sequence.decoding and sequence.gap == 1 and not sequence.constraint_work
        for sequence in (scheduled.sequence for scheduled in ahead)
    )


class Turns:
    def __init__(self) -> None:
        self._queue: list[Hashable] = []
        """The first is taking its turn."""
        self._steps_left = _TURN_STEPS

    def next_group(self, ready: list[Sequence]) -> list[Sequence]:
        groups: dict[Hashable, list[Sequence]] = {}
        for sequence in ready:
            groups.setdefault(_batch_key(sequence), []).append(sequence)
        if len(groups) == 1:
            self._queue, self._steps_left = list(groups), _TURN_STEPS
            return ready
        queue = [key for key in dict.fromkeys([*self._queue, *groups]) if key in groups]
        if queue[:1] != self._queue[:1]:
            self._steps_left = _TURN_STEPS
        elif self._steps_left <= 0:
            queue, self._steps_left = [*queue[1:], queue[0]], _TURN_STEPS
        self._queue, group = queue, groups[queue[0]]
        # A step with a prompt in it is long enough to be a whole turn.
        self._steps_left -= 1 if all(sequence.decoding for sequence in group) else _TURN_STEPS
        return group


def _batch_key(sequence: Sequence) -> Hashable:
    adapter = sequence.job.adapter
    return sequence if sequence.media else adapter.key if adapter else None
