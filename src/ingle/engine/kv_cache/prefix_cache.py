"""Finds, restores and stores prefixes across the RAM and disk tiers."""

import logging
import math
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Set
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any

from ingle.engine.kv_cache.block_hashes import ROOT, BlockHashes, BlockMatch
from ingle.engine.kv_cache.checkpoints import Checkpoint, Checkpoints, Lineage
from ingle.engine.kv_cache.disk import DiskTier
from ingle.engine.kv_cache.entry import CacheEntry, is_block
from ingle.engine.kv_cache.namespace import CacheNamespace
from ingle.engine.kv_cache.ram import ON_DISK, RamTier, Retention
from ingle.engine.runner import BLOCK_TOKENS, Runner
from ingle.engine.tokens import Tokens, common_prefix
from ingle.kv_cache_format import (
    block_of,
    checkpoint_name,
    checkpoint_position,
    other_uses,
    stem_name,
    use,
)
from ingle.types import CacheReport

log = logging.getLogger(__name__)

_GROWTH_BETWEEN_WALKS = 2
"""A whole walk renews a prefix and replaces lost blocks. One for each store would be quadratic."""
_CHECKPOINTS_AT_EXIT = 16
_READ_AHEAD = 3  # entries
_MOST_USE_BYTES = 2**16  # a thousand tags; a block that more requests share is nobody's own


@dataclass(frozen=True, slots=True)
class Hit:
    tokens: Tokens
    links: list[BlockMatch]
    """The blocks to restore, then the checkpoint if the model needs one."""
    path: list[BlockMatch]
    """All blocks that match, which may go on beyond the last checkpoint."""
    lineage: Lineage

    @property
    def length(self) -> int:
        return self.links[-1].end if self.links else 0

    @property
    def known(self) -> int:
        return self.path[-1].end if self.path else 0


@dataclass(frozen=True, slots=True)
class Bookmark:
    """Where a store ended. It serves once, for more of the same array of tokens."""

    names: BlockHashes
    last: BlockMatch
    walked: int
    """How many tokens there were at the last whole walk."""


