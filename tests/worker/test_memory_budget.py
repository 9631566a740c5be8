"""Requests borrow what the models leave of the budget."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from ingle import wire
from ingle.engine.kv_cache.entry import CacheEntry
from ingle.engine.kv_cache.ram import RamTier
from ingle.engine.tokens import pack
from ingle.errors import InvalidRequest, Overloaded
from ingle.types import Memory
from ingle.worker.memory_budget import WorkerBudget
from tests.support.server.process import wait_until


class Pool:
    def __init__(self, spare):
        self.spare, self.refusals = spare, 0
        self.room = WorkerBudget(self.hear)
        self.room._process = 0

    def hear(self, report):
        if isinstance(report, wire.Release):
            self.spare += report.memory.host
        elif report.spare_only and report.least.host <= self.spare:
            self.spare -= report.least.host
            self.room.receive(wire.Grant(report.least))
        else:
            self.refusals += 1
            self.room.receive(wire.Refusal("", *[Memory(self.spare)] * 3))


def test_a_loan_waits_for_others_unless_it_could_never_be_had():
    pool = Pool(100)
    pool.room.take_spare(60, "One")
    with pytest.raises(InvalidRequest, match=r"Two needs .* --max-memory"):
        pool.room.take_spare(101, "Two")
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(pool.room.take_spare, 100, "Three")
        wait_until(lambda: pool.refusals > 2)
        pool.room.give_back(60)
        waiting.result()
    assert pool.spare == 0


def test_of_two_that_wait_for_each_other_one_gives_up():
    pool = Pool(100)

    def grow():
        try:
            pool.room.take_spare(30, "It", held=40)
        except Overloaded:
            pool.room.give_back(40)
            return False
        return True

    pool.room.take_spare(80, "Both")
    with ThreadPoolExecutor() as threads:
        first = threads.submit(grow)
        wait_until(lambda: pool.refusals)
        assert sorted([threads.submit(grow).result(10), first.result(10)]) == [False, True]


def test_the_ram_cache_lends_what_is_not_free_and_gets_it_back_first():
    pool, ram = Pool(1000), RamTier(3000)
    pool.room.lend_from(ram, lambda work: work())
    for name in "abc":
        ram.add(CacheEntry(name, 0, pack([]), bytes(900)), "")
    pool.room.take_spare(600, "One")
    assert (pool.spare, ram.room) == (400, 3000)
    pool.room.take_spare(2400, "Two")
    assert (pool.spare, ram.room, len(ram.entries())) == (0, 1000, 1)
    with pytest.raises(InvalidRequest):
        pool.room.take_spare(4001, "Three")
    pool.room.give_back(2400)
    assert (pool.spare, ram.room) == (400, 3000)
