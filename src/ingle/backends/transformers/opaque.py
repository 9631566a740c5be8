"""The runner for models with a cache of their own kind, which can only be used as a whole."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal, TypeAlias

import numpy as np
import torch

from ingle.backends.transformers.network import TorchNetwork
from ingle.engine.media import Span
from ingle.engine.runner import Adapter, Chunk, Limits, Logits, Snapshot

Feed: TypeAlias = Literal["chunk", "token", "all"]

_SAMPLE_TOKENS = 16


class OpaqueRunner:
    """Computes one sequence at a time, and keeps nothing for later ones.

    `feed` says what the model is given once a sequence has begun: the new tokens at once, the new
    tokens one by one, or the whole sequence again, if it has no cache that works.
    """

    def __init__(self, network: TorchNetwork, limits: Limits, *, feed: Feed) -> None:
        self._network = network
        self._feed = feed
        self._caches: dict[int, Any] = {}
        self._tokens: dict[int, tuple[int, ...]] = {}
        self.limits = replace(limits, rollback=0, reusable=False)

    @property
    def footprint(self) -> tuple[int, int]:
        """The bytes of state for a cell, and for a slot."""
        sizes = []
        for start in (0, _SAMPLE_TOKENS):
            self.forward([Chunk(0, start, [0] * _SAMPLE_TOKENS, 0)])
            sizes.append(sum(tensor.nbytes for tensor in _tensors_in(self._caches[0], set())))
        self.drop(0)
        growth = max(0, sizes[1] - sizes[0])
        return growth // _SAMPLE_TOKENS, max(0, sizes[0] - growth)

    def bind(self, slot: int, adapter: Adapter | None, spans: Sequence[Span]) -> None:
        self._network.bind(slot, adapter, spans)

    def forward(self, chunks: Sequence[Chunk]) -> list[Logits]:
        return [np.concatenate([self._run(part) for part in self._parts(one)]) for one in chunks]

    def _parts(self, chunk: Chunk) -> Iterator[Chunk]:
        self._tokens[chunk.slot] = (*self._tokens.get(chunk.slot, ()), *chunk.tokens)
        if self._feed == "chunk" or not chunk.start or chunk.media:
            yield chunk
        elif self._feed == "all":
            yield Chunk(chunk.slot, 0, self._tokens[chunk.slot], chunk.outputs)
        else:
            for index, token in enumerate(chunk.tokens):
                wanted = index >= len(chunk.tokens) - chunk.outputs
                yield Chunk(chunk.slot, chunk.start + index, [token], int(wanted))

    def _run(self, chunk: Chunk) -> Logits:
        cache = self._caches[chunk.slot] if chunk.start else None
        logits: Logits
        (logits,), self._caches[chunk.slot] = self._network.compute([chunk], cache)
        return logits

    def drop(self, slot: int) -> None:
        self._caches.pop(slot, None)
        self._tokens.pop(slot, None)
        self._network.bind(slot)

    def can_fork(self, slot: int, length: int) -> bool:
        return length == len(self._tokens.get(slot, ()))

    trim = can_fork

    @torch.inference_mode()
    def fork(self, source: int, target: int, length: int) -> None:
        self._caches[target] = copy.deepcopy(self._caches.get(source))
        self._tokens[target] = self._tokens.get(source, ())

    def save(self, slot: int, start: int, end: int) -> Snapshot:
        raise NotImplementedError("this state is not reusable")

    def restore(self, slot: int, block: Snapshot, start: int, end: int) -> bool:
        return False

    def save_checkpoint(self, slot: int) -> Snapshot:
        raise NotImplementedError("this state is not reusable")

    def restore_checkpoint(self, slot: int, checkpoint: Snapshot) -> bool:
        return False


def _tensors_in(value: object, seen: set[int]) -> Iterator[torch.Tensor]:
    if id(value) in seen:
        return
    seen.add(id(value))
    if isinstance(value, torch.Tensor):
        yield value
        return
    parts = value if isinstance(value, list | tuple | dict) else getattr(value, "__dict__", {})
    for member in parts.values() if isinstance(parts, dict) else parts:
        yield from _tensors_in(member, seen)
