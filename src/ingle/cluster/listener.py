"""The cluster's port. Until a caller has proved the secret, it gets little time, room and log."""

import asyncio
import logging
import socket
import ssl
import time
from collections import Counter
from collections.abc import Awaitable, Callable

from ingle.async_tasks import cancel_all
from ingle.cluster import link as links
from ingle.cluster.link import Link
from ingle.errors import IngleError

MOST_STRANGERS = 128
_QUIET_SECONDS = 60.0

log = logging.getLogger(__name__)


class ClusterListener:
    def __init__(
        self, port: socket.socket, tls: ssl.SSLContext, admit: Callable[[Link], Awaitable[None]]
    ) -> None:
        self._port = port
        self._tls = tls
        self._admit = admit
        self._visits: set[asyncio.Task[None]] = set()
        self._strangers: dict[asyncio.Task[None], str] = {}
        """The host of each handshake under way, the oldest first."""
        self._next_warning = 0.0

    async def run(self) -> None:
        self._port.setblocking(False)
        try:
            while True:
                await self._accept()
        finally:
            await cancel_all(self._visits)

    async def _accept(self) -> None:
        try:
            connection, (host, *_) = await asyncio.get_running_loop().sock_accept(self._port)
        except OSError as error:
            self._warn(f"The cluster's port cannot take a connection: {error.strerror}.")
            await asyncio.sleep(0.1)
            return
        if len(self._strangers) >= MOST_STRANGERS:
            self._turn_one_away()
        visit = asyncio.create_task(self._visit(connection, host))
        self._strangers[visit] = host
        self._visits.add(visit)
        visit.add_done_callback(self._visits.discard)
        # `sock_accept` does not yield while callers wait, and the visit must own its socket.
        await asyncio.sleep(0)

    def _turn_one_away(self) -> None:
        """The oldest from the most pressing host goes, so that a crowd keeps no member out."""
        [(crowded, _)] = Counter(self._strangers.values()).most_common(1)
        visit = next(visit for visit, host in self._strangers.items() if host == crowded)
        del self._strangers[visit]
        visit.cancel()

    async def _visit(self, connection: socket.socket, host: str) -> None:
        try:
            link = await self._handshake(connection)
        except OSError:
            self._warn(
                f"A caller from {host} did not prove the cluster's secret. If that is one of your "
                "machines, it has another secret than this one: see `ingle cluster --help`."
            )
            return
        finally:
            visit = asyncio.current_task()
            assert visit
            self._strangers.pop(visit, None)
        try:
            await self._admit(link)
        except (IngleError, OSError) as error:
            log.debug("A link from %s ended: %s", link.name, error)
        except Exception:
            log.exception("Failed to serve the node %s", link.name)
        finally:
            link.close()

    async def _handshake(self, connection: socket.socket) -> Link:
        loop, reader = asyncio.get_running_loop(), asyncio.StreamReader(links.BUFFER_BYTES)
        transport, protocol = await loop.connect_accepted_socket(
            lambda: asyncio.StreamReaderProtocol(reader),
            connection,
            ssl=self._tls,
            ssl_handshake_timeout=links.GREETING_SECONDS,
        )
        return Link(reader, asyncio.StreamWriter(transport, protocol, reader, loop))

    def _warn(self, message: str) -> None:
        if time.monotonic() >= self._next_warning:
            self._next_warning = time.monotonic() + _QUIET_SECONDS
            log.warning("%s", message)
