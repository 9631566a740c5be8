"""What the tunnel must know of ggml's RPC protocol, version 10. The build is pinned.

A command is a byte, a size and a body. Only some are answered, with a size and a body, and the
client then sends nothing until it has the answer.
"""

import asyncio
import struct
from collections.abc import AsyncIterator
from enum import IntEnum

HEAD = struct.Struct("<BQ")
SIZE = struct.Struct("<Q")
TENSOR_BYTES = 296
CHUNK_BYTES = 2**20

_TYPE_AND_SHAPE = struct.Struct("<8xI8x4I4I")
_NAME = slice(228, 292)


class Command(IntEnum):
    """The others serve tensor parallelism, for which a server would open a port to the world."""

    ALLOC_BUFFER = 0
    GET_ALIGNMENT = 1
    GET_MAX_SIZE = 2
    BUFFER_GET_BASE = 3
    FREE_BUFFER = 4
    BUFFER_CLEAR = 5
    SET_TENSOR = 6
    SET_TENSOR_HASH = 7
    GET_TENSOR = 8
    COPY_TENSOR = 9
    GRAPH_COMPUTE = 10
    GET_DEVICE_MEMORY = 11
    INIT_TENSOR = 12
    GET_ALLOC_SIZE = 13
    HELLO = 14
    DEVICE_COUNT = 15
    GRAPH_RECOMPUTE = 16
    MEMSET_TENSOR = 17
    SET_TENSOR_2D = 18
    GET_TENSOR_2D = 19


UNANSWERED = frozenset(
    {
        Command.FREE_BUFFER,
        Command.BUFFER_CLEAR,
        Command.SET_TENSOR,
        Command.GRAPH_COMPUTE,
        Command.INIT_TENSOR,
        Command.GRAPH_RECOMPUTE,
        Command.MEMSET_TENSOR,
        Command.SET_TENSOR_2D,
    }
)


def frame(command: Command, body: bytes) -> bytes:
    return HEAD.pack(command, len(body)) + body


def answer(body: bytes) -> bytes:
    return SIZE.pack(len(body)) + body


def description(tensor: bytes) -> bytes:
    """A tensor's name, type and shape, without its addresses."""
    return tensor[_NAME] + repr(_TYPE_AND_SHAPE.unpack_from(tensor)).encode()


def extent(tensor: bytes) -> int:
    """The bytes of a matrix, or 0 if it is none or has gaps."""
    _, _, rows, *outer, _, row_bytes, plane_bytes, _ = _TYPE_AND_SHAPE.unpack_from(tensor)
    return int(plane_bytes) if outer == [1, 1] and plane_bytes == rows * row_bytes else 0


async def read_head(reader: asyncio.StreamReader) -> tuple[Command, int]:
    """Raises ValueError for a command that may not pass."""
    command, size = HEAD.unpack(await reader.readexactly(HEAD.size))
    return Command(command), size


async def read_answer(reader: asyncio.StreamReader) -> bytes:
    (size,) = SIZE.unpack(await reader.readexactly(SIZE.size))
    return await reader.readexactly(size)


async def chunks(reader: asyncio.StreamReader, size: int) -> AsyncIterator[bytes]:
    """A body may be larger than the memory that is left."""
    for start in range(0, size, CHUNK_BYTES):
        yield await reader.readexactly(min(CHUNK_BYTES, size - start))


async def pass_on(reader: asyncio.StreamReader, size: int, writer: asyncio.StreamWriter) -> None:
    async for chunk in chunks(reader, size):
        await put(writer, chunk)


async def pass_answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    head = await reader.readexactly(SIZE.size)
    (size,) = SIZE.unpack(head)
    first = await reader.readexactly(min(size, CHUNK_BYTES))
    await put(writer, head + first)
    await pass_on(reader, size - len(first), writer)


async def put(writer: asyncio.StreamWriter, data: bytes) -> None:
    if writer.is_closing():
        raise ConnectionResetError
    writer.write(data)
    await writer.drain()
