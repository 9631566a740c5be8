"""The life of a rank other than 0: load a part of the model, and do as rank 0 says."""

import logging
import os
import signal
import time
from functools import partial
from typing import NoReturn

from ingle import machine
from ingle.backends.contract import InsufficientMemory
from ingle.backends.mlx.opening import load
from ingle.backends.mlx.ranks import terms
from ingle.backends.mlx.ranks.handshake import connect
from ingle.backends.mlx.ranks.launch import Launch
from ingle.backends.mlx.ranks.link import SECONDS_FOR_NEWS, Broken, Left, RankLink
from ingle.backends.mlx.ranks.orders import obey
from ingle.backends.mlx.ranks.sharding import divide
from ingle.errors import IngleError
from ingle.machine import size_text
from ingle.settings import ModelOptions
from ingle.types import Memory, ModelSource

log = logging.getLogger(__name__)

_SILENT_SECONDS = 60
"""Longer than rank 0 waits: no client waits for this, and a huge request delays its heartbeat."""


class _OwnBudget:
    """A follower has one model, and no cache. It leaves half of what is spare to other programs."""

    def __init__(self, limit: int | None) -> None:
        self._limit = limit

    def claim(self, least: Memory, wanted: Memory, gpu_free: int | None = None) -> Memory:
        most = Memory(self._limit or machine.memory_for_models(), gpu_free or wanted.gpu)
        if not most.covers(least):
            needed, room = (size_text(m.gpu if least.gpu else m.host) for m in (least, most))
            raise InsufficientMemory(
                f"Its part needs {needed}, but there is room for {room}.",
                most,
                "Try more ranks, a smaller model or --context.",
            )
        spare, more = most - least, wanted - least
        return least + Memory(min(more.host, spare.host // 2), min(more.gpu, spare.gpu // 2))

    def release(self, memory: Memory) -> None:
        """It keeps no count."""


def follow(
    launch: Launch, key: bytes, source: ModelSource, options: ModelOptions, max_memory: int | None
) -> NoReturn:
    greeting = {"rank": launch.rank, "setup": terms.setup(source, options, launch)}
    link = RankLink(connect(launch, key, options.response_timeout), options.response_timeout)
    link.send(greeting)
    link.watch(partial(_end, launch.rank))
    # Ctrl-C reaches every local rank. Rank 0 still needs this one to finish its replies.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        link.receive()
        part = load(source, options, _OwnBudget(max_memory), partial(divide, launch=launch))
        link.send(terms.offer(part))
        runner = terms.adopt(part, link.receive()[0]).runner(options)
        link.patience = _SILENT_SECONDS
        log.info("Rank %d of %d holds its part of %s", launch.rank, launch.size, source.name)
        while True:
            order, snapshot = link.receive()
            result, made = obey(runner, order, snapshot)
            # Logits stay here: rank 0 has the same.
            link.send(None if isinstance(result, list) else result, made)
    except Exception as error:
        # If MLX has only lost a peer, rank 0 knows which one, and ends this process meanwhile.
        time.sleep(SECONDS_FOR_NEWS)
        expected = isinstance(error, IngleError)
        cause = str(error) if expected else f"{type(error).__name__}: {error}"
        log.error("Rank %d failed: %s", launch.rank, cause, exc_info=not expected)
        link.leave(cause.rstrip("."))
        time.sleep(SECONDS_FOR_NEWS)  # or the launcher would stop rank 0 before it can tell anyone
        os._exit(1)


def _end(rank: int, end: Broken) -> NoReturn:
    if isinstance(end, Left):
        os._exit(0)
    log.error("Rank 0 %s, so rank %d stops.", end, rank)
    os._exit(1)
