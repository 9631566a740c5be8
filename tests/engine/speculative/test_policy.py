"""Drafts on a simulated clock, where a step takes what its cost function says."""

from collections import Counter
from statistics import median

import numpy as np
import pytest

from ingle.engine.speculative.draft_model import DraftModel
from ingle.engine.speculative.ngram import NgramDrafter, NgramHistory
from ingle.types import Sampling
from tests.support.engine.driver import GREEDY, Engine, expected, sequence
from tests.support.engine.scripted_runner import ScriptedRunner, certain, hashed_logits

SIZE = 200
RANDOM = hashed_logits(SIZE)
PASSAGE = np.random.default_rng(0).permutation(SIZE)[:97].tolist()
COSTS = {
    "gpu": lambda tokens: 1 + 0.02 * (tokens - 1),
    "kernels": lambda tokens: 1 + 0.2 * (tokens - 1),
    "cpu": lambda tokens: 1 + 0.55 * (tokens - 1),
    "stepped": lambda tokens: 1 if tokens == 1 else 2.3 + 0.2 * tokens,
    "no gain": lambda tokens: 1.1 * tokens - 0.1,
}


def copying(error_rate):
    """Goes round the passage, but for some slips."""

    def script(tokens):
        logits = RANDOM(tokens)
        if np.random.default_rng(len(tokens)).random() < error_rate:
            return logits
        return certain(PASSAGE[len(tokens) % len(PASSAGE)], SIZE)

    return script


class Simulation(Engine):
    def __init__(self, script, cost=COSTS["gpu"], **limits):
        self.now = self.stall = 0.0
        runner = ScriptedRunner(script, self.costing(cost), **{"rollback": 16} | limits)
        super().__init__(runner, clock=lambda: self.now)
        self.scheduler.warm_up()
        runner.steps.clear()

    def costing(self, cost):
        def take_time(chunks):
            self.now += self.stall + 0.01 * cost(sum(len(chunk.tokens) for chunk in chunks))
            self.stall = 0.0

        return take_time

    def with_model(self, script, cost=lambda tokens: 0.08 + 0.01 * tokens, size=SIZE, **limits):
        self.small = ScriptedRunner(script, self.costing(cost), slots=8, **limits)
        self.scheduler.drafting.models["small"] = DraftModel(self.small, size, SIZE)
        return self

    def timed(self, prompt, max_tokens=400, **job):
        each, started = sequence(prompt, max_tokens, **job), self.now
        assert self.run(each) == [expected(self.runner.script, each.job)]
        return self.now - started

    def typical(self, prompt, max_tokens, **job):
        """As the benchmark has it: the median of three new replies, after one to warm up."""
        prompts = ([SIZE - 1 - turn, *prompt[1:]] for turn in range(4))
        times = [self.timed(each, max_tokens, salt=str(each[0]), **job) for each in prompts]
        return median(times[1:])


@pytest.mark.parametrize("cost", COSTS)
@pytest.mark.parametrize("error_rate", [0, 0.1, 0.3, 0.6, 1])
def test_lookups_never_lose_three_percent(cost, error_rate):
    plain, drafted = (
        Simulation(copying(error_rate), COSTS[cost]).timed(PASSAGE, draft_tokens=limit)
        for limit in (0, 16)
    )
    assert drafted <= 1.03 * plain


@pytest.mark.parametrize("cost", ["gpu", "kernels", "cpu"])
@pytest.mark.parametrize("error_rate", [0, 0.03, 0.1, 0.3])
def test_lookups_pay_also_where_a_wrong_guess_takes_the_right_ones_with_it(cost, error_rate):
    plain, drafted = (
        Simulation(copying(error_rate), COSTS[cost], rolls_back_in_part=False).timed(
            PASSAGE, draft_tokens=limit
        )
        for limit in (0, 16)
    )
    assert drafted <= (1.03 if error_rate else 0.7) * plain


def misleading(run):
    """Copies this many tokens of the passage, and then jumps: long matches that lead nowhere."""

    def script(tokens):
        jumps = len(tokens) // run
        return certain(PASSAGE[(len(tokens) + 7 * jumps * jumps) % len(PASSAGE)], SIZE)

    return script


@pytest.mark.parametrize("cost", COSTS)
@pytest.mark.parametrize("run", [5, 9, 17, 33])
@pytest.mark.parametrize("max_tokens", [12, 40, 100])
@pytest.mark.parametrize("draft_model", [None, "small"])
def test_likely_guesses_that_fail_cost_under_three_percent(cost, run, max_tokens, draft_model):
    plain = Simulation(misleading(run), COSTS[cost]).typical(PASSAGE, max_tokens)
    simulation = Simulation(misleading(run), COSTS[cost]).with_model(RANDOM)
    drafted = simulation.typical(PASSAGE, max_tokens, draft_tokens=16, draft_model=draft_model)
    assert drafted - plain <= 0.03 * 0.01 * max_tokens


