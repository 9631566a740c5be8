"""The one secret that the members of a cluster share."""

import hashlib
import os
import re
import secrets
from pathlib import Path

from ingle.editors import saved_text
from ingle.errors import SettingsError
from ingle.home import state_folder, state_path
from ingle.stored_files import write_atomically

VARIABLE = "INGLE_CLUSTER_SECRET"

# The prefix is the format's version. The last part is a checksum, against typing mistakes.
_PREFIX = "ingle-cluster-1-"
_FORM = re.compile(rf"{_PREFIX}([0-9a-f]{{64}})-[0-9a-f]{{8}}")
_FEWEST_DISTINCT_BYTES = 16
"""Of 32 random bytes, about 30 differ."""


def new_secret() -> str:
    return spelled(secrets.token_bytes(32))


def spelled(material: bytes) -> str:
    return f"{_PREFIX}{material.hex()}-{hashlib.sha256(material).hexdigest()[:8]}"


def checked(text: str, source: str) -> str:
    """`source` is what to blame. No message quotes the text."""
    secret = text.strip()
    if not (found := _FORM.fullmatch(secret)):
        fault = f"is not a cluster secret, which begins with {_PREFIX} and has 89 characters"
    elif secret != spelled(material := bytes.fromhex(found[1])):
        fault = "has a typing mistake"
    elif len(set(material)) < _FEWEST_DISTINCT_BYTES:
        fault = "is not random"
    else:
        return secret
    raise SettingsError(
        f"{source} {fault}. Copy the one that `ingle cluster --show-secret` prints on a member."
    )


def secret_path() -> Path:
    return state_path("cluster-secret")


def find_secret() -> str | None:
    if given := os.environ.get(VARIABLE):
        return checked(given, VARIABLE)
    path = secret_path()
    try:
        if os.name == "posix" and path.stat().st_mode & 0o077:
            raise SettingsError(f"Other users can open {path}. Run: chmod 600 {path}")
        return checked(saved_text(path.read_bytes()), str(path))
    except FileNotFoundError:
        return None
    except UnicodeError as error:
        raise SettingsError(f"{path} is not a cluster secret: {error}.") from None
    except OSError as error:
        raise SettingsError(f"Cannot read {path}: {error.strerror}.") from None


def require_secret() -> str:
    if secret := find_secret():
        return secret
    raise SettingsError(
        "A cluster needs a secret. Make one with `ingle cluster`, or take the one of the other "
        f"machines with `ingle cluster --take-secret` or {VARIABLE}."
    )


def keep_secret(secret: str) -> None:
    state_folder()
    try:
        write_atomically(secret_path(), f"{secret}\n".encode())
    except OSError as error:
        raise SettingsError(f"Cannot write {secret_path()}: {error.strerror}.") from None
