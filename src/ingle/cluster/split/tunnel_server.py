"""The tunnel's server, at the lender. It decides which graphs and tensors are kept.

ggml's server would hold 1,024 graphs, which no budget counts, and trust any tensor file.
"""

import asyncio
import struct
from collections import OrderedDict
from contextlib import aclosing

from ingle.cluster.split import protocol
from ingle.cluster.split.protocol import CHUNK_BYTES, TENSOR_BYTES, Command
from ingle.cluster.split.tensors import Tensors

KEPT_GRAPHS = 8
"""llama.cpp computes again only its latest graph, which has a piece or two on each node."""
_GRAPH = struct.Struct("<IQ")  # a device, and the graph's id: 0 if it need not be kept
_FLAGS, _ASK_BEFORE_SENDING = 3, 1
_SETTING = struct.Struct(f"<{TENSOR_BYTES}s?Q")  # the tensor, whether to keep it, an offset
_ASKING = struct.Struct(f"<{TENSOR_BYTES}sQ8s")  # the tensor, an offset, a hash


class TunnelServer:
    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, tensors: Tensors | None
    ) -> None:
        """The streams are the RPC server's."""
        self._reader, self._writer = reader, writer
        self._tensors = tensors
        self._graphs: OrderedDict[int, int] = OrderedDict()
        """From the leader's id to the server's. A graph replaces the one whose id it gets."""
        self._missed = b""
        """The key of the tensor that comes next, as it was not at hand."""

    async def carry(self, commands: asyncio.StreamReader, answers: asyncio.StreamWriter) -> None:
        """Raises OSError or EOFError when either side ends, and ValueError for a bad command."""
        while True:
            command, size = await protocol.read_head(commands)
            match command:
                case Command.SET_TENSOR if self._missed:
                    await self._keep(commands, size)
                case Command.SET_TENSOR_HASH:
                    found = await self._recall(await commands.readexactly(size))
                    await protocol.put(answers, protocol.answer(bytes([found])))
                case Command.GRAPH_COMPUTE | Command.GRAPH_RECOMPUTE:
                    await self._compute(command, await commands.readexactly(size))
                case _:
                    body = await commands.readexactly(min(size, CHUNK_BYTES))
                    await protocol.put(self._writer, protocol.HEAD.pack(command, size) + body)
                    await protocol.pass_on(commands, size - len(body), self._writer)
                    if command is Command.HELLO:
                        await protocol.put(answers, await self._greeting())
                    elif command not in protocol.UNANSWERED:
                        await protocol.pass_answer(self._reader, answers)

    async def _greeting(self) -> bytes:
        greeting = bytearray(await protocol.read_answer(self._reader))
        greeting[_FLAGS] = _ASK_BEFORE_SENDING if self._tensors else 0
        return protocol.answer(bytes(greeting))

    async def _compute(self, command: Command, body: bytes) -> None:
        device, name = _GRAPH.unpack_from(body)
        if name and name not in self._graphs:
            if command is Command.GRAPH_RECOMPUTE:
                raise ValueError(f"the model's graph has over {KEPT_GRAPHS} pieces on one node")
            is_full = len(self._graphs) >= KEPT_GRAPHS
            own = self._graphs.popitem(last=False)[1] if is_full else len(self._graphs) + 1
            self._graphs[name] = own
        if name:
            self._graphs.move_to_end(name)
        renamed = _GRAPH.pack(device, self._graphs.get(name, 0)) + body[_GRAPH.size :]
        await protocol.put(self._writer, protocol.frame(command, renamed))

    async def _recall(self, request: bytes) -> bool:
        tensor, offset, digest = _ASKING.unpack(request)
        if not self._tensors:
            return False
        key = protocol.description(tensor) + digest
        if kept := self._tensors.find(key):
            setting = _SETTING.pack(tensor, False, offset)
            head = protocol.HEAD.pack(Command.SET_TENSOR, len(setting) + kept.size)
            await protocol.put(self._writer, head + setting)
            async with aclosing(kept.chunks()) as chunks:
                async for chunk in chunks:
                    await protocol.put(self._writer, chunk)
            # What a damaged file has set, the leader now overwrites.
            if kept.is_sound:
                return True
        self._missed = key
        return False

    async def _keep(self, commands: asyncio.StreamReader, size: int) -> None:
        assert self._tensors
        key, self._missed = self._missed, b""
        setting = await commands.readexactly(_SETTING.size)
        await protocol.put(self._writer, protocol.HEAD.pack(Command.SET_TENSOR, size) + setting)
        size -= len(setting)
        async with self._tensors.keeping(key, size) as write:
            async for chunk in protocol.chunks(commands, size):
                await protocol.put(self._writer, chunk)
                await write(chunk)
