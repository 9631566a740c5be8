"""Attention against float64."""

import struct
from dataclasses import dataclass, replace

import numpy as np
import pytest
from gguf import GGMLQuantizationType as Type
from gguf import dequantize, quantize

from tests.support.backends.kernel_driver import Tensor

# Heads for each KV head, key size, value size.
HEADS = {
    "smollm2": (3, 64, 64),
    "llama": (4, 128, 128),
    "qwen2.5": (7, 128, 128),
    "qwen3.5": (4, 256, 256),
    "gemma4": (2, 256, 256),
    "gemma4 global": (8, 512, 512),
    "gpt-oss": (8, 64, 64),
    "siglip": (1, 72, 72),
    "latent": (16, 576, 512),
}
THREADS = (1, 2, 3, 5, 40)


@dataclass(frozen=True)
class Case:
    q: np.ndarray
    """Slices, tokens, heads, size: as llama.cpp has them before it swaps tokens and heads."""
    k: Tensor
    v: Tensor
    mask: np.ndarray | None = None
    sinks: np.ndarray | None = None
    rows: np.ndarray | None = None
    softcap: float = 0
    alibi: float = 0

    @property
    def scale(self):
        return 2 / self.q.shape[-1] ** 0.5

    def run(self, driver, threads=1):
        def optional(values, kind=Type.F32):
            return None if values is None else Tensor.of(values, kind)

        sources = [tensor.transposed(0, 2, 1) for tensor in (Tensor.of(self.q), self.k, self.v)]
        sources.append(None if self.mask is None else Tensor.of(self.mask[:, None], Type.F16))
        sources += [optional(self.sinks), optional(self.rows, Type.I32)]
        shape = *self.q.shape[:3], decoded(self.v).shape[-1]
        params = struct.pack("3f", self.scale, self.alibi, self.softcap)
        return driver.run("FLASH_ATTN_EXT", shape, sources, threads, params)

    def expected(self):
        group = self.q.shape[2] // self.k.stored.shape[2]
        k, v = (decoded(each).repeat(group, axis=2) for each in (self.k, self.v))
        if self.rows is not None:
            k, v = k[0][self.rows], v[0][self.rows]
        scores = self.q.transpose(0, 2, 1, 3) @ k.transpose(0, 2, 3, 1) * self.scale
        if self.softcap:
            scores = self.softcap * np.tanh(scores / self.softcap)
        weights = np.exp(scores if self.mask is None else scores + self.mask[:, None])
        sunk = 1e-300 if self.sinks is None else np.exp(self.sinks)[:, None, None]
        weights /= weights.sum(-1, keepdims=True) + sunk
        return (weights @ v.transpose(0, 2, 1, 3)).transpose(0, 2, 1, 3)

    def check(self, driver, threads):
        np.testing.assert_allclose(self.run(driver, threads), self.expected(), rtol=0, atol=2e-5)


def decoded(tensor):
    return dequantize(tensor.stored, tensor.type).astype(float)


def new_case(random, model, tokens, cells, kind=Type.F16, kv_heads=2, slices=1):
    group, key_size, value_size = HEADS[model]

    def cache(size):
        values = random.standard_normal((slices, cells, kv_heads, size), np.float32)
        return Tensor(kind, quantize(values, kind).view(np.uint8))

    q = random.standard_normal((slices, tokens, kv_heads * group, key_size), np.float32)
    return Case(q.astype(float), cache(key_size), cache(value_size))


def causal(tokens, cells, window=None):
    behind = np.arange(cells - tokens, cells)[:, None] - np.arange(cells)
    return (behind >= 0) & (behind < (window or cells))


