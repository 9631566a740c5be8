import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingle.engine.kv_cache.ram import RamTier
from ingle.engine.runner import PoolFull
from ingle.engine.sampling.logprobs import log_softmax
from ingle.engine.sampling.masks import only
from ingle.engine.sequence import Computed
from ingle.errors import EngineError
from ingle.types import Sampling
from tests.support.engine.driver import Engine, expected, sequence
from tests.support.engine.scripted_runner import (
    ScriptedAdapter,
    ScriptedMedia,
    ScriptedRunner,
    certain,
    hashed_logits,
)

SCRIPT = hashed_logits(12)


def text(length, seed=0):
    """Different seeds differ from the first token on."""
    return [1000 + seed, *np.random.default_rng(seed).integers(0, 12, length - 1).tolist()]


def engine(script=SCRIPT, ram=2**30, prompt_concurrency=8, **limits):
    return Engine(ScriptedRunner(script, **limits), ram=ram, prompt_concurrency=prompt_concurrency)


def assert_right(running, *sequences):
    for each in sequences:
        assert running.reply(each) == expected(running.runner.script, each.job)


@st.composite
def arrivals(draw):
    """Prompts that share stems, and that come and go at odd times."""
    stem = text(draw(st.sampled_from([1, 7, 40, 270])), draw(st.integers(0, 1)))
    prompt = stem[: draw(st.integers(max(1, len(stem) - 20), len(stem)))]
    has_image = draw(st.sampled_from([False, False, True]))
    if has_image:
        prompt[-12:] = [ScriptedMedia(draw(st.sampled_from([b"a", b"b"])), 11), 0]
    prompt += draw(st.lists(st.integers(0, 2), max_size=12))
    job = {
        "max_tokens": draw(st.integers(0, 20)),
        "sampling": Sampling(temperature=draw(st.sampled_from([0, 1])), seed=3),
        "end_tokens": draw(st.sampled_from([frozenset(), frozenset({5})])),
        "keep": draw(st.booleans()),
        "caller": draw(st.sampled_from([None, "a", "a", "b"])),
        "draft_tokens": draw(st.sampled_from([0, 8])),
        "boundaries": (len(prompt) // 2,),
        "score_prompt": len(prompt) < 30 and not has_image and draw(st.booleans()),
    }
    if not job["score_prompt"]:
        job["adapter"] = draw(st.sampled_from([None, None, ScriptedAdapter("a")]))
    return prompt, job, draw(st.integers(0, 6)), draw(st.none() | st.integers(0, 8))


def repetitive(tokens):
    """Mostly repeats itself, so that some drafts are right and some wrong."""
    logits = SCRIPT(tokens)
    logits[tokens[-min(3, len(tokens))] % 12] += 7
    return logits


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.lists(arrivals(), min_size=1, max_size=8),
    st.fixed_dictionaries(
        {
            "cells": st.sampled_from([305, 340, 4096]),
            "slots": st.integers(1, 5),
            "step_tokens": st.sampled_from([8, 64]),
            "step_outputs": st.sampled_from([5, 32]),
            "needs_checkpoints": st.booleans(),
            "rolls_back_in_company": st.booleans(),
            "rolls_back_in_part": st.booleans(),
            "on_device": st.booleans(),
            "cheap_forks": st.booleans(),
            "reusable": st.sampled_from([True, True, False]),
            "ram": st.sampled_from([0, 2500, 2**30]),
            "prompt_concurrency": st.sampled_from([1, 8]),
        }
    ),
)
def test_any_traffic_gives_each_sequence_the_reply_that_it_would_get_alone(traffic, limits):
    running = engine(repetitive, **limits)
    sequences = {}
    for prompt, job, steps, cancel in traffic:
        each = sequence(prompt, **job)
        sequences[each] = False
        running.add(each)
        for step in range(steps):
            running.step()
            retained = running.runner.used - running.scheduler.stats().context_used
            assert retained >= 0 if limits["on_device"] else retained == 0
            if step == cancel and not each.ended:
                running.scheduler.cancel(each)
                sequences[each] = True
    running.run()

    for each, cancelled in sequences.items():
        reply, wanted = running.reply(each), expected(repetitive, each.job)
        assert reply == (wanted[: len(reply)] if cancelled else wanted)
        if not cancelled:
            assert running.end(each) == ("stop" if set(reply) & each.job.end_tokens else "length")
    assert running.runner.used == 0
    assert running.ram.size <= limits["ram"]


