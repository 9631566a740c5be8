"""What happens while a step computes, and what may not hold one up."""

import threading
from concurrent.futures import Future
from itertools import count, pairwise
from types import SimpleNamespace

import pytest

from ingle.engine.grammar.constraint import ConstraintBusy
from ingle.engine.sampling.masks import only
from ingle.kv_cache_folder import ClearWatch, clear
from ingle.types import Sampling
from ingle.worker.loops.generation import GenerationLoop
from tests.support.engine.driver import Engine, expected, sequence
from tests.support.engine.scripted_runner import ScriptedRunner, hashed_logits

SCRIPT = hashed_logits(12)
EVERY_KIND = pytest.mark.parametrize("needs_checkpoints", [False, True])


class SlowCopies(ScriptedRunner):
    """On its clock a step takes 5 ms, and each copy of state 15 ms."""

    def __init__(self, **limits):
        super().__init__(SCRIPT, **{"cells": 8192, "step_tokens": 512} | limits)
        self.now, self.saves, self.restores, self.step_ends = 1.0, 0, 0, []

    def forward(self, chunks):
        self.now += 0.005
        self.step_ends.append(self.now)
        return super().forward(chunks)

    def save(self, slot, start, end):
        self.now, self.saves = self.now + 0.015, self.saves + 1
        return super().save(slot, start, end)

    def restore(self, slot, block, start, end):
        self.now, self.restores = self.now + 0.015, self.restores + 1
        return super().restore(slot, block, start, end)


def engine(disk=None, ram=2**30, **limits):
    runner = SlowCopies(**limits)
    running = Engine(runner, disk=disk, ram=ram, clock=lambda: runner.now)
    running.retains = True
    return running


def text(length, first=1000):
    return [first, *(index % 12 for index in range(length - 1))]


def longest_gap(runner, since):
    ends = runner.step_ends[since:]
    return max(later - earlier for earlier, later in pairwise(ends))


def streaming(running):
    stream = sequence(text(5, 2000), 300)
    running.add(stream)
    running.step_until(lambda: stream.generated > 3)
    return stream


def rest(running):
    while running.scheduler.save_while_idle():
        pass


def test_work_is_done_on_another_thread_while_the_step_computes():
    computing, helped = threading.Event(), threading.Event()

    def wait_for_help(chunks):
        computing.set()
        assert helped.wait(30)

    running = Engine(ScriptedRunner(SCRIPT, wait_for_help, on_device=True))
    running.add(one := sequence(text(5)))
    running.scheduler.step(helped.clear)  # it only gets its slot
    running.scheduler.step(lambda: computing.wait(30) and helped.set())
    assert one.generated == 1


def test_a_sequence_that_is_cancelled_during_its_step_gets_no_token():
    running = engine(on_device=True, ram=0)
    stream = streaming(running)
    before = stream.generated
    assert running.scheduler.step(lambda: running.scheduler.cancel(stream)) == []
    running.run()
    assert (stream.generated, running.runner.used) == (before, 0)


@EVERY_KIND
@pytest.mark.parametrize("from_disk", [False, True])
def test_a_long_restore_does_not_hold_up_a_stream(needs_checkpoints, from_disk, tmp_path):
    running = engine(tmp_path, needs_checkpoints=needs_checkpoints)
    first = sequence(text(3000))
    running.run(first)
    if from_disk:
        running = engine(tmp_path, needs_checkpoints=needs_checkpoints)
    stream, since = streaming(running), len(running.runner.step_ends)
    again, follower = sequence(text(3000)), sequence([*text(3000), 1, 2])
    running.add(again, follower)
    running.step_until(lambda: again.ended and follower.ended)
    assert longest_gap(running.runner, since) < 0.06
    assert (again.reuse.disk if from_disk else again.reuse.ram) > 2900
    assert running.runner.restores < 2 * 3000 // 256 and follower.reuse.reused > 2900
    running.run()
    for each in (stream, again, follower):
        assert running.reply(each) == expected(SCRIPT, each.job)