@pytest.mark.parametrize("cost", COSTS)
def test_a_reply_that_ends_early_loses_one_draft_at_most(cost):
    prompt, job = [*PASSAGE, *PASSAGE[:32]], {"end_tokens": frozenset({SIZE})}

    def script(tokens):
        return certain(PASSAGE[32] if len(tokens) == len(prompt) else SIZE, SIZE + 1)

    plain, drafted = (
        Simulation(script, COSTS[cost]).timed(prompt, draft_tokens=limit, **job)
        for limit in (0, 16)
    )
    assert drafted - plain < 0.01 * COSTS[cost](17)


@pytest.mark.parametrize(("cost", "share"), [("gpu", 0.15), ("cpu", 0.7), ("stepped", 0.5)])
def test_a_copied_passage_takes_far_less_time(cost, share):
    plain, drafted = (
        Simulation(copying(0), COSTS[cost]).timed(PASSAGE, draft_tokens=limit) for limit in (0, 16)
    )
    assert drafted <= share * plain


def test_a_short_reply_that_copies_gains_though_the_least_draft_is_dear():
    plain, drafted = (
        Simulation(copying(0), COSTS["stepped"]).timed(
            [*PASSAGE, *PASSAGE[:40]], 48, draft_tokens=n
        )
        for n in (0, 16)
    )
    assert drafted <= plain - 20 * 0.01


def test_one_slow_step_in_the_warm_up_does_not_lock_drafts_out():
    hiccups = {4: 2}

    def cost(tokens):
        return min(tokens, 1.3 + 0.35 * tokens) * hiccups.pop(tokens, 1)

    simulation = Simulation(copying(0), cost)
    assert not hiccups
    simulation.timed(PASSAGE, 100, draft_tokens=16)
    assert simulation.scheduler.stats().accepted_draft_tokens > 50


def test_a_stall_in_a_step_with_a_wrong_draft_is_soon_forgiven():
    prompt = [*PASSAGE, *PASSAGE[:40]]
    simulation = Simulation(
        lambda tokens: (RANDOM if tokens[len(prompt) :] else copying(0))(tokens), COSTS["cpu"]
    )
    stalled = sequence(prompt, 100, draft_tokens=16)
    simulation.add(stalled)
    simulation.step_until(lambda: stalled.decoding)
    simulation.stall = 30
    simulation.run()
    assert stalled.drafted and not stalled.accepted

    simulation.runner.script = copying(0)
    later = sequence(PASSAGE, 300, draft_tokens=16)
    simulation.run(later)
    assert later.accepted > 150


def test_drafts_keep_to_the_requests_limit_and_the_runners():
    for limit, rollback, longest in [(3, 16, 4), (16, 2, 3), (16, 0, 1), (0, 16, 1)]:
        simulation = Simulation(copying(0), rollback=rollback)
        simulation.timed(PASSAGE, 60, draft_tokens=limit)
        assert max(len(step[0].tokens) for step in simulation.runner.steps[2:]) == longest


@pytest.mark.parametrize(
    ("first", "second", "learns"),
    [({}, {}, True), ({"keep": False}, {}, False), ({"salt": "a"}, {"salt": "b"}, False)],
)
def test_a_recent_reply_drafts_only_for_those_who_may_know_it(first, second, learns):
    simulation = Simulation(copying(0))
    simulation.timed([1], 50, draft_tokens=8, **first)
    again = sequence([2], 50, draft_tokens=8, **second)
    simulation.run(again)
    assert again.accepted > 30 if learns else again.drafted == 0


def test_parting_from_other_replies_lowers_the_odds_of_those_alone():
    memory, earlier = NgramHistory(), sequence([150])
    earlier.tokens.extend(PASSAGE)
    memory.remember(earlier)

    def chance(prompt, then=()):
        each = sequence(prompt)
        lookup = NgramDrafter(each, memory)
        (guess,) = lookup.propose(1)
        each.tokens.extend(then)
        lookup.propose(1)
        return guess.chance

    own, borrowed = [*range(300, 310), *range(300, 305)], PASSAGE[:5]
    before = chance(own), chance(borrowed)
    for _ in range(20):
        chance(borrowed, then=[999])
    assert chance(own) == before[0]
    assert chance(borrowed) < 0.7 * before[1]


