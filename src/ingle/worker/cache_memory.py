"""Claims the memory of a worker's RAM cache."""

import logging
import threading
from contextlib import suppress

from ingle import machine
from ingle.backends.contract import (
    CACHED_CHECKPOINTS,
    InsufficientMemory,
    MemoryBudget,
    headroom_of,
)
from ingle.engine.kv_cache.ram import RamTier
from ingle.settings import GIB, ModelOptions
from ingle.types import Memory

log = logging.getLogger(__name__)

_MOST_OF_FREE = 0.9  # the rest is for other programs


def ram_tier(options: ModelOptions, budget: MemoryBudget) -> RamTier:
    if options.prompt_cache_size == 0:
        return RamTier(0)
    if options.prompt_cache_bytes is not None:
        size = _claim(Memory(options.prompt_cache_bytes), budget)
        return RamTier(size, options.prompt_cache_size)
    share = budget.claim(Memory(), Memory(min(machine.memory_for_models() // 4, 8 * GIB))).host
    ram = RamTier(share, options.prompt_cache_size)
    ram.on_checkpoint = _Growth(ram, budget).fit
    return ram


def _claim(wanted: Memory, budget: MemoryBudget) -> int:
    try:
        return budget.claim(wanted, wanted).host
    except InsufficientMemory as error:
        size = budget.claim(Memory(), wanted).host
        log.warning(
            "--prompt-cache-bytes is cut to %s. %s", machine.size_text(size), error.shortage
        )
        return size


class _Growth:
    """Chats that take turns all miss once their checkpoints do not fit, so large ones get more.

    Their size shows only in use. No model makes way for this.
    """

    def __init__(self, ram: RamTier, budget: MemoryBudget) -> None:
        self._ram = ram
        self._budget = budget
        self._largest = 0
        self._has_warned = False
        self._lock = threading.Lock()

    def fit(self, checkpoint_bytes: int) -> None:
        if checkpoint_bytes > self._largest:
            self._largest = checkpoint_bytes
            if CACHED_CHECKPOINTS * checkpoint_bytes > self._ram.budget:
                # Not in the step loop: another claim may be waiting for a model to make way.
                threading.Thread(target=self._grow, daemon=True).start()

    def _grow(self) -> None:
        with self._lock:
            ram, size = self._ram, self._largest
            most = int(_MOST_OF_FREE * (ram.budget + headroom_of(self._budget).free.host))
            if (more := min(most, CACHED_CHECKPOINTS * size) - ram.budget) > 0:
                with suppress(InsufficientMemory):
                    ram.budget += self._budget.claim(Memory(more), Memory(more)).host
            if ram.budget // size < CACHED_CHECKPOINTS - 1 and not self._has_warned:
                self._has_warned = True
                log.warning(
                    "The RAM cache has room for only %d checkpoints of %s, and a chat needs one. "
                    "More chats in turn will compute tokens again. A smaller --context or "
                    "--decode-concurrency would leave more.",
                    ram.budget // size,
                    machine.size_text(size),
                )
