"""The KV cache on disk: a folder for each model, shared by all servers of this user."""

import contextlib
import os
import re
from pathlib import Path

from ingle.home import source_key, state_folder, state_path
from ingle.stored_files import evict, files_in
from ingle.watch import stamp

FOLDER_NAME = "prefix-cache"
LIFETIME_SECONDS = 7 * 24 * 3600
_STAMP = f"{FOLDER_NAME}.cleared"


def model_folder_name(root: Path, model: str, weights: Path, key: str) -> str:
    """The weights and the key decide. The name that the model first came under is for people."""
    ending = f"-{source_key(weights)}-{key[:12]}"
    with contextlib.suppress(OSError):
        if found := sorted(each.name for each in root.iterdir() if each.name.endswith(ending)):
            return found[0]
    name = _readable(model) + ending
    # At once, for a server that starts under another name before this one has written anything.
    with contextlib.suppress(OSError):  # the first write reports it
        (root / name).mkdir(mode=0o700, exist_ok=True)
    return name


def sweep(root: Path, budget: int) -> int:
    """Gives the bytes left."""
    return evict(files_in(root), budget, LIFETIME_SECONDS)


def clear(root: Path) -> None:
    """Safe while servers run: they take a missing file for a miss, and make folders anew."""
    state_folder()  # a server without a disk cache may not have made it
    state_path(_STAMP).touch(0o600)
    _delete(root)


class ClearWatch:
    """Tells a worker of each `clear`, so that it drops what it keeps in RAM too."""

    def __init__(self) -> None:
        self._path = state_path(_STAMP)
        self._seen = stamp(self._path)

    def was_cleared(self) -> bool:
        """Since the last call."""
        before, self._seen = self._seen, stamp(self._path)
        return self._seen not in (None, before)


class EveryTag:
    """To erase all requests, also those that have no tag."""

    def __contains__(self, tag: object) -> bool:
        return True


def clear_model(model: str, weights: Path) -> int:
    """Under all settings, while any link to `weights` is still there. Gives the bytes freed."""
    root, key = state_path(FOLDER_NAME), "[0-9a-f]" * 12
    # The folders of the first format have only the name to go by.
    patterns = f"*-{source_key(weights)}-{key}", f"{_readable(model)}-{key}"
    return sum(_delete(folder) for pattern in patterns for folder in root.glob(pattern))


def _delete(root: Path) -> int:
    files = list(files_in(root))
    evict(files, budget=-1)
    for folder, _, _ in os.walk(root, topdown=False):
        with contextlib.suppress(OSError):  # a server has just written to it
            Path(folder).rmdir()
    return sum(file.size for file in files)


def _readable(model: str) -> str:
    return re.sub(r"[^\w.-]+", "_", Path(model).name, flags=re.ASCII).lstrip(".")[:80]
