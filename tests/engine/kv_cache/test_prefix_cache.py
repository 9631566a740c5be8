"""A long sequence is stored as it grows, each time from where the last store ended."""

import pytest

from ingle.engine.kv_cache.namespace import CacheNamespace
from ingle.engine.kv_cache.ram import RamTier
from ingle.engine.runner import BLOCK_TOKENS
from tests.support.engine.driver import Engine, expected, sequence
from tests.support.engine.scripted_runner import ScriptedRunner, hashed_logits

SCRIPT = hashed_logits(16)


class WatchedRam(RamTier):
    def __init__(self):
        super().__init__(2**30)
        self.lookups, self.added = 0, []

    def get(self, name):
        self.lookups += 1
        return super().get(name)

    def add(self, entry, *others):
        self.added.append(entry.name)
        return super().add(entry, *others)


def begun(blocks, **limits):
    runner = ScriptedRunner(SCRIPT, cells=2**16, step_tokens=BLOCK_TOKENS, **limits)
    engine = Engine(runner, ram=WatchedRam())
    long = sequence([place % 13 for place in range(blocks * BLOCK_TOKENS)])
    engine.add(long)
    return engine, long


def test_ten_times_the_prompt_takes_about_ten_times_the_lookups():
    def lookups(blocks):
        engine, _ = begun(blocks)
        engine.run()
        return engine.ram.lookups

    assert lookups(200) < 15 * lookups(20)


@pytest.mark.parametrize("needs_checkpoints", [False, True])
def test_all_that_was_stored_is_found_while_the_sequence_runs(needs_checkpoints):
    engine, long = begun(40, needs_checkpoints=needs_checkpoints)
    while long.computed < 38 * BLOCK_TOKENS:
        engine.step()
        assert engine.cache.find(CacheNamespace(), long.tokens).known == long.saved
    assert long.saved >= 36 * BLOCK_TOKENS
    engine.run()
    again = sequence(long.job.prompt)
    assert engine.run(again) == [expected(SCRIPT, again.job)]
    assert again.reuse.ram == len(long.job.prompt) - 1


@pytest.mark.parametrize("lost", [0, -1])
def test_a_block_that_is_lost_meanwhile_is_stored_again(lost):
    engine, long = begun(40)
    engine.step_until(lambda: long.saved >= 37 * BLOCK_TOKENS)
    engine.ram.remove(engine.ram.added[lost])
    engine.run()
    assert engine.cache.find(CacheNamespace(), long.job.prompt).length == len(long.job.prompt)
