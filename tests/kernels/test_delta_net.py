"""The gated delta rule against float64."""

import struct

import numpy as np
import pytest

from tests.support.backends.kernel_driver import Tensor


def inputs(random, sequences, tokens, key_heads, heads, size):
    def values(*shape):
        return random.standard_normal((sequences, *shape), np.float32).astype(float)

    q, k = (values(tokens, key_heads, size) / size**0.5 for _ in "qk")
    gate, beta = -abs(values(tokens, heads, 1)), abs(values(tokens, heads, 1)) % 1
    return q, k, values(tokens, heads, size), gate, beta, values(heads, size, size)


def run(driver, sources, snapshots, threads):
    v, state = sources[2], sources[5]
    tensors, params = list(map(Tensor.of, sources)), struct.pack("i", snapshots)
    flat = driver.run(
        "GATED_DELTA_NET", (v.size + snapshots * state.size,), tensors, threads, params
    )
    return flat[: v.size].reshape(v.shape), flat[v.size :].reshape(snapshots, *state.shape)


def expected(q, k, v, gate, beta, state):
    q, k = (np.tile(each, (1, 1, v.shape[2] // each.shape[2], 1))[..., None] for each in (q, k))
    outputs, states = [], []
    for t in range(v.shape[1]):
        state = state * np.exp(gate[:, t, :, :, None])
        delta = (v[:, t, :, :, None] - state @ k[:, t]) * beta[:, t, :, :, None]
        state = state + delta * k[:, t].swapaxes(-1, -2)
        outputs.append((state @ q[:, t])[..., 0] / v.shape[-1] ** 0.5)
        states.insert(0, state)
    return np.stack(outputs, axis=1), states


@pytest.mark.parametrize("seed", range(12))
def test_odd_shapes_and_thread_counts(avx2, seed):
    random = np.random.default_rng(seed)
    sequences, tokens, key_heads, group, snapshots = random.integers(1, [4, 12, 4, 3, 6])
    size = random.choice([8, 40, 128])
    sources = inputs(random, sequences, tokens, key_heads, key_heads * group, size)
    outputs, states = run(avx2, sources, snapshots, random.choice([1, 2, 5, 64]))
    right_outputs, right_states = expected(*sources)
    np.testing.assert_allclose(outputs, right_outputs, rtol=0, atol=1e-5)
    np.testing.assert_allclose(states[:tokens], right_states[:snapshots], rtol=0, atol=1e-5)


def test_a_token_has_the_same_bits_in_any_step(avx2):
    *rest, state = inputs(np.random.default_rng(0), 1, 5, 2, 4, 128)
    together, last = run(avx2, [*rest, state], 1, threads=1)
    for t in range(5):
        output, (state,) = run(avx2, [*(each[:, t : t + 1] for each in rest), state], 1, threads=3)
        assert np.array_equal(output[:, 0], together[:, t])
    assert np.array_equal(state, last[0])
