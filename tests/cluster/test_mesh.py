import asyncio
import logging
import ssl
import threading
import time
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from types import SimpleNamespace

import pytest

from ingle.cluster import contacts, heartbeat, link, listener, roster, tcp_keepalive
from ingle.cluster import messages as say
from ingle.cluster.link import Address
from ingle.cluster.secret import new_secret
from ingle.errors import NodeLost, SettingsError
from ingle.settings import Settings
from tests.support.cluster.members import mesh, open_port
from tests.support.pool import until

pytestmark = pytest.mark.anyio


def all_joined(*meshes):
    ids = {one.own.id for one in meshes}
    return until(lambda: all({m.id for m in [one.own, *one.members()]} == ids for one in meshes))


async def echo(member, link):
    while True:
        await link.send(say.Lookup(f"{member.name}: {(await link.receive(say.Lookup)).name}"))


async def call(link, text="hi"):
    await link.send(say.Lookup(text))
    return (await link.receive(say.Lookup)).name


def warnings(caplog):
    return [record.getMessage() for record in caplog.records if record.levelno >= logging.WARNING]


async def test_one_peer_is_enough_for_a_full_mesh(caplog):
    async with mesh() as a, mesh(a, name="attic") as b, mesh(a) as c:
        await all_joined(a, b, c)
        c.serve("echo", echo)

        async def one_call(number):
            async with b.open(c.own.id, "echo") as link:
                assert link.writer.get_extra_info("ssl_object").version() == "TLSv1.3"
                return await call(link, str(number))

        # More at once than the door lets strangers have.
        numbers = range(listener.MOST_STRANGERS + 20)
        assert await asyncio.gather(*map(one_call, numbers)) == [f"attic: {n}" for n in numbers]
        for member, kind in ((c.own.id, "unserved"), ("nobody", "echo")):
            with pytest.raises(NodeLost):
                async with b.open(member, kind):
                    pass
        assert not warnings(caplog)


async def test_links_fail_with_their_member_and_a_returning_one_is_found():
    port = open_port()
    where = port.getsockname()
    first = AsyncExitStack()
    a = await first.enter_async_context(mesh(port=port))
    async with mesh(a) as b, mesh(b) as c:
        await all_joined(a, b, c)
        a.serve("echo", echo)
        async with c.open(a.own.id, "echo") as link:
            await first.aclose()
            with pytest.raises(NodeLost, match=a.own.id):
                await call(link)
        await all_joined(b, c)
        # It names no peer, so the others must remember where it was.
        async with mesh(port=open_port(where)) as again:
            await all_joined(again, b, c)


async def test_a_call_waits_for_a_node_that_is_slow_to_know_the_caller(monkeypatch):
    monkeypatch.setattr(heartbeat, "BEAT_SECONDS", 0.05)
    monkeypatch.setattr(roster, "MISSED_BEATS", 1000)
    async with mesh() as a:
        a.serve("echo", echo)
        hear, a._roster.hear = a._roster.hear, lambda *_: None
        async with mesh(a) as b:
            await until(b.members)
            asyncio.get_running_loop().call_later(0.5, setattr, a._roster, "hear", hear)
            async with b.open(a.own.id, "echo") as link:
                assert await call(link) == f"{b.own.name}: hi"


async def test_a_busy_server_is_not_lost_but_a_hung_one_is(monkeypatch):
    monkeypatch.setattr(heartbeat, "BEAT_SECONDS", 0.1)
    serving, busy, rested, done = (threading.Event() for _ in range(4))

    async def other(peer):
        async with mesh(peer) as b:
            b.serve("echo", echo)
            serving.set()
            while not done.is_set():
                if busy.is_set():
                    rested.wait()
                    busy.clear()
                await asyncio.sleep(0.01)

    async def beats(count):
        for _ in range(count):
            await asyncio.sleep(heartbeat.BEAT_SECONDS)

    async with mesh() as a:
        thread = asyncio.create_task(asyncio.to_thread(asyncio.run, other(a)))
        try:
            await until(lambda: serving.is_set() and a.members())
            async with a.open(a.members()[0].id, "echo") as link:
                # Neither a pause of our own nor one of theirs ends the link.
                time.sleep(1)
                busy.set()
                await beats(10)
                assert a.members()
                monkeypatch.setattr(heartbeat, "_HUNG_SECONDS", 0.5)
                with pytest.raises(NodeLost):
                    await link.receive(say.Lookup)
            assert not a.members()
            rested.set()
            await until(a.members)
        finally:
            done.set()
            rested.set()
            await thread


