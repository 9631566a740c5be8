"""Adds to a step those draft tokens that are likely to save more time than they cost."""

import logging
from collections.abc import Callable
from itertools import accumulate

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
_RISKED_LOSS = 0.013  # beyond the allowed one, should a whole draft be wrong: under 3% together
_ASSUMED_REPLY_TOKENS = 100
_ASSUMED_REPLY_TOKENS_WITH_MODEL = 256  # it must first catch up with the prompt
_NEAR_CERTAIN = 0.9
_RETRY_STEPS = 256
_MOST_CREDIT_STEPS = 64
_BEATS_A_MODEL = 0.7
_ASSUMED_MODEL_SHARE = 0.25  # of a step, for a draft model's step or token, until that is measured


def _gains(chances: list[float], shares: list[Share], pace: Pace) -> dict[int, float]:
    """For each number of these guesses, a step's tokens a second over those with none."""
    streams, known = len(shares), sum(share.known for share in shares)
    plain = streams / pace.factor(known)
    return {
        count: (streams + expected) / pace.factor(known + count) / plain
        for count, expected in enumerate(accumulate(chances), 1)
    }


def _assumed_length(sequence: Sequence) -> int:
    """How long the reply will be. Losses are reckoned against that, or no first draft could run."""
    job = sequence.job
    least = _ASSUMED_REPLY_TOKENS_WITH_MODEL if job.draft_model else _ASSUMED_REPLY_TOKENS
    return min(max(sequence.generated, least), job.max_tokens)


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

        ranked = [(guess, share) for share in shares for guess in drafts[share.sequence]]
        # The sort is stable and chances fall along a draft, so each draft stays in its order.
        ranked.sort(key=lambda pair: -pair[0].chance)
        if chances := [guess.chance for guess, _ in ranked]:
            for guess, share in ranked[: self._count(shares, chances, solvent)]:
                share.draft += (guess.token,)

    def account(self, shares: list[Share], accepted: int, seconds: float) -> None:
        """Book a finished step: the time that its drafts saved or lost."""
        if not any(share.sequence in self._lookups for share in shares):
            return
        self._credit += _ALLOWED_LOSS * seconds
        if drafted := sum(len(share.draft) for share in shares):
            known = sum(share.known for share in shares)
            undrafted = seconds * self._pace.factor(known) / self._pace.factor(known + drafted)
            self._credit += undrafted * (1 + accepted / len(shares)) - seconds
        if most := _MOST_CREDIT_STEPS * self._pace.step_seconds:
            # A deeper debt is mostly a stall of the machine, and would stop drafts for long.
            self._credit = min(max(self._credit, -self._most_debt(shares)), most)

    def release(self, sequence: Sequence) -> None:
        if self._lookups.pop(sequence, None) and sequence.ended and sequence.job.keep:
            self._memory.remember(sequence)
        if not self._lookups:
            # Debts last. Savings do not, or a later reply could lose all that earlier ones gained.
            self._credit = min(self._credit, 0)
        for model in list(self.models.values()):  # another thread may be adding one
            model.release(sequence)

    def _allowance(self, shares: list[Share]) -> float:
        """Seconds that may be spent on trying."""
        return self._credit + self._advance(shares)

    def _advance(self, shares: list[Share]) -> float:
        """The credit that the steps still to come will add."""
        ahead = max(_assumed_length(share.sequence) - share.sequence.generated for share in shares)
        return _ALLOWED_LOSS * ahead * self._plain_seconds(shares)

    def _most_debt(self, shares: list[Share]) -> float:
        length = max(_assumed_length(share.sequence) for share in shares)
        return self._advance(shares) + _RISKED_LOSS * length * self._plain_seconds(shares)

    def _plain_seconds(self, shares: list[Share]) -> float:
        return self._pace.step_seconds * self._pace.factor(len(shares))

    def _riskable(self, shares: list[Share], guesses: int) -> int:
        """How many of these guesses could all be wrong, and the loss still be within bounds."""
        pace, known = self._pace, sum(share.known for share in shares)
        stake = self._credit + self._most_debt(shares)
        most_seconds = pace.step_seconds * pace.factor(known) + stake
        while guesses and pace.step_seconds * pace.factor(known + guesses) > most_seconds:
            guesses -= 1
        return guesses

    def _count(self, shares: list[Share], chances: list[float], solvent: bool) -> int:
        """How many guesses to run, of some with these chances, the likeliest first."""
        gains = _gains(chances, shares, self._pace)
        margin = _MARGIN if solvent else _MARGIN_IN_DEBT
        paying = [count for count, gain in gains.items() if gain > margin]
        most = self._riskable(shares, len(chances))
        if solvent and paying and chances[0] >= _NEAR_CERTAIN:
            # Where only long drafts pay, or seem to, the bound would else rule out all of them.
            most = max(most, paying[0])
        best = max((count for count in paying if count <= most), key=gains.__getitem__, default=0)
        self._declined_steps = 0 if best else self._declined_steps + 1
        if self._declined_steps < _RETRY_STEPS:
            return best
        # A size is measured only when it runs, so one slow step must not rule it out for good.
        self._declined_steps = 0
        return sum(chance >= 0.5 for chance in chances[:most])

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
