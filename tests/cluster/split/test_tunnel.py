"""Both ends of a tunnel, between a client and a stand-in for ggml's server."""

import asyncio
import os
import random
import shutil
import socket
import stat
import struct
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from types import SimpleNamespace

import pytest

from ingle.cluster.split import protocol
from ingle.cluster.split.protocol import TENSOR_BYTES, Command
from ingle.cluster.split.tensors import FOLDER, Tensors, trim
from ingle.cluster.split.tunnel_client import TunnelClient
from ingle.cluster.split.tunnel_server import KEPT_GRAPHS, TunnelServer
from ingle.home import state_path

pytestmark = pytest.mark.anyio

MIB = 2**20
WEIGHTS = random.Random(0).randbytes(2 * MIB + 5)


@pytest.fixture
def anyio_backend():
    return "asyncio"


def tensor(name, row_bytes=1024, rows=4096):
    size = row_bytes * rows
    shape = struct.pack("<8xI8x8I", 0, row_bytes // 4, rows, 1, 1, 4, row_bytes, size, size)
    return (shape.ljust(228, b"\0") + name.encode()).ljust(TENSOR_BYTES, b"\0")


class Tunnel:
    def __init__(self, client):
        self._reader, self._writer = client
        self.heard = []
        self.memory = {}

    async def call(self, command, body):
        self._writer.write(protocol.HEAD.pack(command, len(body)) + body)
        if command not in protocol.UNANSWERED:
            return await protocol.read_answer(self._reader)
        return None

    async def set(self, name, data, offset=0):
        await self.call(Command.SET_TENSOR, tensor(name) + struct.pack("<?Q", True, offset) + data)

    async def get(self, name, offset, size):
        return await self.call(Command.GET_TENSOR, tensor(name) + struct.pack("<QQ", offset, size))

    async def load(self, name, data=WEIGHTS):
        """As ggml does. Returns whether the data had to be sent."""
        asking = tensor(name) + struct.pack("<Qq", 0, hash(data))
        is_missing = await self.call(Command.SET_TENSOR_HASH, asking) == b"\0"
        if is_missing:
            await self.set(name, data)
        assert await self.get(name, 0, len(data)) == data
        return is_missing

    async def serve(self, reader, writer):
        while True:
            command, size = await protocol.read_head(reader)
            body = await reader.readexactly(size)
            self.heard.append((command, body))
            memory = self.memory.setdefault(body[:TENSOR_BYTES], bytearray(4 * MIB))
            if command is Command.SET_TENSOR:
                (offset,), data = struct.unpack_from("<xQ", body, TENSOR_BYTES), body[305:]
                memory[offset : offset + len(data)] = data
            elif command is Command.GET_TENSOR:
                offset, size = struct.unpack_from("<QQ", body, TENSOR_BYTES)
                assert offset + size <= len(memory)
                writer.write(protocol.answer(memory[offset : offset + size]))
            elif command is Command.HELLO:
                writer.write(protocol.answer(bytes([10, 0, 2, 0]) + bytes(24)))


@asynccontextmanager
async def tunnel(budget=100 * MIB, model="model"):
    async with AsyncExitStack() as stack:
        ends = []
        for end in (end for _ in range(3) for end in socket.socketpair()):
            ends.append(await asyncio.open_connection(sock=end))
            stack.callback(ends[-1][1].transport.abort)
        client, worker, near, far, lender, server = ends
        opened, tensors = Tunnel(client), Tensors(model, budget) if budget else None
        opened.near = asyncio.create_task(TunnelClient(*near).carry(*worker))
        opened.far = asyncio.create_task(TunnelServer(*lender, tensors).carry(*far))
        opened.link = near[1]
        tasks = opened.near, opened.far, asyncio.create_task(opened.serve(*server))
        try:
            async with asyncio.timeout(60):
                yield opened
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)


async def loads(*names, **options):
    async with tunnel(**options) as opened:
        return [await opened.load(name) for name in names]


def kept():
    return sorted(state_path(FOLDER).iterdir())


async def test_a_second_load_sends_nothing_and_the_files_are_private():
    assert await loads("a", "b") == [True, True]
    assert await loads("a", "b", "c") == [False, False, True]
    modes = {stat.S_IMODE(path.stat().st_mode) for path in [*kept(), state_path(FOLDER)]}
    assert modes == {0o600, 0o700}


async def test_other_weights_and_other_models_get_nothing_that_was_kept():
    await loads("a")
    assert await loads("a", model="other") == [True]
    async with tunnel() as opened:
        assert await opened.load("a", WEIGHTS[::-1])


@pytest.mark.parametrize("budget", [0, MIB])
async def test_hashes_are_asked_for_only_where_tensors_are_kept(budget):
    async with tunnel(budget) as opened:
        assert (await opened.call(Command.HELLO, bytes(24)))[:4] == bytes([10, 0, 2, bool(budget)])


