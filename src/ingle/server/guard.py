"""Decides who may call: by Host, by Origin and by key."""

import hashlib
import hmac
import ipaddress
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Literal, TypeAlias

from starlette.datastructures import Headers

from ingle.errors import SettingsError
from ingle.server.refusals import Forbidden, Unauthorized
from ingle.settings import Settings

Access: TypeAlias = Literal["open", "key", "admin"]

_ORIGIN = re.compile(r"\*|null|[^/]+://[^/]+/?")


class Guard:
    def __init__(self, settings: Settings, api_key: str | None, loopback: bool) -> None:
        _check_lists(settings)
        self._loopback = loopback
        self._hosts = _patterns(map(_name_in, (settings.host, *settings.allowed_hosts)))
        self._origins = _patterns(origin.rstrip("/") for origin in settings.allowed_origins)
        self._api_key = _digest(api_key) if api_key else None
        self._admin_key = _digest(settings.admin_key) if settings.admin_key else None

    def check_source(self, headers: Headers) -> dict[str, str]:
        """Refuses what a foreign web page sent. Returns the CORS headers for the response."""
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        name = _name_in(host)
        address = _address(name)
        # A page can point its own name at this machine (DNS rebinding), and then looks like
        # the same origin. It cannot do so with an IP address, localhost or the operator's names.
        own = (
            name == "localhost"
            or name.endswith(".localhost")
            or (address is not None and (address.is_loopback or not self._loopback))
            or _matches(name, self._hosts)
        )
        if self._loopback and host and not own:
            raise _foreign_host(name)
        if origin is None:
            return {}
        if _matches(origin.lower(), self._origins):
            return {
                "access-control-allow-origin": origin,
                "access-control-expose-headers": "*",
                "vary": "origin",
            }
        if origin.lower() not in (f"http://{host}", f"https://{host}"):
            raise Forbidden(
                f"Pages from {origin!r} may not call this server. "
                "To allow them, add that origin to --allowed-origins."
            )
        # A page that came in by rebinding does not know the key.
        if not own and self._api_key is None:
            raise _foreign_host(name)
        return {}

    def check_key(self, headers: Headers, access: Access) -> None:
        needs_admin = access == "admin" and self._admin_key is not None
        if not needs_admin and (access == "open" or self._api_key is None):
            return
        scheme, _, token = headers.get("authorization", "").partition(" ")
        sent = (token.strip() if scheme.lower() == "bearer" else "", headers.get("x-api-key", ""))
        offered = [_digest(key) for key in sent if key]
        if _holds(offered, self._admin_key):
            return
        if not _holds(offered, self._api_key):
            wanted = "admin key" if needs_admin else "API key"
            raise Unauthorized(
                f"The {wanted} is {'wrong' if offered else 'missing'}. "
                "Send it as `Authorization: Bearer KEY` or `x-api-key: KEY`."
            )
        if needs_admin:
            raise Forbidden("Only the key given as --admin-key may do this.")


def preflight_headers(headers: Headers) -> dict[str, str]:
    """What to tell a browser that asks before it calls, once its origin has passed."""
    return {
        "access-control-allow-methods": "GET, POST, DELETE",
        "access-control-allow-headers": headers.get("access-control-request-headers", ""),
        "access-control-allow-private-network": "true",
        "access-control-max-age": "600",
    }


def _check_lists(settings: Settings) -> None:
    """Refuses entries that could never match."""
    for host in settings.allowed_hosts:
        if "/" in host:
            raise SettingsError(f"--allowed-hosts takes names such as box.example, not {host!r}.")
    for origin in settings.allowed_origins:
        if not _ORIGIN.fullmatch(origin):
            raise SettingsError(
                f"--allowed-origins takes origins such as http://localhost:3000, not {origin!r}."
            )


def _foreign_host(name: str) -> Forbidden:
    return Forbidden(
        f"This server does not answer to the name {name!r}. To allow it, add it to --allowed-hosts."
    )


def _name_in(host: str) -> str:
    """A Host header without its port, its brackets and its final dot."""
    if host.startswith("["):
        return host[1:].partition("]")[0]
    return (host.partition(":")[0] if host.count(":") == 1 else host).removesuffix(".")


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def _patterns(texts: Iterable[str]) -> list[str]:
    # The bracket of an IPv6 origin must not open a character class.
    return [text.lower().replace("[", "[[]") for text in texts]


def _matches(text: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(text, pattern) for pattern in patterns)


def _digest(key: str) -> bytes:
    # Digests are all of one length, so comparing them does not even tell a key's length.
    return hashlib.sha256(key.encode()).digest()


def _holds(offered: list[bytes], key: bytes | None) -> bool:
    return key is not None and any(hmac.compare_digest(one, key) for one in offered)
