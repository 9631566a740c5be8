from collections import Counter

import numpy as np
import pytest

from ingle.engine.sampling import reference
from ingle.engine.sampling.logprobs import log_softmax, score
from ingle.engine.sampling.sampler import Sampler
from ingle.engine.tokens import pack
from ingle.errors import EngineError
from ingle.types import Sampling

CHANCES = [0.4, 0.3, 0.15, 0.1, 0.05]
DRAWS = 3000


def pick(logits, prompt=(), reply=(), choice=0, **sampling):
    sampler = Sampler(Sampling(**{"temperature": 0} | sampling), len(prompt), choice)
    return sampler.pick(np.array(logits, np.float32), pack([*prompt, *reply]))


def frequencies(chances, **sampling):
    sampling = {"temperature": 1} | sampling
    counts = Counter(pick(np.log(chances), seed=seed, **sampling) for seed in range(DRAWS))
    return np.array([counts[token] / DRAWS for token in range(len(chances))])


@pytest.mark.parametrize(
    ("sampling", "weights"),
    [
        ({}, CHANCES),
        ({"temperature": 0.5}, np.square(CHANCES)),
        ({"temperature": 1e300}, [1] * 5),
        ({"top_k": 2}, [0.4, 0.3, 0, 0, 0]),
        ({"top_k": 0}, CHANCES),
        ({"top_k": 99}, CHANCES),
        ({"top_p": 0.8}, [0.4, 0.3, 0.15, 0, 0]),
        ({"top_p": 0}, [1, 0, 0, 0, 0]),
        ({"top_k": 3, "top_p": 0.8}, [0.4, 0.3, 0, 0, 0]),
        ({"min_p": 0.2}, [0.4, 0.3, 0.15, 0.1, 0]),
        ({"xtc_probability": 1, "xtc_threshold": 0.12}, [0, 0, 0.15, 0.1, 0.05]),
        ({"xtc_probability": 1, "xtc_threshold": 0.35}, CHANCES),
        ({"xtc_probability": 0.5, "xtc_threshold": 0.2}, [0.2, 0.4, 0.2, 0.4 / 3, 0.2 / 3]),
        ({"logit_bias": {0: -100, 4: np.log(9)}}, [0, 0.3, 0.15, 0.1, 0.45]),
    ],
)
def test_tokens_are_drawn_as_often_as_the_settings_say(sampling, weights):
    wanted, seen = np.array(weights) / np.sum(weights), frequencies(CHANCES, **sampling)
    assert list(seen == 0) == list(wanted == 0)
    assert seen == pytest.approx(wanted, abs=0.03)


@pytest.mark.parametrize("spread", [0.1, 1, 4])
@pytest.mark.parametrize("top_p", [0.3, 0.9])
def test_the_nucleus_of_a_large_vocabulary_is_found_without_sorting_it(spread, top_p, monkeypatch):
    logits = np.random.default_rng(0).standard_normal(260_000, np.float32) * spread
    order = np.argsort(-logits)
    edge = int(np.exp(log_softmax(logits)[order].astype(float)).cumsum().searchsorted(top_p))
    sort, sizes, candidates = np.sort, [], []
    monkeypatch.setattr(np, "sort", lambda values: sizes.append(len(values)) or sort(values))
    monkeypatch.setattr(
        reference, "_clocks", lambda seed, tokens: candidates.extend(tokens) or np.ones(len(tokens))
    )
    reference.draw_token(Sampler(Sampling(top_p=top_p), 0).draw(logits, pack(), None))
    assert max(sizes) <= 256
    assert abs(len(candidates) - (edge + 1)) <= edge * 1e-4  # float32 sums
    assert set(candidates) == set(order[: len(candidates)])


def test_a_seed_fixes_each_position_and_choice_apart():
    def draws(**sampling):
        return [pick(np.zeros(50), reply=[0] * at, temperature=1, **sampling) for at in range(12)]

    assert draws(seed=0) == draws(seed=0)
    assert len(set(draws(seed=0))) > 6
    others = [draws(seed=1), draws(seed=-1), draws(seed=2**70), draws(seed=0, choice=1), draws()]
    assert len({tuple(each) for each in [draws(seed=0), draws(), *others]}) == 7


@pytest.mark.parametrize(
    ("logits", "history", "sampling", "token"),
    [
        ([3, 2], {"prompt": [0]}, {"repetition_penalty": 2}, 1),
        ([-2, -3], {"reply": [0]}, {"repetition_penalty": 2}, 1),
        ([3, 2], {"reply": [0]}, {"repetition_penalty": 0}, 0),
        ([3, 2], {"reply": [0, 0]}, {"repetition_penalty": 1.4}, 0),
        ([3, 2], {"reply": [0]}, {"repetition_penalty": 1e308}, 1),
        ([3, 2], {"reply": [1]}, {"repetition_penalty": 1e-320}, 1),
        ([3, 2, 0], {"reply": [0] + [2] * 19}, {"repetition_penalty": 2}, 1),
        ([3, 2, 0], {"reply": [0] + [2] * 20}, {"repetition_penalty": 2}, 0),
        ([3, 2], {"prompt": [0]}, {"presence_penalty": 2, "frequency_penalty": 2}, 0),
        ([3, 2], {"reply": [0]}, {"presence_penalty": 1.5}, 1),
        ([3, 2], {"reply": [0, 0]}, {"presence_penalty": 0.6}, 0),
        ([3, 2], {"reply": [0, 0]}, {"frequency_penalty": 0.6}, 1),
        ([3, 2], {"reply": [1]}, {"frequency_penalty": -1.5}, 1),
        ([3, 2, 0], {"reply": [0, 2]}, {"presence_penalty": 2, "presence_context_size": 1}, 0),
        ([3, 2], {"reply": [0, 0]}, {"frequency_penalty": 0.6, "frequency_context_size": 1}, 0),
    ],
)
@pytest.mark.filterwarnings("error")
def test_penalties(logits, history, sampling, token):
    assert pick(logits, **history, **sampling) == token


def test_no_token_is_picked_when_none_is_allowed():
    with pytest.raises(EngineError, match="No token"):
        pick([-np.inf, -np.inf], temperature=1)


def test_a_score_has_the_likeliest_alternatives_in_falling_order():
    scored = score(log_softmax(np.log(np.array([0.1, 0.5, 0.15, 0.25], np.float32)) + 7), 0, 3)
    assert scored.logprob == pytest.approx(np.log(0.1), abs=1e-5)
    assert [token for token, _ in scored.top] == [1, 3, 2]
    assert np.exp([value for _, value in scored.top]) == pytest.approx([0.5, 0.25, 0.15], abs=1e-5)
