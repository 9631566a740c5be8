"""Claims the memory of a worker's RAM cache."""

import logging
import threading

from ingle import machine
from ingle.backends.contract import NoRoom, Room
from ingle.engine.cache.ram import RamTier
from ingle.settings import GIB, ModelOptions
from ingle.types import Memory

log = logging.getLogger(__name__)

_CHECKPOINTS = 10  # of eight chats, their system prompt, and the turn under way
_MOST_GROWTH = 5 / 3  # the first claim gets a third of what is spare, and this a third of the rest


def ram_tier(options: ModelOptions, room: Room) -> RamTier:
    if options.prompt_cache_size == 0:
        return RamTier(0)
    if options.prompt_cache_bytes is not None:
        return RamTier(_claim(Memory(options.prompt_cache_bytes), room), options.prompt_cache_size)
    share = room.claim(Memory(), Memory(min(machine.memory_for_models() // 4, 8 * GIB))).host
    ram = RamTier(share, options.prompt_cache_size)
    ram.on_checkpoint = _Growth(ram, room).fit
    return ram


def _claim(wanted: Memory, room: Room) -> int:
    try:
        return room.claim(wanted, wanted).host
    except NoRoom as error:
        size = room.claim(Memory(), wanted).host
        log.warning(
            "--prompt-cache-bytes is cut to %s. %s", machine.size_text(size), error.shortage
        )
        return size


class _Growth:
    """Chats that take turns all miss once their checkpoints do not fit, so large ones get more.

    Their size shows only in use. No model makes way for this.
    """

    def __init__(self, ram: RamTier, room: Room) -> None:
        self._ram = ram
        self._room = room
        self._asked = ram.budget
        self._most = int(ram.budget * _MOST_GROWTH)
        self._lock = threading.Lock()

    def fit(self, checkpoint_bytes: int) -> None:
        wanted = min(self._most, _CHECKPOINTS * checkpoint_bytes)
        if wanted > self._asked:
            self._asked = wanted
            # Not in the step loop: another claim may be waiting for a model to make way.
            threading.Thread(target=self._grow, args=[wanted], daemon=True).start()

    def _grow(self, wanted: int) -> None:
        with self._lock:
            if wanted > self._ram.budget:
                more = Memory(wanted - self._ram.budget)
                self._ram.budget += self._room.claim(Memory(), more).host