class PrefixCache:
    def __init__(self, runner: Runner, key: str, ram: RamTier, disk: DiskTier | None) -> None:
        """`key` stands for everything but the tokens that the runner's state depends on."""
        self._runner = runner
        self._key = key
        self._ram = ram
        self._disk = disk
        self.checkpoints = Checkpoints(ram, disk)

    @property
    def is_on(self) -> bool:
        return self._ram.budget > 0 or self._disk is not None

    @property
    def ram_bytes(self) -> int:
        return self._ram.size

    def find(
        self,
        namespace: CacheNamespace,
        tokens: Tokens,
        limit: int | None = None,
        *,
        background: bool = False,
    ) -> Hit:
        """The longest prefix of `tokens` at which a sequence can resume, up to `limit`."""
        names = BlockHashes(self._key, namespace, tokens)
        length = len(tokens) if limit is None else limit
        links = path = self._walk(names, length)
        last = path[-1] if path else ROOT
        # Only for reading. If a store went this way, it would show whose guess it had met.
        if last.end < length:
            ends = namespace.open_ends(tokens, last.end)
            path += filter(None, [self._next_link(names, length, last, ends)])
        tokens = tokens[:length]
        if self._runner.limits.needs_checkpoints:
            links = self._back_to_checkpoint(path, tokens)
        return Hit(tokens, links, path, self.checkpoints.lineage(path, background=background))

    def restore(
        self, hit: Hit, slot: int, start: int
    ) -> Generator[Future[Any] | None, None, CacheReport | None]:
        """Bring a slot that holds `start` tokens to the hit's end. None if an entry was bad.

        It pauses before each entry, and gives the read that it waits for, if any.
        """
        from_disk, disk = 0, self._disk
        links = [link for link in hit.links if link.end > start or not is_block(link.name)]
        # Taken first, because what is read from disk may evict them.
        in_ram = {link.name: self._ram.get(link.name) for link in links}
        unread = deque(name for name, entry in in_ram.items() if entry is None)
        reads: deque[Future[CacheEntry | None]] = deque()
        for link in links:
            checkpoint, first = not is_block(link.name), max(start, link.start)
            entry = in_ram.pop(link.name)
            while disk and unread and len(reads) < _READ_AHEAD:
                reads.append(disk.read(unread.popleft()))
            yield None
            while entry is None and reads and not reads[0].done():
                yield reads[0]
            if entry is None and reads and (entry := reads.popleft().result()):
                if checkpoint:
                    self.checkpoints.restored(entry, link.parent)
                else:
                    self.checkpoints.measure_block(entry)
                    from_disk += link.end - first
                self._ram.add(entry, link.parent, self._standing(on_disk=hit.lineage.returning))
            # Another server may have replaced the file since the walk.
            if entry is None or not _matches(entry.tokens, link, hit.tokens):
                restored = False
            elif checkpoint:
                restored = self._runner.restore_checkpoint(slot, entry.snapshot)
            else:
                restored = self._runner.restore(slot, entry.snapshot, first, link.end)
            if not restored:
                log.warning("A cache entry could not be restored, and is dropped.")
                self._forget(link.name)
                return None
        return CacheReport(ram=hit.length - start - from_disk, disk=from_disk)

    def credit(self, hit: Hit, *, restored: bool) -> None:
        """Note that a prefix was reused, which also earns it a place on disk."""
        links = [link for link in hit.links if link.end < hit.length or self._is_in_use(link)]
        for link in links:
            if not is_block(link.name):
                self.checkpoints.credit(hit.path, link, counts=restored)
            elif entry := self._ram.get(link.name):
                on_disk = self._disk is not None and (
                    self._disk.holds(link.name) or self._disk.offer(entry, link.parent, reused=True)
                )
                # What many prompts share stays in RAM, or each would read it anew.
                standing = self._standing(on_disk=on_disk and hit.lineage.returning)
                self._ram.credit(link.name, standing)
        if self._disk and links:
            self._disk.touch([link.name for link in links], reused=True)

    def store(
        self,
        namespace: CacheNamespace,
        tag: str,
        lineage: Lineage,
        tokens: Tokens,
        length: int,
        slot: int,
        checkpoint: Checkpoint | None = None,
        after: Bookmark | None = None,
        most_blocks: float = math.inf,
    ) -> Bookmark | None:
        """Keep what is new of the slot's state up to `length`. A checkpoint is taken as it is."""
        if not length or not self.is_on:
            return None
        links: list[BlockMatch] = []
        if after and not checkpoint and length < after.walked * _GROWTH_BETWEEN_WALKS:
            names, walked = after.names, after.walked
            links = self._walk(names, length, after.last)
        if not links:
            names, walked = BlockHashes(self._key, namespace, tokens), length
            links = self._walk(names, length)
        for link in links:
            self._note_use(link, tokens, slot, tag)
        last: BlockMatch | None = links[-1] if links else ROOT
        most_blocks += len(links)
        while last and last.end < length and len(links) < most_blocks:
            if last := self._add_block(names, last, length, slot, tag, lineage.returning):
                links.append(last)
        if last and checkpoint:
            name, covered = checkpoint_name(last.name, length), tokens[last.start : length]
            if self._tokens(name) != covered:
                entry = CacheEntry(name, last.start, covered, self._runner.save_checkpoint(slot))
                self.checkpoints.add(entry, links, checkpoint, lineage)
        if self._disk:
            self._disk.touch([link.name for link in links], reused=False)
        return Bookmark(names, last, walked) if last else None

    def erase(self, tags: Set[str], done: Callable[[], None]) -> None:
        """Take out of RAM what only these requests used. The server does the same to the files.

        `done` is called, perhaps on another thread, once no earlier entry waits to be written.
        """
        for entry in sorted(self._ram.entries(), key=lambda entry: not is_block(entry.name)):
            if entry.uses:
                self._cut_back(entry, tags)
            elif not is_block(entry.name):
                block = self._tokens(block_of(entry.name))
                if block is None or block[: len(entry.tokens)] != entry.tokens:
                    self._ram.remove(entry.name)
        if self._disk:
            self._disk.after_writes(done)
        else:
            done()

    def clear_ram(self) -> None:
        for entry in self._ram.entries():
            self._ram.remove(entry.name)

    def flush(self, timeout: float) -> None:
        """Before the process ends: write what waits, and the best checkpoints that only RAM has."""
        deadline = time.monotonic() + timeout
        if not self._disk or not self._disk.flush(timeout):
            return
        for name in self._ram.best_checkpoints(_CHECKPOINTS_AT_EXIT):
            for entry, parent in self._ram.ancestry(name, until=self._disk.holds):
                if not self._disk.offer(entry, parent, reused=True):
                    break
                if not self._disk.flush(max(0, deadline - time.monotonic())):
                    return

    def _add_block(
        self, names: BlockHashes, last: BlockMatch, length: int, slot: int, tag: str, reused: bool
    ) -> BlockMatch | None:
        """The one that follows `last`. None if no tier would keep it."""
        namespace, tokens, start = names.namespace, names.tokens, last.end
        # Aligned ends let blocks that were stored at different times fit together.
        end = min(length, (start // BLOCK_TOKENS + 1) * BLOCK_TOKENS)
        end = cut if (cut := namespace.last_cut(tokens, end)) > start else end
        link = BlockMatch(names.at(start, namespace.next_cut(tokens, start)), last.name, start, end)
        snapshot, uses = self._runner.save(slot, start, end), use(tag, end) if tag else b""
        entry = CacheEntry(link.name, start, tokens[start:end], snapshot, bytearray(uses))
        self.checkpoints.measure_block(entry)
        return link if self._keep(entry, link.parent, reused=reused) else None

    def _keep(self, entry: CacheEntry, parent: str, *, reused: bool) -> bool:
        on_disk = self._disk is not None and self._disk.offer(entry, parent, reused=reused)
        return self._ram.add(entry, parent, self._standing(on_disk=on_disk)) or on_disk

    def _note_use(self, link: BlockMatch, tokens: Tokens, slot: int, tag: str) -> None:
        """So that erasing another request leaves what this one needs."""
        block, disk = self._ram.get(link.name), self._disk
        uses = block.uses if block else disk and disk.uses(link.name)
        if not uses or not (held := self._tokens(link.name)):
            return
        end = link.start + len(held)
        if use("", end) in uses or use(tag, end) in uses:
            return
        if (own := use(tag if len(uses) < _MOST_USE_BYTES else "", link.end)) not in uses:
            if block:
                block.uses.extend(own)
            if disk:
                disk.add_use(link.name, own)
        name, needed = stem_name(link.name, link.end), tokens[link.start : link.end]
        if link.end < end and self._tokens(name) != needed:
            snapshot = self._runner.save(slot, link.start, link.end)
            self._keep(CacheEntry(name, link.start, needed, snapshot), link.name, reused=True)
        elif link.end < end:
            self._ram.credit(name, self._standing(on_disk=False))
            if disk:
                disk.touch([name], reused=True)

    def _cut_back(self, block: CacheEntry, tags: Set[str]) -> None:
        block.uses[:], reach = other_uses(block.uses, tags)
        if reach >= block.end:
            return
        if stem := self._ram.get(stem_name(block.name, reach)):
            self._ram.remove(stem.name)
            self._ram.exchange(replace(stem, name=block.name, uses=block.uses))
        else:
            self._ram.remove(block.name)

    def _standing(self, *, on_disk: bool) -> Retention | None:
        """Where a model needs checkpoints, a block is worth only what those after it are.

        And as it is written once, and they anew for each turn, RAM is better spent on them.
        """
        if not self._runner.limits.needs_checkpoints:
            return None
        return ON_DISK if on_disk and self._disk and self._disk.is_sound else Retention(1)

    def _walk(self, names: BlockHashes, length: int, first: BlockMatch = ROOT) -> list[BlockMatch]:
        links: list[BlockMatch] = []
        last: BlockMatch | None = BlockMatch(first.parent, "", first.start, first.start)
        while last and last.end < length:
            ends = names.namespace.piece_ends(names.tokens, last.end)
            if last := self._next_link(names, length, last, ends):
                links.append(last)
        return links

    def _next_link(
        self, names: BlockHashes, length: int, last: BlockMatch, piece_ends: Iterable[int]
    ) -> BlockMatch | None:
        tokens, start = names.tokens, last.end
        for piece_end in piece_ends:
            if held := self._tokens(name := names.at(start, piece_end)):
                # The tokens beyond `length` count too, for they may complete a piece.
                end = start + common_prefix(held, tokens[start : start + BLOCK_TOKENS])
                end = names.namespace.last_cut(tokens, end) if end > piece_end else end
                return BlockMatch(name, last.name, start, min(end, length)) if end > start else None
        return None

    def _back_to_checkpoint(self, links: list[BlockMatch], tokens: Tokens) -> list[BlockMatch]:
        for index in reversed(range(len(links))):
            block = links[index]
            names = self._ram.checkpoints(block.name)
            if self._disk:
                names = names | self._disk.checkpoints(block.name)
            for end in sorted((checkpoint_position(name) or 0 for name in names), reverse=True):
                name = checkpoint_name(block.name, end)
                if end <= block.end and self._tokens(name) == tokens[block.start : end]:
                    part = BlockMatch(block.name, block.parent, block.start, end)
                    return [*links[:index], part, BlockMatch(name, block.name, block.start, end)]
        return []

    def _is_in_use(self, link: BlockMatch) -> bool:
        """A template's first few tokens match in any block, and say nothing for the rest of it."""
        if self._runner.limits.needs_checkpoints:
            return True
        held = self._tokens(link.name)
        return held is not None and link.end - link.start >= min(len(held) / 2, 32)

    def _tokens(self, name: str) -> Tokens | None:
        if entry := self._ram.get(name):
            return entry.tokens
        return self._disk.tokens(name) if self._disk else None

    def _forget(self, name: str) -> None:
        self._ram.remove(name)
        if self._disk:
            self._disk.remove(name)


def _matches(held: Tokens, link: BlockMatch, tokens: Tokens) -> bool:
    return held[: link.end - link.start] == tokens[link.start : link.end]
