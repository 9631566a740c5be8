"""Finds, restores and stores prefixes across the RAM and disk tiers.

A block is named by the hash of the prefix through its first token. A walk compares a prompt with
the block so named, and wherever the two part, even inside the block, hashes on to the next name.
So a prefix is stored once, is matched to the token, and costs the same to find in any size of
cache.
"""

import hashlib
import logging
from dataclasses import dataclass

from ingle.engine.cache.disk import DiskTier
from ingle.engine.cache.entry import Entry, checkpoint_name, checkpoint_position, is_checkpoint
from ingle.engine.cache.ram import RamTier
from ingle.engine.runner import BLOCK_TOKENS, Runner
from ingle.engine.sequence import Realm
from ingle.engine.tokens import Tokens, common_prefix
from ingle.types import CacheReport

log = logging.getLogger(__name__)

_GROWTH_BETWEEN_WALKS = 2
"""A whole walk renews a prefix and replaces lost blocks. One for each store would be quadratic."""


@dataclass(frozen=True, slots=True)
class _Link:
    """An entry, and the range of the prompt that it matches."""

    name: str
    parent: str
    start: int
    end: int


_ROOT = _Link("", "", 0, 0)


@dataclass(frozen=True, slots=True)
class Hit:
    tokens: Tokens
    links: list[_Link]
    """The blocks to restore, then the checkpoint if the model needs one."""
    known: int
    """How far the blocks match, which may be beyond the last checkpoint."""

    @property
    def length(self) -> int:
        return self.links[-1].end if self.links else 0


class _Names:
    """The names of the blocks that could start at ever later positions of `tokens`."""

    def __init__(self, key: str, realm: Realm, tokens: Tokens) -> None:
        self._hash = hashlib.sha256(hashlib.sha256(ascii((key, realm)).encode()).digest())
        self._tokens = tokens
        self._hashed = 0

    def at(self, position: int) -> str:
        self._hash.update(self._tokens[self._hashed : position + 1])
        self._hashed = position + 1
        return self._hash.hexdigest()[:32]


@dataclass(frozen=True, slots=True)
class Bookmark:
    """Where a store ended. It serves once, for more of the same array of tokens."""

    names: _Names
    last: _Link
    walked: int
    """How many tokens there were at the last whole walk."""


