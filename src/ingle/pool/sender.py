"""Sends requests down a worker's pipe, so that a large one holds up no other."""

import asyncio
import pickle
from collections import deque
from collections.abc import Callable

from ingle import wire

_PIECE_BYTES = 2**20
_HUGE_BYTES = 16 * 2**20


class _PickleBuffer(deque[memoryview]):
    """A file to pickle into. It keeps what it is given, and copies nothing."""

    size = 0

    def write(self, data: bytes) -> None:
        self.size += len(view := memoryview(data))
        self.extend(view[at : at + _PIECE_BYTES] for at in range(0, len(view), _PIECE_BYTES))


class Sender:
    """Large requests go in pieces, the smallest first.

    A worker has one huge request at a time that it has not answered, since that is in no budget.
    """

    def __init__(self, write: Callable[[bytes], None]) -> None:
        self._write = write
        self._unsent: dict[int, _PickleBuffer] = {}
        self._huge: list[int] = []
        self._is_full = False

    def send(self, request: int, command: wire.Command) -> None:
        pickle.dump(command, pieces := _PickleBuffer(), pickle.HIGHEST_PROTOCOL)
        if pieces.size <= _PIECE_BYTES:
            self._write(b"".join([wire.FRAME_LENGTH.pack(pieces.size), *pieces]))
            return
        self._unsent[request] = pieces
        if pieces.size > _HUGE_BYTES:
            self._huge.append(request)
        self._go_on()

    def forget(self, request: int) -> None:
        """It has been answered, or cancelled."""
        self._unsent.pop(request, None)
        if request in self._huge:
            self._huge.remove(request)
            asyncio.get_running_loop().call_soon(self._go_on)

    def set_full(self, is_full: bool) -> None:
        self._is_full = is_full
        asyncio.get_running_loop().call_soon(self._go_on)

    def _go_on(self) -> None:
        due = self._unsent.keys() - self._huge[1:]
        if self._is_full or not due:
            return
        request = min(due, key=lambda request: (self._unsent[request].size, request))
        data = bytes((pieces := self._unsent[request]).popleft())
        if not pieces:
            del self._unsent[request]
        self._write(wire.frame(wire.Piece(request, data, is_last=not pieces)))
        asyncio.get_running_loop().call_soon(self._go_on)
