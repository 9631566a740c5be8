"""Tells this user's other processes which models are loaded, so that none deletes them.

A claim is a locked file. The system ends the lock with its process, however that ends.
"""

import hashlib
import logging
import os
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import filelock

from ingle.errors import SettingsError
from ingle.home import state_folder, state_path
from ingle.types import ModelSource

_FOLDER = "in-use"
_VERSION = 1

log = logging.getLogger(__name__)


@contextmanager
def claim(source: ModelSource) -> Iterator[None]:
    with ExitStack() as stack:
        try:
            file = state_folder(_FOLDER) / f"{_key(source.path)}.{secrets.token_hex(8)}"
            stack.callback(_remove, file)
            stack.enter_context(filelock.FileLock(file, thread_local=False))
        except (OSError, SettingsError) as error:
            log.warning("`ingle rm` will not know that %s is loaded: %s", source.name, error)
        yield


def is_claimed(path: Path) -> bool:
    for file in state_path(_FOLDER).glob(f"{_key(path)}.*"):
        try:
            with filelock.FileLock(file, blocking=False):
                _remove(file)
        except filelock.Timeout:
            return True
    return False


def _key(path: Path) -> str:
    # The file itself is not resolved: two models may be links to one blob.
    place = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
    return f"v{_VERSION}-{hashlib.sha256(os.fsencode(place)).hexdigest()[:32]}"


def _remove(file: Path) -> None:
    with suppress(OSError):
        file.unlink()
