"""Decides which checkpoints stay, how they rank in RAM, and which are worth writing to disk.

A checkpoint is as large as the blocks of thousands of tokens, and each turn of a chat brings new
ones. So only one of a chat's ranks high: that from which its next turn is likely to resume. The few
that serve an edit or another reply are spares, which go first. The rest are deleted.
"""

import math
from collections import OrderedDict
from dataclasses import dataclass, field
from enum import Enum, auto

from ingle.engine.kv_cache.block_hashes import BlockMatch
from ingle.engine.kv_cache.disk import DiskTier
from ingle.engine.kv_cache.entry import CacheEntry
from ingle.engine.kv_cache.ram import ON_DISK, SPARE, RamTier, Retention
from ingle.kv_cache_format import checkpoint_name, checkpoint_position

NEAR = 16  # tokens; a shorter way back is cheaper to compute than to store
_LEAST_SPACING = 1024
_MOST_WEIGHT = 8192  # or a model with next to no blocks would never get a checkpoint
_REMEMBERED_BLOCKS = 4096
_REMEMBERED_SEQUELS = 16
_HITS_OF_A_FORK = 2
# A turn stores up to four, so with these, chats that just fit in RAM all get their next turn.
_FIRST_TURN_HEAD_START, _CHAT_HEAD_START = 2, 5
# Of the disk's write allowance, so that checkpoints leave some for blocks:
_ROUTINE_SHARE = 0.5
_RESCUE_SHARE = 0.75


class Kind(Enum):
    FORK = auto()
    """Where prompts part, as after a system message. No single chat retires it."""
    QUESTION = auto()
    """The end of a prompt. A template that drops reasoning comes back here after a tool loop."""
    PROMPT = auto()
    """The end of a prompt within such a loop, or where work was interrupted."""
    REPLY = auto()
    FORESEEN = auto()
    """The end of a reply as the next prompt is expected to have it."""
    WAYPOINT = auto()


_REPLIES = Kind.REPLY, Kind.FORESEEN


@dataclass(frozen=True, slots=True)
class Lineage:
    """How a prompt stands to earlier requests."""

    follows: Kind | None = None
    """The last end of a prompt or reply that it holds. Its next turn will probably do the same."""
    forks: bool = True
    """Where it leaves the known text, others may too. That is not so within a reply."""

    @property
    def returning(self) -> bool:
        return self.follows is not None


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """What a checkpoint is taken for."""

    kind: Kind
    spare: bool = False
    keep_from: int = 0
    """The chat's earlier checkpoints are retired, but for those needed to resume from here on."""


@dataclass(eq=False, slots=True)
class _Record:
    """Outlasts the eviction of its checkpoint, to tell a chat that returns from a new prompt."""

    block: str
    position: int
    kind: Kind
    lineage: Lineage
    spare: bool = False
    is_runner_up: bool = False
    """A spare of a first turn, after which it is still open where the next will resume."""
    own_tokens: int = 0
    """Those since the last fork."""
    hits: int = 0
    sequels: list["_Record"] = field(default_factory=list)
    """The ends of this prompt's replies, and of the latest steps of a tool loop that it began."""
    passed_over: bool = False

    @property
    def name(self) -> str:
        return checkpoint_name(self.block, self.position)


