import errno
import os
import struct
import threading
import time
from pathlib import Path

import numpy as np
import pytest

from ingle.engine.kv_cache import disk
from ingle.engine.kv_cache.disk import WriteAllowance
from ingle.kv_cache_folder import LIFETIME_SECONDS, model_folder_name, sweep
from ingle.stored_files import files_in
from tests.support.engine.driver import Engine, expected, sequence
from tests.support.engine.scripted_runner import ScriptedRunner, hashed_logits

SCRIPT = hashed_logits(12)


def text(length, seed=0):
    return [1000 + seed, *np.random.default_rng(seed).integers(0, 12, length - 1).tolist()]


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "cache"


@pytest.fixture(params=[False, True], ids=["attention", "checkpoints"])
def start(request, folder):
    """Starts an engine on the folder, as a new process would."""
    return lambda **options: Engine(
        ScriptedRunner(SCRIPT, needs_checkpoints=request.param), disk=folder, **options
    )


def ask(engine, prompt, **job):
    each = sequence(prompt, **job)
    assert engine.run(each) == [expected(SCRIPT, each.job)]
    return each.reuse


def files(folder):
    return [Path(file.path) for file in files_in(folder)]


def test_a_prefix_survives_a_restart_and_then_comes_from_ram(start):
    ask(start(), text(600))
    restarted = start()
    assert ask(restarted, text(600)).disk == 599
    assert ask(restarted, text(600)).ram == 599


def test_a_prompt_that_was_under_way_when_the_process_died_is_not_lost(start):
    engine, each = start(), sequence(text(2000))
    engine.add(each)
    engine.step_until(lambda: each.computed > 1100)
    assert engine.disk.flush(30)
    assert ask(start(), text(2000)).disk == 1024


def test_two_servers_see_each_others_work(start):
    first, second = start(), start()
    ask(first, text(300), boundaries=(200,))
    assert ask(second, text(300)[:200] + text(90, 1)).disk == 200
    reuse = ask(first, text(300)[:200] + text(90, 1))
    assert (reuse.ram, reuse.disk) == (200, 89)


def test_the_disk_alone_is_a_cache(start):
    engine = start(ram=0)
    ask(engine, text(300))
    assert ask(engine, text(300)).disk == 299


def test_another_key_never_hits(start):
    ask(start(), text(300))
    assert ask(start(key="other weights"), text(300)).known == 0


