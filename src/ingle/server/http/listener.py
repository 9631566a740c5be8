"""Opens the port. It imports little, so that the port is open at once."""

import errno
import ipaddress
import os
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from ingle.errors import SettingsError
from ingle.settings import Settings

_ADVICE = {
    errno.EADDRINUSE: "Stop the program that uses the port, or choose another with {}port.",
    errno.EACCES: "Choose a port above 1023 with {}port.",
}


@dataclass(frozen=True)
class Listener:
    socket: socket.socket
    tls: ssl.SSLContext | None
    loopback: bool
    url: str
    """Where a client on this machine finds it."""


@contextmanager
def listen(settings: Settings) -> Iterator[Listener]:
    tls = _tls(settings)
    with bind(settings.host, settings.port) as opened:
        host, port = opened.getsockname()[:2]
        address = ipaddress.ip_address(host)
        if address.is_unspecified:
            host = "127.0.0.1" if address.version == 4 else "::1"
        authority = f"{host}:{port}" if address.version == 4 else f"[{host}]:{port}"
        url = f"{'https' if tls else 'http'}://{authority}"
        yield Listener(opened, tls, address.is_loopback, url)


def bind(host: str, port: int, flags: str = "--") -> socket.socket:
    """`flags` is how the two flags begin that errors blame."""
    host = host.strip("[]")
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise SettingsError(
            f"{flags}host {host!r} is not a known name or address. Give one such as 127.0.0.1, "
            "with no scheme and no port."
        ) from None
    # IPv4 first: a client that is told `localhost` tries both, and one told 127.0.0.1 does not.
    family, kind, _, _, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
    opened = None
    try:
        # asyncio turns Nagle's algorithm off only if the socket names its protocol.
        opened = socket.socket(family, kind, socket.IPPROTO_TCP)
        if os.name == "posix":
            opened.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        opened.bind(address)
        opened.listen(socket.SOMAXCONN)
    except OSError as error:
        if opened:
            opened.close()
        advice = _ADVICE.get(error.errno or 0, "Give {}host an address of this machine.")
        raise SettingsError(
            f"Cannot listen on {host} port {port}: {error.strerror}. {advice.format(flags)}"
        ) from None
    return opened


def _tls(settings: Settings) -> ssl.SSLContext | None:
    if settings.ssl_certfile is None:
        if settings.ssl_keyfile is not None:
            raise SettingsError("--ssl-keyfile needs its certificate. Add --ssl-certfile.")
        return None
    certificate = _readable("--ssl-certfile", settings.ssl_certfile)
    key = _readable("--ssl-keyfile", settings.ssl_keyfile) if settings.ssl_keyfile else None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(certificate, key, password=_refuse_password)
    except ssl.SSLError as error:
        mismatch = error.reason == "KEY_VALUES_MISMATCH"
        cause = "the key belongs to another one" if mismatch else "it or its key is not in PEM form"
        raise SettingsError(
            f"Cannot use the certificate {certificate}: {cause}. "
            "Check --ssl-certfile and --ssl-keyfile."
        ) from None
    return context


def _readable(flag: str, name: str) -> Path:
    path = Path(name).expanduser()
    try:
        path.open("rb").close()
    except OSError as error:
        raise SettingsError(f"Cannot read {path}: {error.strerror}. Check {flag}.") from None
    return path


def _refuse_password() -> NoReturn:
    raise SettingsError("The key in --ssl-keyfile is encrypted. Decrypt it with `openssl pkey`.")