class Checkpoints:
    """Each `path` is the blocks that a prompt matches, from its start."""

    def __init__(self, ram: RamTier, disk: DiskTier | None) -> None:
        self._ram = ram
        self._disk = disk
        self._records: OrderedDict[str, dict[int, _Record]] = OrderedDict()
        self._largest = self._block_bytes = self._block_tokens = 0
        ram.on_eviction = self._rescue

    @property
    def weight(self) -> int:
        """The number of tokens whose blocks are as large as one checkpoint."""
        tokens = self._largest * self._block_tokens // max(1, self._block_bytes)
        return min(max(1, tokens), _MOST_WEIGHT)

    @property
    def spacing(self) -> int:
        """Checkpoints so far apart add half to the size of a prefix."""
        return max(_LEAST_SPACING, 2 * self.weight)

    def measure_block(self, block: CacheEntry) -> None:
        self._block_bytes += len(block.snapshot)
        self._block_tokens += len(block.tokens)

    def lineage(self, path: list[BlockMatch], *, background: bool) -> Lineage:
        last = _last_end(self._on(path))
        if last is None:
            return Lineage()
        if background:
            return last.lineage
        reach = max([last.position + NEAR, *(sequel.position for sequel in last.sequels)])
        return Lineage(last.kind, forks=path[-1].end > reach)

    def add(
        self, entry: CacheEntry, path: list[BlockMatch], purpose: Checkpoint, lineage: Lineage
    ) -> None:
        """Keep a new checkpoint at the end of `path`."""
        self._largest = max(self._largest, len(entry.snapshot))
        block, position = path[-1].name, path[-1].end
        earlier = [record for record in self._on(path) if record.position < position]
        fork = max((each.position for each in earlier if each.kind is Kind.FORK), default=0)
        record = _Record(block, position, purpose.kind, lineage, purpose.spare)
        record.own_tokens = position - fork
        prompt = _last_end(earlier) if record.kind in _REPLIES else None
        if record.kind in (Kind.PROMPT, *_REPLIES):
            for start in {prompt, _last_question(earlier)}:
                if start:
                    start.sequels = [*start.sequels, record][-_REMEMBERED_SEQUELS:]
        if prompt:
            record.spare |= not _outranks(record, prompt)
        if not record.spare and record.kind is not Kind.FORK:
            self._supersede(earlier, record, purpose.keep_from)
        if prompt and not lineage.returning and not purpose.spare:
            (record if record.spare else prompt).is_runner_up = True
            self._ram.rate(prompt.name, self._standing(prompt))
        self._remember(record)
        # Whether a reply comes back as it is shows only in the next turn.
        if record.kind not in _REPLIES:
            self._write(entry, record, earlier, reused=lineage.returning)
        if not self._ram.add(entry, block, self._standing(record)):
            self._rescue(entry, block)

    def restored(self, entry: CacheEntry, block: str) -> None:
        """Note one that was read from disk. An earlier process took it, for who knows what."""
        self._largest = max(self._largest, len(entry.snapshot))
        if not self._record(entry.name, block):
            self._remember(_Record(block, entry.end, Kind.FORK, Lineage()))

    def credit(self, path: list[BlockMatch], checkpoint: BlockMatch, *, counts: bool) -> None:
        if record := self._record(checkpoint.name, checkpoint.parent):
            record.spare = False
            record.hits += counts
            if record.hits >= _HITS_OF_A_FORK:
                record.kind = Kind.FORK
            self._remember(record)
            if entry := self._ram.get(record.name):
                earlier = [each for each in self._on(path) if each.position < record.position]
                self._write(entry, record, earlier, reused=True)
            self._ram.rate(record.name, self._standing(record))

    def pass_over(self, path: list[BlockMatch]) -> None:
        """A prompt goes on from `path` with new text, and so not with the replies known there."""
        if (last := _last_end(self._on(path))) and last.sequels:
            for sequel in last.sequels:
                sequel.passed_over = True
                self._demote(sequel)
            last.spare = False
            self._ram.rate(last.name, self._standing(last))

    def _supersede(self, earlier: list[_Record], latest: _Record, keep_from: int) -> None:
        for record in earlier:
            self._demote(record)
        question = _last_question([*earlier, latest]) or latest
        self._ram.rate(question.name, SPARE)  # so that it does not age while its tool loop runs
        if latest.kind is Kind.FORESEEN:
            return  # a guess deletes nothing
        for record in earlier:
            for sequel in record.sequels:
                is_unused = sequel.passed_over or sequel.kind is Kind.FORESEEN
                if is_unused and sequel.kind is not Kind.FORK and sequel not in earlier:
                    self._delete(sequel)
        needed = keep_from, question.position
        in_ram = [each for each in earlier if self._ram.get(each.name)]
        on_disk = [each for each in earlier if self._is_on_disk(each)]
        # Each tier by itself: the disk lags behind, and must do alone after a crash.
        for record in self._surplus(in_ram, needed):
            self._ram.remove(record.name)
        if self._disk:
            for record in self._surplus(on_disk, needed):
                self._disk.retire(record.name)
        for record in self._surplus(earlier, needed):
            if not self._ram.get(record.name) and not self._is_on_disk(record):
                self._delete(record)

    def _surplus(self, records: list[_Record], needed: tuple[int, int]) -> list[_Record]:
        """Those before the first of the `needed` positions, unless they serve one or are spaced."""
        positions = [record.position for record in records]
        serving = {max((at for at in positions if at <= limit), default=0) for limit in needed}
        surplus, previous = [], 0
        for record in records:
            at = record.position
            is_spaced = at - previous >= self.spacing
            if record.kind is Kind.FORK or at > needed[0] or at in serving or is_spaced:
                previous = at
            else:
                surplus.append(record)
        return surplus

    def _write(
        self, entry: CacheEntry, record: _Record, earlier: list[_Record], *, reused: bool
    ) -> None:
        """The fewer tokens it saves for its size, the fuller the write allowance must be."""
        if self._disk and not self._is_on_disk(record):
            written = (each.position for each in reversed(earlier) if self._is_on_disk(each))
            worth = min(1, (record.position - next(written, 0)) / self.weight)
            share = worth * _ROUTINE_SHARE if reused else worth
            self._disk.offer(entry, record.block, reused=reused, share=share)

    def _rescue(self, entry: CacheEntry, block: str) -> None:
        """RAM has no room for an entry. If a chat depends on it, the disk may have."""
        record = self._record(entry.name, block)
        if self._disk and record and not record.spare and not self._is_on_disk(record):
            reused = record.lineage.returning or record.hits > 0
            if reused or record.kind is Kind.FORK:
                self._disk.offer(entry, block, reused=reused, share=_RESCUE_SHARE)

    def _standing(self, record: _Record) -> Retention:
        if record.spare and not record.is_runner_up:
            return SPARE
        is_shared = record.hits >= _HITS_OF_A_FORK
        if not is_shared and self._disk and self._disk.is_sound and self._is_on_disk(record):
            return ON_DISK
        if record.spare:
            return Retention(1)
        use: float = _CHAT_HEAD_START if record.lineage.returning else _FIRST_TURN_HEAD_START
        if record.kind is Kind.FORK:
            use = 1 + 2 * math.log2(1 + record.hits)
        return Retention(use + math.log2(1 + record.own_tokens / self.weight))

    def _demote(self, record: _Record) -> None:
        if (record.is_runner_up or not record.spare) and record.kind is not Kind.FORK:
            record.spare, record.is_runner_up = True, False
            self._ram.rate(record.name, SPARE)

    def _delete(self, record: _Record) -> None:
        in_block = self._records.get(record.block, {})
        if in_block.get(record.position) is record:
            del in_block[record.position]
            if not in_block:
                del self._records[record.block]
            self._ram.remove(record.name)
            if self._disk and self._is_on_disk(record):
                self._disk.retire(record.name)

    def _is_on_disk(self, record: _Record) -> bool:
        return self._disk is not None and self._disk.holds(record.name)

    def _remember(self, record: _Record) -> None:
        self._records.setdefault(record.block, {})[record.position] = record
        self._records.move_to_end(record.block)
        if len(self._records) > _REMEMBERED_BLOCKS:
            self._records.popitem(last=False)

    def _record(self, name: str, block: str) -> _Record | None:
        return self._records.get(block, {}).get(checkpoint_position(name) or 0)

    def _on(self, path: list[BlockMatch]) -> list[_Record]:
        return [
            in_block[position]
            for link in path
            if (in_block := self._records.get(link.name))
            for position in sorted(in_block)
            if position <= link.end
        ]


def _outranks(reply: _Record, prompt: _Record) -> bool:
    """Whether the next turn is better served from a reply's end than from its prompt's."""
    if reply.lineage.follows is None:  # nothing is known yet, so risk the shorter of the two
        return reply.position - prompt.position > prompt.own_tokens
    return reply.lineage.follows in (Kind.REPLY, reply.kind)


def _last_question(records: list[_Record]) -> _Record | None:
    return next((each for each in reversed(records) if each.kind is Kind.QUESTION), None)


def _last_end(records: list[_Record]) -> _Record | None:
    """The last that ends a prompt or a reply, unless prompts part after it."""
    last = next((each for each in reversed(records) if each.kind is not Kind.WAYPOINT), None)
    return last if last and last.kind is not Kind.FORK else None