@pytest.mark.parametrize("interruption", ["cancel", "clear", "damage"])
def test_a_restore_may_be_interrupted(interruption, tmp_path):
    engine(tmp_path).run(sequence(text(3000)))
    running = engine(tmp_path)
    streaming(running)
    running.add(again := sequence(text(3000)))
    running.step_until(lambda: running.runner.restores)
    if interruption == "cancel":
        running.scheduler.cancel(again)
    else:
        for file in tmp_path.glob("model/*/*"):
            file.unlink()
    if interruption == "clear":
        running.scheduler.clear()
    running.run()
    reply = running.reply(again)
    assert reply == ([] if interruption == "cancel" else expected(SCRIPT, again.job))
    assert running.runner.used == 0
    if interruption == "clear":
        assert again.reuse.reused == 0


@EVERY_KIND
def test_on_a_device_a_chat_needs_no_copy_and_is_saved_when_idle(needs_checkpoints, tmp_path):
    running, prompt = engine(tmp_path, on_device=True, needs_checkpoints=needs_checkpoints), []
    for turn in range(2):
        prompt = [*prompt, *text(700, 1000 + turn)]
        (reply,) = running.run(sequence(prompt, 40))
        prompt += reply
    assert running.runner.computed == len(prompt) - 1
    assert (running.runner.saves, running.runner.restores) == (0, 0)
    rest(running)
    running.cache.flush(30)

    restarted, last = engine(tmp_path, needs_checkpoints=needs_checkpoints), sequence([*prompt, 3])
    assert restarted.run(last) == [expected(SCRIPT, last.job)]
    assert last.reuse.disk == len(prompt) - 1


def test_on_a_device_a_checkpoint_amid_a_prompt_is_forked_and_not_copied():
    running = engine(on_device=True, needs_checkpoints=True)
    first, other = (sequence([*text(900), *text(99, n)], boundaries=(900, 995)) for n in (7, 8))
    running.run(first)
    assert running.run(other) == [expected(SCRIPT, other.job)]
    assert (other.reuse.running, running.runner.restores) == (900, 0)


@EVERY_KIND
@pytest.mark.parametrize("scarce", [{"slots": 2}, {"cells": 4000}])
def test_making_room_on_a_device_holds_up_no_stream_and_loses_nothing(needs_checkpoints, scarce):
    running = engine(on_device=True, needs_checkpoints=needs_checkpoints, **scarce)
    stream = streaming(running)
    first, second = sequence(text(3000), 1), sequence(text(1200, 1001), 1)
    running.add(first)
    running.step_until(lambda: first.ended)
    since = len(running.runner.step_ends) - 1
    running.add(second)
    running.step_until(lambda: second.computed)
    assert not stream.ended and longest_gap(running.runner, since) < 0.14  # all takes 0.2
    again = sequence([*text(3000), 5])
    running.run(again)
    assert again.reuse.reused == 3000


@pytest.mark.parametrize("how", ["erase", "clear"])
def test_what_is_forgotten_does_not_stay_on_the_device(how):
    running = engine(on_device=True)
    running.run(sequence(text(600), tag="mine"))
    if how == "erase":
        running.scheduler.erase({"mine"}, lambda: None)
    else:
        running.scheduler.clear()
    rest(running)
    assert (running.runner.used, running.ram.size) == (0, 0)


def test_with_the_cache_off_nothing_stays_on_the_device():
    running = engine(ram=0, on_device=True)
    running.run(sequence(text(600)))
    assert running.runner.used == 0


def test_what_is_retained_is_saved_at_last_though_no_pause_comes():
    running = engine(on_device=True)
    stream = streaming(running)
    running.add(first := sequence(text(600)))
    running.step_until(lambda: stream.generated > 100)
    assert first.ended and not running.runner.saves
    running.runner.now += 60
    running.step_until(lambda: not running.scheduler.has_unsaved)
    assert not stream.ended


