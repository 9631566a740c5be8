"""Matrix products against float64, on weights that the gguf package decodes."""

import numpy as np
import pytest
from gguf import GGML_QUANT_SIZES, dequantize, quantize
from gguf import GGMLQuantizationType as Type

from tests.support.backends.kernel_driver import Tensor

# Where each type has float16 scales, and the largest integer of its inputs.
QUANTIZED = {
    Type.Q8_0: ([0], 2047),
    Type.IQ4_NL: ([0], 2047),
    Type.IQ4_XS: ([0], 2047),
    Type.Q4_0: ([0], 127),
    Type.Q5_0: ([0], 127),
    Type.MXFP4: ([], 127),
    Type.Q2_K: ([80, 82], 127),
    Type.Q3_K: ([108], 127),
    Type.Q4_K: ([0, 2], 127),
    Type.Q5_K: ([0, 2], 127),
    Type.Q6_K: ([208], 127),
}
FLOATS = (Type.F32, Type.F16, Type.BF16)
each_type = pytest.mark.parametrize("kind", [*QUANTIZED, *FLOATS], ids=lambda kind: kind.name)
THREADS = (1, 2, 3, 7, 33)


def unit(kind):
    return max(8, GGML_QUANT_SIZES[kind][0])


def weights(random, kind, *shape, byte=None):
    """Any bit pattern, but for sensible float scales."""
    if kind in FLOATS:
        return Tensor(kind, quantize(random.normal(size=shape).astype("f4"), kind).view(np.uint8))
    values, size = GGML_QUANT_SIZES[kind]
    count = np.prod(shape) // values
    blocks = random.integers(0, 256, (count, size), np.uint8)
    if byte is not None:
        blocks[:] = byte
    for at in QUANTIZED[kind][0]:
        blocks[:, at : at + 2] = random.normal(0, 0.01, (count, 1)).astype("f2").view(np.uint8)
    if kind == Type.MXFP4:
        blocks[:, 0] = random.integers(118, 128, count)
    return Tensor(kind, blocks.reshape(*shape[:-1], -1))