def test_streams_share_each_step_and_a_prompt_joins_them_in_small_pieces():
    running = engine()
    streams = [sequence(text(3, seed), 60) for seed in (1, 2)]
    running.add(*streams)
    running.step_until(lambda: all(each.decoding for each in streams))
    first = len(running.runner.steps)
    newcomer = sequence(text(200, 3))
    running.add(newcomer)
    running.step_until(lambda: newcomer.decoding)

    steps = running.runner.steps[first:]
    assert len(steps) > 3
    assert all([len(chunk.tokens) for chunk in step[:2]] == [1, 1] for step in steps)
    assert [chunk.outputs for step in steps for chunk in step[2:]] == [0] * (len(steps) - 1) + [1]


def test_a_short_prompt_overtakes_a_long_one_but_a_flow_of_them_does_not_starve_it():
    running = engine(slots=8, step_tokens=16)
    long = sequence(text(400), 1)
    short = sequence(text(10, 1), 1)
    running.add(long, short)
    running.step_until(lambda: short.ended)
    assert long.computed < 50
    for seed in range(2, 200):
        running.add(sequence(text(30, seed), 1))
        running.step()
    assert long.ended


def test_questions_that_leave_a_shared_prompt_at_different_tokens_share_one_step():
    running = engine(slots=4, step_tokens=512)
    shared = text(44)
    questions = [sequence(shared[: 44 - seed] + text(12, seed + 1)) for seed in range(4)]
    running.run(*questions)
    assert_right(running, *questions)
    sizes = [sorted(len(chunk.tokens) for chunk in step) for step in running.runner.steps]
    assert sizes[:3] == [[43], [12, 12, 12, 13], [1, 1, 1, 1]]


def test_no_more_prompts_run_at_once_than_allowed():
    running = engine(slots=8, step_tokens=16, prompt_concurrency=2)
    running.add(*(sequence(text(100, seed)) for seed in range(5)))
    running.step()
    assert (running.scheduler.stats().running, running.scheduler.stats().waiting) == (2, 3)


def test_progress_rises_to_the_prompts_length():
    running, each = engine(), sequence(text(150))
    running.run(each)
    assert [o.done for o in running.outcomes[each] if isinstance(o, Computed)] == [0, 64, 128, 150]


@pytest.mark.parametrize("needs_checkpoints", [False, True])
def test_a_full_pool_preempts_the_youngest_who_resumes_without_computing_again(needs_checkpoints):
    running = engine(cells=100, needs_checkpoints=needs_checkpoints)
    sequences = [sequence(text(20, seed), 60) for seed in range(3)]
    running.run(*sequences)
    assert_right(running, *sequences)
    assert running.scheduler.stats().preemptions > 0
    assert running.runner.computed == 3 * (20 + 59)


def test_a_runner_that_is_full_sooner_than_it_said_causes_no_failure():
    running = engine()

    def refuse_crowds(chunks):
        if running.runner.used > 50 and len(running.runner.cells) > 1:
            raise PoolFull

    running.runner.before_step = refuse_crowds
    sequences = [sequence(text(20, seed), 40) for seed in range(3)]
    running.run(*sequences)
    assert_right(running, *sequences)


def test_short_questions_pass_one_that_has_no_room_whatever_their_max_tokens():
    running = engine(cells=400)
    first, large = sequence(text(200), 120), sequence(text(300, 1), 1)
    running.add(first, large)
    for seed in range(2, 22):
        question = sequence(text(2, seed), 398, end_tokens=frozenset(range(12)))
        running.add(question)
        running.step_until(lambda question=question: question.ended)
    assert not first.ended and not large.computed
    running.run()
    assert_right(running, first, large)


def test_one_that_has_passed_gives_way_once_its_reply_is_long():
    running = engine(cells=800)
    first, large = sequence(text(200), 20), sequence(text(790, 1), 1)
    endless, late = sequence(text(2, 2), 600), sequence(text(2, 3), 300)
    running.add(first, large, endless)
    running.step_until(lambda: first.ended)
    running.add(late)
    running.step_until(lambda: endless.generated == 255)
    assert large.computed == late.computed == 0
    running.step_until(lambda: large.computed)
    assert endless.generated == 256
    running.run()
    assert_right(running, first, large, endless, late)