async def test_a_link_stands_while_its_other_end_reads_nothing(monkeypatch):
    monkeypatch.setattr(tcp_keepalive, "SILENT_SECONDS", 0.5)
    long = "x" * 2**25

    async def late(_, link):
        link.writer.transport.pause_reading()
        await asyncio.sleep(3)
        link.writer.transport.resume_reading()
        await link.send(say.Lookup(str(len((await link.receive(say.Lookup)).name))))

    async with mesh() as a, mesh(a) as b:
        await all_joined(a, b)
        a.serve("late", late)
        async with b.open(a.own.id, "late") as link:
            assert await call(link, long) == str(len(long))


async def test_a_wrong_secret_is_named_on_both_sides(caplog):
    async with mesh() as a, mesh(a, secret=new_secret()) as b:
        await until(lambda: len(warnings(caplog)) == 2)
        assert "another secret" in b.troubles()[str(a.address)]
        assert all("another secret" in line for line in warnings(caplog))
        assert a.members() == b.members() == []


@pytest.mark.parametrize("difference", ["build", "protocol"])
async def test_different_versions_refuse_each_other(difference, monkeypatch, caplog):
    async with mesh(build="old") as a:
        if difference == "protocol":
            monkeypatch.setattr(link, "PROTOCOL", link.PROTOCOL + 1)
        async with mesh(a, build="new" if difference == "build" else "old") as b:
            await until(lambda: a.troubles() and b.troubles())
            both = ("old", "new") if difference == "build" else ("protocol 2", "protocol 3")
            said = [*a.troubles().values(), *b.troubles().values(), *warnings(caplog)]
            assert len(said) == 4
            assert all(word in line for line in said for word in both)
            assert a.members() == b.members() == []


async def test_a_node_that_cannot_be_called_back_is_told_so(monkeypatch):
    monkeypatch.setattr(heartbeat, "BEAT_SECONDS", 0.05)
    async with mesh() as a, mesh() as b:
        with open_port() as closed:
            b._contacts._own = replace(b._hello, port=closed.getsockname()[1])
        b._contacts.add(a.address, given=True)
        await until(lambda: a.troubles() and b.troubles())
        assert "does not call back" in b.troubles()[str(a.address)]
        assert "does not answer" in str(a.troubles())
        assert a.members() == b.members() == []


async def test_a_stranger_learns_nothing_and_keeps_no_member_out(monkeypatch, caplog):
    monkeypatch.setattr(listener, "MOST_STRANGERS", 8)
    async with mesh(name="attic") as a:
        anyone = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        anyone.check_hostname, anyone.verify_mode = False, ssl.CERT_NONE
        reader, writer = await asyncio.open_connection(*a.address, ssl=anyone)
        assert b"attic" not in writer.get_extra_info("ssl_object").getpeercert(binary_form=True)
        with suppress(OSError):
            assert await reader.read() == b""
        writer.close()

        crowd = [await asyncio.open_connection(*a.address) for _ in range(30)]
        await until(lambda: sum(not reader.at_eof() for reader, _ in crowd) == 8)
        async with mesh(a) as b:
            await all_joined(a, b)
            for _, writer in crowd:
                writer.write(b"GET / HTTP/1.1\r\n\r\n")
                writer.close()
            monkeypatch.setattr(link, "GREETING_SECONDS", 0.1)
            reader, writer = await asyncio.open_connection(*a.address)
            assert await reader.read() == b""
            writer.close()
            assert len(warnings(caplog)) == 1


async def test_a_peer_that_is_absent_or_no_node_is_named():
    async def web(_, writer):
        writer.write(b"HTTP/1.1 400 Bad Request\r\n\r\n")
        writer.close()

    with open_port() as closed:
        absent = Address(*closed.getsockname())
    async with await asyncio.start_server(web, "127.0.0.1") as server:
        other = Address(*server.sockets[0].getsockname())
        async with mesh(SimpleNamespace(address=absent), SimpleNamespace(address=other)) as a:
            await until(lambda: len(a.troubles()) == 2)
            assert "does not answer" in a.troubles()[str(absent)]
            assert "--cluster-port" in a.troubles()[str(other)]


def test_peers_are_hosts_with_ports():
    given = contacts.given_addresses(Settings(peer=("attic", "10.0.0.2:9", "[::1]:9")))
    assert list(map(str, given)) == ["attic:8180", "10.0.0.2:9", "[::1]:9"]
    for text in ("http://attic:1", "attic:x", "attic:70000", ":1", "attic:0", "::1", "a..b:1"):
        with pytest.raises(SettingsError, match="--peer takes HOST:PORT"):
            contacts.given_addresses(Settings(peer=(text,)))
