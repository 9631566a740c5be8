import pytest

from ingle.engine.pace import Pace


def test_the_cost_of_each_size_is_learned_while_all_steps_slow_down():
    pace, factors = Pace(), {1: 1, 2: 2.6, 8: 3.4}
    for step, size in enumerate([1, 1, 2, 1, 8] * 40):
        pace.record(size, 0, 0.01 * (1 + step / 200) * factors[size])
    assert [pace.factor(size) for size in (2, 5, 8)] == pytest.approx([2.6, 3, 3.4], rel=0.03)
    assert pace.step_seconds == pytest.approx(0.02, rel=0.05)


@pytest.mark.parametrize(
    ("step", "prompt_token", "alone", "beside_streams"),
    [(0.1, 0.07, 64, 7), (0.011, 0.0021, 960, 27), (0.011, 0.00021, 9536, 311)],
)
def test_prompt_steps_are_sized_by_time(step, prompt_token, alone, beside_streams):
    pace = Pace()
    pace.record(0, 64, 64 * prompt_token)
    pace.record(1, 0, step)
    assert pace.prompt_tokens(0) == alone
    assert pace.prompt_tokens(1) == beside_streams


def cut(pace, start, end, most):
    steps = []
    while start < end:
        steps.append(min(end - start, pace.lone_prompt_tokens(start, end - start, most)))
        start += steps[-1]
    return steps


def pace_of(tokens_in_two_seconds):
    pace = Pace()
    pace.record(0, tokens_in_two_seconds, 2.0)
    return pace


@pytest.mark.parametrize(
    ("affordable", "start", "end", "steps"),
    [
        (484, 4, 719, [508, 207]),
        (250, 4, 719, [252, 256, 207]),
        (250, 0, 530, [256, 274]),
        (900, 0, 530, [448, 82]),
        (20, 10, 300, [118, 64, 108]),
    ],
)
def test_a_lone_prompt_is_cut_where_tiles_end(affordable, start, end, steps):
    assert cut(pace_of(affordable), start, end, 512) == steps


@pytest.mark.parametrize("most", [1, 63, 64, 127, 128, 150, 191, 512])
@pytest.mark.parametrize("affordable", [20, 130, 900])
def test_no_cut_passes_the_step_size_or_stands_still(affordable, most):
    pace = pace_of(affordable)
    for start in range(0, 130, 3):
        for gap in range(1, 700, 5):
            assert min(most, 64) <= pace.lone_prompt_tokens(start, gap, most) <= most


def test_a_steady_pace_cuts_prompts_alike_whatever_steps_take():
    pace = Pace(steady=True)
    before = pace.prompt_tokens(0)
    pace.record(0, 64, 100.0)
    assert pace.prompt_tokens(0) == before
    assert cut(pace, 4, 270, 512) == [before, before, 10]
