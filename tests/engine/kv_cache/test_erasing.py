"""Erasing a tag takes away what only its request used, and nothing that another needs."""

import random
import threading

import pytest

from ingle.engine.kv_cache.entry import read_entry
from ingle.home import state_folder
from ingle.kv_cache_folder import FOLDER_NAME, clear
from ingle.pool.cache_erasing import erase_from_disk
from ingle.stored_files import files_in
from tests.support.engine.driver import Engine, expected, sequence
from tests.support.engine.scripted_runner import ScriptedRunner, hashed_logits

SCRIPT = hashed_logits(8)


def start(checkpoints=False, disk=True, **options):
    runner = ScriptedRunner(SCRIPT, needs_checkpoints=checkpoints, step_tokens=256)
    return Engine(runner, disk=state_folder(FOLDER_NAME) if disk else None, **options)


def erase(engine, tag):
    """As the pool does."""

    def from_ram():
        done = threading.Event()
        engine.scheduler.erase({tag}, done.set)
        assert done.wait(30)

    from_ram()
    erase_from_disk({tag})
    from_ram()


def held(engine):
    """All tokens that any entry names, or that its state was saved from."""
    root = state_folder(FOLDER_NAME)
    files = [read_entry(root / file.path) for file in files_in(root)]
    entries = [*engine.ram.entries(), *files]
    states = (bytes(entry.snapshot) for entry in entries)
    saved = (state.rpartition(b"[")[2][:-2].split(b",") for state in states if b"[" in state)
    named = {token for entry in entries for token in entry.tokens}
    return named | {int(token) for tokens in saved for token in tokens}


@pytest.mark.parametrize("checkpoints", [False, True])
@pytest.mark.parametrize("strangers", [None, frozenset({99})], ids=["exact", "strangers"])
@pytest.mark.parametrize("tier", ["ram", "disk", "both", "restarted"])
def test_requests_that_branch_off_each_other_are_erased_in_any_order(checkpoints, strangers, tier):
    draw = random.Random(f"{checkpoints} {bool(strangers)} {tier}")
    options = {"disk": tier != "ram", "ram": 0 if tier == "disk" else 2**30}
    engine, asked = start(checkpoints, **options), {}
    for number in range(1, 7):
        earlier = list(draw.choice(list(asked.values())).tokens) if asked else []
        own = range(1000 * number, 1000 * number + draw.choice([5, 40, 300]))
        prompt = [*earlier[: draw.choice([3, 37, 270, 9999])], *own]
        each = asked[f"r{number}"] = sequence(prompt, tag=f"r{number}", message_ends=strangers)
        engine.run(each)
        engine = start(checkpoints, **options) if tier == "restarted" else engine

    def found():
        hits = {
            tag: engine.cache.find(e.job.namespace, e.tokens, len(e.tokens) - 1)
            for tag, e in asked.items()
        }
        return {tag: (hit.length, hit.known) for tag, hit in hits.items()}

    for tag in draw.sample(sorted(asked), len(asked)):
        del asked[tag]
        before = found()
        erase(engine, tag)
        assert found() == before
        assert held(engine) <= {token for each in asked.values() for token in each.tokens}
        for each in asked.values():
            again = sequence(each.job.prompt, keep=False, message_ends=strangers)
            assert engine.run(again) == [expected(SCRIPT, again.job)]
    assert not held(engine)


@pytest.mark.parametrize("untagged_first", [False, True])
def test_what_a_request_without_a_tag_shares_stays(untagged_first):
    engine, shared = start(), list(range(100, 140))
    both = [sequence([*shared, 777], tag="secret"), sequence([*shared, 555])]
    for each in reversed(both) if untagged_first else both:
        engine.run(each)
    erase(engine, "secret")
    assert 777 not in held(engine)
    for cache in (engine.cache, start().cache):
        assert cache.find(both[1].job.namespace, both[1].job.prompt).length == 41


def test_a_checkpoint_goes_though_only_the_disk_has_its_block():
    engine = start(checkpoints=True)
    engine.run(sequence(range(100, 140), tag="secret"))
    for entry in engine.ram.entries():
        if entry.uses:
            engine.ram.remove(entry.name)
    assert engine.ram.entries()
    erase(engine, "secret")
    assert not held(engine)


def test_a_block_whose_stem_is_lost_goes_whole():
    engine, shared = start(disk=False), list(range(100, 140))
    engine.run(sequence([*shared, 777], tag="secret"))
    engine.run(sequence([*shared, 555]))
    [stem] = [entry.name for entry in engine.ram.entries() if "stem" in entry.name]
    engine.ram.remove(stem)
    erase(engine, "secret")
    assert 777 not in held(engine)


def test_files_of_another_version_go_since_they_name_no_user():
    old = state_folder(FOLDER_NAME, "model", "ab") / ("ab" * 16)
    old.write_bytes(b"INGLEKV\0\1\0\0\0" + bytes(100))
    erase_from_disk({"any"})
    assert not old.exists()


def test_after_a_clear_nothing_is_left_to_reuse_to_draft_from_or_to_write_back():
    engine = start(checkpoints=True)
    engine.run(secret := sequence([777, *range(100, 140)], draft_tokens=2))
    memory = engine.scheduler.drafting._memory
    assert memory.replies(secret.job)
    clear(state_folder(FOLDER_NAME))
    engine.scheduler.clear()
    engine.cache.flush(30)
    assert not held(engine)
    assert not memory.replies(secret.job)
