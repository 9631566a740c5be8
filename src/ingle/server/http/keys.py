"""Which keys clients may send, and whose data each one opens."""

import re
import secrets
from dataclasses import dataclass

from ingle.editors import saved_text
from ingle.errors import SettingsError
from ingle.home import state_folder
from ingle.settings import Settings
from ingle.stored_files import write_atomically

_FITS_A_HEADER = re.compile(r"[!-~]+")
# The prefix is the stored key's version.
_GENERATED = re.compile(r"ingle-1-[\w-]{32,}", re.ASCII)


@dataclass(frozen=True, slots=True)
class Client:
    """All who send one key, or none. What is kept for one client, no other can reach."""

    id: str = ""
    """A digest of the key, and so the same after a restart and on each node of a cluster."""
    inherits: bool = True
    """Whether it may read what was stored with no owner, by a release that had only one key."""


def api_keys(settings: Settings, loopback: bool) -> tuple[str, ...] | None:
    """The keys given, or off loopback a generated one that stays the same across restarts."""
    if settings.api_key == ():
        raise SettingsError("--api-key is empty. Give a key, or leave it out.")
    admin_keys = () if settings.admin_key is None else (settings.admin_key,)
    for flag, keys in (("--api-key", settings.api_key or ()), ("--admin-key", admin_keys)):
        if not all(map(_FITS_A_HEADER.fullmatch, keys)):
            raise SettingsError(f"{flag} must be ASCII with no spaces, or clients cannot send it.")
    if settings.no_auth and settings.api_key:
        raise SettingsError("--no-auth and --api-key contradict each other. Remove one.")
    if settings.api_key or settings.no_auth or loopback:
        return settings.api_key
    path = state_folder() / "api-key"
    try:
        if not path.exists():
            write_atomically(path, f"ingle-1-{secrets.token_urlsafe(32)}\n".encode())
        kept = saved_text(path.read_bytes()).strip()
    except UnicodeError:
        kept = ""
    except OSError as error:
        raise SettingsError(
            f"Cannot keep a key in {path}: {error.strerror}. Give one with --api-key."
        ) from None
    if not _GENERATED.fullmatch(kept):
        raise SettingsError(f"{path} holds no generated key. Delete it, or give --api-key.")
    return (kept,)
