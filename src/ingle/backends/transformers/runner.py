"""The runner for models whose state is keys and values, recurrent states, or both."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch

from ingle.backends.transformers import attention, snapshots
from ingle.backends.transformers.caches import LoneCache, Recurrence, SharedCache, empty_layers
from ingle.backends.transformers.cells import Cells
from ingle.backends.transformers.network import TorchNetwork
from ingle.engine.media import Span
from ingle.engine.runner import Adapter, Chunk, Limits, Logits, Snapshot


class CellRunner:
    """With `batches`, a step's sequences go through the model together, and else one by one.

    Layers with a window keep all their cells too, so a sequence can resume anywhere.
    """

    def __init__(self, network: TorchNetwork, limits: Limits, *, batches: bool) -> None:
        self._network = network
        self._batches = batches
        self._config = network.model.config.get_text_config(decoder=True)
        self._layers = empty_layers(network.model.config)
        self._cells = Cells(limits.cells, limits.slots)
        self._recurrences: dict[int, Recurrence] = {}
        self._patterns: Recurrence = {}
        # Only a pass tells the shapes of the state.
        self.forward([Chunk(0, 0, [0], 0)])
        self._patterns = self._recurrences[0]
        self.drop(0)
        self.limits = limits
        if self._patterns:
            self.limits = replace(limits, rollback=0, needs_checkpoints=True)

    @property
    def footprint(self) -> tuple[int, int]:
        """The bytes of state for a cell, and for a slot."""
        per_cell = sum(tensor[:, :, :1].nbytes for tensor in self._cells.tensors())
        return per_cell, sum(state.nbytes for state in self._patterns.values())

    def bind(self, slot: int, adapter: Adapter | None, spans: Sequence[Span]) -> None:
        self._network.bind(slot, adapter, spans)

    @torch.inference_mode()
    def forward(self, chunks: Sequence[Chunk]) -> list[Logits]:
        self._cells.require(sum(len(chunk.tokens) for chunk in chunks))
        logits: dict[int, Logits] = {}
        for group, stacked in self._passes(chunks):
            slots = (chunk.slot for chunk in group)
            logits.update(zip(slots, self._run(group, stacked=stacked), strict=True))
        return [logits[chunk.slot] for chunk in chunks]

    def _passes(self, chunks: Sequence[Chunk]) -> Iterator[tuple[Sequence[Chunk], bool]]:
        if self._batches and not self._patterns:
            yield chunks, False
            return
        # A recurrent layer runs along a row, so each sequence needs its own, and all as long.
        streams = [one for one in chunks if self._batches and one.start and len(one.tokens) == 1]
        if streams:
            yield streams, True
        yield from (([chunk], False) for chunk in chunks if chunk not in streams)

    def _run(self, chunks: Sequence[Chunk], *, stacked: bool) -> list[Logits]:
        cells = self._cells
        taken = [cells.append(chunk.slot, chunk.start, len(chunk.tokens)) for chunk in chunks]
        written = self._network.integers(np.concatenate(taken))
        rows = chunks if stacked else chunks[:1]
        recurrences = [self._recurrences.get(chunk.slot, {}) for chunk in rows]
        end = max(chunk.start + len(chunk.tokens) for chunk in chunks)
        state = self._layers, cells, written, recurrences, end
        logits: list[Logits]
        try:
            if self._batches:
                cache: SharedCache | LoneCache = SharedCache(*state)
                with attention.across(cells, chunks, self._config):
                    logits, _ = self._network.compute(chunks, cache, stacked=stacked)
            else:
                cache = LoneCache(self._network.integers(cells.of(chunks[0].slot)), *state)
                logits, _ = self._network.compute(chunks, cache)
        except Exception:
            cells.wipe(written)
            raise
        for row, chunk in enumerate(rows):
            self._recurrences[chunk.slot] = cache.recurrence(row)
        return logits

    def drop(self, slot: int) -> None:
        self._cells.cut(slot, 0)
        self._recurrences.pop(slot, None)
        self._network.bind(slot)

    def trim(self, slot: int, length: int) -> bool:
        possible = self.can_fork(slot, length)
        self._cells.cut(slot, length)
        return possible

    def can_fork(self, slot: int, length: int) -> bool:
        return not self._patterns or length == self._cells.length(slot)

    def fork(self, source: int, target: int, length: int) -> None:
        self._cells.share(source, target, length)
        if self.can_fork(source, length):
            self._recurrences[target] = self._recurrences.get(source, {})

    @torch.inference_mode()
    def save(self, slot: int, start: int, end: int) -> Snapshot:
        cells = self._network.integers(self._cells.of(slot)[start:end])
        states = [tensor.index_select(2, cells) for tensor in self._cells.tensors()]
        return snapshots.pack(start, end, states)

    @torch.inference_mode()
    def restore(self, slot: int, block: Snapshot, start: int, end: int) -> bool:
        saved = snapshots.range_of(block)
        if start not in saved or end - 1 not in saved:
            return False
        tensors = list(self._cells.tensors())
        patterns = [tensor[:, :, :1].expand(-1, -1, len(saved), -1) for tensor in tensors]
        if (states := snapshots.unpack(block, patterns)) is None:
            return False
        cells = self._network.integers(self._cells.append(slot, start, end - start))
        for tensor, state in zip(tensors, states, strict=True):
            tensor.index_copy_(2, cells, state[:, :, start - saved.start : end - saved.start])
        return True

    def save_checkpoint(self, slot: int) -> Snapshot:
        states = [self._recurrences[slot][key] for key in self._patterns]
        return snapshots.pack(0, self._cells.length(slot), states)

    def restore_checkpoint(self, slot: int, checkpoint: Snapshot) -> bool:
        if snapshots.range_of(checkpoint) != range(self._cells.length(slot)):
            return False
        if (states := snapshots.unpack(checkpoint, list(self._patterns.values()))) is None:
            return False
        self._recurrences[slot] = dict(zip(self._patterns, states, strict=True))
        return True
