from unittest.mock import Mock

from hypothesis import given, settings
from hypothesis import strategies as st

from ingle.engine.kv_cache.entry import CacheEntry
from ingle.engine.kv_cache.ram import ON_DISK, SPARE, RamTier, Retention
from ingle.engine.tokens import pack
from ingle.machine import return_freed_memory

SIZE = 100


def entry(name, start=0, size=SIZE):
    return CacheEntry(name, start, pack([1]), bytes(size - 4))


def held(ram, *names):
    return [name for name in names if ram.get(name)]


def test_a_conversation_is_evicted_from_its_end_and_the_oldest_first():
    ram = RamTier(4 * SIZE)
    for name, parent in [("a", ""), ("a1", "a"), ("b", ""), ("b1", "b"), ("c", "")]:
        assert ram.add(entry(name), parent)
    assert held(ram, "a", "a1", "b", "b1", "c") == ["a", "b", "b1", "c"]


def test_what_is_shared_or_costly_outlives_newer_one_offs_but_not_for_ever():
    ram = RamTier(4 * SIZE)
    ram.add(entry("shared"), "")
    ram.add(entry("deep", start=16_000), "")
    for _ in range(7):
        ram.credit("shared")
    for number in range(5):
        ram.add(entry(f"once{number}"), "")
    assert held(ram, "shared", "deep", "once0") == ["shared", "deep"]
    for number in range(30):
        ram.add(entry(f"later{number}"), "")
    assert held(ram, "shared", "deep") == []


def test_an_entry_larger_than_the_budget_evicts_nothing():
    ram = RamTier(2 * SIZE)
    ram.add(entry("a"), "")
    assert not ram.add(entry("huge", size=3 * SIZE), "")
    assert held(ram, "a", "huge") == ["a"]


def test_a_conversation_longer_than_the_budget_keeps_its_start():
    ram = RamTier(2 * SIZE)
    kept = [ram.add(entry(name), parent) for name, parent in [("a", ""), ("b", "a"), ("c", "b")]]
    assert kept == [True, True, False]
    assert held(ram, "a", "b", "c") == ["a", "b"]


def test_conversations_are_counted_by_their_ends():
    ram = RamTier(100 * SIZE, conversations=2)
    tree = [("s", ""), ("a", "s"), ("a-9", "a"), ("b", "s"), ("b1", "b"), ("c", "s")]
    for name, parent in tree:
        ram.add(entry(name), parent)
    assert held(ram, *dict(tree)) == ["s", "b", "b1", "c"]
    assert not RamTier(100 * SIZE, conversations=0).add(entry("a"), "")


def test_the_limit_on_conversations_leaves_the_spares_of_those_that_stay():
    ram = RamTier(100 * SIZE, conversations=2)
    for name in "abc":
        ram.add(entry(name), "")
        ram.add(entry(f"{name}-1"), name, SPARE)
    assert held(ram, "a", "a-1", "b", "b-1", "c", "c-1") == ["b", "b-1", "c", "c-1"]


def test_a_spare_displaces_only_other_spares_and_what_is_stale():
    ram = RamTier(2 * SIZE)
    ram.add(entry("a-1"), "a", Retention(2))
    ram.add(entry("b-1"), "b", Retention(2))
    kept = [ram.add(entry(f"c-{number}"), "c", SPARE) for number in range(1, 7)]
    assert kept == [False, False, True, True, True, True]


def test_a_block_that_is_on_disk_makes_way_for_the_checkpoint_after_it():
    ram = RamTier(2 * SIZE)
    ram.add(entry("a"), "", ON_DISK)
    ram.add(entry("b"), "a", ON_DISK)
    assert ram.add(entry("b-1"), "b", Retention(1))
    assert held(ram, "a", "b", "b-1") == ["b", "b-1"]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 99), st.booleans(), st.integers(10, 400)), max_size=300))
def test_the_budget_holds_and_no_entry_outlives_its_parent(operations):
    ram, parents = RamTier(10 * SIZE), {}
    for number, (choice, credit, size) in enumerate(operations):
        present = held(ram, *parents)
        chosen = ["", *present][choice % (len(present) + 1)]
        if credit:
            ram.credit(chosen)
        else:
            parents[f"e{number}"] = chosen
            ram.add(entry(f"e{number}", size=size), chosen)
        present = held(ram, *parents)
        assert ram.size == sum(ram.get(name).size for name in present) <= 10 * SIZE
        assert all(parents[name] in ["", *present] for name in present)


def test_evicted_memory_goes_back_to_the_system_a_mebibyte_at_a_time(monkeypatch):
    release, quarter = Mock(wraps=return_freed_memory), 2**18
    monkeypatch.setattr("ingle.engine.kv_cache.ram.return_freed_memory", release)
    ram, releases = RamTier(4 * quarter), []
    for number in range(12):
        ram.add(entry(str(number), size=quarter), "")
        releases.append(release.call_count)
    assert releases == [0] * 7 + [1] * 4 + [2]
