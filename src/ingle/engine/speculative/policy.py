"""Adds to a step those draft tokens that are likely to save more time than they cost."""

import logging
from collections import Counter, deque
from collections.abc import Callable, Container
from functools import partial
from statistics import median_low

from ingle.engine.batching import ScheduledSequence
from ingle.engine.cost_model import CostModel
from ingle.engine.runner import Limits
from ingle.engine.sequence import Sequence
from ingle.engine.speculative.acceptance import Guess
from ingle.engine.speculative.draft_model import LANES, DraftModel, Record
from ingle.engine.speculative.ngram import NgramDrafter, NgramHistory

log = logging.getLogger(__name__)

_MARGIN = 1.2  # the drafts that look best tend to be those whose chances were overrated
_PROBE_STEPS = 1024  # costs and odds are measured only in use, so a refusal must not last for good
_BEATS_A_MODEL = 0.7
_ASSUMED_REPLY_TOKENS = 256  # until some have ended
_TYPICAL_DRAFT = 7


class SpeculationPolicy:
    def __init__(self, cost_model: CostModel, limits: Limits, clock: Callable[[], float]) -> None:
        self.models: dict[str, DraftModel] = {}
        """By the names that jobs give."""
        self._cost_model = cost_model
        self._limits = limits
        self._clock = clock
        self._memory = NgramHistory()
        self._lookups: dict[Sequence, NgramDrafter] = {}
        self._reply_lengths: deque[int] = deque(maxlen=5)
        self._refusals: Counter[str | None] = Counter()
        """Steps in a row without guesses, by draft model. None counts those of any source."""

    def extend(self, batch: list[ScheduledSequence], spare_cells: int) -> None:
        # A prompt's tokens are sure to be needed, and so are a better use of the step.
        if not batch or not all(scheduled.sequence.decoding for scheduled in batch):
            return
        if len(batch) > 1 and not self._limits.rolls_back_in_company:
            return
        known = sum(scheduled.known for scheduled in batch)
        room = min(self._limits.step_tokens - known, self._limits.step_outputs - len(batch))
        each = min(min(room, spare_cells) // len(batch), self._limits.rollback)

        drafts: dict[Sequence, list[Guess]] = {scheduled.sequence: [] for scheduled in batch}
        for_models: dict[str, dict[Sequence, int]] = {}
        for scheduled in batch:
            sequence = scheduled.sequence
            limit = min(each, sequence.job.draft_tokens, sequence.remaining - 1)
            # Amid forced tokens, a right guess mostly names what would be forced anyway.
            if limit <= 0 or sequence.gap > 1:
                continue
            if sequence not in self._lookups:
                self._lookups[sequence] = NgramDrafter(sequence, self._memory)
            draft = drafts[sequence] = self._lookups[sequence].propose(limit)
            model = None if sequence.job.spans else sequence.job.draft_model  # it cannot see
            if model and not (draft and draft[0].chance >= _BEATS_A_MODEL):
                for_models.setdefault(model, {})[sequence] = limit
        for name, limits in for_models.items():
            drafts |= self._ask_model(name, limits, len(batch), known)

        ranked = [(guess, scheduled) for scheduled in batch for guess in drafts[scheduled.sequence]]
        # The sort is stable and chances fall along a draft, so each draft stays in its order.
        ranked.sort(key=lambda pair: -pair[0].chance)
        if chances := [guess.chance for guess, _ in ranked]:
            for guess, scheduled in ranked[: self._count(chances, len(batch), known)]:
                scheduled.draft += (guess.token,)

    def release(self, sequence: Sequence) -> None:
        if self._lookups.pop(sequence, None) and sequence.ended and sequence.job.keep:
            self._memory.remember(sequence)
        if sequence.ended and sequence.job.draft_model:
            self._reply_lengths.append(sequence.generated)
        for model in list(self.models.values()):  # another thread may be adding one
            model.release(sequence)

    def erase(self, tags: Container[str]) -> None:
        self._memory.erase(tags)
        for model in list(self.models.values()):
            model.erase(tags)

    def _is_probe_due(self, source: str | None, pays: bool) -> bool:
        self._refusals[source] = 0 if pays else self._refusals[source] + 1
        return not pays and self._refusals[source] % _PROBE_STEPS == 0

    def _gains(
        self, chances: list[float], decodes: int, known: int, guess_cost: float = 0
    ) -> dict[int, float]:
        """For each number of these guesses, a step's tokens a second over those with none."""
        factor, gains = self._cost_model.factor, {}
        change = partial(self._cost_model.change_factor, plain=known)
        expected, redoing, reached = 0.0, 0.0, 1.0
        for count, chance in enumerate(chances, 1):
            expected += chance
            cost = factor(known + count)
            if not self._limits.rolls_back_in_part:
                # If this is the first wrong guess, the next step has all before it to do again.
                redoing += (reached - chance) * (cost - factor(known))
                reached = chance
            cost += redoing + count * guess_cost + change(known + count)
            gains[count] = (decodes + expected) / cost / (decodes / (factor(known) + change(known)))
        return gains

    def _count(self, chances: list[float], decodes: int, known: int) -> int:
        """How many guesses to run, of some with these chances, the likeliest first."""
        gains = self._gains(chances, decodes, known)
        best = max(gains, key=gains.__getitem__)
        pays = gains[best] > _MARGIN
        if self._is_probe_due(None, pays):
            return sum(chance >= 0.5 for chance in chances)
        return best if pays else 0

    def _model_gain(
        self, model: DraftModel, limits: dict[Sequence, int], decodes: int, known: int
    ) -> float:
        """If it drafts for these, over the rest of their replies, and first has to catch up."""
        record, cost_model = model.record, self._cost_model
        lengths = sorted(length for limit in limits.values() for length in range(1, limit + 1))
        chances = [record.hit_rate**length for length in lengths]
        guess_cost = record.step_seconds / cost_model.step_seconds / len(limits)
        gain = max(self._gains(chances, decodes, known, guess_cost).values())
        usual = median_low(self._reply_lengths or [_ASSUMED_REPLY_TOKENS])
        ahead = min(min(s.remaining, max(s.generated, usual - s.generated)) for s in limits)
        plain_seconds = ahead * cost_model.step_seconds * cost_model.factor(known)
        catching_up = sum(map(model.lag, limits)) * record.token_seconds
        return plain_seconds / (plain_seconds / gain + catching_up)

    def _ask_model(
        self, name: str, limits: dict[Sequence, int], decodes: int, known: int
    ) -> dict[Sequence, list[Guess]]:
        model, cost_model = self.models.get(name), self._cost_model
        if model is None or not cost_model.step_seconds:
            return {}
        nearest = sorted(limits, key=model.lag)[:LANES]
        while nearest:
            limits = {sequence: limits[sequence] for sequence in nearest}
            if self._model_gain(model, limits, decodes, known) > _MARGIN:
                break
            nearest.pop()
        if self._is_probe_due(name, bool(nearest)):
            model.record = Record()
        if not nearest:
            return {}
        # One more guess costs a step of the small model and a place in the large one's.
        checking = (
            cost_model.factor(known + _TYPICAL_DRAFT) - cost_model.factor(known)
        ) / _TYPICAL_DRAFT
        least_chance = checking + model.record.step_seconds / cost_model.step_seconds
        try:
            drafts = model.propose(limits, least_chance, self._clock)
        except Exception:
            log.exception("The draft model %s failed, and is no longer used.", name)
            self.models.pop(name, None)
            return {}
        return {sequence: draft for sequence, draft in drafts.items() if draft}
