import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingle.engine.sampling import compiled, reference
from ingle.engine.sampling.masks import only
from ingle.engine.sampling.sampler import Sampler
from ingle.engine.tokens import pack
from ingle.types import Sampling

pytestmark = pytest.mark.skipif(not compiled._function(), reason="no kernels for this platform")

DRAWS = 20_000


def draw(logits, mask=None, reply=(), **sampling):
    return Sampler(Sampling(**sampling), 0).draw(np.array(logits, np.float32), pack(reply), mask)


@st.composite
def rows(data):
    size = data(st.sampled_from([1, 7, 256, 257, 1000, 5003, 70_000]))
    rng = np.random.default_rng(data(st.integers(0, 1000)))
    logits = rng.standard_normal(size) * data(st.sampled_from([0, 0.2, 3.5, 30]))
    if data(st.booleans()):
        logits = logits.round()  # ties
    if data(st.booleans()):
        logits[rng.random(size) < 0.5] = -np.inf
    logits[rng.integers(size)] = data(st.sampled_from([1, 1, 1, 1, 1, np.inf, np.nan]))
    some = rng.bytes(data(st.sampled_from([0, size // 16, size // 8 + 5])))
    return logits, data(st.sampled_from([None, None, some, only([size - 1, size // 2])]))


@settings(derandomize=True, deadline=None, max_examples=400)
@given(
    rows(),
    st.fixed_dictionaries(
        {
            "temperature": st.sampled_from([0, 1e-4, 0.7, 1, 1, 5, 1e300]),
            "top_k": st.sampled_from([None, None, 2, 40, 999, 60_000, 2**70]),
            "top_p": st.sampled_from([None, 1, 0, 0.0123, 0.5123, 0.95123]),
            "min_p": st.sampled_from([None, None, 0.05, 1]),
            "xtc_probability": st.sampled_from([None, None, 0.5]),
        }
    ),
    st.sampled_from([1, 4]),
)
def test_the_kernel_draws_the_same_tokens_as_numpy(row, sampling, threads):
    def draws():
        return [draw(*row, seed=seed, **sampling) for seed in range(12)]

    assert compiled.draw_tokens(draws(), threads) == list(map(reference.draw_token, draws()))


def plain_chances(logits, temperature=1, top_k=None, top_p=1, min_p=0):
    """By the textbook: sort, cut, and normalise."""
    order = np.argsort(-logits)[:top_k]
    weights = np.exp((logits[order] - logits.max()) / temperature)
    before = (weights.cumsum() - weights) / weights.sum()
    chances = np.zeros(len(logits))
    chances[order] = weights * (before < top_p) * (weights >= min_p)
    return chances / chances.sum()


def assert_fits(tokens, chances):
    """Pearson's test, over groups of tokens that are each expected at least 50 times."""
    counts = np.bincount(tokens, minlength=len(chances))
    assert not counts[chances == 0].any()
    for order in np.argsort(-chances), np.arange(len(chances)):
        groups = np.minimum(chances[order].cumsum() * len(tokens) // 100, len(tokens) // 100 - 1)
        wanted = np.bincount(groups.astype(int), chances[order] * len(tokens))
        seen = np.bincount(groups.astype(int), counts[order])[wanted > 0]
        wanted = wanted[wanted > 0]
        assert ((seen - wanted) ** 2 / wanted).sum() < len(seen) + 4 * (2 * len(seen)) ** 0.5


@pytest.mark.parametrize("spread", [0.5, 3.5])
@pytest.mark.parametrize(
    "sampling",
    [
        {},
        {"temperature": 0.6},
        {"top_k": 40},
        {"top_p": 0.3},
        {"top_k": 500, "top_p": 0.9, "temperature": 1.5},
        {"min_p": 0.1},
    ],
)
def test_tokens_come_as_often_as_plain_sampling_gives_them(spread, sampling):
    logits = (np.random.default_rng(1).standard_normal(1500) * spread).astype(np.float32)
    one = draw(logits, **sampling)
    seeds = np.random.default_rng(2).integers(2**63, size=DRAWS).tolist()
    tokens = compiled.draw_tokens([one._replace(seed=seed) for seed in seeds])
    assert_fits(tokens, plain_chances(logits.astype(float), **sampling))


def test_penalties_and_a_mask_come_before_the_cutoffs():
    logits = np.random.default_rng(3).standard_normal(600) * 2
    reply, allowed = np.argsort(-logits)[[0, 0, 1, 2, 3]].tolist(), range(0, 600, 2)
    sampling = {"frequency_penalty": 0.7, "presence_penalty": 0.5, "top_k": 30, "top_p": 0.9}
    mask = only(allowed)
    draws = [draw(logits, mask, reply, seed=seed, **sampling) for seed in range(DRAWS // 4)]
    np.subtract.at(logits, reply, 0.7)
    logits[reply] -= 0.5
    logits[1::2] = -np.inf
    assert_fits(compiled.draw_tokens(draws), plain_chances(logits, top_k=30, top_p=0.9))
