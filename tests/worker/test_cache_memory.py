import pytest

from ingle.engine.kv_cache.entry import CacheEntry
from ingle.engine.tokens import pack
from ingle.settings import ModelOptions
from ingle.worker.cache_memory import ram_tier
from tests.support.engine.sized_runner import SpareMemory
from tests.support.server.process import wait_until


@pytest.mark.parametrize(
    ("options", "checkpoint", "budget"),
    [
        ({}, 200, 3000),
        ({}, 400, 4000),
        ({}, 900, 8100),
        ({}, 2000, 8100),
        ({"prompt_cache_bytes": 3000}, 900, 3000),
    ],
)
def test_the_default_grows_to_hold_ten_checkpoints_or_warns_that_it_cannot(
    options, checkpoint, budget, caplog
):
    room = SpareMemory(9000)
    ram = ram_tier(ModelOptions(**options), room)
    assert ram.budget == 3000
    for name in ("a-1", "b-1"):
        ram.add(CacheEntry(name, 0, pack([1]), bytes(checkpoint - 4)), name[0])
    wait_until(lambda: ram.budget == budget)
    assert room.spare == 9000 - budget
    if checkpoint == 2000:
        wait_until(lambda: "room for only 4 checkpoints" in caplog.text)
    assert len(caplog.messages) == (checkpoint == 2000)