def flip(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


DAMAGE = {
    "empty": lambda data, other: b"",
    "cut off": lambda data, other: data[:-5],
    "zeroed": lambda data, other: bytes(len(data)),
    "bit in the state": lambda data, other: flip(data, len(data) - 3),
    "bit in the first token": lambda data, other: flip(data, 44),
    "bit in a later token": lambda data, other: flip(data, 52),
    "huge size": lambda data, other: data[:20] + struct.pack("<Q", 2**60) + data[28:],
    "other version": lambda data, other: data[:8] + struct.pack("<I", 0) + data[12:],
    "another entry": lambda data, other: other,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_bad_file_is_a_miss_and_is_replaced(start, folder, damage):
    ask(start(), text(300))
    whole = {file: file.read_bytes() for file in files(folder)}
    for victim, data in whole.items():
        for file in files(folder):
            file.unlink()
        for file, original in whole.items():
            file.write_bytes(original)
        other = next(content for file, content in whole.items() if file != victim)
        victim.write_bytes(DAMAGE[damage](data, other))
        ask(start(), text(300))
        assert ask(start(), text(300)).disk == 299


def test_a_snapshot_that_the_runner_refuses_is_a_miss(start):
    ask(start(), text(300))
    engine = start()
    engine.runner.restore = lambda *_: False
    assert ask(engine, text(300)).reused == 0


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
def test_a_disk_that_takes_no_writes_costs_only_speed(start, folder, code, monkeypatch, caplog):
    ask(start(), text(300))
    damaged = max(files(folder), key=lambda file: file.stat().st_size)
    damaged.write_bytes(damaged.read_bytes()[:-1] + b"?")

    def refuse(*_, **__):
        raise OSError(code, os.strerror(code))

    with monkeypatch.context() as patch:
        for name in ("replace", "unlink", "utime"):
            patch.setattr(os, name, refuse)
        engine = start()
        ask(engine, text(300))
        ask(engine, text(300, 1))
        assert ask(engine, text(300, 1)).ram == 299
    assert caplog.text.count("is not growing") == 1


def test_writing_does_not_hold_up_the_steps(start, monkeypatch):
    go_on, write = threading.Event(), disk.write_entry
    monkeypatch.setattr(disk, "write_entry", lambda *given: go_on.wait(30) and write(*given))
    engine, each = start(), sequence(text(600))
    engine.add(each)
    engine.step_until(lambda: not engine.scheduler.busy)
    assert engine.end(each) == "length"
    assert not engine.disk.flush(0)
    go_on.set()
    assert engine.disk.flush(30)
    assert ask(start(), text(600)).disk == 599


def test_old_entries_and_abandoned_writes_are_swept(start, folder):
    ask(start(), text(300))
    (folder / "model" / "left.partial").write_bytes(b"half")
    for file in files(folder):
        age = 3600 if file.suffix == ".partial" else LIFETIME_SECONDS + 60
        os.utime(file, (0, time.time() - age))
    assert start().disk.flush(30)
    assert files(folder) == []


def test_the_budget_holds_and_what_was_reused_stays(start, folder):
    budget = 60_000
    engine = start(disk_bytes=budget)
    ask(engine, text(300))
    ask(engine, text(300))
    for seed in range(1, 40):
        ask(start(disk_bytes=budget), text(300, seed))
        assert sum(file.size for file in files_in(folder)) <= budget
    assert ask(start(), text(300)).disk == 299
    assert ask(start(), text(300, 39)).disk == 299
    assert ask(start(), text(300, 1)).disk == 0


def test_a_prefix_is_evicted_from_its_end(folder):
    def start():
        return Engine(ScriptedRunner(SCRIPT), disk=folder)

    ask(start(), text(1000), max_tokens=1)
    sweep(folder, sum(file.size for file in files_in(folder)) - 1)
    assert ask(start(), text(1000)).disk == 768


def test_a_bulk_job_writes_few_documents_but_one_that_is_reused_is_written(start, folder):
    budget = 100_000
    engine = start(disk_bytes=budget)
    for seed in range(1, 60):
        ask(engine, text(100) + text(200, seed))
    assert 0 < sum(file.size for file in files_in(folder)) <= budget / 4
    last = text(100) + text(200, 59)
    assert ask(start(disk_bytes=1000 * budget), last, keep=False).disk <= 100
    ask(engine, last)
    assert ask(start(), last).disk == 299


def test_the_write_allowance_refills_with_time():
    now = [0.0]
    allowance = WriteAllowance(1200, lambda: now[0])
    assert [allowance.take(200, reused=False) for _ in range(2)] == [True, False]
    assert [allowance.take(500, reused=True) for _ in range(3)] == [True, True, False]
    now[0] = 5 * 3600
    assert [allowance.take(500, reused=reused) for reused in (False, True)] == [False, True]


def test_reused_entries_leave_one_offs_their_part_and_a_small_share_needs_a_full_allowance():
    allowance = WriteAllowance(1200, lambda: 0)
    assert [allowance.take(100, reused=True, share=0.25) for _ in range(4)] == [True] * 3 + [False]
    assert [allowance.take(150, reused=False) for _ in range(3)] == [True, True, False]
    assert [allowance.take(300, reused=True) for _ in range(3)] == [True, True, False]


def test_a_models_folder_depends_on_its_key_and_not_on_its_name(tmp_path):
    first = model_folder_name(tmp_path, "small", tmp_path / "m", "ab" * 32)
    assert model_folder_name(tmp_path, "Org/Small-Instruct", tmp_path / "m", "ab" * 32) == first
    assert model_folder_name(tmp_path, "small", tmp_path / "m", "cd" * 32) != first


def test_the_files_are_private(start, folder):
    ask(start(), text(20))
    assert {path.stat().st_mode & 0o077 for path in [folder, *folder.rglob("*")]} == {0}
