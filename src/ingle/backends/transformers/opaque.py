"""The runner for models with a cache of their own kind, which can only be used as a whole."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from ingle.backends.transformers.network import Network, Pass
from ingle.engine.media import Span
from ingle.engine.runner import Adapter, Chunk, Limits, Logits, Snapshot

_SAMPLE_TOKENS = 16


class OpaqueRunner:
    """Computes one sequence at a time, and keeps nothing for later ones.

    `token_by_token` is for models that expect no more than one token once they have a cache.
    """

    def __init__(self, network: Network, limits: Limits, *, token_by_token: bool) -> None:
        self._network = network
        self._token_by_token = token_by_token
        self._caches: dict[int, Any] = {}
        self._lengths: dict[int, int] = {}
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
        if not (self._token_by_token and chunk.start) or chunk.media:
            yield chunk
            return
        for index, token in enumerate(chunk.tokens):
            wanted = index >= len(chunk.tokens) - chunk.outputs
            yield Chunk(chunk.slot, chunk.start + index, [token], int(wanted))

    def _run(self, chunk: Chunk) -> Logits:
        work = Pass([chunk], self._caches.get(chunk.slot))
        (logits,), self._caches[chunk.slot] = self._network.compute(work)
        self._lengths[chunk.slot] = chunk.start + len(chunk.tokens)
        return logits

    def drop(self, slot: int) -> None:
        self._caches.pop(slot, None)
        self._lengths.pop(slot, None)
        self._network.bind(slot)

    def can_fork(self, slot: int, length: int) -> bool:
        return length == self._lengths.get(slot, 0)

    trim = can_fork

    @torch.inference_mode()
    def fork(self, source: int, target: int, length: int) -> None:
        self._caches[target] = copy.deepcopy(self._caches.get(source))
        self._lengths[target] = length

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
    elif isinstance(value, list | tuple):
        for member in value:
            yield from _tensors_in(member, seen)
    else:
        for member in (
            value if isinstance(value, dict) else getattr(value, "__dict__", {})
        ).values():
            yield from _tensors_in(member, seen)
