"""How a rank gets its link to rank 0. Each end first proves that it has the launch's key."""

import hmac
import logging
import secrets
import socket
import time
from collections.abc import Generator
from contextlib import suppress

from ingle.backends.mlx.ranks.launch import Launch
from ingle.errors import LoadError

log = logging.getLogger(__name__)

_BYTES = 32
"""Of a nonce, and of a proof."""
_PROOF_SECONDS = 2
_RETRY_SECONDS = 0.25


def arrivals(launch: Launch, key: bytes, patience: float) -> Generator[socket.socket, None, None]:
    """Rank 0's side: the connections that prove themselves in that time."""
    deadline = time.monotonic() + patience
    with _listen(launch) as listener:
        while (left := deadline - time.monotonic()) > 0:
            listener.settimeout(left)
            with suppress(TimeoutError, ConnectionError):
                connection, address = listener.accept()
                if _admits(connection, key):
                    yield connection
                else:
                    log.warning("Refused %s, which lacks the ranks' secret.", address[0])
                    connection.close()


def _admits(connection: socket.socket, key: bytes) -> bool:
    own = secrets.token_bytes(_BYTES)
    with suppress(OSError):
        connection.sendall(own)
        answer = _receive(connection, 2 * _BYTES, _PROOF_SECONDS)
        nonces = own + answer[:_BYTES]
        if hmac.compare_digest(answer[_BYTES:], _proof(key, b"follower", nonces)):
            connection.sendall(_proof(key, b"leader", nonces))
            return True
    return False


def connect(launch: Launch, key: bytes, patience: float) -> socket.socket:
    """Another rank's side."""
    connection, own = _reach(launch, patience), secrets.token_bytes(_BYTES)
    with suppress(OSError):
        nonces = _receive(connection, _BYTES, patience) + own
        connection.sendall(own + _proof(key, b"follower", nonces))
        answer = _receive(connection, _BYTES, patience)
        if hmac.compare_digest(answer, _proof(key, b"leader", nonces)):
            return connection
    connection.close()
    raise LoadError(
        f"What listens at {launch.leader} port {launch.port} is not a rank 0 with the secret of "
        f"rank {launch.rank}. Give all machines the one that `ingle cluster --show-secret` prints."
    )


def _proof(key: bytes, role: bytes, nonces: bytes) -> bytes:
    return hmac.digest(key, role + nonces, "sha256")


def _receive(connection: socket.socket, length: int, seconds: float) -> bytes:
    """The time is for all of it, so that a trickle cannot keep the ranks waiting."""
    data, deadline = b"", time.monotonic() + seconds
    while len(data) < length:
        connection.settimeout(max(deadline - time.monotonic(), 0.001))
        if not (more := connection.recv(length - len(data))):
            raise ConnectionError
        data += more
    return data


def _listen(launch: Launch) -> socket.socket:
    family = socket.AF_INET6 if ":" in launch.leader else socket.AF_INET
    try:
        return socket.create_server((launch.leader, launch.port), family=family)
    except OSError as error:
        raise LoadError(
            f"Cannot listen for the other ranks on {launch.leader} port {launch.port}: "
            f"{error.strerror}. Choose another with --cluster-port."
        ) from None


def _reach(launch: Launch, patience: float) -> socket.socket:
    """Rank 0 listens once it has the model's files."""
    deadline = time.monotonic() + patience
    while True:
        try:
            return socket.create_connection((launch.leader, launch.port), timeout=10)
        except OSError as error:
            if time.monotonic() > deadline:
                raise LoadError(
                    f"Rank {launch.rank} did not reach rank 0 at {launch.leader} port "
                    f"{launch.port} in {patience:g} s: {error.strerror or error}. "
                    "Check the firewall, and pull the model there first."
                ) from None
            time.sleep(_RETRY_SECONDS)
