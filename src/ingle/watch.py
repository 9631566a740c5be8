"""Notices that a model's files have changed since it began to load.

Weights are mapped, so a program that writes over a file changes them under the running model.
"""

import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

_SAMPLES, _SAMPLE_BYTES = 256, 4096


class Stamp(NamedTuple):
    file: tuple[int, int]
    """The device and the inode."""
    size: int
    modified: int
    changed: int
    """No program can write a file and keep this time. But a link or a mode moves it too."""


def stamp(path: Path) -> Stamp | None:
    try:
        s = path.stat()
    except OSError:
        return None
    return Stamp((s.st_dev, s.st_ino), s.st_size, s.st_mtime_ns, s.st_ctime_ns)


def samples(path: Path, stride: int, length: int) -> Iterator[bytes]:
    """Stand for a file that would take too long to read. A short `stride` leaves no gaps."""
    with path.open("rb", buffering=0) as file:
        for start in range(0, path.stat().st_size, max(stride, length)):
            file.seek(start)
            yield file.read(length)


def _checksum(path: Path, size: int) -> int | None:
    """Of samples, few enough to be read between two tokens. None if it cannot be read."""
    try:
        return zlib.crc32(b"".join(samples(path, size // _SAMPLES, _SAMPLE_BYTES)))
    except OSError:
        return None


class Watch:
    def __init__(self, paths: Iterable[Path] = ()) -> None:
        self._stamps: dict[Path, Stamp | None] = {}
        self._checksums: dict[Path, int | None] = {}
        self._harmless: dict[Path, Stamp] = {}
        """The latest stamp under which a file was found to hold what it held."""
        self.add(paths)

    def add(self, paths: Iterable[Path]) -> None:
        for path in paths:
            if path not in self._stamps:
                self._stamps[path] = seen = stamp(path)
                self._checksums[path] = seen and _checksum(path, seen.size)

    def is_intact(self) -> bool:
        return all(stamp(path) == then for path, then in self._stamps.items())

    def changed(self) -> Path | None:
        """A file that may hold something else now. A loaded model outlives one that is gone."""
        return next((path for path, _, _ in self._differences()), None)

    def overwritten(self) -> Path | None:
        """A file that was written in place. One that was moved over it leaves the mapping whole."""
        for path, then, now in self._differences():
            if now.file == then.file and now != self._harmless.get(path):
                if not self._holds_the_same(path, then, now):
                    return path
                self._harmless[path] = now
        return None

    def _holds_the_same(self, path: Path, then: Stamp, now: Stamp) -> bool:
        if now.size != then.size:
            return False
        if (checksum := _checksum(path, now.size)) is None:
            return now.modified == then.modified
        return checksum == self._checksums[path]

    def _differences(self) -> Iterable[tuple[Path, Stamp, Stamp]]:
        for path, then in self._stamps.items():
            if then and (now := stamp(path)) and now != then:
                yield path, then, now
