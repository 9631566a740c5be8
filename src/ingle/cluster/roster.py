"""Who is a member now.

Each node dials each other one and sends its heartbeats there. A node is a member while both of
these connections stand, so membership also proves that either can open a link to the other.
"""

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from ingle.cluster.heartbeat import Heartbeat
from ingle.cluster.link import Address, Link
from ingle.pool.nodes import Member

MISSED_BEATS = 6
_HANDSHAKES_AT_ONCE = 8

log = logging.getLogger(__name__)


@dataclass(eq=False, slots=True)
class Peer:
    id: str
    address: Address | None = None
    """Set while our heartbeats go there."""
    hang_up: Callable[[], None] = lambda: None
    incoming: Link | None = None
    heard: Member | None = None
    """Its last heartbeat on `incoming`."""
    has_joined: bool = False
    silent_beats: int = 0
    on_loss: set[Callable[[], None]] = field(default_factory=set)
    handshakes: asyncio.Semaphore = field(
        default_factory=lambda: asyncio.Semaphore(_HANDSHAKES_AT_ONCE)
    )
    """A burst of requests must not look like a crowd of strangers."""

    @property
    def member(self) -> Member | None:
        return self.heard if self.address else None


class Roster:
    def __init__(self, changed: Callable[[], None]) -> None:
        self.peers: dict[str, Peer] = {}
        self.closing = False
        self._changed = changed

    def members(self) -> list[Member]:
        return [member for _, peer in sorted(self.peers.items()) if (member := peer.member)]

    def whereabouts(self) -> dict[str, Address]:
        return {id: peer.address for id, peer in self.peers.items() if peer.address and peer.heard}

    def reaches(self, member: str) -> bool:
        return member in self.peers and self.peers[member].address is not None

    def reached(self, member: str, address: Address, hang_up: Callable[[], None]) -> Peer:
        peer = self._peer(member)
        peer.address, peer.hang_up, peer.silent_beats = address, hang_up, 0
        if peer.member:
            self._welcome(peer)
        return peer

    def unreached(self, peer: Peer) -> None:
        self._lose(peer, "it closed the connection")
        peer.address = None
        self._changed()

    def hear(self, link: Link, heartbeat: Heartbeat) -> None:
        peer = self._peer(heartbeat.member.id)
        if peer.incoming is not link:
            # It dials again only if it has given us up, and with us all its links.
            self._deafen(peer, "it lost the connection")
            peer.incoming = link
        before, peer.heard, peer.silent_beats = peer.heard, _by_our_clock(heartbeat), 0
        if peer.member and not before:
            self._welcome(peer)
        elif peer.member and peer.heard != before:
            self._changed()

    def unheard(self, link: Link) -> None:
        for peer in self.peers.values():
            if peer.incoming is link:
                self._deafen(peer, "it closed the connection")

    def tick(self) -> None:
        """Silence is counted in ticks, so that a pause of our own is not held against others."""
        for peer in list(self.peers.values()):
            peer.silent_beats += 1
            if peer.silent_beats > MISSED_BEATS:
                del self.peers[peer.id]
                self._deafen(peer, "its heartbeats stopped")
                peer.hang_up()

    def _peer(self, member: str) -> Peer:
        return self.peers.setdefault(member, Peer(member))

    def _welcome(self, peer: Peer) -> None:
        peer.has_joined = True
        log.info("The node %s at %s has joined", peer.id, peer.address)
        self._changed()

    def _deafen(self, peer: Peer, why: str) -> None:
        if peer.incoming:
            self._lose(peer, why)
            peer.incoming.abort()
            peer.incoming = peer.heard = None
            self._changed()

    def _lose(self, peer: Peer, why: str) -> None:
        if (member := peer.member) and not self.closing:
            if member.leaving:
                log.info("The node %s has left", peer.id)
            else:
                log.warning("The node %s is lost: %s", peer.id, why)
        for fail in list(peer.on_loss):
            fail()
        peer.on_loss.clear()


def _by_our_clock(heartbeat: Heartbeat) -> Member:
    ahead = round(heartbeat.time - time.time(), -1)
    models = tuple(
        replace(one, expires_at=one.expires_at and one.expires_at - ahead)
        for one in heartbeat.member.models
    )
    return replace(heartbeat.member, models=models)
