"""Drafts from a small model with the same vocabulary."""

import threading
from collections.abc import Callable, Container
from dataclasses import dataclass, field

import numpy as np

from ingle.engine.kv_cache.namespace import CacheNamespace
from ingle.engine.runner import Chunk, Logits, PoolFull, Runner
from ingle.engine.sampling.logprobs import log_softmax
from ingle.engine.sequence import Sequence
from ingle.engine.speculative.acceptance import AcceptanceRates, Guess
from ingle.engine.tokens import Tokens, common_prefix, pack

LANES = 4
"""Sequences that it drafts for at once. A larger batch has little to gain from drafts."""
SLOTS = 2 * LANES
_CATCH_UP_TOKENS = 32
_PRIORS = (0.2, 0.4, 0.55, 0.7, 0.9)  # by the small model's own confidence, in fifths
_FADING = 0.99


@dataclass(slots=True)
class Record:
    """How a draft model has done of late. A new record is hopeful, so that the model gets tried."""

    hits: float = 3.5
    guesses: float = 4
    step_seconds: float = 0
    """For one guess."""
    token_seconds: float = 0
    """For a token that it catches up with."""

    @property
    def hit_rate(self) -> float:
        return self.hits / self.guesses

    def score(self, right: bool) -> None:
        self.hits, self.guesses = _FADING * self.hits + right, _FADING * self.guesses + 1


@dataclass(eq=False, slots=True)
class _Lane:
    """A slot that follows a sequence. Guesses go to a fork of it, so it never rolls back."""

    slot: int
    sequence: Sequence | None = None
    namespace: CacheNamespace | None = None
    tag: str = ""
    tokens: Tokens = field(default_factory=pack)
    guesses: list[tuple[int, int]] = field(default_factory=list)
    """The last guesses and their kinds, to be scored against what came."""


