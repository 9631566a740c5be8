"""An entry as a file."""

from pathlib import Path

import numpy as np
import xxhash

from ingle.engine.kv_cache.entry import CacheEntry
from ingle.engine.tokens import Tokens, pack
from ingle.kv_cache_format import HEADER, Damaged, Head, read_head
from ingle.stored_files import write_atomically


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
