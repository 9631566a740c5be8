"""Adds to a step those draft tokens that are likely to save more time than they cost."""

import logging
from collections.abc import Callable

from ingle.engine.drafts.lookup import Lookup, Memory
from ingle.engine.drafts.model import LANES, DraftModel
from ingle.engine.drafts.odds import Guess
from ingle.engine.pace import Pace
from ingle.engine.planning import Share
from ingle.engine.runner import Limits
from ingle.engine.sequence import Sequence

log = logging.getLogger(__name__)

_MARGIN = 1.2  # the drafts that look best tend to be those whose chances were overrated
_MARGIN_IN_DEBT = 1.5
_ALLOWED_LOSS = 0.015
_ADVANCE_STEPS = 256
_RETRY_STEPS = 256
_MOST_CREDIT_STEPS = 64
_BEATS_A_MODEL = 0.7
_ASSUMED_MODEL_SHARE = 0.25  # of a step, for a draft model's step or token, until that is measured


def worthwhile(drafts: list[list[Guess]], known: int, pace: Pace, margin: float) -> list[int]:
    """How much of each stream's draft gives the step the most tokens a second."""
    ranked = sorted(
        ((guess.chance, stream) for stream, draft in enumerate(drafts) for guess in draft),
        reverse=True,
    )
    expected = float(len(drafts))
    best_rate, best_count = margin * expected / pace.factor(known), 0
    for count, (chance, _) in enumerate(ranked, 1):
        expected += chance
        if (rate := expected / pace.factor(known + count)) > best_rate:
            best_rate, best_count = rate, count
    lengths = [0] * len(drafts)
    for _, stream in ranked[:best_count]:
        lengths[stream] += 1
    return lengths


class Drafting:
    def __init__(self, pace: Pace, limits: Limits, clock: Callable[[], float]) -> None:
        self.models: dict[str, DraftModel] = {}
        """By the names that jobs give."""
        self._pace = pace
        self._limits = limits
        self._clock = clock
        self._memory = Memory()
        self._lookups: dict[Sequence, Lookup] = {}
        self._credit = 0.0
        """Seconds that drafts may lose: what they saved, and a little of the streams' steps."""
        self._model_step_seconds = self._model_token_seconds = 0.0
        self._declined_steps = 0

    def extend(self, shares: list[Share], spare_cells: int) -> None:
        # A prompt's tokens are sure to be needed, and so are a better use of the step.
        if not shares or not all(share.sequence.streaming for share in shares):
            return
        if len(shares) > 1 and not self._limits.rolls_back_in_company:
            return
        known = sum(share.known for share in shares)
        room = min(self._limits.step_tokens - known, self._limits.step_outputs - len(shares))
        each = min(min(room, spare_cells) // len(shares), self._limits.rollback)

        drafts: dict[Sequence, list[Guess]] = {share.sequence: [] for share in shares}
        for_models: dict[str, dict[Sequence, int]] = {}
        for share in shares:
            sequence = share.sequence
            limit = min(each, sequence.job.draft_tokens, sequence.remaining - 1)
            # Amid forced tokens, a right guess mostly names what would be forced anyway.
            if limit <= 0 or sequence.gap > 1:
                continue
            if sequence not in self._lookups:
                self._lookups[sequence] = Lookup(sequence, self._memory)
            draft = drafts[sequence] = self._lookups[sequence].propose(limit)
            model = None if sequence.job.spans else sequence.job.draft_model  # it cannot see
            if model and not (draft and draft[0].chance >= _BEATS_A_MODEL):
                for_models.setdefault(model, {})[sequence] = limit
        solvent = self._allowance(shares) >= 0
        for name, limits in for_models.items():
            drafts |= self._ask_model(name, limits, known, self._allowance(shares))

        if any(drafts.values()):
            lengths = self._lengths(list(drafts.values()), known, solvent)
            for share, length in zip(shares, lengths, strict=True):
                share.draft = tuple(guess.token for guess in drafts[share.sequence][:length])

    def account(self, shares: list[Share], accepted: int, seconds: float) -> None:
        """Book a finished step: the time that its drafts saved or lost."""
        if not any(share.sequence in self._lookups for share in shares):
            return
        self._credit += _ALLOWED_LOSS * seconds
        if drafted := sum(len(share.draft) for share in shares):
            known = sum(share.known for share in shares)
            undrafted = seconds * self._pace.factor(known) / self._pace.factor(known + drafted)
            self._credit += undrafted * (1 + accepted / len(shares)) - seconds
        if bound := _MOST_CREDIT_STEPS * self._pace.step_seconds:
            self._credit = min(max(self._credit, -bound), bound)

    def release(self, sequence: Sequence) -> None:
        if self._lookups.pop(sequence, None) and sequence.ended and sequence.job.keep:
            self._memory.remember(sequence)
        if not self._lookups:
            # Debts last. Savings do not, or a later reply could lose all that earlier ones gained.
            self._credit = min(self._credit, 0)
        for model in list(self.models.values()):  # another thread may be adding one
            model.release(sequence)

    def _allowance(self, shares: list[Share]) -> float:
        # The steps still to come are lent against, or a draft model might never catch up.
        ahead = min(max(share.sequence.remaining for share in shares), _ADVANCE_STEPS)
        return self._credit + _ALLOWED_LOSS * ahead * self._pace.step_seconds

    def _lengths(self, drafts: list[list[Guess]], known: int, solvent: bool) -> list[int]:
        lengths = worthwhile(drafts, known, self._pace, _MARGIN if solvent else _MARGIN_IN_DEBT)
        self._declined_steps = 0 if any(lengths) else self._declined_steps + 1
        if self._declined_steps < _RETRY_STEPS:
            return lengths
        # A size is measured only when it runs, so one slow step must not rule it out for good.
        self._declined_steps = 0
        return [sum(guess.chance >= 0.5 for guess in draft) for draft in drafts]

    def _ask_model(
        self, name: str, limits: dict[Sequence, int], known: int, allowance: float
    ) -> dict[Sequence, list[Guess]]:
        model, pace = self.models.get(name), self._pace
        if model is None or not pace.step_seconds:
            return {}
        assumed = _ASSUMED_MODEL_SHARE * pace.step_seconds
        affordable = int(allowance / (self._model_token_seconds or assumed))
        if affordable < min(len(limits), LANES):
            return {}
        # One more guess costs a step of the small model and a place in the large one's.
        checking = (pace.factor(known + 7) - pace.factor(known)) / 7
        step_seconds = self._model_step_seconds or assumed
        least_chance = checking + step_seconds / pace.step_seconds
        started, steps, tokens = self._clock(), model.steps, model.tokens
        try:
            drafts = model.propose(limits, least_chance, affordable)
        except Exception:
            log.exception("The draft model %s failed, and is no longer used.", name)
            self.models.pop(name, None)
            return {}
        seconds = self._clock() - started
        self._credit -= seconds
        if model.tokens > tokens:
            # Bounded, so that one slow step does not make it unaffordable for good.
            self._model_token_seconds = min(seconds / (model.tokens - tokens), pace.step_seconds)
        if any(drafts.values()):
            each = seconds / (model.steps - steps)
            self._model_step_seconds = step_seconds + 0.1 * (each - step_seconds)
        return {sequence: draft for sequence, draft in drafts.items() if draft}
