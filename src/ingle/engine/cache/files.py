"""An entry as a file: a header, the tokens, the snapshot."""

import os
import struct
import tempfile
from pathlib import Path
from typing import BinaryIO

import numpy as np
import xxhash

from ingle.engine.cache.entry import Entry
from ingle.engine.cache.folder import PARTIAL_SUFFIX
from ingle.engine.runner import BLOCK_TOKENS
from ingle.engine.tokens import Tokens, pack

FORMAT_VERSION = 1
_MAGIC = b"INGLEKV\0"
# magic, version, start, token count, snapshot bytes, the checksums of tokens and of snapshot
_HEADER = struct.Struct("<8sIIIQQQ")


class Damaged(Exception):
    """The file is not this entry in this format."""


def file_size(entry: Entry) -> int:
    return _HEADER.size + entry.size


def write_entry(path: Path, entry: Entry) -> None:
    """Readers see the whole file or none. One that a power cut tore fails its checksum."""
    sizes = entry.start, len(entry.tokens), len(entry.snapshot)
    head_sum = _head_sum(entry.name, entry.start, entry.tokens)
    sums = head_sum, xxhash.xxh3_64_intdigest(entry.snapshot)
    descriptor, partial = tempfile.mkstemp(suffix=PARTIAL_SUFFIX, dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(_HEADER.pack(_MAGIC, FORMAT_VERSION, *sizes, *sums))
            file.write(entry.tokens)
            file.write(entry.snapshot)
        Path(partial).replace(path)
    except OSError:
        Path(partial).unlink(missing_ok=True)
        raise


def read_tokens(path: Path) -> Tokens:
    with path.open("rb", buffering=0) as file:
        return _read_head(file, path.name)[1]


def read_entry(path: Path) -> Entry:
    with path.open("rb") as file:
        start, tokens, size, checksum = _read_head(file, path.name)
        snapshot = np.empty(size, np.uint8).data  # not zeroed, and on huge pages
        file.readinto(snapshot)
    if xxhash.xxh3_64_intdigest(snapshot) != checksum:
        raise Damaged("its checksum is wrong")
    return Entry(path.name, start, tokens, snapshot)


def _read_head(file: BinaryIO, name: str) -> tuple[int, Tokens, int, int]:
    header = file.read(_HEADER.size)
    if len(header) < _HEADER.size:
        raise Damaged("it is cut off")
    magic, version, start, count, size, head_sum, checksum = _HEADER.unpack(header)
    if (magic, version) != (_MAGIC, FORMAT_VERSION):
        raise Damaged("it has another format")
    token_bytes = count * pack().itemsize
    expected = _HEADER.size + token_bytes + size
    if not 0 < count <= BLOCK_TOKENS or os.fstat(file.fileno()).st_size != expected:
        raise Damaged("its size is wrong")
    tokens = pack(file.read(token_bytes))
    if _head_sum(name, start, tokens) != head_sum:
        raise Damaged("it holds another entry")
    return start, tokens, size, checksum


def _head_sum(name: str, start: int, tokens: Tokens) -> int:
    # The name stands for model, salt and prefix, so a file from elsewhere never passes.
    return xxhash.xxh3_64_intdigest(f"{name}:{start}:".encode() + tokens.tobytes())
