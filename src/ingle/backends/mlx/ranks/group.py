"""Rank 0's links to the other ranks."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import Any, NoReturn

from ingle.backends.mlx.ranks.handshake import arrivals
from ingle.backends.mlx.ranks.launch import Launch
from ingle.backends.mlx.ranks.link import SECONDS_FOR_NEWS, Broken, Message, RankLink
from ingle.engine.runner import Snapshot
from ingle.errors import EngineError, IngleError, LoadError, NodeLost

log = logging.getLogger(__name__)

_SILENT_SECONDS = 10
_GREETING_SECONDS, _GREETING_BYTES = 5, 4096


class RankGroup:
    def __init__(self, launch: Launch, key: bytes, abort: Callable[[IngleError], NoReturn]) -> None:
        """`abort` ends the process, from any thread."""
        self.size = launch.size
        self._launch = launch
        self._key = key
        self._abort = abort
        self._links: dict[int, RankLink] = {}

    def assemble(self, setup: Mapping[str, Any], patience: float) -> None:
        """Waits for all ranks, and refuses any that is set up differently."""
        launch, missing, setups = self._launch, set(range(1, self.size)), {}
        with closing(arrivals(launch, self._key, patience)) as connections:
            while missing:
                if not (connection := next(connections, None)):
                    raise LoadError(
                        f"Rank {min(missing)} did not reach {launch.leader} port {launch.port} in "
                        f"{patience:g} s. Check the firewall, and pull the model there first."
                    )
                link = RankLink(connection, _GREETING_SECONDS)
                match _greeting(link):
                    case {"rank": int(rank), "setup": dict(theirs)} if rank in missing:
                        missing.remove(rank)
                        link.patience = patience
                        self._links[rank], setups[rank] = link, theirs
                        link.watch(partial(self._lose, rank))
                    case _:
                        log.warning("A rank of another launch connected to port %d.", launch.port)
                        connection.close()
        self._links = dict(sorted(self._links.items()))
        for rank, theirs in setups.items():
            for name, value in setup.items():
                if theirs.get(name) != value:
                    raise LoadError(
                        f"The ranks differ in {name}: {value} on rank 0, and {theirs.get(name)} "
                        f"on rank {rank}. Make them the same."
                    )

    def expect_promptness(self) -> None:
        """Once all is loaded. Until then, a library may hold up a rank's heartbeat."""
        for link in self._links.values():
            link.patience = _SILENT_SECONDS

    def tell(self, value: Any, contents: Sequence[Snapshot] = ()) -> None:
        for place, link in enumerate(self._links.values()):
            link.send(value, contents[place] if contents else b"")

    def answers(self) -> list[Message]:
        return [link.receive() for link in self._links.values()]

    def give_up(self, error: Exception) -> NoReturn:
        # MLX does not say which peer it has lost. If it has lost one, that rank's link will.
        time.sleep(SECONDS_FOR_NEWS)
        log.error("Rank 0 failed.", exc_info=error)
        self._abort(EngineError(f"Rank 0 failed: {type(error).__name__}: {error}"))

    def dismiss(self) -> None:
        for link in list(self._links.values()):
            link.leave()

    def _lose(self, rank: int, end: Broken) -> None:
        self._abort(NodeLost(f"Rank {rank} of {self.size} {end}. Launch all ranks again."))


def _greeting(link: RankLink) -> Any:
    try:
        return link.read(_GREETING_BYTES)[0]
    except Broken:
        return None