def streams(random, tokens, cells):
    """A shared prefix, then cells of all streams in turn, of none, and one stream's block."""
    owners = random.integers(-1, tokens, cells)
    owners[-cells // 4 :] = 0
    return (owners == np.arange(tokens)[:, None]) | (np.arange(cells) < cells // 2)


def as_mask(visible):
    return np.where(visible, 0, -np.inf)[None]


def any_mask(random, tokens, cells):
    match random.integers(6):
        case 0:
            return as_mask(causal(tokens, cells))
        case 1:
            return as_mask(causal(tokens, cells, random.integers(1, 200)))
        case 2:
            return as_mask(streams(random, tokens, cells))
        case 3:  # some tokens see nothing
            return as_mask(
                random.random((tokens, cells)) < random.choice([0, 0.02, 0.9], (tokens, 1))
            )
        case 4:
            return as_mask(causal(tokens, cells)) + random.integers(-8, 8, (tokens, cells)) / 4
    return None


@pytest.mark.parametrize("model", HEADS)
def test_odd_shapes_masks_and_thread_counts(portable, model):
    random = np.random.default_rng(list(HEADS).index(model))
    for tokens in (1, 1, 2, 3, 4, 5, 8, 13, 45):
        cells = random.choice([1, 7, 127, 128, 129, 256, 300])
        case = new_case(random, model, tokens, cells, kv_heads=random.integers(1, 4))
        sinks = random.integers(-4, 8, case.q.shape[2]) if random.random() < 0.4 else None
        mask, softcap = any_mask(random, tokens, cells), random.choice([0, 0, 5])
        case = replace(case, mask=mask, sinks=sinks, softcap=softcap)
        case.check(portable, random.choice(THREADS))


@pytest.mark.parametrize("kind", [Type.Q8_0, Type.Q4_0, Type.BF16, Type.F32], ids=lambda k: k.name)
def test_cache_types(portable, kind):
    random = np.random.default_rng(kind)
    for model in ("smollm2", "gemma4", "gpt-oss"):
        for tokens in (1, 4, 20):
            case = new_case(random, model, tokens, 200, kind)
            replace(case, mask=any_mask(random, tokens, 200)).check(
                portable, random.choice(THREADS)
            )


def test_a_context_of_several_waves(portable):
    case = new_case(np.random.default_rng(0), "gemma4 global", 8, 2000, kv_heads=1)
    replace(case, sinks=np.arange(8)).check(portable, threads=2)


def test_slices_with_caches_or_lists_of_cells_of_their_own(portable):
    random = np.random.default_rng(1)
    case = new_case(random, "llama", 2, 150, slices=3)
    case.check(portable, threads=2)
    rows = np.array([random.permutation(150)[:140] for _ in range(3)])
    rows[:, 131:] = -1
    mask = np.concatenate([as_mask(causal(2, 140) & (each >= 0)) for each in rows])
    k, v = (Tensor(Type.F16, each.stored[:1]) for each in (case.k, case.v))
    replace(case, k=k, v=v, rows=rows, mask=mask).check(portable, threads=3)


@pytest.mark.parametrize("kind", [Type.F16, Type.Q8_0], ids=lambda kind: kind.name)
@pytest.mark.parametrize("window", [None, 77])
def test_a_token_has_the_same_bits_in_any_step(portable, kind, window):
    random = np.random.default_rng(2)
    case = new_case(random, "smollm2", 60, 400, kind)
    case = replace(case, mask=as_mask(causal(60, 400, window)), sinks=np.arange(6), softcap=30)
    together = case.run(portable)
    for start, count in ((0, 1), (59, 1), (5, 2), (40, 3), (41, 4), (9, 7), (20, 33)):
        part = slice(start, start + count)
        apart = replace(case, q=case.q[:, part], mask=case.mask[:, part])
        assert np.array_equal(apart.run(portable, random.choice(THREADS)), together[:, part])


@pytest.mark.parametrize("broken", ["k", "v"])
def test_a_broken_cell_spoils_exactly_the_tokens_that_see_it(portable, broken):
    visible = np.ones((6, 200), bool)
    visible[1:, 150] = False
    case = replace(new_case(np.random.default_rng(3), "smollm2", 6, 200), mask=as_mask(visible))
    expected = case.run(portable)
    getattr(case, broken).stored[0, 150] = 0xFF  # NaN
    result = case.run(portable)
    assert np.isnan(result[0, 0]).all()
    assert np.array_equal(result[0, 1:], expected[0, 1:])


def test_alibi_is_declined(portable):
    case = new_case(np.random.default_rng(0), "smollm2", 1, 8)
    assert replace(case, mask=as_mask(causal(1, 8)), alibi=8).run(portable) is None
