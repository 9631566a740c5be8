"""Finds, restores and stores prefixes across the RAM and disk tiers."""

import logging
import time
from dataclasses import dataclass

from ingle.engine.cache.checkpoints import Checkpoint, Checkpoints, Lineage
from ingle.engine.cache.disk import DiskTier
from ingle.engine.cache.entry import Entry, checkpoint_name, checkpoint_position, is_checkpoint
from ingle.engine.cache.links import ROOT, Link, Names
from ingle.engine.cache.ram import ON_DISK, RamTier, Standing
from ingle.engine.runner import BLOCK_TOKENS, Runner
from ingle.engine.sequence import Realm
from ingle.engine.tokens import Tokens, common_prefix
from ingle.types import CacheReport

log = logging.getLogger(__name__)

_GROWTH_BETWEEN_WALKS = 2
"""A whole walk renews a prefix and replaces lost blocks. One for each store would be quadratic."""
_CHECKPOINTS_AT_EXIT = 16


@dataclass(frozen=True, slots=True)
class Hit:
    tokens: Tokens
    links: list[Link]
    """The blocks to restore, then the checkpoint if the model needs one."""
    path: list[Link]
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

    names: Names
    last: Link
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
    def ram_bytes(self) -> int:
        return self._ram.size

    def find(self, realm: Realm, tokens: Tokens, *, background: bool = False) -> Hit:
        """The longest prefix of `tokens` at which a sequence can resume."""
        links = path = self._walk(Names(self._key, realm, tokens), tokens, len(tokens))
        if self._runner.limits.needs_checkpoints:
            links = self._back_to_checkpoint(path, tokens)
        return Hit(tokens, links, path, self.checkpoints.lineage(path, background=background))

    def restore(self, hit: Hit, slot: int, start: int) -> CacheReport | None:
        """Bring a slot that holds `start` tokens to the hit's end. None if an entry was bad."""
        from_disk = 0
        # Taken first, because what is read from disk may evict them.
        in_ram = [self._ram.get(link.name) for link in hit.links]
        for link, entry in zip(hit.links, in_ram, strict=True):
            checkpoint = is_checkpoint(link.name)
            if link.end <= start and not checkpoint:
                continue
            first = max(start, link.start)
            if entry is None and self._disk and (entry := self._disk.get(link.name)):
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
        # A template's first few tokens match in any block, and say nothing for the rest of it.
        is_whole = self._runner.limits.needs_checkpoints
        links = [
            link for link in hit.links if is_whole or link.end < hit.length or self._half_used(link)
        ]
        for link in links:
            if is_checkpoint(link.name):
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
        realm: Realm,
        tokens: Tokens,
        length: int,
        slot: int,
        lineage: Lineage,
        checkpoint: Checkpoint | None = None,
        after: Bookmark | None = None,
    ) -> Bookmark | None:
        """Keep what is new of the slot's state up to `length`. A checkpoint is taken as it is."""
        if not length or not (self._ram.enabled or self._disk):
            return None
        links: list[Link] = []
        if after and not checkpoint and length < after.walked * _GROWTH_BETWEEN_WALKS:
            names, walked = after.names, after.walked
            links = self._walk(names, tokens, length, after.last)
        if not links:
            names, walked = Names(self._key, realm, tokens), length
            links = self._walk(names, tokens, length)
        is_kept = self._add_blocks(names, links, tokens, length, slot, lineage)
        if is_kept and checkpoint:
            last = links[-1]
            name, covered = checkpoint_name(last.name, length), tokens[last.start : length]
            if self._tokens(name) != covered:
                entry = Entry(name, last.start, covered, self._runner.save_checkpoint(slot))
                self.checkpoints.add(entry, links, checkpoint, lineage)
        if self._disk:
            self._disk.touch([link.name for link in links], reused=False)
        return Bookmark(names, links[-1], walked) if is_kept else None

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

    def _add_blocks(
        self,
        names: Names,
        links: list[Link],
        tokens: Tokens,
        length: int,
        slot: int,
        lineage: Lineage,
    ) -> bool:
        """Extend `links` to `length`. False if no tier would keep a block."""
        last, disk = links[-1] if links else ROOT, self._disk
        while (start := last.end) < length:
            # Aligned ends let blocks that were stored at different times fit together.
            end = min(length, (start // BLOCK_TOKENS + 1) * BLOCK_TOKENS)
            last = Link(names.at(start), last.name, start, end)
            entry = Entry(last.name, start, tokens[start:end], self._runner.save(slot, start, end))
            self.checkpoints.measure_block(entry)
            on_disk = disk is not None and disk.offer(entry, last.parent, reused=lineage.returning)
            if not (self._ram.add(entry, last.parent, self._standing(on_disk=on_disk)) or on_disk):
                return False
            links.append(last)
        return True

    def _standing(self, *, on_disk: bool) -> Standing | None:
        """Where a model needs checkpoints, a block is worth only what those after it are.

        And as it is written once, and they anew for each turn, RAM is better spent on them.
        """
        if not self._runner.limits.needs_checkpoints:
            return None
        return ON_DISK if on_disk and self._disk and self._disk.is_sound else Standing(1)

    def _walk(self, names: Names, tokens: Tokens, length: int, first: Link = ROOT) -> list[Link]:
        links: list[Link] = []
        position, parent = first.start, first.parent
        while position < length:
            name = names.at(position)
            held = self._tokens(name)
            wanted = tokens[position : min(length, position + BLOCK_TOKENS)]
            matched = common_prefix(held, wanted) if held else 0
            if not matched:
                break
            links.append(Link(name, parent, position, position + matched))
            position, parent = position + matched, name
        return links

    def _back_to_checkpoint(self, links: list[Link], tokens: Tokens) -> list[Link]:
        for index in reversed(range(len(links))):
            block = links[index]
            names = self._ram.checkpoints(block.name)
            if self._disk:
                names = names | self._disk.checkpoints(block.name)
            for end in sorted((checkpoint_position(name) or 0 for name in names), reverse=True):
                name = checkpoint_name(block.name, end)
                if end <= block.end and self._tokens(name) == tokens[block.start : end]:
                    part = Link(block.name, block.parent, block.start, end)
                    return [*links[:index], part, Link(name, block.name, block.start, end)]
        return []

    def _half_used(self, link: Link) -> bool:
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


def _matches(held: Tokens, link: Link, tokens: Tokens) -> bool:
    return held[: link.end - link.start] == tokens[link.start : link.end]
