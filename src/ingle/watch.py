"""Notices that a model's files have changed since it began to load.

Weights are mapped, so a program that writes over a file changes them under the running model.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple


class Stamp(NamedTuple):
    file: tuple[int, int]
    """The device and the inode."""
    size: int
    modified: int
    changed: int
    """No program can write a file and keep this time. But a new or lost link moves it too."""
    links: int


def stamp(path: Path) -> Stamp | None:
    try:
        s = path.stat()
    except OSError:
        return None
    return Stamp((s.st_dev, s.st_ino), s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_nlink)


class Watch:
    def __init__(self, paths: Iterable[Path] = ()) -> None:
        self._stamps: dict[Path, Stamp | None] = {}
        self.add(paths)

    def add(self, paths: Iterable[Path]) -> None:
        self._stamps = {path: stamp(path) for path in paths} | self._stamps

    def is_intact(self) -> bool:
        return all(stamp(path) == then for path, then in self._stamps.items())

    def changed(self) -> Path | None:
        """A file that may hold something else now. A loaded model outlives one that is gone."""
        return next((path for path, _, _ in self._differences()), None)

    def overwritten(self) -> Path | None:
        """A file that was written in place. One that was moved over it leaves the mapping whole."""
        for path, then, now in self._differences():
            is_relinked = now._replace(changed=then.changed, links=then.links) == then
            if now.file == then.file and not (is_relinked and now.links != then.links):
                return path
        return None

    def _differences(self) -> Iterable[tuple[Path, Stamp, Stamp]]:
        for path, then in self._stamps.items():
            if then and (now := stamp(path)) and now != then:
                yield path, then, now
