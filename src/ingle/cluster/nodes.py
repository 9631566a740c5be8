"""Puts a question to any node, be it this one or another."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TypeVar, cast

from ingle.cluster import messages as say
from ingle.cluster.host import LocalNode
from ingle.cluster.link import Link
from ingle.cluster.mesh import Mesh
from ingle.errors import IngleError, LoadError, ModelNotFound, NodeLost
from ingle.pool.nodes import ModelKey
from ingle.pool.tasks import Exchange
from ingle.pool.worker_process import Answers
from ingle.types import Failed

T = TypeVar("T")


class Nodes:
    def __init__(self, mesh: Mesh, host: LocalNode) -> None:
        self._mesh = mesh
        self._host = host
        self._forwarded: set[Answers] = set()

    def ids(self) -> list[str]:
        """This node's first."""
        return [self._mesh.own.id, *(member.id for member in self._mesh.members())]

    @asynccontextmanager
    async def ask(self, node: str, ask: say.RunTask) -> AsyncIterator[Exchange]:
        if node == self._mesh.own.id:
            async with self._host.ask(ask) as exchange:
                yield exchange
            return
        async with self._mesh.open(node, say.KIND) as link:
            begun, answers = await _call(link, ask, say.Begun), Answers()
            # Reading on, whatever the client does, lets the leader's model go when it is done.
            reading = asyncio.create_task(_read(link, answers))
            self._forwarded.add(answers)
            try:
                yield Exchange(begun.model, begun.info, answers)
            finally:
                self._forwarded.discard(answers)
                reading.cancel()

    @asynccontextmanager
    async def turn(self, node: str, key: ModelKey) -> AsyncIterator[say.Stance]:
        if node == self._mesh.own.id:
            async with self._host.turn(key) as stance:
                yield stance
        else:
            async with self._mesh.open(node, say.KIND) as link:
                yield await _call(link, say.TakeTurn(key), say.Stance)

    async def survey(self, query: say.Query, kind: type[T]) -> dict[str, T]:
        """By node, this one first. Without those that are lost meanwhile, or lack the model."""
        nodes = self.ids()
        answers = await asyncio.gather(*(self._query(node, query, kind) for node in nodes))
        return {node: one for node, one in zip(nodes, answers, strict=True) if one is not None}

    def fail_forwarded(self, error: IngleError) -> None:
        for answers in self._forwarded:
            answers.put_nowait(Failed(error))

    async def _query(self, node: str, query: say.Query, kind: type[T]) -> T | None:
        try:
            if node == self._mesh.own.id:
                return cast(T, await self._host.answer(query))
            async with self._mesh.open(node, say.KIND) as link:
                return await _call(link, query, kind)
        except (NodeLost, ModelNotFound, LoadError):
            return None


async def _call(link: Link, question: say.Question, kind: type[T]) -> T:
    await link.send(question)
    answer = await link.receive(kind | say.Refused)
    if isinstance(answer, say.Refused):
        raise answer.error
    return cast(T, answer)


async def _read(link: Link, answers: Answers) -> None:
    kind = say.AnswerBatch | say.Refused
    try:
        while not isinstance(batch := await link.receive(kind), say.Refused):
            for answer in batch.answers:
                answers.put_nowait(answer)
        raise batch.error
    except IngleError as error:
        answers.put_nowait(Failed(error))
