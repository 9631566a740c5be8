"""A runner whose logits a script decides, and which checks that it is used as the contract says.

Its state is the tokens themselves. So a wrong fork, restore or trim changes what the script sees.
"""

import hashlib
import json
from concurrent.futures import Future
from dataclasses import dataclass
from itertools import count

import numpy as np

from ingle.engine.runner import BLOCK_TOKENS, Limits, PoolFull


def hashed_logits(size):
    """A script in which every token of the history changes all the logits."""

    def script(tokens):
        seed = int.from_bytes(hashlib.blake2b(repr(tokens).encode(), digest_size=8).digest())
        return np.random.default_rng(seed).standard_normal(size, np.float32) * 3

    return script


def certain(token, size):
    logits = np.full(size, -30.0, np.float32)
    logits[token] = 0
    return logits


def _summary(tokens):
    return hash(tuple(tokens))


@dataclass(frozen=True)
class ScriptedAdapter:
    key: str

    def applied(self, script):
        """The script under this adapter."""
        return lambda tokens: np.roll(script(tokens), sum(self.key.encode()))


class ScriptedMedia:
    """Encoded at once, or with `held` when the test resolves `future`."""

    def __init__(self, digest, cells, held=False, unfinished=False):
        self.digest, self.cells, self.unfinished = digest, cells, unfinished
        self.future, self.started = Future(), False
        if not held:
            self.future.set_result(None)

    def encoding(self):
        self.started = True
        return self.future


class ScriptedRunner:
    """With `needs_checkpoints` it is as strict as a recurrent model."""

    def __init__(self, script, before_step=lambda chunks: None, **limits):
        defaults = {"cells": 4096, "slots": 4, "step_tokens": 64, "step_outputs": 32, "rollback": 8}
        self.limits = Limits(**defaults | limits)
        self.script = script
        self.before_step = before_step
        self.steps = []
        self.cells = {}  # by slot: (cell id, token)
        self._summaries = {}  # by slot: stands for the tokens that a recurrent state has taken in
        self._rolled_back = set()
        self._last_chunk = {}
        self._ids = count()
        self._bound = {}

    @property
    def computed(self):
        return sum(len(chunk.tokens) for step in self.steps for chunk in step)

    @property
    def used(self):
        return len({cell for cells in self.cells.values() for cell, _ in cells})

    def tokens(self, slot):
        return [token for _, token in self.cells.get(slot, [])]

    def bind(self, slot, adapter, spans):
        assert not self.cells.get(slot)
        self._bound[slot] = adapter, spans

    def adapter(self, slot):
        return self._bound.get(slot, (None, ()))[0]

    def _adapter_key(self, slot):
        return getattr(self.adapter(slot), "key", None)

    def _check_outside_spans(self, slot, position):
        assert not any(s.start < position < s.end for s in self._bound.get(slot, (None, ()))[1])

    def forward(self, chunks):
        added = sum(len(chunk.tokens) for chunk in chunks)
        if media := chunks[0].media:
            assert len(chunks) == 1 and added == media.cells and media.encoding().done()
        else:
            assert 0 < added <= self.limits.step_tokens
        assert all((token < 0) == bool(media) for chunk in chunks for token in chunk.tokens)
        assert len({self._adapter_key(chunk.slot) for chunk in chunks}) == 1
        assert sum(chunk.outputs for chunk in chunks) <= self.limits.step_outputs
        assert len({chunk.slot for chunk in chunks}) == len(chunks)
        if self.used + added > self.limits.cells:
            raise PoolFull
        self.before_step(chunks)
        self.steps.append(list(chunks))
        return [self._compute(chunk) for chunk in chunks]

    def _compute(self, chunk):
        slot = chunk.slot
        assert 0 <= slot < self.limits.slots
        assert chunk.start == len(self.tokens(slot))
        self._check_outside_spans(slot, chunk.start)
        if self.limits.needs_checkpoints:
            assert self._summaries.get(slot, _summary([])) == _summary(self.tokens(slot))
        self._append(slot, chunk.tokens)
        tokens = self.tokens(slot)
        self._summaries[slot] = _summary(tokens)
        self._rolled_back.discard(slot)
        self._last_chunk[slot] = len(chunk.tokens)
        ends = range(len(tokens) - chunk.outputs + 1, len(tokens) + 1)
        script = adapter.applied(self.script) if (adapter := self.adapter(slot)) else self.script
        return np.array([script(tokens[:end]) for end in ends], np.float32)

    def _append(self, slot, tokens):
        self.cells.setdefault(slot, []).extend((next(self._ids), token) for token in tokens)

    def drop(self, slot):
        self.cells.pop(slot, None)
        self._bound.pop(slot, None)
        self._summaries.pop(slot, None)
        self._rolled_back.discard(slot)

    def trim(self, slot, length):
        back = len(self.cells[slot]) - length
        if back and not self.limits.rolls_back_in_part:
            assert back == self._last_chunk[slot] <= self.limits.rollback + 1
        elif back and self.limits.needs_checkpoints:
            assert back <= min(self.limits.rollback, self._last_chunk[slot] - 1)
        if back and self.limits.needs_checkpoints:
            assert self.limits.rolls_back_in_company or len(self.steps[-1]) == 1
            self._rolled_back.add(slot)
        del self.cells[slot][length:]
        self._summaries[slot] = _summary(self.tokens(slot))
        return True

    def can_fork(self, slot, length):
        at_end = length == len(self.cells[slot]) and slot not in self._rolled_back
        return at_end or not self.limits.needs_checkpoints

    def fork(self, source, target, length):
        assert not self.cells.get(target)
        assert 0 < length <= len(self.cells[source])
        assert self._adapter_key(source) == self._adapter_key(target)
        self._check_outside_spans(target, length)
        self.cells[target] = self.cells[source][:length]
        is_whole = self.can_fork(source, length)
        self._summaries[target] = _summary(self.tokens(target)) if is_whole else None

    def save(self, slot, start, end):
        assert 0 < end - start <= BLOCK_TOKENS
        assert end <= len(self.cells[slot])
        return json.dumps([start, self._adapter_key(slot), self.tokens(slot)[start:end]]).encode()

    def restore(self, slot, block, start, end):
        first, adapter, tokens = json.loads(bytes(block))
        assert adapter == self._adapter_key(slot)
        assert first <= start == len(self.tokens(slot))
        assert start < end <= first + len(tokens)
        self._append(slot, tokens[start - first : end - first])
        assert self.used <= self.limits.cells
        return True

    def save_checkpoint(self, slot):
        return json.dumps(self._summaries[slot]).encode()

    def restore_checkpoint(self, slot, checkpoint):
        self._summaries[slot] = json.loads(bytes(checkpoint))
        return True
