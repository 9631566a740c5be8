"""The connection between rank 0 and one other rank: JSON and plain bytes, with a heartbeat."""

import json
import queue
import select
import socket
import struct
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias

from ingle.engine.runner import Snapshot

SECONDS_FOR_NEWS = 2
"""How long a rank whose pass has failed waits to hear that the cause lay with another."""

_LENGTHS = struct.Struct("<IQ")
_HEARTBEAT = _LENGTHS.pack(0, 0)
_HEARTBEAT_SECONDS = 1.0

Message: TypeAlias = tuple[Any, memoryview]


class Broken(Exception):
    """The message says what the other end did, as in "stopped"."""


class Left(Broken):
    """The other end stopped on purpose, and has told its user why."""


class RankLink:
    def __init__(self, connection: socket.socket, patience: float) -> None:
        connection.settimeout(None)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.patience = patience
        """The seconds of silence after which the other end counts as lost."""
        self._socket = connection
        self._sending = threading.Lock()
        self._messages: queue.SimpleQueue[Message] = queue.SimpleQueue()

    def watch(self, on_end: Callable[[Broken], None]) -> None:
        """`on_end` must end the process: nothing else frees a thread that waits inside MLX."""

        def listen() -> None:
            try:
                while True:
                    self._messages.put(self.read())
            except Broken as end:
                on_end(end)

        threading.Thread(target=listen, name="rank link", daemon=True).start()
        threading.Thread(target=self._beat, name="rank heartbeat", daemon=True).start()

    def send(self, value: Any, content: Snapshot = b"") -> None:
        # The watcher reports a broken connection.
        with self._sending, suppress(OSError):
            self._socket.sendall(_frame(value, len(content)))
            if content:
                self._socket.sendall(content)

    def receive(self) -> Message:
        """After `watch`."""
        return self._messages.get()

    def leave(self, failure: str | None = None) -> None:
        """The other end hears of it at once, whatever it is doing. This does not wait long."""
        if self._sending.acquire(timeout=_HEARTBEAT_SECONDS):
            with suppress(OSError):
                self._socket.send(_frame({"leaving": failure}, 0), socket.MSG_DONTWAIT)
            self._sending.release()

    def read(self, longest: int | None = None) -> Message:
        """Before `watch`."""
        lengths = (0, 0)
        while lengths == (0, 0):
            lengths = _LENGTHS.unpack(self._read(_LENGTHS.size))
        try:
            if longest is not None and sum(lengths) > longest:
                raise ValueError
            value = json.loads(self._read(lengths[0]))
        except (ValueError, RecursionError):
            raise Broken("sent a message that cannot be read") from None
        match value:
            case {"leaving": failure}:
                raise Broken(f"failed: {failure}") if failure else Left("stopped")
        return value, memoryview(self._read(lengths[1]))

    def _read(self, length: int) -> bytearray:
        data = bytearray(length)
        rest, heard = memoryview(data), time.monotonic()
        while rest:
            if not select.select([self._socket], [], [], _HEARTBEAT_SECONDS)[0]:
                if time.monotonic() - heard > self.patience:
                    raise Broken(f"was silent for {self.patience:g} s")
                continue
            count = 0
            with suppress(OSError):
                count = self._socket.recv_into(rest)
            if not count:
                raise Broken("ended, or its connection did")
            rest, heard = rest[count:], time.monotonic()
        return data

    def _beat(self) -> None:
        with suppress(OSError):
            while True:
                with self._sending:
                    self._socket.sendall(_HEARTBEAT)
                time.sleep(_HEARTBEAT_SECONDS)


def _frame(value: Any, content_length: int) -> bytes:
    text = json.dumps(value).encode()
    return _LENGTHS.pack(len(text), content_length) + text