def test_nothing_that_was_retained_is_written_after_the_cache_is_cleared(tmp_path, monkeypatch):
    monkeypatch.setenv("INGLE_HOME", str(tmp_path))
    running = engine(tmp_path / "cache", on_device=True)
    running.run(sequence(text(3000)))
    preparation = SimpleNamespace(erase=lambda tags: None)
    loop = GenerationLoop(
        running.scheduler, preparation, None, None, ClearWatch(), print, takes_every_cpu=False
    )
    clear(tmp_path / "cache")
    monkeypatch.setattr(loop._next_turns, "advance", lambda: 0)
    loop._take_command()
    assert (running.runner.saves, running.runner.used) == (0, 0)


@EVERY_KIND
def test_among_strangers_a_retained_reply_is_reused_whole_or_in_pieces(needs_checkpoints):
    job = {"message_ends": frozenset({99})}

    def reused(guess):
        running = engine(on_device=True, needs_checkpoints=needs_checkpoints)
        (reply,) = running.run(sequence(text(600), 203, **job))
        running.run(later := sequence([*text(600), *guess(reply), 50, 99, 4], **job))
        return later.reuse.reused

    assert reused(lambda reply: [*reply, 99]) == 802
    assert reused(lambda reply: reply) == reused(lambda reply: [*reply[:-1], 99]) <= 800


def test_a_replys_end_does_not_wait_for_the_next_requests_copies():
    running = engine(on_device=True, slots=1)
    running.add(first := sequence(text(3000)), sequence(text(3000, 7)))
    running.step_until(lambda: first.ended)
    saves = []
    running.scheduler.step(lambda: saves.append(running.runner.saves))
    assert saves == [0] and running.runner.saves


def test_a_pause_between_requests_is_not_counted_as_idle():
    running = engine()
    running.add(first := sequence(text(9)))
    running.step_until(lambda: first.ended)
    running.scheduler.erase({"other"}, lambda: None)
    running.runner.now += 3600
    running.run(sequence(text(9, 5)))
    assert running.scheduler.stats().idle_seconds < 1


class Slow:
    """Allows even tokens, and forces 1 and 3 after a 0. An answer takes 1 ms or more."""

    def __init__(self, runner, busy_every):
        self.runner, self.busy_every = runner, busy_every
        self.due, self.answered, self.threads, self.turns = [], False, set(), count(1)
        self.work = None

    def forced(self):
        if self.work and not self.work.done():
            raise ConstraintBusy(self.work)
        if not self.answered:
            self.answered = True
            self.runner.now += 0.001
            self.threads.add(threading.current_thread())
            if next(self.turns) % self.busy_every == 0:
                self.work = Future()
                raise ConstraintBusy(self.work)
        return list(self.due)

    def mask(self):
        assert self.answered
        return only(self.due[:1] or range(0, 12, 2))

    def advance(self, token):
        self.due, self.answered = [1, 3] if token == 0 else self.due[1:], False


@EVERY_KIND
@pytest.mark.parametrize("busy_every", [1000, 3])
@pytest.mark.parametrize("draft_tokens", [0, 4])
def test_masks_made_during_the_step_change_no_reply(needs_checkpoints, busy_every, draft_tokens):
    def replies(on_device):
        kind = {"needs_checkpoints": needs_checkpoints, "rolls_back_in_part": not needs_checkpoints}
        running = engine(on_device=on_device, **kind)
        job = {"sampling": Sampling(seed=1), "draft_tokens": draft_tokens}
        constraints = [Slow(running.runner, busy_every) for _ in range(4)]
        four = [
            sequence(text(9, 1000 + n), 60, constraint=constraint, **job)
            for n, constraint in enumerate(constraints)
        ]
        running.add(*four)
        for step in range(2000):
            running.step()
            for constraint in constraints if step % 3 == 0 or not running.runner.steps else ():
                if constraint.work and not constraint.work.done():
                    constraint.work.set_result(None)
        assert not running.scheduler.busy
        assert len(constraints[-1].threads) == 1 + on_device
        return list(map(running.reply, four))

    assert replies(on_device=True) == replies(on_device=False)