def test_a_draft_stops_before_an_end_token():
    simulation, end = Simulation(copying(0)), PASSAGE[60]
    simulation.timed(PASSAGE, 90, draft_tokens=16, end_tokens=frozenset({end}))
    assert simulation.scheduler.stats().accepted_draft_tokens > 40
    assert all(end not in step[0].tokens for step in simulation.runner.steps[2:])


def test_a_rollback_that_fails_costs_time_but_no_correctness():
    simulation = Simulation(copying(0.2))
    simulation.runner.trim = lambda slot, length: False
    simulation.timed(PASSAGE, 100, draft_tokens=8)
    assert simulation.runner.computed > len(PASSAGE) + 200


def agreeing(share):
    """A small model that has the large one's logits at this share of positions."""
    return lambda tokens: RANDOM(
        tokens if np.random.default_rng(len(tokens)).random() < share else tokens[1:]
    )


@pytest.mark.parametrize("cost", COSTS)
@pytest.mark.parametrize("share", [0, 0.5, 0.9])
@pytest.mark.parametrize("prompt_length", [10, 1000])
def test_a_draft_model_never_loses_three_percent(cost, share, prompt_length):
    prompt = (PASSAGE * 11)[:prompt_length]
    plain = Simulation(RANDOM, COSTS[cost]).typical(prompt, 300)
    simulation = Simulation(RANDOM, COSTS[cost]).with_model(agreeing(share))
    assert simulation.typical(prompt, 300, draft_tokens=8, draft_model="small") <= 1.03 * plain


@pytest.mark.parametrize("cost", COSTS)
@pytest.mark.parametrize("share", [0, 0.9])
@pytest.mark.parametrize("max_tokens", [12, 40, 96])
def test_catching_up_with_a_prompt_costs_even_a_short_reply_under_three_percent(
    cost, share, max_tokens
):
    plain = Simulation(RANDOM, COSTS[cost]).typical(PASSAGE, max_tokens)
    simulation = Simulation(RANDOM, COSTS[cost])
    simulation.with_model(agreeing(share), lambda tokens: 0.15 + 0.05 * tokens)
    job = {"draft_tokens": 8, "draft_model": "small"}
    assert simulation.typical(PASSAGE, max_tokens, **job) - plain <= 0.03 * 0.01 * max_tokens


@pytest.mark.parametrize("cost", COSTS)
def test_trying_a_useless_model_again_and_again_costs_under_three_percent(cost):
    def total(simulation, **job):
        return sum(simulation.timed([turn, *PASSAGE[:40]], 250, **job) for turn in range(10))

    plain = total(Simulation(RANDOM, COSTS[cost]))
    simulation = Simulation(RANDOM, COSTS[cost]).with_model(agreeing(0))
    assert total(simulation, draft_tokens=8, draft_model="small") <= 1.03 * plain


@pytest.mark.parametrize(("prompt_length", "reply_length"), [(1000, 30), (2000, 60)])
def test_a_model_stays_out_of_replies_that_end_before_it_catches_up(prompt_length, reply_length):
    def script(tokens):
        is_over = len(tokens) == prompt_length + reply_length
        return certain(SIZE if is_over else RANDOM(tokens).argmax(), SIZE + 1)

    def reply_seconds(simulation, turn, **job):
        prompt = np.random.default_rng(turn).integers(SIZE, size=prompt_length).tolist()
        reply = sequence(prompt, 2000, end_tokens=frozenset({SIZE}), **job)
        simulation.add(reply)
        simulation.step_until(lambda: reply.decoding)
        started = simulation.now
        simulation.run()
        return simulation.now - started

    simulation = Simulation(script, COSTS["kernels"]).with_model(RANDOM)
    job = {"draft_tokens": 8, "draft_model": "small"}
    _, *later = (reply_seconds(simulation, turn, **job) for turn in range(4))
    assert max(later) <= 1.03 * reply_seconds(Simulation(script, COSTS["kernels"]), 0)


@pytest.mark.parametrize("cost", COSTS)
@pytest.mark.parametrize("streams", [4, 8])
def test_a_model_for_one_of_many_streams_costs_under_three_percent(cost, streams):
    def seconds(**job):
        simulation = Simulation(RANDOM, COSTS[cost], slots=streams).with_model(agreeing(0.85))
        others = (sequence([seed], 200) for seed in range(1, streams))
        simulation.run(sequence([0], 200, **job), *others)
        return simulation.now

    assert seconds(draft_tokens=8, draft_model="small") <= 1.03 * seconds()


def test_a_model_that_did_badly_gets_another_chance():
    simulation, job = Simulation(RANDOM).with_model(agreeing(0)), {"draft_model": "small"}
    simulation.timed([1], 100, draft_tokens=8, **job)
    simulation.small.script = RANDOM
    replies = [sequence([2 + turn], 200, draft_tokens=8, **job) for turn in range(7)]
    for reply in replies:
        simulation.run(reply)
    assert replies[0].accepted < 10 < 150 < replies[-1].accepted


