"""Among strangers, nothing depends on how much of a piece a guess has right."""

from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingle.engine.kv_cache.namespace import GRAIN
from ingle.engine.speculative.ngram import NgramDrafter, NgramHistory
from tests.support.engine.driver import Engine, expected, sequence
from tests.support.engine.scripted_runner import ScriptedMedia, ScriptedRunner, hashed_logits

SCRIPT, END = hashed_logits(8), 99
STRANGERS = {"message_ends": frozenset({END})}
KNOWN, PIN = [*range(100, 120), END, *range(120, 133)], [7, 3, 9, 1, 8, 4]
both_kinds = pytest.mark.parametrize("checkpoints", [False, True])


def start(checkpoints, **limits):
    ticks = count()
    runner = ScriptedRunner(SCRIPT, needs_checkpoints=checkpoints, **limits)
    return Engine(runner, clock=lambda: next(ticks) / 1000)


def asking(prompt, max_tokens=4, **job):
    return sequence(prompt, max_tokens, **STRANGERS, **job)


@both_kinds
@pytest.mark.parametrize("victim", ["over", "answering", "arriving"])
@pytest.mark.parametrize("ending", [[], [END, 50], [50] * 30], ids=["cut", "closed", "padded"])
def test_a_partly_right_guess_looks_like_a_wrong_one(checkpoints, victim, ending):
    def seen(digits):
        engine, secret = start(checkpoints), asking([*KNOWN, *PIN, *range(140, 160), END, 50], 40)
        engine.add(secret)
        if victim != "arriving":
            engine.step_until(lambda: secret.generated > (39 if victim == "over" else 1))
        # The later guesses try to profit from the ends that the earlier ones left in the cache.
        guesses = [asking([*KNOWN, *digits, *ending, *more], 0) for more in ([], [60], [60] * 20)]
        sizes = []
        for guess in guesses:
            engine.run(guess)
            sizes.append(sorted((entry.start, entry.end) for entry in engine.ram.entries()))
        steps = [[(c.start, len(c.tokens)) for c in step] for step in engine.runner.steps]
        return [(each.reuse, engine.outcomes[each]) for each in guesses], steps, sizes

    wrong = seen([0] * 6)
    assert wrong[0][0][0].known == 32
    for right in (1, 3, 6):
        assert seen(PIN[:right] + [0] * (6 - right)) == wrong


@pytest.mark.parametrize(
    ("parts_at", "reused"), [(15, 0), (16, 16), (20, 16), (21, 21), (31, 21), (32, 32), (39, 32)]
)
@pytest.mark.parametrize("together", [False, True])
def test_reuse_ends_with_a_message_or_at_a_multiple(parts_at, reused, together):
    first, second = asking(KNOWN + PIN), asking([*(KNOWN + PIN)[:parts_at], 70, 71])
    engine = start(checkpoints=False)
    engine.add(first) if together else engine.run(first)
    engine.run(second)
    assert second.reuse.reused == second.reuse.known == reused


@both_kinds
@pytest.mark.parametrize("max_tokens", [0, 1, 3])
def test_guesses_that_were_left_in_the_cache_are_no_way_into_a_later_prompt(
    checkpoints, max_tokens
):
    def seen(digits):
        engine = start(checkpoints)
        engine.run(asking([*KNOWN, *digits], max_tokens, tag="guess"))
        engine.run(secret := asking([*KNOWN, *PIN, *range(140, 160), END, 50]))
        return secret.reuse, [(e.start, e.end, e.uses) for e in engine.ram.entries()]

    assert seen(PIN[:1]) == seen([0])
    assert seen(PIN[:5]) == seen([0] * 5)


