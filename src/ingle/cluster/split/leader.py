"""Borrows memory and cores for the models that this node leads."""

import asyncio
import logging
import socket
from collections.abc import Callable, Collection
from contextlib import closing, suppress

import psutil

from ingle import wire
from ingle.async_tasks import first_of
from ingle.cluster.link import Link, lost
from ingle.cluster.mesh import Mesh
from ingle.cluster.split import messages
from ingle.cluster.split.lender import own_offer
from ingle.cluster.split.messages import Doing, Granted, LoanEnded, LoanRequest, MakeWay
from ingle.cluster.split.protocol import CHUNK_BYTES
from ingle.cluster.split.tunnel_client import TunnelClient
from ingle.errors import NodeLost
from ingle.pool.memory_budget import PoolBudget
from ingle.pool.remote_memory import RemoteMemory
from ingle.pool.supervisor import Supervisor
from ingle.types import Loan, Offer

log = logging.getLogger(__name__)

_SECONDS_FOR_A_REASON = 2
"""When a tunnel ends, the lender may yet say why."""


class Leader:
    def __init__(self, mesh: Mesh, budget: PoolBudget, supervisors: Collection[Supervisor]) -> None:
        """`supervisors` is a view that follows the pool."""
        self._mesh = mesh
        self._budget = budget
        self._supervisors = supervisors
        self._known: set[str] = set()
        mesh.watch(self._notice_newcomers)

    async def offers(self) -> tuple[Offer, ...]:
        # A heartbeat may be a second old, and may come from a node that has died since.
        others = await asyncio.gather(*(self._offer(each.id) for each in self._mesh.members()))
        return own_offer(self._mesh, self._budget), *filter(None, others)

    async def borrow(
        self, remote_memory: RemoteMemory, borrow: wire.Borrow, answer: Callable[[Loan], None]
    ) -> None:
        node, model = borrow.least.node, remote_memory.model
        ask = LoanRequest(model, borrow.least.size, borrow.wanted, remote_memory.deterministic)
        # The port stays open until the worker is gone: ggml would abort, and dump its stack.
        with closing(_Port()) as port:
            try:
                async with self._mesh.open(node, messages.LOAN) as link:
                    await link.send(ask)
                    if isinstance(granted := await link.receive(Granted | LoanEnded), LoanEnded):
                        raise _gave_up(node, granted)
                    async with self._mesh.open(node, messages.TUNNEL) as tunnel:
                        await tunnel.send(granted)
                        answer(Loan(granted.size, port.endpoint, granted.kernels))
                        await first_of(
                            _hear(link, remote_memory, node),
                            _tell(link, remote_memory, node),
                            _carry(port, tunnel, remote_memory.worker.pid, node),
                        )
            except NodeLost as error:
                await remote_memory.fail(borrow.least, error)

    def _notice_newcomers(self) -> None:
        known, self._known = self._known, {member.id for member in self._mesh.members()}
        if self._known - known:
            for supervisor in self._supervisors:
                supervisor.hurry()

    async def _offer(self, node: str) -> Offer | None:
        with suppress(NodeLost):
            async with self._mesh.open(node, messages.OFFER) as link:
                return await link.receive(Offer)
        return None


class _Port:
    """On loopback, for one connection of one process."""

    def __init__(self) -> None:
        self._socket = socket.create_server(("127.0.0.1", 0))
        self._socket.setblocking(False)
        self._writer: asyncio.StreamWriter | None = None
        self.endpoint = "{}:{}".format(*self._socket.getsockname())

    def close(self) -> None:
        self._socket.close()
        if self._writer:
            self._writer.transport.abort()

    async def accept(self, pid: int) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        while True:
            client, address = await asyncio.get_running_loop().sock_accept(self._socket)
            if _owns(pid, address, self._socket.getsockname()):
                break
            log.warning("Another program tried to use the tunnel on %s.", self.endpoint)
            client.close()
        self._socket.close()
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        reader, self._writer = await asyncio.open_connection(sock=client, limit=CHUNK_BYTES)
        return reader, self._writer


def _owns(pid: int, near: tuple[str, int], far: tuple[str, int]) -> bool:
    with suppress(psutil.Error):
        connections = psutil.Process(pid).net_connections("tcp4")
        return any((each.laddr, each.raddr) == (near, far) for each in connections)
    return False


def _gave_up(node: str, ended: LoanEnded) -> NodeLost:
    return NodeLost(f"The node {node} gave up. {ended.why}")


async def _hear(link: Link, remote_memory: RemoteMemory, node: str) -> None:
    while isinstance(news := await link.receive(MakeWay | LoanEnded), MakeWay):
        remote_memory.borrower.make_way(news.needed, node)
    raise _gave_up(node, news)


async def _tell(link: Link, remote_memory: RemoteMemory, node: str) -> None:
    async for phase, share in remote_memory.changes(node):
        await link.send(Doing(phase.name, share.start, share.end, share.size))


async def _carry(port: _Port, tunnel: Link, pid: int, node: str) -> None:
    async def commands() -> None:
        await TunnelClient(tunnel.reader, tunnel.writer).carry(*await port.accept(pid))

    with suppress(OSError, EOFError):
        # An idle tunnel is not read, and without this its end would cost the next request.
        await first_of(commands(), tunnel.writer.wait_closed())
    # If it was the worker that ended, this is cancelled meanwhile.
    await asyncio.sleep(_SECONDS_FOR_A_REASON)
    raise lost(node)
