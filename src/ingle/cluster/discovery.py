"""Finds other nodes by mDNS. An advert holds a random name, addresses and a port, and no more."""

import asyncio
import logging
import secrets
import socket
from collections.abc import Callable
from ipaddress import IPv4Address, IPv4Interface, ip_address
from typing import Any

import psutil
from zeroconf import Error, IPVersion, ServiceStateChange
from zeroconf.asyncio import AsyncServiceBrowser, AsyncServiceInfo, AsyncZeroconf

from ingle.cluster.link import Address

_SERVICE = "_ingle._tcp.local."
_REPEAT_SECONDS = 10.0
"""mDNS by itself falls silent, and nodes that started while the network was down never meet."""
_LIFE_SECONDS = 120
_LOOK_UP_MILLISECONDS = 3000
_MOST_ADVERTS, _MOST_ADDRESSES = 64, 4

log = logging.getLogger(__name__)


async def discover(own: Address, found: Callable[[Address], None]) -> None:
    """Runs until cancelled. It starts afresh when the machine's addresses change."""
    # It warns, with a traceback, of strangers' packets and of a network that is down.
    logging.getLogger("zeroconf").setLevel(logging.CRITICAL)
    warned = None
    while True:
        interfaces = _interfaces(own.host)
        try:
            if not interfaces:
                raise OSError("this node has no IPv4 address on a network")
            await _Browser(own, interfaces, found).run()
        except (OSError, RuntimeError, Error) as error:
            if warned != interfaces:
                log.warning("Cannot look for other nodes by mDNS: %s. Use --peer.", error)
            warned = interfaces
            await asyncio.sleep(_REPEAT_SECONDS)


class _Browser:
    def __init__(
        self, own: Address, interfaces: list[IPv4Interface], found: Callable[[Address], None]
    ) -> None:
        name, hosts = secrets.token_hex(8), [str(interface.ip) for interface in interfaces]
        self._own = own
        self._interfaces = interfaces
        self._found = found
        self._advert = AsyncServiceInfo(
            _SERVICE,
            f"{name}.{_SERVICE}",
            own.port,
            server=f"{name}.local.",
            other_ttl=_LIFE_SECONDS,
            parsed_addresses=hosts,
        )
        self._mdns = AsyncZeroconf(hosts)
        self._others: dict[str, asyncio.Task[None]] = {}

    async def run(self) -> None:
        browser = AsyncServiceBrowser(self._mdns.zeroconf, _SERVICE, [self._on_change])
        try:
            # A random name needs no probing for conflicts.
            await self._mdns.async_register_service(self._advert, cooperating_responders=True)
            while _interfaces(self._own.host) == self._interfaces:
                await asyncio.sleep(_REPEAT_SECONDS)
                await self._mdns.async_update_service(self._advert)
        finally:
            for task in self._others.values():
                task.cancel()
            await browser.async_cancel()
            await self._mdns.async_close()

    def _on_change(self, name: str, state_change: ServiceStateChange, **_: Any) -> None:
        if state_change is ServiceStateChange.Removed:
            self._drop(name)
        elif name != self._advert.name and name not in self._others:
            if len(self._others) >= _MOST_ADVERTS:
                self._drop(next(iter(self._others)))
            self._others[name] = asyncio.create_task(self._follow(name))

    def _drop(self, name: str) -> None:
        if task := self._others.pop(name, None):
            task.cancel()

    async def _follow(self, name: str) -> None:
        try:
            while True:
                advert = AsyncServiceInfo(_SERVICE, name)
                await advert.async_request(self._mdns.zeroconf, _LOOK_UP_MILLISECONDS)
                hosts = [h for h in advert.parsed_addresses(IPVersion.V4Only) if self._is_near(h)]
                for host in hosts[:_MOST_ADDRESSES]:
                    if advert.port:
                        self._found(Address(host, advert.port))
                await asyncio.sleep(_REPEAT_SECONDS)
        except Error as error:
            log.debug("An advert is malformed: %r", error)

    def _is_near(self, host: str) -> bool:
        """Anybody can advertise, and must not make this node dial beyond their own network."""
        return any(IPv4Address(host) in interface.network for interface in self._interfaces)


def _interfaces(listening: str) -> list[IPv4Interface]:
    states, everywhere = psutil.net_if_stats(), ip_address(listening).is_unspecified
    interfaces = (
        IPv4Interface(f"{entry.address}/{entry.netmask or 32}")
        for name, entries in psutil.net_if_addrs().items()
        if name in states and states[name].isup
        for entry in entries
        if entry.family == socket.AF_INET and (everywhere or entry.address == listening)
    )
    return sorted(interface for interface in interfaces if not interface.ip.is_loopback)
