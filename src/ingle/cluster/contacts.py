"""The addresses at which members may be. Each is dialled until it answers, and again later."""

import asyncio
import logging
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from urllib.parse import urlsplit

from ingle.async_tasks import cancel_all
from ingle.cluster import link as links
from ingle.cluster.heartbeat import HeartbeatSender
from ingle.cluster.link import Address, Hello, Link
from ingle.cluster.roster import MISSED_BEATS, Roster
from ingle.errors import NodeLost, SettingsError
from ingle.settings import Settings

MOST_RUMOURS = 64
"""Of addresses that no member has vouched for. Anybody can send an advert."""
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 3.0
_RUMOUR_SECONDS, _MEMORY_SECONDS = 60.0, 24 * 3600.0
_WARNINGS_A_MINUTE = 5

log = logging.getLogger(__name__)


def given_addresses(settings: Settings) -> list[Address]:
    return [_parse(text) for text in settings.peer]


def _parse(text: str) -> Address:
    try:
        parts = urlsplit(f"//{text}")
        if parts.hostname and parts.netloc == text and "@" not in text and parts.port != 0:
            parts.hostname.encode("idna")
            return Address(parts.hostname, parts.port or Settings.cluster_port)
    except ValueError:
        pass
    raise SettingsError(f"--peer takes HOST:PORT, with that node's --cluster-port, not {text!r}.")


@dataclass(eq=False, slots=True)
class _Contact:
    address: Address
    given: bool = False
    vouched: bool = False
    awaited: bool = False
    """Whether a member was said to be there since the last call."""
    member: str | None = None
    """Who answered last."""
    trouble: str | None = None
    told: str | None = None
    """The trouble that is in the log."""
    last_sign: float = field(default_factory=time.monotonic)
    tried: bool = False
    news: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def is_stale(self) -> bool:
        patience = _MEMORY_SECONDS if self.vouched else _RUMOUR_SECONDS
        return not self.given and time.monotonic() - self.last_sign > patience


class Contacts:
    def __init__(
        self, own: Hello, tls: ssl.SSLContext, heartbeats: HeartbeatSender, roster: Roster
    ) -> None:
        self._own = own
        self._tls = tls
        self._heartbeats = heartbeats
        self._roster = roster
        self._contacts: dict[Address, _Contact] = {}
        self._tasks: dict[Address, asyncio.Task[None]] = {}
        self._warned: list[float] = []
        self._closed = False

    def troubles(self) -> dict[str, str]:
        """By address, why it is no member's."""
        members = {member.id for member in self._roster.members()}
        outside = (one for one in self._contacts.values() if one.member not in members)
        return {str(one.address): one.trouble for one in outside if one.trouble}

    def add(self, address: Address, *, given: bool = False, vouched: bool = False) -> None:
        """`given`: by --peer. `vouched`: a member is there now."""
        if self._closed:
            return
        if address not in self._contacts:
            rumours = [one for one in self._contacts.values() if not one.vouched]
            if len(rumours) >= MOST_RUMOURS:
                self._forget(rumours[0].address)
            self._contacts[address] = _Contact(address)
            self._tasks[address] = asyncio.create_task(self._keep(self._contacts[address]))
        contact = self._contacts[address]
        contact.given |= given
        contact.vouched |= given or vouched
        contact.last_sign = time.monotonic()
        if vouched:
            contact.awaited = True
            contact.news.set()

    def refuse(self, address: Address, why: str) -> None:
        """For a node that has called, and that cannot be a member."""
        self.add(address)
        if contact := self._contacts.get(address):
            self._report(contact, why)

    async def settled(self) -> None:
        """Returns when each address was tried, and those who answered have called back."""
        while not all(map(self._is_settled, self._contacts.values())):
            await asyncio.sleep(0.02)

    async def close(self) -> None:
        self._closed = True
        self._contacts.clear()
        await cancel_all(self._tasks.values())

    def _is_settled(self, contact: _Contact) -> bool:
        peer = self._roster.peers.get(contact.member or "")
        return contact.tried and not (peer and peer.address and not peer.member)

    def _forget(self, address: Address) -> None:
        del self._contacts[address]
        self._tasks.pop(address).cancel()

    async def _keep(self, contact: _Contact) -> None:
        pause = _FIRST_PAUSE
        while not contact.is_stale:
            # A node may have several addresses, and one of them is enough.
            if contact.member == self._own.id or self._roster.reaches(contact.member or ""):
                contact.last_sign = time.monotonic()
            elif await self._call(contact):
                pause, contact.last_sign = _FIRST_PAUSE, time.monotonic()
            contact.tried = True
            contact.news.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(pause):
                    await contact.news.wait()
            pause = min(2 * pause, _LONGEST_PAUSE)
        self._forget(contact.address)

    async def _call(self, contact: _Contact) -> bool:
        """Whether a member answered. If so, it returns only when that one is lost."""
        awaited, contact.awaited = contact.awaited, False
        try:
            dialling = links.dial(contact.address, self._tls, self._own)
            link, other = await self._heartbeats.run(dialling)
        except (OSError, NodeLost) as error:
            self._report(contact, _explain(error, contact.given or awaited))
            return False
        hang_up = partial(self._heartbeats.abort, link)
        try:
            if why := links.mismatch(self._own, other):
                self._report(contact, why)
                return False
            contact.member, contact.vouched = other.id, True
            if other.id == self._own.id or self._roster.reaches(other.id):
                contact.trouble = None
            else:
                await self._beat(contact, other.id, link, hang_up)
            return True
        finally:
            hang_up()

    async def _beat(
        self, contact: _Contact, member: str, link: Link, hang_up: Callable[[], None]
    ) -> None:
        peer = self._roster.reached(member, contact.address, hang_up)
        contact.tried = True
        try:
            await self._heartbeats.run(self._heartbeats.beat(link))
        finally:
            contact.awaited = False
            self._roster.unreached(peer)
        if peer.has_joined:
            contact.trouble = contact.told = None
        elif peer.silent_beats > MISSED_BEATS:
            self._report(
                contact,
                "It answers, but does not call back. "
                f"Let it reach port {self._own.port} of this machine.",
            )

    def _report(self, contact: _Contact, trouble: str | None) -> None:
        contact.trouble, now = trouble, time.monotonic()
        self._warned = [then for then in self._warned if now - then < 60]
        if trouble and trouble != contact.told and len(self._warned) < _WARNINGS_A_MINUTE:
            self._warned.append(now)
            contact.told = trouble
            log.warning("Not joined with %s: %s", contact.address, trouble)


def _explain(error: Exception, expected: bool) -> str | None:
    if isinstance(error, ssl.SSLCertVerificationError):
        return (
            "It has another secret than this machine. Give both the same: "
            "see `ingle cluster --help`."
        )
    if not expected:
        return None
    if isinstance(error, ssl.SSLError | NodeLost):
        return "What answers there is no cluster's port. Give --peer that node's --cluster-port."
    return "It does not answer. Check that it runs with --cluster, and that no firewall is between."
