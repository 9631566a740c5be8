"""This node among the others: who they are, and links to them."""

import asyncio
import ipaddress
import logging
import secrets
import socket
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import replace

from ingle.async_tasks import cancel_all
from ingle.cluster import heartbeat
from ingle.cluster import link as links
from ingle.cluster.contacts import Contacts
from ingle.cluster.discovery import discover
from ingle.cluster.heartbeat import Heartbeat, HeartbeatSender
from ingle.cluster.link import Address, Hello, Link
from ingle.cluster.listener import ClusterListener
from ingle.cluster.roster import Peer, Roster
from ingle.cluster.tls import credentials
from ingle.errors import NodeLost
from ingle.machine import is_loopback
from ingle.pool.nodes import Member

_HEARTBEATS = "heartbeats"
_DISCOVERY_SECONDS = 1.5
_SETTLING_SECONDS = 3.0

Handler = Callable[[Member, Link], Awaitable[None]]

log = logging.getLogger(__name__)


class Mesh:
    def __init__(
        self,
        port: socket.socket,
        secret: str,
        peers: Sequence[Address],
        describe: Callable[[], Member],
    ) -> None:
        """`port` is listening. `describe` gives this node's state, for each heartbeat."""
        self._port = port
        self._address = Address(*port.getsockname()[:2])
        self._given = peers
        self._describe = describe
        self._tls = credentials(secret)
        first = describe()
        # A node that starts again is a new one: nothing that it promised before holds.
        self.own = replace(first, id=f"{first.name}-{secrets.token_hex(3)}")
        host, number = self._address
        host = "" if ipaddress.ip_address(host).is_unspecified else host
        self._hello = Hello(
            links.PROTOCOL, first.build, self.own.id, first.name, host, number, _HEARTBEATS
        )
        self._handlers: dict[str, Handler] = {}
        self._watchers: list[Callable[[], None]] = []
        self._roster = Roster(self._changed)
        self._heartbeats = HeartbeatSender(Heartbeat(self.own, time.time()))
        self._contacts = Contacts(self._hello, self._tls.dialling, self._heartbeats, self._roster)
        self._tasks: list[asyncio.Task[None]] = []

    async def start(self) -> None:
        """Returns when the members that are already running have had a moment to show."""
        log.info("This is the node %s, listening on %s", self.own.id, self._address)
        listener = ClusterListener(self._port, self._tls.answering, self._admit)
        jobs = [listener.run(), self._keep_time()]
        on_a_network = not is_loopback(self._address.host)
        if on_a_network:
            jobs.append(discover(self._address, self._contacts.add))
        self._tasks = [asyncio.create_task(job) for job in jobs]
        for address in self._given:
            self._contacts.add(address, given=True)
        with suppress(TimeoutError):
            async with asyncio.timeout(_SETTLING_SECONDS):
                await asyncio.sleep(_DISCOVERY_SECONDS if on_a_network else 0)
                await self._contacts.settled()

    async def close(self) -> None:
        if self._roster.closing:
            return
        self._roster.closing = True
        self._watchers.clear()
        await asyncio.gather(cancel_all(self._tasks), self._contacts.close())
        await self._heartbeats.close()

    def members(self) -> list[Member]:
        """The other live nodes, as of their last heartbeats."""
        return self._roster.members()

    def refresh(self) -> Member:
        """This node as it is now. `own` is as of its last heartbeat."""
        self.own = replace(self._describe(), id=self.own.id, peers=self._roster.whereabouts())
        return self.own

    def troubles(self) -> dict[str, str]:
        """By address, why a node there is no member."""
        return self._contacts.troubles()

    def watch(self, changed: Callable[[], None]) -> None:
        """Called soon after a node has joined, left or changed, which may be at each heartbeat."""
        self._watchers.append(changed)

    def announce(self) -> None:
        """Tells the others of a change now, and not with the next heartbeat."""
        if not self._roster.closing:
            self._publish(urgent=True)

    def serve(self, kind: str, handler: Handler) -> None:
        """The link is closed when the handler returns."""
        self._handlers[kind] = handler

    @asynccontextmanager
    async def open(self, member: str, kind: str) -> AsyncIterator[Link]:
        """Raises NodeLost, and so does the link once the member is lost."""
        peer = self._roster.peers.get(member)
        if not (peer and peer.member):
            raise links.lost(member)
        link = await self._dial(peer, kind)
        try:
            if not peer.member:
                raise links.lost(member)
            with _unless_lost(peer, link.abort):
                yield link
        finally:
            link.close()

    async def _dial(self, peer: Peer, kind: str) -> Link:
        try:
            async with asyncio.timeout(None) as patience:
                with _unless_lost(peer, lambda: patience.reschedule(0)):
                    async with peer.handshakes:
                        link, other = await self._greet(peer, replace(self._hello, kind=kind))
        except OSError:
            raise links.lost(peer.id) from None
        if (other.id, other.kind) != (peer.id, kind):
            link.abort()
            raise links.lost(peer.id)
        return link

    async def _greet(self, peer: Peer, hello: Hello) -> tuple[Link, Hello]:
        """A node that is too busy to answer is asked again, for as long as its heart beats."""
        while peer.address:
            with suppress(TimeoutError):
                return await links.dial(peer.address, self._tls.dialling, hello)
        raise links.lost(peer.id)

    async def _admit(self, link: Link) -> None:
        async with asyncio.timeout(links.GREETING_SECONDS):
            other = await link.receive(Hello)
        link.name = other.id
        address = Address(other.host or link.host, other.port)
        if why := links.mismatch(self._hello, other):
            self._contacts.refuse(address, why)
            await link.send(self._hello)
        elif other.kind == _HEARTBEATS:
            await link.send(self._hello)
            await self._listen(link, address)
        elif handler := self._handlers.get(other.kind):
            peer = await self._member_called(other.id)
            assert peer.member
            member = peer.member
            with _unless_lost(peer, link.abort):
                await link.send(replace(self._hello, kind=other.kind))
                await handler(member, link)

    async def _member_called(self, member: str) -> Peer:
        """Of two nodes that join, one knows it a moment before the other."""
        # A busy node needs long for that, but the caller must hear a refusal before it asks again.
        async with asyncio.timeout(links.GREETING_SECONDS / 2):
            while not ((peer := self._roster.peers.get(member)) and peer.member):
                await asyncio.sleep(0.01)
        return peer

    async def _listen(self, link: Link, address: Address) -> None:
        try:
            with suppress(NodeLost):
                async with asyncio.timeout(links.GREETING_SECONDS):
                    beat = await link.receive(Heartbeat)
                while True:
                    self._roster.hear(link, beat)
                    self._follow_up(beat, address)
                    beat = await link.receive(Heartbeat)
                    if link.writer.is_closing():
                        return
        finally:
            self._roster.unheard(link)

    def _follow_up(self, beat: Heartbeat, sender: Address) -> None:
        """Dials the sender and all whom it knows, so that one --peer is enough."""
        known = {beat.member.id: sender}
        for member, (host, port) in beat.member.peers.items():
            # The sender's loopback is, from here, the sender's address.
            known[member] = Address(sender.host if is_loopback(host) else host, port)
        for member, address in known.items():
            if member != self.own.id and not self._roster.reaches(member):
                self._contacts.add(address, vouched=True)

    async def _keep_time(self) -> None:
        while True:
            await asyncio.sleep(heartbeat.BEAT_SECONDS)
            self._roster.tick()
            self._publish(urgent=False)

    def _publish(self, urgent: bool) -> None:
        self._heartbeats.publish(Heartbeat(self.refresh(), time.time()), urgent)

    def _changed(self) -> None:
        if self._roster.whereabouts() != self.own.peers:
            self.announce()
        for changed in self._watchers:
            asyncio.get_running_loop().call_soon(changed)


@contextmanager
def _unless_lost(peer: Peer, fail: Callable[[], None]) -> Iterator[None]:
    peer.on_loss.add(fail)
    try:
        yield
    finally:
        peer.on_loss.discard(fail)
