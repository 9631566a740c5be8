"""Lets many clients connect, and hangs up on those that hold a connection and do nothing."""

import asyncio
import logging
import sys
from contextlib import suppress

import h11

# Not httptools, which uvicorn prefers if it is installed, and which takes headers of any size.
from uvicorn.protocols.http.h11_impl import H11Protocol

STALL_SECONDS = 300.0
"""How long a client may neither send nor read when it is its turn."""
_CHECKS = 10
# The most that macOS grants.
_OPEN_FILES = 10_240

log = logging.getLogger(__name__)


class Connection(H11Protocol):
    """The model never waits for a reader, so what a client does not read stays in memory."""

    _bytes_received = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._seen, self._stalled_checks = (0, 0), 0
        self._timer = self.loop.call_later(STALL_SECONDS / _CHECKS, self._check)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._bytes_received += len(data)
        super().data_received(data)

    def resume_writing(self) -> None:
        self._stalled_checks = 0
        super().resume_writing()

    def _check(self) -> None:
        unread = self.transport.get_write_buffer_size()
        is_clients_turn = unread or self.conn.their_state in (h11.IDLE, h11.SEND_BODY)
        before, self._seen = self._seen, (self._bytes_received, unread)
        is_stalled = is_clients_turn and before == self._seen
        self._stalled_checks = self._stalled_checks + 1 if is_stalled else 0
        if self._stalled_checks < _CHECKS:
            self._timer = self.loop.call_later(STALL_SECONDS / _CHECKS, self._check)
            return
        verb = "read" if unread else "sent"
        log.warning("Hung up on a client that %s nothing for %g s", verb, STALL_SECONDS)
        # Closing would wait for the client to read.
        self.transport.abort()


def allow_many() -> None:
    """A shell on macOS allows 256 open files, which is fewer than the queue holds."""
    if sys.platform == "win32":
        return
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
