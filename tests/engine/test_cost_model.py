import pytest

from ingle.engine.cost_model import CostModel


def test_the_cost_of_each_size_is_learned_while_all_steps_slow_down():
    cost_model, factors = CostModel(), {1: 1, 2: 2.6, 8: 3.4}
    for step, size in enumerate([1, 1, 2, 1, 8] * 40):
        cost_model.record(size, 0, 0.01 * (1 + step / 200) * factors[size])
    assert [cost_model.factor(size) for size in (2, 5, 8)] == pytest.approx([2.6, 3, 3.4], rel=0.03)
    assert cost_model.step_seconds == pytest.approx(0.02, rel=0.05)


@pytest.mark.parametrize(
    ("step", "prompt_token", "alone", "beside_streams"),
    [(0.1, 0.07, 64, 7), (0.011, 0.0021, 952, 30), (0.011, 0.00021, 9524, 313)],
)
def test_prompt_steps_are_sized_by_time(step, prompt_token, alone, beside_streams):
    cost_model = CostModel()
    cost_model.record(0, 64, 64 * prompt_token)
    cost_model.record(1, 0, step)
    assert cost_model.prefill_tokens(0) == alone
    assert cost_model.prefill_tokens(1) == beside_streams


def test_a_steady_pace_cuts_prompts_alike_whatever_steps_take():
    cost_model = CostModel(steady=True)
    before = cost_model.prefill_tokens(0)
    cost_model.record(0, 64, 100.0)
    assert cost_model.prefill_tokens(0) == before
