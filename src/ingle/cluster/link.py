"""One TLS connection between two members, and the greeting with which each begins."""

import asyncio
import ssl
import struct
from dataclasses import dataclass
from types import UnionType
from typing import Any, NamedTuple, TypeVar, overload

from ingle.cluster import codec, tcp_keepalive
from ingle.errors import NodeLost

T = TypeVar("T")

PROTOCOL = 2
GREETING_SECONDS = 10.0
BUFFER_BYTES = 2**20

_LENGTH = struct.Struct("<I")
_LARGEST_MESSAGE = 2**30


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True, slots=True)
class Hello:
    """Every version must read this, to say why it refuses another. So it never loses a field."""

    protocol: int
    build: str
    id: str
    name: str
    host: str
    """Empty if it listens on all its addresses."""
    port: int
    kind: str
    """What the one who dials wants. In the answer, the same if it is served."""


class Link:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader = reader
        self.writer = writer
        self.host: str = (writer.get_extra_info("peername") or ("",))[0]
        self.name = self.host
        """What errors call the other end."""
        tcp_keepalive.watch(writer.transport)

    async def send(self, message: object) -> None:
        body = codec.encode(message)
        if self.writer.is_closing():
            raise lost(self.name)
        try:
            self.writer.write(_LENGTH.pack(len(body)) + body)
            await self.writer.drain()
        except OSError:
            raise lost(self.name) from None

    @overload
    async def receive(self, kind: type[T]) -> T: ...

    @overload
    async def receive(self, kind: UnionType) -> Any: ...

    async def receive(self, kind: Any) -> Any:
        try:
            (length,) = _LENGTH.unpack(await self.reader.readexactly(_LENGTH.size))
            if length > _LARGEST_MESSAGE:
                raise ValueError(f"It has {length} bytes")
            return codec.decode(await self.reader.readexactly(length), kind)
        except (OSError, EOFError):
            raise lost(self.name) from None
        except ValueError as error:
            self.abort()
            raise NodeLost(f"The node {self.name} sent an unreadable message. {error}.") from None

    async def ended(self) -> None:
        """Returns when the other end closes or is lost. It must have nothing more to say."""
        try:
            await self.reader.read(1)
        except OSError:
            return

    def close(self) -> None:
        """What was written is still sent."""
        if not self.writer.is_closing():
            self.writer.close()

    def abort(self) -> None:
        self.writer.transport.abort()


def lost(name: str) -> NodeLost:
    return NodeLost(f"The node {name} has stopped, or the network to it is down. Try again.")


async def dial(address: Address, tls: ssl.SSLContext, own: Hello) -> tuple[Link, Hello]:
    """Raises OSError or NodeLost."""
    async with asyncio.timeout(GREETING_SECONDS):
        # An empty name keeps the host's name out of the handshake, which is plain text.
        streams = await asyncio.open_connection(
            *address, ssl=tls, server_hostname="", limit=BUFFER_BYTES
        )
        link = Link(*streams)
        try:
            await link.send(own)
            other = await link.receive(Hello)
        except BaseException:
            link.abort()
            raise
    link.name = other.id
    return link, other


def mismatch(own: Hello, other: Hello) -> str | None:
    """Why the two cannot work together."""
    if (own.protocol, own.build) == (other.protocol, other.build):
        return None
    return (
        f"{other.name} runs {other.build} (protocol {other.protocol}), and this machine "
        f"{own.build} (protocol {own.protocol}). Install the same on both."
    )