def test_what_is_over_sooner_than_an_earlier_passer_may_pass_too_but_not_for_ever():
    running = engine(cells=800, slots=8, step_tokens=16)
    first, large = sequence(text(200), 20), sequence(text(790, 1), 1)
    endless, chat = sequence(text(2, 2), 600), sequence(text(10, 3), 1)
    running.add(first, large, endless)
    running.step_until(lambda: first.ended)
    before = endless.generated
    running.add(chat)
    running.step_until(lambda: chat.ended)
    assert endless.generated - before < 5
    for seed in range(4, 600):
        running.add(sequence(text(2, seed), 3))
        running.step()
    assert large.computed or large.ended


def many(prompts, max_tokens, caller="many"):
    sampling = Sampling(temperature=1, seed=1)
    return [
        sequence(prompt, max_tokens, sampling, choice, caller=caller)
        for choice, prompt in enumerate(prompts)
    ]


@pytest.mark.parametrize("needs_checkpoints", [False, True])
@pytest.mark.parametrize("scarce", [{"slots": 4}, {"slots": 16, "cells": 100}])
def test_a_call_with_many_choices_gives_up_a_slot_or_room_at_once(needs_checkpoints, scarce):
    running = engine(needs_checkpoints=needs_checkpoints, **scarce)
    choices, chat = many([text(10)] * 8, 40), sequence(text(30, 1), 1)
    running.add(*choices)
    running.step_until(lambda: choices[0].generated == 10)
    running.add(chat)
    running.step_until(lambda: chat.ended)
    assert choices[0].generated < 20
    running.run()
    assert_right(running, chat, *choices)


def test_no_choice_gives_way_to_a_prompt_that_would_not_fit_anyway():
    running = engine(cells=800, slots=16)
    first, choices = sequence(text(400), 60), many([text(10, 1)] * 8, 20)
    running.add(first, *choices)
    running.step_until(lambda: choices[-1].generated)
    running.add(large := sequence(text(600, 2), 1))
    running.run()
    assert running.scheduler.stats().preemptions == 0
    assert_right(running, first, large, *choices)


def test_two_calls_with_many_choices_share_the_slots_evenly_and_then_keep_them():
    running = engine(slots=6)
    first, second = many([text(10)] * 9, 40, "first"), many([text(10, 1)] * 20, 40, "second")
    running.add(*first)
    running.step_until(lambda: first[0].generated == 5)
    running.add(*second)
    running.step_until(lambda: first[0].generated == 30)
    assert [sum(each.decoding for each in call) for call in (first, second)] == [3, 3]
    assert running.scheduler.stats().preemptions == 3
    running.run()
    assert_right(running, *first, *second)


def test_with_one_slot_calls_take_turns():
    running, choices, chat = engine(slots=1), many([text(10)] * 8, 3), sequence(text(5, 1), 1)
    running.add(*choices, chat)
    running.step_until(lambda: chat.ended)
    assert sum(each.ended for each in choices) == 1


def test_the_long_prompts_of_one_call_leave_room_for_another_prompt():
    running = engine(slots=8, step_tokens=16, prompt_concurrency=2)
    prompts, chat = many([text(400, seed) for seed in range(5)], 1), sequence(text(10, 9), 1)
    running.add(*prompts)
    running.step_until(lambda: prompts[0].computed)
    running.add(chat)
    running.step_until(lambda: chat.ended)
    assert prompts[0].computed < 50 and not prompts[2].computed


def test_a_restore_that_finds_no_room_waits_and_loses_no_entry():
    running = engine(needs_checkpoints=True)
    running.run(sequence(text(100)))
    restore, tries = running.runner.restore_checkpoint, []

    def only_alone(slot, checkpoint):
        tries.append(slot)
        if len(running.runner.cells) > 1:
            raise PoolFull
        return restore(slot, checkpoint)

    running.runner.restore_checkpoint = only_alone
    other, again = sequence(text(5, 1), 30), sequence(text(100))
    running.add(other)
    running.step_until(lambda: other.decoding)
    running.run(again)
    assert_right(running, other, again)
    assert (again.reuse.ram, len(tries)) == (99, 2)


def test_choices_score_their_prompt_once():
    running, scores = engine(), []
    choices = [sequence([3, *text(100)[1:]], 1, score_prompt=True) for _ in range(3)]
    for each in choices:
        each.prompt_scores = scores
    running.run(*choices)
    assert (len(scores), running.runner.computed) == (99, 100 + 2)