@pytest.mark.parametrize(
    "damage",
    [
        lambda own, other: own[:MIB] + bytes([own[MIB] ^ 1]) + own[MIB + 1 :],
        lambda own, other: own[:MIB],
        lambda own, other: own + b"more",
        lambda own, other: own[:8] + b"\x02" + own[9:],
        lambda own, other: b"",
        lambda own, other: other,
    ],
)
async def test_a_damaged_file_is_sent_again_and_replaced(damage):
    await loads("a", "b")
    first, second = kept()
    first.write_bytes(damage(first.read_bytes(), second.read_bytes()))
    assert sorted(await loads("a", "b")) == [False, True]
    assert await loads("a", "b") == [False, False]


async def test_a_file_that_vanishes_while_it_is_read_still_gives_its_size():
    await loads("a")
    key = protocol.description(tensor("a")) + struct.pack("<q", hash(WEIGHTS))
    found = Tensors("model", MIB).find(key)
    kept()[0].unlink()
    assert sum([len(chunk) async for chunk in found.chunks()]) == len(WEIGHTS)
    assert not found.is_sound


async def test_a_transfer_that_breaks_off_leaves_nothing():
    with suppress(EOFError):
        async with Tensors("model", 9 * MIB).keeping(b"key", len(WEIGHTS)) as write:
            await write(WEIGHTS[:MIB])
            raise EOFError
    assert kept() == []


async def test_the_budget_evicts_the_oldest_but_nothing_of_the_same_load():
    assert await loads("a", "b", "c", budget=5 * MIB) == [True] * 3
    assert await loads("a", "b", "c", budget=5 * MIB) == [False, False, True]
    for path in kept():
        os.utime(path, (0, 0))
    await loads("b")
    await loads("d", budget=5 * MIB)
    assert await loads("b", "d", "a", budget=5 * MIB) == [False, False, True]
    assert len(kept()) == 2


async def test_a_smaller_budget_holds_from_the_next_start():
    trim(0)
    assert not state_path(FOLDER).exists()
    await loads("a", "b", "c")
    trim(5 * MIB)
    assert len(kept()) == 2
    trim(0)
    assert kept() == []


async def test_the_last_gibibyte_of_the_disk_stays_free(monkeypatch):
    def usage(_):
        return SimpleNamespace(free=2**30 + 3 * MIB - sum(path.stat().st_size for path in kept()))

    monkeypatch.setattr(shutil, "disk_usage", usage)
    assert await loads("a", "b") == [True, True]
    assert await loads("a", "b") == [False, True]
    await loads("b")
    assert await loads("b", "a") == [False, True]


async def test_a_folder_that_cannot_be_made_costs_one_warning(caplog):
    state_path().mkdir()
    state_path(FOLDER).touch()
    assert await loads("a", "b") == [True, True]
    assert caplog.text.count("Cannot keep the tensors of model") == 1


async def test_interleaved_state_takes_few_round_trips_and_is_never_stale():
    state = random.Random(1).randbytes(4 * MIB)
    async with tunnel() as opened:
        await opened.set("cache", state)
        for offset in range(3 * MIB - 1024, 4 * MIB, 4096):
            assert await opened.get("cache", offset, 1024) == state[offset : offset + 1024]
        assert [command for command, _ in opened.heard].count(Command.GET_TENSOR) <= 3
        await opened.set("cache", b"new!", 4 * MIB - 8192)
        for _ in range(3):
            assert await opened.get("cache", 4 * MIB - 8192, 4) == b"new!"
        assert await opened.get("other", 4 * MIB - 8192, 4) == bytes(4)


def graph_name(number):
    return struct.pack("<IQ", 0, number)


async def test_the_server_keeps_only_the_latest_graphs():
    async with tunnel() as opened:
        for number in range(1, KEPT_GRAPHS + 2):
            await opened.call(Command.GRAPH_COMPUTE, graph_name(number) + b"graph %d" % number)
        await opened.call(Command.GRAPH_COMPUTE, graph_name(0) + b"once")
        for number in (KEPT_GRAPHS + 1, 2):
            await opened.call(Command.GRAPH_RECOMPUTE, graph_name(number))
        await opened.get("output", 0, 4)
        assert opened.heard[-5:-1] == [
            (Command.GRAPH_COMPUTE, graph_name(1) + b"graph %d" % (KEPT_GRAPHS + 1)),
            (Command.GRAPH_COMPUTE, graph_name(0) + b"once"),
            (Command.GRAPH_RECOMPUTE, graph_name(1)),
            (Command.GRAPH_RECOMPUTE, graph_name(2)),
        ]
        await opened.call(Command.GRAPH_RECOMPUTE, graph_name(1))
        with pytest.raises(ValueError, match="pieces"):
            await opened.far


async def test_the_command_that_would_open_a_port_does_not_pass():
    async with tunnel() as opened:
        opened.link.write(protocol.HEAD.pack(20, 0))
        with pytest.raises(ValueError, match="20"):
            await opened.far
        assert not opened.heard
