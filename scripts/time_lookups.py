"""Times a prefix lookup as the cache grows: `python scripts/time_lookups.py`.

The snapshots are a few bytes each, for a lookup reads none of them.
"""

import random
import statistics
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from ingle.engine.kv_cache.checkpoints import Lineage
from ingle.engine.kv_cache.disk import DiskTier
from ingle.engine.kv_cache.namespace import CacheNamespace
from ingle.engine.kv_cache.prefix_cache import PrefixCache
from ingle.engine.kv_cache.ram import RamTier
from ingle.engine.tokens import pack

SHARED_TOKENS, OWN_TOKENS = 2000, 2000
RUNNER: Any = SimpleNamespace(
    limits=SimpleNamespace(needs_checkpoints=False), save=lambda slot, start, end: b"state"
)


def milliseconds(conversations: int, disk: DiskTier | None) -> float:
    generator = random.Random(0)
    cache = PrefixCache(RUNNER, "key", RamTier(0 if disk else 2**40), disk)
    shared = pack(generator.choices(range(50_000), k=SHARED_TOKENS))
    talks = [
        shared + pack(generator.choices(range(50_000), k=OWN_TOKENS)) for _ in range(conversations)
    ]
    for talk in talks:
        cache.store(CacheNamespace(), talk, len(talk), 0, Lineage())
        cache.flush(60)
    times = []
    for talk in generator.choices(talks, k=500):
        started = time.perf_counter()
        hit = cache.find(CacheNamespace(), talk)
        times.append(time.perf_counter() - started)
        assert hit.length == len(talk)
    return 1000 * statistics.median(times)


if __name__ == "__main__":
    for count in (100, 1000):
        with tempfile.TemporaryDirectory() as folder:
            on_disk = milliseconds(count, DiskTier(Path(folder), "model", 2**40))
        in_ram = milliseconds(count, None)
        print(f"{count:>6} conversations: RAM {in_ram:.2f} ms, disk {on_disk:.2f} ms")