@pytest.mark.parametrize("needs_checkpoints", [False, True])
@pytest.mark.parametrize("sampling", [GREEDY, Sampling(temperature=1, seed=4)])
def test_a_good_draft_model_gains_in_a_batch_and_changes_no_token(needs_checkpoints, sampling):
    limits = {"needs_checkpoints": needs_checkpoints}
    simulation = Simulation(RANDOM, slots=6, **limits).with_model(agreeing(0.9), **limits)
    job = {"draft_tokens": 8, "draft_model": "small"}
    sequences = [sequence([seed, *PASSAGE[:20]], 150, sampling, **job) for seed in range(6)]
    assert simulation.run(*sequences) == [expected(RANDOM, each.job) for each in sequences]
    assert sum(each.accepted for each in sequences) > 300


def test_a_draft_model_does_not_compute_the_last_turn_again():
    simulation = Simulation(RANDOM).with_model(RANDOM)
    job = {"draft_tokens": 8, "draft_model": "small"}
    (reply,) = simulation.run(sequence(PASSAGE, 200, **job))
    steps = len(simulation.small.steps)
    simulation.timed([*PASSAGE, *reply, 1, 2], 20, **job)
    assert simulation.small.steps[steps][0].start > len(PASSAGE) + 180


def test_a_draft_model_with_less_padding_drafts_too():
    simulation = Simulation(RANDOM).with_model(lambda tokens: RANDOM(tokens)[:190], size=190)
    simulation.timed([1], 100, draft_tokens=8, draft_model="small")
    assert max(token for step in simulation.small.steps for token in step[0].tokens) < 190


def test_a_draft_model_that_fails_is_dropped_and_the_reply_goes_on(caplog):
    simulation = Simulation(RANDOM).with_model(lambda tokens: 1 / 0)
    simulation.timed([1], 50, draft_tokens=8, draft_model="small")
    assert caplog.text.count("no longer used") == 1


def test_a_closed_draft_model_leaves_its_runner_alone():
    simulation = Simulation(RANDOM).with_model(RANDOM)
    job = {"draft_tokens": 8, "draft_model": "small", "tag": "gone"}
    simulation.timed([1], 50, **job)
    steps, used = len(simulation.small.steps), simulation.small.used
    assert used
    simulation.scheduler.drafting.models["small"].close()
    simulation.scheduler.drafting.erase({"gone"})
    simulation.timed([2], 50, **job)
    assert (len(simulation.small.steps), simulation.small.used) == (steps, used)


def test_drafts_leave_the_distribution_as_it_is():
    chances = np.array([[0.1, 0.8, 0.1], [0.15, 0.1, 0.75], [0.7, 0.2, 0.1]], np.float32)
    simulation = Simulation(lambda tokens: np.log(chances[tokens[-1]]))
    sequences = [
        sequence([0, 1, 2] * 10, 100, Sampling(temperature=1, seed=seed), draft_tokens=8)
        for seed in range(60)
    ]
    pairs = Counter()
    for reply in simulation.run(*sequences):
        pairs.update(zip([2, *reply], reply, strict=False))
    stats = simulation.scheduler.stats()
    assert 1000 < stats.accepted_draft_tokens < stats.drafted_tokens

    seen = np.array([[pairs[before, after] for after in range(3)] for before in range(3)])
    wanted = chances * seen.sum(axis=1, keepdims=True)
    assert ((seen - wanted) ** 2 / wanted).sum() < 22.46  # chi-square, 6 degrees, p = 0.001


class GraphReplay:
    """As measured on an H100: a change of size costs half a step, and the next step a third."""

    def __init__(self):
        self.sizes = [0, 0]

    def __call__(self, tokens):
        (before, last), self.sizes = self.sizes, [self.sizes[1], tokens]
        return 1 + 0.01 * (tokens - 1) + (0.5 if tokens != last else 0.35 * (last != before))


@pytest.mark.parametrize(("error_rate", "most"), [(0, 0.3), (0.3, 1.03), (0.5, 1.03), (0.7, 1.03)])
def test_on_a_device_drafts_pay_for_the_changes_of_size_that_they_cause(error_rate, most):
    def seconds(draft_tokens):
        running = Simulation(copying(error_rate), GraphReplay(), on_device=True)
        began = running.now
        running.run(sequence(PASSAGE * 2, 800, draft_tokens=draft_tokens))
        return running.now - began

    assert seconds(16) / seconds(0) < most