class DraftModel:
    def __init__(self, runner: Runner, own_vocabulary: int, target_vocabulary: int) -> None:
        """The vocabularies may differ in their padding."""
        self._runner = runner
        self._own_vocabulary = own_vocabulary
        self._target_vocabulary = target_vocabulary
        self._lanes = [_Lane(slot) for slot in range(min(LANES, runner.limits.slots // 2))]
        self._odds = AcceptanceRates(_PRIORS, learning_rate=0.05)
        self._steps = self._tokens = 0
        self.record = Record()
        self._lock = threading.Lock()

    def close(self) -> None:
        """From any thread. It uses its runner no more, and its sequences go on without it."""
        with self._lock:
            self._lanes = []

    def lag(self, sequence: Sequence) -> int:
        """How many of a sequence's tokens it has yet to compute."""
        own = self._own_lane(sequence)
        known = len(own.tokens) if own else max(self._free_lanes(sequence).values(), default=0)
        return len(sequence.tokens) - known

    def propose(
        self, limits: dict[Sequence, int], least_chance: float, clock: Callable[[], float]
    ) -> dict[Sequence, list[Guess]]:
        """Draft for those that it has caught up with, and catch up a little with the others."""
        fitting = (s for s in limits if len(s.tokens) + limits[s] <= self._runner.limits.cells)
        drafts: dict[Sequence, list[Guess]] = {sequence: [] for sequence in limits}

        def branches(rows: dict[_Lane, Logits]) -> dict[_Lane, Chunk]:
            chunks = {}
            for lane, row in rows.items():
                sequence, draft = lanes[lane], drafts[lanes[lane]]
                token, chance = self._guess(lane, sequence, row)
                draft.append(Guess(token, chance * (draft[-1].chance if draft else 1)))
                if len(draft) < limits[sequence] and draft[-1].chance >= least_chance:
                    chunks[lane] = self._branch(lane, draft)
            return chunks

        with self._lock:
            lanes = {lane: sequence for sequence in fitting if (lane := self._lane(sequence))}
            started, self._steps, self._tokens = clock(), 0, 0
            try:
                rows = self._catch_up(lanes)
                while rows:
                    rows = self._forward(branches(rows))
            except PoolFull:
                for lane in self._lanes:
                    self._clear(lane)
            for lane in lanes:
                self._runner.drop(lane.slot + len(self._lanes))
        seconds, record = clock() - started, self.record
        if any(drafts.values()):
            # Slowly, since the step in which it catches up may be a long one.
            record.step_seconds += 0.1 * (seconds / self._steps - record.step_seconds)
        elif self._tokens:
            record.token_seconds = seconds / self._tokens
        return drafts

    def release(self, sequence: Sequence) -> None:
        """The lane's state stays, for the conversation's next turn."""
        with self._lock:
            if lane := self._own_lane(sequence):
                lane.sequence, lane.guesses = None, []
                if not sequence.job.keep:
                    self._clear(lane)

    def erase(self, tags: Container[str]) -> None:
        with self._lock:
            for lane in self._lanes:
                if lane.sequence is None and lane.tag in tags:
                    self._clear(lane)

    def _own_lane(self, sequence: Sequence) -> _Lane | None:
        return next((lane for lane in self._lanes if lane.sequence is sequence), None)

    def _lane(self, sequence: Sequence) -> _Lane | None:
        if own := self._own_lane(sequence):
            return own
        if not (shared := self._free_lanes(sequence)):
            return None
        best = max(shared, key=lambda lane: shared[lane])
        for lane, length in shared.items():
            resumes = lane is best and length and self._runner.can_fork(lane.slot, length)
            if resumes and self._runner.trim(lane.slot, length):
                del lane.tokens[length:]
            else:
                self._clear(lane)  # idle cells slow every step
        best.sequence, best.namespace, best.tag = sequence, sequence.job.namespace, sequence.job.tag
        return best

    def _free_lanes(self, sequence: Sequence) -> dict[_Lane, int]:
        """With the tokens that each shares with the sequence."""
        namespace, tokens = sequence.job.namespace, sequence.tokens[:-1]
        return {
            lane: namespace.last_cut(tokens, common_prefix(lane.tokens, tokens))
            * (lane.namespace == namespace)
            for lane in self._lanes
            if lane.sequence is None
        }

    def _catch_up(self, lanes: dict[_Lane, Sequence]) -> dict[_Lane, Logits]:
        chunks = {}
        most = min(_CATCH_UP_TOKENS, self._runner.limits.step_tokens // max(len(lanes), 1))
        for lane, sequence in lanes.items():
            start = len(lane.tokens)
            added = sequence.tokens[start : start + most]
            for (guess, kind), token in zip(lane.guesses, added, strict=False):
                self._odds.learn(kind, guess == token)
                self.record.score(guess == token)
                if guess != token:
                    break
            if added:
                lane.guesses = []
                lane.tokens.extend(added)
                known = [min(token, self._own_vocabulary - 1) for token in added]
                chunks[lane] = Chunk(lane.slot, start, known, int(lane.tokens == sequence.tokens))
        return self._forward(chunks)

    def _guess(self, lane: _Lane, sequence: Sequence, row: Logits) -> tuple[int, float]:
        """Add a guess to the lane, and give it with its chance of being right."""
        logits = np.full(self._target_vocabulary, -np.inf, np.float32)
        logits[: len(row)] = row[: len(logits)]
        logprobs = log_softmax(logits)
        # The target's own sampler and noise: both models then tend to make the same draw.
        context = sequence.tokens + pack(token for token, _ in lane.guesses)
        token = sequence.job.sampler.pick(logits, context)
        kind = min(int(np.exp(logprobs[token]) * len(_PRIORS)), len(_PRIORS) - 1)
        lane.guesses.append((token, kind))
        return token, self._odds.rates[kind]

    def _branch(self, lane: _Lane, draft: list[Guess]) -> Chunk:
        slot = lane.slot + len(self._lanes)
        if len(draft) == 1:
            self._runner.fork(lane.slot, slot, len(lane.tokens))
        return Chunk(slot, len(lane.tokens) + len(draft) - 1, [draft[-1].token], 1)

    def _forward(self, chunks: dict[_Lane, Chunk]) -> dict[_Lane, Logits]:
        if not chunks:
            return {}
        self._steps += 1
        self._tokens += sum(len(chunk.tokens) for chunk in chunks.values())
        logits = self._runner.forward(list(chunks.values()))
        return {lane: rows[0] for lane, rows in zip(chunks, logits, strict=True) if len(rows)}

    def _clear(self, lane: _Lane) -> None:
        self._runner.drop(lane.slot)
        lane.tokens, lane.guesses = pack(), []