@pytest.mark.parametrize("when", ["queued", "prompt", "reply"])
def test_a_cancelled_sequence_computes_nothing_more(when):
    running, each = engine(), sequence(text(200), 50)
    running.add(each)
    running.step_until(lambda: each.computed >= {"queued": 0, "prompt": 1, "reply": 205}[when])
    computed = running.runner.computed
    running.scheduler.cancel(each)
    running.step()
    assert not running.scheduler.busy
    assert (running.runner.computed, running.runner.used) == (computed, 0)


def test_a_sequence_that_breaks_the_step_fails_alone():
    def poisoned(tokens):
        if tokens[0] == 1001 and len(tokens) == 13:
            raise RuntimeError("bad cell")
        return SCRIPT(tokens)

    running = engine(poisoned)
    good, bad, other = (sequence(text(10, seed), 8) for seed in range(3))
    running.run(good, bad, other)
    assert_right(running, good, other)
    assert isinstance(running.end(bad), EngineError)
    assert "bad cell" in running.end(bad).message
    assert len(running.reply(bad)) == 3


def test_logits_that_are_not_numbers_fail_their_own_sequence():
    running = engine(lambda tokens: SCRIPT(tokens) * (np.nan if tokens[0] == 1001 else 1))
    good, bad = sequence(text(5, 0)), sequence(text(5, 1))
    running.run(good, bad)
    assert_right(running, good)
    assert "NaN" in running.end(bad).message


def test_scores_of_the_prompt_are_the_models_also_when_the_prompt_is_cached():
    running, prompt = engine(step_outputs=8), [3, *text(40)[1:]]
    scored = sequence(prompt, 0, score_prompt=True, top_logprobs=2)
    running.run(sequence(prompt))
    running.run(scored)
    wanted = [log_softmax(SCRIPT(prompt[:at]))[prompt[at]] for at in range(1, 40)]
    assert [score.logprob for score in scored.prompt_scores] == pytest.approx(wanted)
    assert (running.reply(scored), running.end(scored)) == ([], "length")


class Form:
    """A guide that fills in a form: None stands for a free token."""

    def __init__(self, *tokens):
        self.left = list(tokens)

    def mask(self):
        return b"\xff" * 1024 if self.left[0] is None else only(self.left[:1])

    def forced(self):
        return self.left[: [*self.left, None].index(None)]

    def advance(self, token):
        assert self.left.pop(0) in (None, token)


def test_forced_tokens_are_computed_together_and_a_forced_end_is_not_computed():
    running = engine(lambda tokens: certain(7, 12))
    form = Form(1, 2, None, 3, 4, 5, None, 6, 11)
    each = sequence([9, 9], 20, constraint=form, end_tokens=frozenset({11}))
    assert running.run(each) == [[1, 2, 7, 3, 4, 5, 7, 6, 11]]
    assert [list(step[0].tokens) for step in running.runner.steps] == [[9, 9, 1, 2], [7, 3, 4, 5]]
    assert (running.end(each), each.forced) == ("stop", 7)


def test_much_forced_text_leaves_room_in_each_step_for_streams_and_prompts():
    running = engine(lambda tokens: certain(7, 12))
    forms = [sequence([9], 902, constraint=Form(None, *[1] * 900, None)) for _ in range(2)]
    stream, chat = sequence([8], 900), sequence(text(20), 1)
    running.add(*forms, stream)
    running.step_until(lambda: stream.decoding)
    running.add(chat)
    running.step_until(lambda: chat.ended)
    assert stream.generated > 1 and all(0 < form.computed < 450 for form in forms)


def test_no_draft_rides_with_forced_tokens():
    running = engine(lambda tokens: certain(7, 12))
    each = sequence([1, 2, 7] * 20, 30, constraint=Form(*[1, 2, None] * 11), draft_tokens=8)
    assert running.run(each) == [[1, 2, 7] * 10]
    assert each.drafted == 0


def test_forced_tokens_stop_at_the_limit():
    running, each = engine(), sequence([9], 2, constraint=Form(1, 2, 3, None))
    assert running.run(each) == [[1, 2]]
    assert running.end(each) == "length"


def test_with_logprobs_each_forced_token_gets_the_models_own_score():
    running, each = engine(), sequence([9], 2, constraint=Form(1, 2), top_logprobs=0)
    assert running.run(each) == [[1, 2]]
    wanted = [log_softmax(SCRIPT([9]))[1], log_softmax(SCRIPT([9, 1]))[2]]
    assert [score.logprob for score in running.scores(each)] == pytest.approx(wanted)