class PrefixCache:
    def __init__(self, runner: Runner, key: str, ram: RamTier, disk: DiskTier | None) -> None:
        """`key` stands for everything but the tokens that the runner's state depends on."""
        self._runner = runner
        self._key = key
        self._ram = ram
        self._disk = disk

    @property
    def ram_bytes(self) -> int:
        return self._ram.size

    def find(self, realm: Realm, tokens: Tokens) -> Hit:
        """The longest prefix of `tokens` at which a sequence can resume."""
        links = self._walk(_Names(self._key, realm, tokens), tokens, len(tokens))
        known = links[-1].end if links else 0
        if self._runner.limits.needs_checkpoints:
            links = self._back_to_checkpoint(links, tokens)
        return Hit(tokens, links, known)

    def restore(self, hit: Hit, slot: int, start: int) -> CacheReport | None:
        """Bring a slot that holds `start` tokens to the hit's end. None if an entry was bad."""
        from_disk = 0
        for link in hit.links:
            checkpoint = is_checkpoint(link.name)
            if link.end <= start and not checkpoint:
                continue
            first = max(start, link.start)
            entry = self._ram.get(link.name)
            if entry is None and self._disk and (entry := self._disk.get(link.name)):
                from_disk += 0 if checkpoint else link.end - first
                self._ram.add(entry, link.parent)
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

    def credit(self, hit: Hit) -> None:
        """Note that a prefix was reused, which also earns it a place on disk."""
        # A template's first few tokens match in any block, and say nothing for the rest of it.
        links = [link for link in hit.links if link.end < hit.length or self._half_used(link)]
        for link in links:
            self._ram.credit(link.name)
            entry = self._ram.get(link.name)
            if entry and self._disk and not self._disk.holds(link.name):
                self._disk.offer(entry, link.parent, reused=True)
        if self._disk and links:
            self._disk.touch([link.name for link in links], reused=True)

    def store(
        self,
        realm: Realm,
        tokens: Tokens,
        length: int,
        slot: int,
        *,
        checkpoint: bool,
        after: Bookmark | None = None,
    ) -> Bookmark | None:
        """Keep what is new of the slot's state up to `length`. A checkpoint is taken as it is."""
        if not length or not (self._ram.enabled or self._disk):
            return None
        links: list[_Link] = []
        if after and length < after.walked * _GROWTH_BETWEEN_WALKS:
            names, walked = after.names, after.walked
            links = self._walk(names, tokens, length, after.last)
        if not links:
            names, walked = _Names(self._key, realm, tokens), length
            links = self._walk(names, tokens, length)
        is_kept = self._add_blocks(names, links, tokens, length, slot)
        if is_kept and checkpoint:
            last = links[-1]
            name, covered = checkpoint_name(last.name, length), tokens[last.start : length]
            if self._tokens(name) != covered:
                snapshot = self._runner.save_checkpoint(slot)
                self._add(Entry(name, last.start, covered, snapshot), last.name)
        if self._disk:
            self._disk.touch([link.name for link in links], reused=False)
        return Bookmark(names, links[-1], walked) if is_kept else None

    def flush(self, timeout: float) -> None:
        if self._disk:
            self._disk.flush(timeout)

    def _add_blocks(
        self, names: _Names, links: list[_Link], tokens: Tokens, length: int, slot: int
    ) -> bool:
        """Extend `links` to `length`. False if no tier would keep a block."""
        last = links[-1] if links else _ROOT
        while (start := last.end) < length:
            # Aligned ends let blocks that were stored at different times fit together.
            end = min(length, (start // BLOCK_TOKENS + 1) * BLOCK_TOKENS)
            last = _Link(names.at(start), last.name, start, end)
            snapshot = self._runner.save(slot, start, end)
            if not self._add(Entry(last.name, start, tokens[start:end], snapshot), last.parent):
                return False
            links.append(last)
        return True

    def _walk(
        self, names: _Names, tokens: Tokens, length: int, first: _Link = _ROOT
    ) -> list[_Link]:
        links: list[_Link] = []
        position, parent = first.start, first.parent
        while position < length:
            name = names.at(position)
            held = self._tokens(name)
            wanted = tokens[position : min(length, position + BLOCK_TOKENS)]
            matched = common_prefix(held, wanted) if held else 0
            if not matched:
                break
            links.append(_Link(name, parent, position, position + matched))
            position, parent = position + matched, name
        return links

    def _back_to_checkpoint(self, links: list[_Link], tokens: Tokens) -> list[_Link]:
        for index in reversed(range(len(links))):
            block = links[index]
            names = self._ram.checkpoints(block.name)
            if self._disk:
                names = names | self._disk.checkpoints(block.name)
            for end in sorted((checkpoint_position(name) or 0 for name in names), reverse=True):
                name = checkpoint_name(block.name, end)
                if end <= block.end and self._tokens(name) == tokens[block.start : end]:
                    part = _Link(block.name, block.parent, block.start, end)
                    return [*links[:index], part, _Link(name, block.name, block.start, end)]
        return []

    def _half_used(self, link: _Link) -> bool:
        held = self._tokens(link.name)
        return held is not None and link.end - link.start >= min(len(held) / 2, 32)

    def _tokens(self, name: str) -> Tokens | None:
        if entry := self._ram.get(name):
            return entry.tokens
        return self._disk.tokens(name) if self._disk else None

    def _add(self, entry: Entry, parent: str) -> bool:
        on_disk = self._disk is not None and self._disk.offer(entry, parent, reused=False)
        return self._ram.add(entry, parent) or on_disk

    def _forget(self, name: str) -> None:
        self._ram.remove(name)
        if self._disk:
            self._disk.remove(name)


def _matches(held: Tokens, link: _Link, tokens: Tokens) -> bool:
    return held[: link.end - link.start] == tokens[link.start : link.end]
