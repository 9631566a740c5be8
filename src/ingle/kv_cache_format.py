"""The names and files of the prefix cache. The server needs them too, to erase without a model.

A file has a header, the tokens, the snapshot, and the block's uses.

A block that a tagged request made lists each use: a request's tag, and the position up to which
it needs the block. So the block can be cut back to what the others need when a tag is erased.
Only a model can split a snapshot, so whoever needs just the start of such a block saves that
beside it, as a stem. A block that lists no use was made without a tag, and only expires.
"""

import os
import re
import struct
from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import xxhash

FORMAT_VERSION = 2
_MAGIC = b"INGLEKV\0"
# magic, version, start, token count, snapshot bytes, the checksums of tokens and of snapshot
HEADER = struct.Struct("<8sIIIQQQ")
TOKEN_BYTES = 4
_MOST_TOKENS = 2**16
_STEM = "-stem"
_USE = re.compile(rb"<(\w*) (\d+)>")


class Damaged(Exception):
    """The file is not this entry in this format."""


@dataclass(frozen=True, slots=True)
class Head:
    start: int
    tokens: bytes
    snapshot_bytes: int
    checksum: int

    @property
    def uses_offset(self) -> int:
        return HEADER.size + len(self.tokens) + self.snapshot_bytes

    def packed(self, name: str) -> bytes:
        sizes = self.start, len(self.tokens) // TOKEN_BYTES, self.snapshot_bytes
        sums = _head_sum(name, self.start, self.tokens), self.checksum
        return HEADER.pack(_MAGIC, FORMAT_VERSION, *sizes, *sums) + self.tokens


def checkpoint_name(block: str, position: int) -> str:
    return f"{block}-{position}"


def stem_name(block: str, position: int) -> str:
    return f"{block}-{position}{_STEM}"


def block_of(name: str) -> str:
    """The entry itself, or the block in which a checkpoint or a stem lies."""
    return name.partition("-")[0]


def checkpoint_position(name: str) -> int | None:
    position = name.partition("-")[2]
    return int(position) if position.isdecimal() else None


def use(tag: str, end: int) -> bytes:
    """One with no tag is never erased."""
    return f"<{tag} {end}>".encode()


def other_uses(uses: bytes | bytearray, tags: Container[str]) -> tuple[bytes, int]:
    """The uses that are not of these tags, and how far they reach."""
    others = [found for found in _USE.finditer(uses) if found[1].decode() not in tags]
    return b"".join(found[0] for found in others), max((int(f[2]) for f in others), default=0)


def read_head(file: BinaryIO, name: str) -> Head:
    header = file.read(HEADER.size)
    if len(header) < HEADER.size:
        raise Damaged("it is cut off")
    magic, version, start, count, size, head_sum, checksum = HEADER.unpack(header)
    if (magic, version) != (_MAGIC, FORMAT_VERSION):
        raise Damaged("it has another format")
    least = HEADER.size + count * TOKEN_BYTES + size
    if not 0 < count <= _MOST_TOKENS or os.fstat(file.fileno()).st_size < least:
        raise Damaged("its size is wrong")
    tokens = file.read(count * TOKEN_BYTES)
    if _head_sum(name, start, tokens) != head_sum:
        raise Damaged("it holds another entry")
    return Head(start, tokens, size, checksum)


def read_uses(path: Path) -> tuple[Head, bytes]:
    with path.open("rb", buffering=0) as file:
        head = read_head(file, path.name)
        file.seek(head.uses_offset)
        return head, file.read()


def write_uses(path: Path, uses: bytes, offset: int | None = None) -> None:
    """In place of all from `offset` on, or else after the others. The file keeps its age."""
    status = path.stat()
    with open(path, "ab", opener=lambda name, flags: os.open(name, flags & ~os.O_CREAT)) as file:
        if offset is not None:
            file.truncate(offset)
        file.write(uses)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def _head_sum(name: str, start: int, tokens: bytes) -> int:
    # The name stands for model, salt and prefix, so a file from elsewhere never passes.
    name = block_of(name) if name.endswith(_STEM) else name  # a stem may take its block's place
    return xxhash.xxh3_64_intdigest(f"{name}:{start}:".encode() + tokens)
