"""The one folder that holds Ingle's own state."""

import hashlib
import os
from pathlib import Path

import platformdirs

from ingle.errors import SettingsError


def state_path(*parts: str) -> Path:
    """A place in the state folder, which may not exist yet."""
    home = os.environ.get("INGLE_HOME") or platformdirs.user_data_dir("ingle", appauthor=False)
    return Path(home).expanduser().joinpath(*parts)


def state_folder(*parts: str) -> Path:
    """A folder in the state folder, created so that only this user can enter it."""
    folder = state_path(*parts)
    try:
        # `parents=True` ignores the mode, so each level is made by itself.
        for depth in range(len(parts) + 1):
            state_path(*parts[:depth]).mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise SettingsError(
            f"Cannot create {folder}: {error.strerror}. Set INGLE_HOME to a writable folder."
        ) from error
    return folder


def source_key(folder: Path) -> str:
    """Is in the name of what was converted or cached from a model, so that it goes with that."""
    return hashlib.sha256(os.fsencode(folder.resolve())).hexdigest()[:8]