@pytest.mark.parametrize("needs_checkpoints", [False, True])
class TestReuse:
    @pytest.mark.parametrize("ram", [0, 2**30])
    def test_requests_that_arrive_together_compute_their_prefix_once(self, needs_checkpoints, ram):
        running = engine(slots=8, needs_checkpoints=needs_checkpoints, ram=ram)
        sequences = [sequence(text(300) + text(5, seed), 1) for seed in range(1, 9)]
        running.run(*sequences)
        assert_right(running, *sequences)
        assert running.runner.computed == 300 + 8 * 5
        assert [each.reuse.running for each in sequences] == [0] + [300] * 7

    def test_choices_share_their_prompt_also_in_waves(self, needs_checkpoints):
        running = engine(slots=3, needs_checkpoints=needs_checkpoints)
        sampling = Sampling(temperature=1, seed=1)
        choices = [sequence(text(100), 5, sampling, choice) for choice in range(8)]
        assert len({tuple(reply) for reply in running.run(*choices)}) > 4
        assert_right(running, *choices)
        assert running.scheduler.stats().prompt_tokens_computed == 99 + 8

    def test_a_cancelled_prompt_keeps_its_work(self, needs_checkpoints):
        running = engine(needs_checkpoints=needs_checkpoints)
        first, retry = sequence(text(200)), sequence(text(200), 1)
        running.add(first)
        running.step_until(lambda: first.computed > 100)
        running.scheduler.cancel(first)
        running.run(retry)
        assert_right(running, retry)
        assert running.runner.computed == 200

    def test_a_follower_takes_over_from_a_cancelled_leader(self, needs_checkpoints):
        running = engine(needs_checkpoints=needs_checkpoints)
        leader, follower = sequence(text(200)), sequence(text(200), 1)
        running.add(leader, follower)
        running.step_until(lambda: leader.computed > 100)
        running.scheduler.cancel(leader)
        running.run()
        assert_right(running, follower)
        assert running.runner.computed == 200

    def test_the_next_turn_computes_only_what_is_new(self, needs_checkpoints):
        running = engine(needs_checkpoints=needs_checkpoints)
        (reply,) = running.run(sequence(text(300), 10))
        running.run(sequence(text(50, 1)))
        turn = sequence(text(300) + reply + text(20, 2))
        running.run(turn)
        assert_right(running, turn)
        assert turn.reuse.ram == turn.reuse.known == 309  # the last token was never computed

    def test_an_edited_turn_goes_back_to_the_edit_or_its_checkpoint(self, needs_checkpoints):
        running = engine(needs_checkpoints=needs_checkpoints)
        running.run(sequence(text(300), boundaries=(100,)))
        edits = [sequence(text(300)[:170] + text(9, seed)) for seed in (1, 2)]
        for edit in edits:
            running.run(edit)
        assert_right(running, *edits)
        assert [edit.reuse.known for edit in edits] == [170, 170]
        assert [edit.reuse.ram for edit in edits] == [100 if needs_checkpoints else 170, 170]

    def test_salts_share_nothing(self, needs_checkpoints):
        running = engine(needs_checkpoints=needs_checkpoints)
        running.run(sequence(text(100), salt="a"))
        others = [sequence(text(100), salt=salt) for salt in ("b", "")]
        running.run(*others)
        same = sequence(text(100), salt="a")
        running.run(same)
        assert [each.reuse.known for each in (*others, same)] == [0, 0, 99]

    def test_a_request_that_keeps_nothing_leaves_nothing(self, needs_checkpoints, tmp_path):
        running = Engine(ScriptedRunner(SCRIPT, needs_checkpoints=needs_checkpoints), disk=tmp_path)
        running.run(sequence(text(300), keep=False))
        assert running.ram.size == 0
        assert list(tmp_path.iterdir()) == []


def test_a_prefix_is_stored_once_however_many_conversations_hang_from_it():
    running, saved = engine(ram=RamTier(2**30)), []
    save = running.runner.save
    running.runner.save = lambda slot, start, end: (
        saved.append(end - start) or save(slot, start, end)
    )
    for seed in range(1, 30):
        running.run(sequence(text(300) + text(10, seed), 1))
    assert sum(saved) == 300 + 29 * 10


def test_a_long_prompt_has_checkpoints_along_the_way():
    running = engine(needs_checkpoints=True)
    running.run(sequence(text(2000)))
    edit = sequence(text(2000)[:1300] + text(5, 1))
    running.run(edit)
    assert (edit.reuse.ram, edit.reuse.known) == (1024, 1300)
