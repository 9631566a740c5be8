"""The disk cache as a whole: a folder for each model, shared by all servers of this user."""

import contextlib
import os
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

FOLDER_NAME = "prefix-cache"
LIFETIME_SECONDS = 7 * 24 * 3600
PARTIAL_SUFFIX = ".partial"
_ABANDONED_SECONDS = 600


@dataclass(frozen=True, order=True, slots=True)
class CacheFile:
    used: float
    """Its modification time, which each use renews."""
    path: str
    size: int
    model: str


def model_folder_name(root: Path, model: str, key: str) -> str:
    """The key alone decides. The name that the model first came under is only for people."""
    ending = f"-{key[:12]}"
    with contextlib.suppress(OSError):
        if found := sorted(each.name for each in root.iterdir() if each.name.endswith(ending)):
            return found[0]
    readable = re.sub(r"[^\w.-]+", "_", Path(model).name, flags=re.ASCII).lstrip(".")
    name = readable[:80] + ending
    # At once, for a server that starts under another name before this one has written anything.
    with contextlib.suppress(OSError):  # the first write reports it
        (root / name).mkdir(mode=0o700, exist_ok=True)
    return name


def cache_files(root: Path) -> Iterator[CacheFile]:
    for folder, _, names in os.walk(root):
        model = "".join(Path(folder).relative_to(root).parts[:1])
        for name in names:
            path = f"{folder}{os.sep}{name}"
            with contextlib.suppress(FileNotFoundError):  # another server evicted it
                status = os.lstat(path)
                yield CacheFile(status.st_mtime, path, status.st_size, model)


def sweep(root: Path, budget: int) -> int:
    """Delete what expired, then the least recently used beyond `budget`. Gives the bytes left."""
    files = sorted(cache_files(root))
    size, now = sum(file.size for file in files), time.time()
    for file in files:
        lifetime = _ABANDONED_SECONDS if file.path.endswith(PARTIAL_SUFFIX) else LIFETIME_SECONDS
        if size > budget or now - file.used > lifetime:
            Path(file.path).unlink(missing_ok=True)
            size -= file.size
    return size


def clear(root: Path) -> None:
    """Safe while servers run: they take a missing file for a miss, and make folders anew."""
    for file in cache_files(root):
        Path(file.path).unlink(missing_ok=True)
    for folder, _, _ in os.walk(root, topdown=False):
        with contextlib.suppress(OSError):  # a server has just written to it
            Path(folder).rmdir()
