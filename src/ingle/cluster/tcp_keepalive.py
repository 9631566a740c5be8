"""Ends a connection whose packets vanish while the heartbeats pass, as when a firewall forgets it.

It is slower than the heartbeats' verdict, so that a short outage ends nothing.
"""

import asyncio
import socket
import struct
import sys
from contextlib import suppress

SILENT_SECONDS = 10
_CHECK_SECONDS = 0.5
_WHEN_IDLE = {"TCP_KEEPIDLE": 3, "TCP_KEEPALIVE": 3, "TCP_KEEPINTVL": 1, "TCP_KEEPCNT": 7}
# Of Linux's tcp_info: unanswered retransmissions and probes, and the milliseconds since data
# and since an acknowledgement came.
_INFO = struct.Struct("=2xBB48xII")


def watch(transport: asyncio.WriteTransport) -> None:
    if (connection := transport.get_extra_info("socket")) is None:
        return
    with suppress(OSError):  # it has ended already
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in _WHEN_IDLE.items():
            if option := getattr(socket, name, None):
                connection.setsockopt(socket.IPPROTO_TCP, option, value)
    _end_if_unanswered(transport, connection)


def _end_if_unanswered(transport: asyncio.WriteTransport, connection: socket.socket) -> None:
    """With data under way TCP sends no keepalives, and tries again for a quarter of an hour.

    TCP_USER_TIMEOUT would also end the link to a node that computes, and reads nothing meanwhile.
    """
    if sys.platform != "linux" or transport.is_closing():
        return
    with suppress(OSError):
        info = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _INFO.size)
        retransmissions, probes, *silences = _INFO.unpack(info)
        if max(retransmissions, probes) > 1 and min(silences) > 1000 * SILENT_SECONDS:
            transport.abort()
        else:
            loop = asyncio.get_running_loop()
            loop.call_later(_CHECK_SECONDS, _end_if_unanswered, transport, connection)
