"""Which key clients must send."""

import re
import secrets

from ingle.errors import SettingsError
from ingle.home import state_folder, write_private
from ingle.settings import Settings

_FITS_A_HEADER = re.compile(r"[!-~]+")
# The prefix is the stored key's version.
_GENERATED = re.compile(r"ingle-1-[\w-]{32,}", re.ASCII)


def api_key(settings: Settings, loopback: bool) -> str | None:
    """The key given, or off loopback a generated one that stays the same across restarts."""
    for flag, key in (("--api-key", settings.api_key), ("--admin-key", settings.admin_key)):
        if key is not None and not _FITS_A_HEADER.fullmatch(key):
            raise SettingsError(f"{flag} must be ASCII with no spaces, or clients cannot send it.")
    if settings.no_auth and settings.api_key:
        raise SettingsError("--no-auth and --api-key contradict each other. Remove one.")
    if settings.api_key or settings.no_auth or loopback:
        return settings.api_key
    path = state_folder() / "api-key"
    try:
        if not path.exists():
            write_private(path, f"ingle-1-{secrets.token_urlsafe(32)}\n")
        kept = path.read_text("ascii", errors="replace").strip()
    except OSError as error:
        raise SettingsError(
            f"Cannot keep a key in {path}: {error.strerror}. Give one with --api-key."
        ) from None
    if not _GENERATED.fullmatch(kept):
        raise SettingsError(f"{path} holds no generated key. Delete it, or give --api-key.")
    return kept
