"""Files that appear whole or not at all, and folders that keep to a budget."""

import math
import os
import secrets
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

PARTIAL_PREFIX, PARTIAL_SUFFIX = ".draft-", ".partial"
_ABANDONED_SECONDS = 600


class AtomicFile:
    """What is written to `file` takes the place of `path` at `commit`. `close` discards it."""

    def __init__(self, path: Path, mode: int = 0o600) -> None:
        self._path = path
        self._partial = path.with_name(PARTIAL_PREFIX + secrets.token_hex(8) + PARTIAL_SUFFIX)
        self.file = open(self._partial, "xb", opener=partial(os.open, mode=mode))  # noqa: SIM115

    def commit(self, *, sync: bool = False) -> None:
        if sync:
            self.file.flush()
            os.fsync(self.file.fileno())
        self.file.close()
        self._partial.replace(self._path)

    def close(self) -> None:
        with suppress(OSError):  # a full disk refuses the last bytes once more
            self.file.close()
        self._partial.unlink(missing_ok=True)


def write_atomically(
    path: Path, *parts: bytes | bytearray | memoryview, mode: int = 0o600, sync: bool = False
) -> None:
    with closing(AtomicFile(path, mode)) as draft:
        draft.file.writelines(parts)
        draft.commit(sync=sync)


class StoredFile(NamedTuple):
    used: float
    """Its modification time, which each use renews."""
    path: str
    size: int


def files_in(root: Path) -> Iterator[StoredFile]:
    for folder, _, names in os.walk(root):
        for name in names:
            path = f"{folder}{os.sep}{name}"
            with suppress(OSError):  # another server evicted it
                status = os.lstat(path)
                yield StoredFile(status.st_mtime, path, status.st_size)


def evict(files: Iterable[StoredFile], budget: float, lifetime: float = math.inf) -> int:
    """Deletes what expired, then the least recently used beyond `budget`. Gives the bytes left.

    A file that cannot be deleted raises its error once the others are gone.
    """
    files = sorted(files)
    size, now, failure = sum(file.size for file in files), time.time(), None
    for file in files:
        longest = _ABANDONED_SECONDS if file.path.endswith(PARTIAL_SUFFIX) else lifetime
        if size > budget or now - file.used > longest:
            size -= file.size
            try:
                Path(file.path).unlink(missing_ok=True)
            except OSError as error:
                failure = error
    if failure:
        raise failure
    return size
