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
_HEADER = struct.Struct("<8sIIIQ16s")  # magic, version, start, tokens, snapshot bytes, checksum


class Damaged(Exception):
    """The file is not this entry in this format."""


def file_size(entry: Entry) -> int:
    return _HEADER.size + entry.size


def write_entry(path: Path, entry: Entry) -> None:
    """Readers see the whole file or none. One that a power cut tore fails its checksum."""
    sizes = entry.start, len(entry.tokens), len(entry.snapshot)
    descriptor, partial = tempfile.mkstemp(suffix=PARTIAL_SUFFIX, dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(_HEADER.pack(_MAGIC, FORMAT_VERSION, *sizes, _checksum(entry)))
            file.write(entry.tokens)
            file.write(entry.snapshot)
        Path(partial).replace(path)
    except OSError:
        Path(partial).unlink(missing_ok=True)
        raise


def read_tokens(path: Path) -> Tokens:
    """The tokens alone, which only `read_entry` can vouch for."""
    with path.open("rb", buffering=0) as file:
        return _read_head(file)[1]


def read_entry(path: Path) -> Entry:
    with path.open("rb") as file:
        start, tokens, size, checksum = _read_head(file)
        snapshot = np.empty(size, np.uint8).data  # not zeroed, and on huge pages
        file.readinto(snapshot)
    entry = Entry(path.name, start, tokens, snapshot)
    if _checksum(entry) != checksum:
        raise Damaged("its checksum is wrong")
    return entry


def _read_head(file: BinaryIO) -> tuple[int, Tokens, int, bytes]:
    header = file.read(_HEADER.size)
    if len(header) < _HEADER.size:
        raise Damaged("it is cut off")
    magic, version, start, count, size, checksum = _HEADER.unpack(header)
    if (magic, version) != (_MAGIC, FORMAT_VERSION):
        raise Damaged("it has another format")
    token_bytes = count * pack().itemsize
    expected = _HEADER.size + token_bytes + size
    if not 0 < count <= BLOCK_TOKENS or os.fstat(file.fileno()).st_size != expected:
        raise Damaged("its size is wrong")
    return start, pack(file.read(token_bytes)), size, checksum


def _checksum(entry: Entry) -> bytes:
    # The name stands for model, salt and prefix, so a file from elsewhere never passes.
    digest = xxhash.xxh3_128(f"{entry.name}:{entry.start}:{len(entry.tokens)}:".encode())
    digest.update(entry.tokens)
    digest.update(entry.snapshot)
    return digest.digest()
