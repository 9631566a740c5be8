"""Rank 0's way to open the model, and all ranks together as the runner that the scheduler sees."""

import struct
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

from ingle.backends.contract import Backend, MemoryBudget
from ingle.backends.mlx.opening import load
from ingle.backends.mlx.ranks import terms
from ingle.backends.mlx.ranks.group import RankGroup
from ingle.backends.mlx.ranks.launch import Launch
from ingle.backends.mlx.ranks.orders import FULL, Order, obey
from ingle.backends.mlx.ranks.sharding import divide
from ingle.engine.media import Span
from ingle.engine.runner import Adapter, Chunk, Logits, PoolFull, Runner, Snapshot
from ingle.settings import ModelOptions
from ingle.types import ModelSource


def lead(
    launch: Launch,
    group: RankGroup,
    source: ModelSource,
    options: ModelOptions,
    budget: MemoryBudget,
) -> Backend:
    group.assemble(terms.setup(source, options, launch), options.response_timeout)
    group.tell("load")
    part = load(source, options, budget, partial(divide, launch=launch))
    agreed = terms.settle([terms.offer(part), *(offer for offer, _ in group.answers())])
    group.tell(agreed)
    group.expect_promptness()
    own = terms.adopt(part, agreed).backend(options)
    runner = RankedRunner(own.runner, group)
    return replace(own, runner=runner, state_key=agreed["key"], read_adapter=None)


class RankedRunner:
    """A snapshot holds every rank's part, so that only rank 0 has a cache."""

    def __init__(self, own: Runner, group: RankGroup) -> None:
        self.limits = own.limits
        self._own = own
        self._group = group
        self._lengths = struct.Struct(f"<{group.size}Q")

    def bind(self, slot: int, adapter: Adapter | None, spans: Sequence[Span]) -> None:
        assert adapter is None and not spans, "the backend offers neither"

    def forward(self, chunks: Sequence[Chunk]) -> list[Logits]:
        plain = ([c.slot, c.start, list(c.tokens), c.outputs] for c in chunks)
        logits: list[Logits] = self._order(["forward", *plain])[0][0]
        return logits

    def drop(self, slot: int) -> None:
        self._order(["drop", slot])

    def trim(self, slot: int, length: int) -> bool:
        return self._all(["trim", slot, length])

    def can_fork(self, slot: int, length: int) -> bool:
        return not self.limits.needs_checkpoints or self._all(["can_fork", slot, length])

    def fork(self, source: int, target: int, length: int) -> None:
        self._order(["fork", source, target, length])

    def save(self, slot: int, start: int, end: int) -> Snapshot:
        return self._gather(["save", slot, start, end])

    def restore(self, slot: int, block: Snapshot, start: int, end: int) -> bool:
        return self._scatter(["restore", slot, start, end], block)

    def save_checkpoint(self, slot: int) -> Snapshot:
        return self._gather(["save_checkpoint", slot])

    def restore_checkpoint(self, slot: int, checkpoint: Snapshot) -> bool:
        return self._scatter(["restore_checkpoint", slot], checkpoint)

    def _gather(self, order: Order) -> Snapshot:
        parts = [part for _, part in self._order(order)]
        return b"".join([self._lengths.pack(*map(len, parts)), *parts])

    def _scatter(self, order: Order, snapshot: Snapshot) -> bool:
        view = memoryview(snapshot)
        if len(view) < self._lengths.size:
            return False
        edges = list(accumulate(self._lengths.unpack_from(view), initial=self._lengths.size))
        parts = [view[start:end] for start, end in pairwise(edges)]
        return edges[-1] == len(view) and self._all(order, parts)

    def _all(self, order: Order, parts: Sequence[Snapshot] = ()) -> bool:
        return all(result for result, _ in self._order(order, parts))

    def _order(self, order: Order, parts: Sequence[Snapshot] = ()) -> list[tuple[Any, Snapshot]]:
        """Each rank's answer."""
        self._group.tell(order, parts[1:])
        try:
            own = obey(self._own, order, parts[0] if parts else b"")
        except Exception as error:
            # The others may be waiting in the middle of a pass, and nothing can call them back.
            self._group.give_up(error)
        answers = [own, *self._group.answers()]
        if any(result == FULL for result, _ in answers):
            raise PoolFull("the sequences' copies of their prefixes fill the memory")
        return answers