def exact_inputs(random, kind, *shape):
    """Values that quantising leaves as they are, so that the only error is that of float32."""
    if kind in FLOATS:
        return random.normal(size=shape).astype("f4")
    largest = QUANTIZED[kind][1]
    values = random.integers(-largest, largest + 1, (np.prod(shape) // 256 * 8 + 8, 32))
    values[:, random.integers(32)] = largest
    span = 8 if kind.name.endswith("_K") else 1
    scales = 2.0 ** random.integers(-12, 0, len(values) // span).repeat(span)
    return (values * scales[:, None]).ravel()[: np.prod(shape)].reshape(shape)


def decoded(tensor):
    return dequantize(np.ascontiguousarray(tensor.stored), tensor.type).astype(float)


def multiply(driver, matrix, inputs, threads=1):
    shape = *inputs.shape[:-1], len(matrix.stored)
    return driver.run("MUL_MAT", shape, [matrix, Tensor.of(inputs)], threads)


def assert_product(result, matrix, inputs):
    bound = 2e-6 * (abs(inputs) @ abs(matrix).T) + 1e-30
    assert (abs(result - inputs @ matrix.T) <= bound).all()


@each_type
def test_odd_shapes_and_thread_counts(avx2, kind):
    random = np.random.default_rng(kind)
    for tokens in (*range(1, 11), 37, 530):
        rows = random.choice([1, 7, 8, 9, 16, 17, 45, 100])
        columns = unit(kind) * random.integers(1, 2400 // unit(kind))
        matrix = weights(random, kind, rows, columns)
        inputs = exact_inputs(random, kind, tokens, columns)
        result = multiply(avx2, matrix, inputs, random.choice(THREADS))
        assert_product(result, decoded(matrix), inputs)


@pytest.mark.parametrize("kind", QUANTIZED, ids=lambda kind: kind.name)
def test_the_largest_weights_and_inputs_overflow_nothing(avx2, kind):
    random = np.random.default_rng(0)
    largest = QUANTIZED[kind][1]
    for byte in (0x00, 0x77, 0x7F, 0x80, 0xFF):
        matrix = weights(random, kind, 8, 256, byte=byte)
        for signs in ([1], [-1], [1, -1] * 3):
            inputs = np.outer(signs, np.full(256, largest))
            assert_product(multiply(avx2, matrix, inputs), decoded(matrix), inputs)


@pytest.mark.parametrize("kind", QUANTIZED, ids=lambda kind: kind.name)
def test_any_input_is_rounded_to_the_nearest_step(avx2, kind):
    random = np.random.default_rng(1)
    matrix, inputs = weights(random, kind, 64, 512), random.normal(size=(16, 512))
    inputs[0] = 0
    expected = inputs @ decoded(matrix).T
    error = np.linalg.norm(multiply(avx2, matrix, inputs) - expected) / np.linalg.norm(expected)
    step = 3.5 / QUANTIZED[kind][1]
    assert error < step / 12**0.5


@each_type
def test_a_token_has_the_same_bits_in_any_step(avx2, kind):
    random = np.random.default_rng(2)
    matrix, inputs = weights(random, kind, 41, 1280), random.normal(size=(19, 1280))
    together = multiply(avx2, matrix, inputs, threads=3)
    for count in range(1, 9):
        apart = multiply(avx2, matrix, inputs[-count:], random.choice(THREADS))
        assert np.array_equal(apart, together[-count:])


@each_type
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_broken_input_shows_in_its_own_token_only(avx2, kind, value):
    random = np.random.default_rng(3)
    inputs = random.normal(size=(3, 256))
    inputs[1, 77] = value
    result = multiply(avx2, weights(random, kind, 8, 256), inputs)
    assert np.isfinite(result).sum(axis=1).tolist() == [8, 0, 8]


@each_type
def test_views(avx2, kind):
    random = np.random.default_rng(4)
    wide = weights(random, kind, 20, 512)
    matrix = Tensor(kind, wide.stored[:, : wide.stored.shape[1] // 2])
    inputs = exact_inputs(random, kind, 2, 3, 4, 256)
    sources = matrix, Tensor.of(inputs).transposed(2, 0, 1)
    result = avx2.run("MUL_MAT", (4, 2, 3, 20), sources, threads=2)
    assert_product(result, decoded(matrix), inputs.transpose(2, 0, 1, 3))


@each_type
def test_experts(avx2, kind):
    random = np.random.default_rng(5)
    for tokens, used, experts in ((1, 1, 1), (1, 4, 9), (3, 2, 3), (50, 3, 7), (5, 8, 40)):
        rows, inputs_each = random.choice([5, 16, 40]), random.choice([1, used])
        matrices = weights(random, kind, experts, rows, 512)
        inputs = exact_inputs(random, kind, tokens, inputs_each, 512)
        # llama.cpp passes the start of each row of a whole ranking.
        ranking = random.permuted(np.tile(np.arange(-1, experts), (tokens, 1)), axis=1)
        chosen = Tensor(Type.I32, Tensor.of(ranking, Type.I32).stored[:, : 4 * used])
        sources = matrices, Tensor.of(inputs), chosen
        result = avx2.run("MUL_MAT_ID", (tokens, used, rows), sources, random.choice(THREADS))
        plain = [*decoded(matrices), np.zeros((rows, 512))]
        for token, slot in np.ndindex(tokens, used):
            expert, given = ranking[token, slot], inputs[token, slot % inputs_each]
            assert_product(result[token, slot], plain[expert], given)


def test_what_has_no_kernel_is_declined(avx2):
    inputs = np.ones((1, 256))
    assert multiply(avx2, Tensor(Type.IQ2_XXS, np.zeros((8, 66), np.uint8)), inputs) is None
    assert multiply(avx2, Tensor.of(np.ones((8, 12))), inputs[:, :12]) is None
    batched = [Tensor.of(np.ones((2, 8, 256))), Tensor.of(np.ones((2, 1, 256)))]
    assert avx2.run("MUL_MAT", (2, 1, 8), batched) is None
