"""Finds other nodes by mDNS. An advert holds a random name, addresses and a port, and no more."""

import asyncio
import ipaddress
import logging
import secrets
from collections.abc import Callable
from typing import Any

import psutil
from zeroconf import Error, ServiceStateChange
from zeroconf.asyncio import AsyncServiceBrowser, AsyncServiceInfo, AsyncZeroconf

from ingle.cluster.link import Address

_SERVICE = "_ingle._tcp.local."
_LOOK_UP_MILLISECONDS = 3000
_MOST_LOOK_UPS = 64
_MOST_ADDRESSES = 8
_CHECK_SECONDS = 2.0

log = logging.getLogger(__name__)


async def discover(own: Address, found: Callable[[Address], None]) -> None:
    """Runs until cancelled. It starts afresh when the machine's addresses change."""
    # It warns, with a traceback, of strangers' packets and of a network that is down.
    logging.getLogger("zeroconf").setLevel(logging.CRITICAL)
    warned = None
    while True:
        hosts = _hosts(own)
        try:
            if not hosts:
                raise OSError("this machine has no IPv4 address on a network")
            await _Advert(hosts, own.port, found).run(lambda: _hosts(own))
        except (OSError, RuntimeError, Error) as error:
            if warned != hosts:
                log.warning("Cannot look for other nodes by mDNS: %s. Use --peer.", error)
            warned = hosts
            await asyncio.sleep(_CHECK_SECONDS)


class _Advert:
    def __init__(self, hosts: list[str], port: int, found: Callable[[Address], None]) -> None:
        name = secrets.token_hex(8)
        self._hosts = hosts
        self._found = found
        self._info = AsyncServiceInfo(
            _SERVICE, f"{name}.{_SERVICE}", port, server=f"{name}.local.", parsed_addresses=hosts
        )
        self._zeroconf = AsyncZeroconf(hosts)
        self._look_ups: dict[str, asyncio.Task[None]] = {}

    async def run(self, hosts_now: Callable[[], list[str]]) -> None:
        browser = AsyncServiceBrowser(self._zeroconf.zeroconf, _SERVICE, [self._on_change])
        try:
            # A random name needs no probing for conflicts.
            await self._zeroconf.async_register_service(self._info, cooperating_responders=True)
            while hosts_now() == self._hosts:
                await asyncio.sleep(_CHECK_SECONDS)
        finally:
            for task in self._look_ups.values():
                task.cancel()
            await browser.async_cancel()
            await self._zeroconf.async_close()

    def _on_change(self, name: str, state_change: ServiceStateChange, **_: Any) -> None:
        is_news = state_change is not ServiceStateChange.Removed and name != self._info.name
        if is_news and name not in self._look_ups and len(self._look_ups) < _MOST_LOOK_UPS:
            self._look_ups[name] = asyncio.create_task(self._look_up(name))

    async def _look_up(self, name: str) -> None:
        try:
            info = AsyncServiceInfo(_SERVICE, name)
            await info.async_request(self._zeroconf.zeroconf, _LOOK_UP_MILLISECONDS)
        except Error:
            return
        finally:
            del self._look_ups[name]
        for host in info.parsed_addresses()[:_MOST_ADDRESSES]:
            if info.port and _is_on_a_network(host):
                self._found(Address(host, info.port))


def _hosts(own: Address) -> list[str]:
    if not ipaddress.ip_address(own.host).is_unspecified:
        return [own.host] if _is_on_a_network(own.host) else []
    states = psutil.net_if_stats()
    return sorted(
        entry.address
        for name, entries in psutil.net_if_addrs().items()
        for entry in entries
        if name in states and states[name].isup and _is_on_a_network(entry.address)
    )


def _is_on_a_network(host: str) -> bool:
    try:
        address = ipaddress.IPv4Address(host)
    except ValueError:
        return False
    return not (address.is_loopback or address.is_unspecified or address.is_multicast)
