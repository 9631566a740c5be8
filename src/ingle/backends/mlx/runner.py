"""An mlx-lm model as the scheduler's runner."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import mlx.core as mx
import numpy as np

from ingle.backends.mlx.adapters import MlxAdapters
from ingle.backends.mlx.batch import DecodeBatch
from ingle.backends.mlx.caches import Anatomy, Caches, evaluate
from ingle.backends.mlx.snapshots import Snapshots
from ingle.engine.media import Span
from ingle.engine.runner import Adapter, Chunk, Limits, Logits, PoolFull, Snapshot
from ingle.settings import ModelOptions

_LONGEST_DRAFT = 64
_SPARE_ROWS = 8
"""Logits that nobody needs, but that cost less than a second pass through the weights."""


@dataclass(frozen=True, slots=True)
class Size:
    context: int
    slots: int
    capacity: int
    """Tokens that memory holds. Unlike the context, it counts each fork and all padding."""


@dataclass(slots=True)
class _Slot:
    adapter: Adapter | None = None
    length: int = 0
    caches: Caches = field(default_factory=list)
    """Empty while the batch has them."""
    restored: list[list[mx.array]] = field(default_factory=list)
    """Blocks that are yet to be appended. One by one, each would copy all before it."""


class MlxRunner:
    """One-token chunks run as a batch, and longer ones a sequence at a time."""

    def __init__(
        self, model: Any, anatomy: Anatomy, size: Size, options: ModelOptions, state_key: str
    ) -> None:
        self._model = model
        self._anatomy = anatomy
        self._capacity = size.capacity
        self._blocks = Snapshots(f"block {state_key}")
        self._checkpoints = Snapshots(f"checkpoint {state_key}")
        self._slots: defaultdict[int, _Slot] = defaultdict(_Slot)
        self._batch = DecodeBatch()
        self.adapters = MlxAdapters(model)
        self.limits = Limits(
            cells=size.context,
            slots=size.slots,
            step_tokens=max(options.step_tokens, size.slots),
            step_outputs=size.slots + _LONGEST_DRAFT,
            rollback=_LONGEST_DRAFT if anatomy.rolls_back else 0,
            # A draft would take its sequence out of the batch, and cost a pass of its own.
            rolls_back_in_company=False,
            needs_checkpoints=anatomy.needs_checkpoints,
            reusable=anatomy.restores,
        )

    def close(self) -> None:
        del self._model, self._anatomy, self._slots, self._batch, self.adapters
        mx.clear_cache()

    def bind(self, slot: int, adapter: Adapter | None, spans: Sequence[Span]) -> None:
        self._slots[slot].adapter = adapter

    def forward(self, chunks: Sequence[Chunk]) -> list[Logits]:
        lengths = self._lengths_with({c.slot: c.start + len(c.tokens) for c in chunks})
        together = self._batchable(chunks, lengths)
        self.adapters.apply(self._slots[chunks[0].slot].adapter)
        for slot, caches in self._batch.leave(together).items():
            self._slots[slot].caches = caches
        rows = self._step_together(together) if together else {}
        for chunk in chunks:
            if chunk.slot not in together:
                rows[chunk.slot] = self._step_alone(chunk)
            self._slots[chunk.slot].length = lengths[chunk.slot]
        return [rows[chunk.slot][: chunk.outputs] for chunk in chunks]

    def drop(self, slot: int) -> None:
        self._slots.pop(slot, None)
        self._batch.remove(slot)

    def trim(self, slot: int, length: int) -> bool:
        if not self.can_fork(slot, length):
            return False
        state, caches = self._slots[slot], self._caches(slot)
        self._batch.remove(slot)
        self._anatomy.rewind(caches, state.length - length)
        state.caches, state.length = caches, length
        return True

    def can_fork(self, slot: int, length: int) -> bool:
        if not self._anatomy.needs_checkpoints:
            return True
        return self._anatomy.can_rewind(self._caches(slot), self._slots[slot].length - length)

    def fork(self, source: int, target: int, length: int) -> None:
        self._lengths_with({target: length})
        caches = self._anatomy.copy(self._caches(source), self._slots[source].length - length)
        self._slots[target].caches, self._slots[target].length = caches, length

    def save(self, slot: int, start: int, end: int) -> Snapshot:
        block = self._anatomy.block(self._caches(slot), start, end)
        return self._blocks.write([start, end, *block])

    def restore(self, slot: int, block: Snapshot, start: int, end: int) -> bool:
        self._lengths_with({slot: end})
        state = self._slots[slot]
        match self._blocks.read(block):
            case [first, last, *arrays] if first <= start == state.length and end <= last:
                state.restored.append([a[:, :, start - first : end - first] for a in arrays])
                state.length = end
                return True
        return False

    def save_checkpoint(self, slot: int) -> Snapshot:
        checkpoint = self._anatomy.checkpoint(self._caches(slot))
        return self._checkpoints.write([self._slots[slot].length, *checkpoint])

    def restore_checkpoint(self, slot: int, checkpoint: Snapshot) -> bool:
        match self._checkpoints.read(checkpoint):
            case [length, *values] if length == self._slots[slot].length:
                self._anatomy.resume(self._caches(slot), values)
                return True
        return False

    def _caches(self, slot: int) -> Caches:
        """The slot's own, or a copy of its row in the batch."""
        if slot in self._batch.rows:
            return self._batch.row(slot)
        state = self._slots[slot]
        state.caches = state.caches or self._anatomy.empty()
        if state.restored:
            self._anatomy.append(state.caches, state.restored)
            state.restored = []
        return state.caches

    def _lengths_with(self, grown: Mapping[int, int]) -> dict[int, int]:
        lengths = {slot: state.length for slot, state in self._slots.items()} | dict(grown)
        if sum(lengths.values()) > self._capacity:
            raise PoolFull("the sequences' copies of their prefixes fill the memory")
        return lengths

    def _batchable(self, chunks: Sequence[Chunk], lengths: Mapping[int, int]) -> dict[int, int]:
        """Each slot's token. The longest sequences stay out if padding to them would not fit."""
        single = [c for c in chunks if len(c.tokens) == 1 and c.start and self._anatomy.batches]
        single.sort(key=lambda chunk: chunk.start)
        spare = self._capacity - sum(lengths.values())
        while sum(single[-1].start - chunk.start for chunk in single) > spare:
            single.pop()
        return {chunk.slot: chunk.tokens[0] for chunk in single} if len(single) > 1 else {}

    def _step_together(self, tokens: Mapping[int, int]) -> dict[int, Logits]:
        batch = self._batch
        batch.regroup({slot: self._caches(slot) for slot in tokens if slot not in batch.rows})
        slots = [slot for slot in batch.rows if slot is not None]
        for slot in slots:
            self._slots[slot].caches = []
        logits = self._logits([[tokens[slot]] for slot in slots], batch.caches, 1)
        return dict(zip(slots, logits, strict=True))

    def _step_alone(self, chunk: Chunk) -> Logits:
        caches, tokens = self._caches(chunk.slot), list(chunk.tokens)
        unwanted = len(tokens) - chunk.outputs
        if unwanted > _SPARE_ROWS or not chunk.outputs:
            # MLX computes only what is evaluated, so these tokens skip the output layer.
            self._model(mx.array([tokens[:unwanted]]), cache=caches)
            evaluate(caches)
            del tokens[:unwanted]
        if not tokens:
            return np.empty((0, self._anatomy.vocabulary_size), np.float32)
        rows: Logits = self._logits([tokens], caches, chunk.outputs)[0]
        return rows

    def _logits(self, tokens: list[list[int]], caches: Caches, outputs: int) -> Logits:
        logits = self._model(mx.array(tokens), cache=caches)[:, -outputs:].astype(mx.float32)
        evaluate(caches, logits)
        return np.asarray(logits)
