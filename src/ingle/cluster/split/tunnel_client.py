"""The tunnel's client, at the leader: takes the worker's commands, and spares them round trips."""

import asyncio
import struct

from ingle.cluster.split import protocol
from ingle.cluster.split.protocol import CHUNK_BYTES, TENSOR_BYTES, Command

_RANGE = struct.Struct("<QQ")


class TunnelClient:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """The streams are the link's."""
        self._reader, self._writer = reader, writer
        self._unsent = bytearray()
        self._last_read = b""
        """The tensor, if the last command was to read one."""
        self._ahead = (0, b"")
        """An offset in that tensor, and what follows it."""

    async def carry(self, commands: asyncio.StreamReader, answers: asyncio.StreamWriter) -> None:
        """Raises OSError or EOFError when either side ends."""
        while True:
            command, size = await protocol.read_head(commands)
            body = await commands.readexactly(min(size, CHUNK_BYTES))
            if command is Command.GET_TENSOR and (data := await self._read_ahead(body)):
                await protocol.put(answers, protocol.answer(data))
                continue
            self._last_read = body[:TENSOR_BYTES] if command is Command.GET_TENSOR else b""
            self._ahead = (0, b"")
            self._unsent += protocol.HEAD.pack(command, size) + body
            # A step's inputs go in one piece with the command to compute it.
            if command is Command.SET_TENSOR and len(self._unsent) < CHUNK_BYTES:
                continue
            unsent, self._unsent = bytes(self._unsent), bytearray()
            await protocol.put(self._writer, unsent)
            await protocol.pass_on(commands, size - len(body), self._writer)
            if command not in protocol.UNANSWERED:
                await protocol.pass_answer(self._reader, answers)

    async def _read_ahead(self, request: bytes) -> bytes | None:
        """The state of sequences that ran together is interleaved, and is read cell by cell."""
        tensor, (offset, size) = request[:TENSOR_BYTES], _RANGE.unpack_from(request, TENSOR_BYTES)
        if tensor != self._last_read:
            return None
        start, data = self._ahead
        if not start <= offset <= start + len(data) - size:
            length = min(CHUNK_BYTES, protocol.extent(tensor) - offset)
            if length <= size:
                return None
            wider = protocol.frame(Command.GET_TENSOR, tensor + _RANGE.pack(offset, length))
            await protocol.put(self._writer, wider)
            start, data = self._ahead = offset, await protocol.read_answer(self._reader)
        return data[offset - start : offset - start + size]
