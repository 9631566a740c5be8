"""The unit that both tiers of the cache hold, and its file."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import xxhash

from ingle.engine.runner import Snapshot
from ingle.engine.tokens import Tokens, pack
from ingle.kv_cache_format import HEADER, Damaged, Head, block_of, read_head
from ingle.stored_files import write_atomically


@dataclass(frozen=True, slots=True)
class CacheEntry:
    """A block of state for a range of tokens, or a checkpoint at the end of that range.

    A block's name is a hash of the prefix up to and including its first piece. A checkpoint is
    named after the block that it lies in, and its position. So is a stem, a block's shorter copy.
    """

    name: str
    start: int
    tokens: Tokens
    snapshot: Snapshot
    uses: bytearray = field(default_factory=bytearray)
    """Who needs how much of a block that can be erased. See `kv_cache_format`."""

    @property
    def end(self) -> int:
        return self.start + len(self.tokens)

    @property
    def size(self) -> int:
        return len(self.snapshot) + len(self.tokens) * self.tokens.itemsize


def is_block(name: str) -> bool:
    return block_of(name) == name


def file_size(entry: CacheEntry) -> int:
    return HEADER.size + entry.size


def write_entry(path: Path, entry: CacheEntry) -> None:
    """Readers see the whole file or none. One that a power cut tore fails its checksum."""
    checksum = xxhash.xxh3_64_intdigest(entry.snapshot)
    head = Head(entry.start, entry.tokens.tobytes(), len(entry.snapshot), checksum)
    write_atomically(path, head.packed(entry.name), entry.snapshot, entry.uses)


def read_tokens(path: Path) -> Tokens:
    with path.open("rb", buffering=0) as file:
        return pack(read_head(file, path.name).tokens)


def read_entry(path: Path) -> CacheEntry:
    with path.open("rb") as file:
        head = read_head(file, path.name)
        snapshot = np.empty(head.snapshot_bytes, np.uint8).data  # not zeroed, and on huge pages
        file.readinto(snapshot)
        uses = bytearray(file.read())
    if xxhash.xxh3_64_intdigest(snapshot) != head.checksum:
        raise Damaged("its checksum is wrong")
    return CacheEntry(path.name, head.start, pack(head.tokens), snapshot, uses)
