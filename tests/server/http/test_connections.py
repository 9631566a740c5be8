"""Clients that stall, behind the real protocol and an application that only moves bytes."""

import asyncio
import socket
from contextlib import asynccontextmanager, suppress

import psutil
import pytest
import uvicorn
from uvicorn.server import ServerState

from ingle.server.http import connections
from tests.support.pool import until
from tests.support.server.process import serving

STALL_SECONDS = 0.2
CHUNK, CHUNKS = bytes(2**14), 32
GET = b"GET / HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\r\n"
POST = b"POST / HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\ncontent-length: 80\r\n\r\n"


async def application(scope, receive, send):
    while (await receive()).get("more_body"):
        pass
    if scope["path"] == "/late":
        await asyncio.sleep(3 * STALL_SECONDS)
    headers = [(b"content-length", b"%d" % (CHUNKS * len(CHUNK)))]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    for left in reversed(range(CHUNKS)):
        await send({"type": "http.response.body", "body": CHUNK, "more_body": bool(left)})


@asynccontextmanager
async def connected():
    """The client's socket, and the connections that the server holds."""
    config, state = uvicorn.Config(application, log_config=None, ws="none"), ServerState()
    ours, theirs = socket.socketpair()
    theirs.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)
    ours.setblocking(False)
    await asyncio.get_running_loop().connect_accepted_socket(
        lambda: connections.Connection(config, state, {}), theirs
    )
    with ours:
        yield ours, state.connections
    await until(lambda: not state.tasks and not state.connections)


async def body_of(client, pause=0.0):
    received = bytearray()
    with suppress(ConnectionError):
        while data := await asyncio.get_running_loop().sock_recv(client, 2**16):
            received += data
            await asyncio.sleep(pause)
    return received.partition(b"\r\n\r\n")[2]


@pytest.fixture(autouse=True)
def short_patience(monkeypatch):
    monkeypatch.setattr(connections, "STALL_SECONDS", STALL_SECONDS)


@pytest.mark.parametrize(
    ("sent", "verb"), [(b"", "sent"), (GET[:9], "sent"), (POST + b"{", "sent"), (GET, "read")]
)
def test_a_client_that_stalls_is_hung_up_on(sent, verb, caplog):
    async def stall():
        async with connected() as (client, held):
            client.send(sent)
            await until(lambda: not held)

    asyncio.run(stall())
    assert f"a client that {verb} nothing" in caplog.text


@pytest.mark.parametrize("slow", ["sender", "server", "reader"])
def test_one_that_is_only_slow_or_must_wait_gets_everything(slow):
    async def exchange():
        async with connected() as (client, _):
            client.send(POST.replace(b" / ", b" /late ") if slow == "server" else POST)
            for _ in range(80):
                client.send(b" ")
                await asyncio.sleep(0.005 if slow == "sender" else 0)
            return await body_of(client, 0.005 if slow == "reader" else 0)

    assert asyncio.run(exchange()) == CHUNK * CHUNKS


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux tells another process's limits")
def test_a_shells_low_limit_on_open_files_is_raised(tmp_path):
    with serving(tmp_path, prefix=("sh", "-c", 'ulimit -Sn 64 && exec "$@"', "sh")) as server:
        soft, hard = psutil.Process(server.process.pid).rlimit(psutil.RLIMIT_NOFILE)
    assert soft == min(hard, 10_240)