@both_kinds
@pytest.mark.parametrize("last", ["end token", "cut off", "completion"])
def test_a_whole_prompt_and_a_whole_reply_are_reused_to_their_ends(checkpoints, last):
    prompt = [*KNOWN, *PIN, END, 50]
    reply = expected(SCRIPT, asking(prompt).job)
    job = {"message_ends": frozenset({END, reply[-1]} if last == "end token" else {END})}
    job |= {"boundaries": (len(prompt) - 1,), "end_tokens": job["message_ends"]}
    engine, first, choice, again = start(checkpoints), *(sequence(prompt, **job) for _ in range(3))
    engine.run(first, choice)
    engine.run(again)
    assert choice.reuse.reused == again.reuse.reused == len(prompt) - 1
    closing = [END] if last == "cut off" else []
    engine.run(next_turn := sequence([*first.tokens, *closing, 70, 71], **job))
    assert next_turn.reuse.reused == len(first.tokens) - 1


def test_a_chat_with_checkpoints_fares_as_it_would_with_a_salt():
    def turns(**job):
        engine, prompt, reused = start(checkpoints=True), [*range(100, 140), END], []
        for turn in range(6):
            earlier, prompt = len(prompt), [*prompt, *range(200 + turn, 230), END, 50, 51]
            ends = 41, earlier, len(prompt) - 2
            engine.run(asked := sequence(prompt, 20, boundaries=ends, **job))
            reused.append(asked.reuse.reused)
            prompt = [*asked.tokens, END]
        return reused, sorted(e.end for e in engine.ram.entries() if "-" in e.name)

    assert turns(**STRANGERS) == turns()


def test_an_image_is_kept_for_another_question():
    engine, image = start(checkpoints=False), ScriptedMedia(b"cat", 40)
    engine.run(asking([1, 2, image, 3, 4]))
    engine.run(other := asking([1, 2, image, 3, 5]))
    assert other.reuse.reused == 42


@pytest.mark.parametrize(("checkpoints", "reused"), [(False, 96), (True, 100)])
def test_a_cancelled_prompt_serves_only_those_who_know_its_piece(checkpoints, reused):
    engine, long = start(checkpoints, step_tokens=50), asking(range(100, 400))
    engine.add(long)
    engine.step_until(lambda: long.computed == 100)
    engine.scheduler.cancel(long)
    engine.run(guess := asking([*range(100, 205), 70], keep=False))
    engine.run(again := asking(range(100, 400)))
    assert (guess.reuse.known, again.reuse.reused) == (96, reused)


def test_the_checkpoints_in_a_long_text_lie_at_cuts():
    engine, text = start(checkpoints=True, step_tokens=250), list(range(100, 3100))
    engine.run(asking(text))
    for parts_at, least in ((1500, 1024), (2900, 2700)):
        engine.run(other := asking([*text[:parts_at], 70]))
        assert other.reuse.reused >= least
        assert other.reuse.reused % GRAIN == 0


def test_drafts_come_from_earlier_replies_only_in_an_exact_realm_and_until_they_are_erased():
    def drafted(earlier, later):
        memory, victim = NgramHistory(), sequence([150], **earlier)
        victim.tokens.extend([20, 21, *PIN])
        memory.remember(victim)
        memory.erase({"erased"})
        return bool(NgramDrafter(sequence([151, 20, 21], **later), memory).propose(4))

    assert drafted({}, {})
    assert drafted({"tag": "kept"}, {})
    assert not drafted({"tag": "erased"}, {})
    assert not drafted(STRANGERS, STRANGERS)
    assert not drafted({}, STRANGERS)


@both_kinds
@settings(max_examples=20, deadline=None)
@given(st.data())
def test_chats_that_branch_anywhere_get_their_own_replies(checkpoints, data):
    engine, known = start(checkpoints, cells=400), [[1]]
    for _ in range(4):
        group = []
        for _ in range(data.draw(st.integers(1, 3))):
            earlier = data.draw(st.sampled_from(known))
            added = data.draw(st.lists(st.sampled_from([1, 2, END]), max_size=30))
            prompt = earlier[: data.draw(st.integers(1, 200))] + added
            group.append(asking(prompt, data.draw(st.integers(1, 20))))
        assert engine.run(*group) == [expected(SCRIPT, each.job) for each in group]
        known += [list(each.tokens) for each in group]
