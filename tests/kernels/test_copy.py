import numpy as np
import pytest
from gguf import GGMLQuantizationType as Type

from tests.support.backends.kernel_driver import Tensor

WIDTH = 2**14 + 3
ROWS = np.random.default_rng(0).standard_normal((2, 3, WIDTH), np.float32)


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_copies_and_chosen_rows(avx2, threads):
    copied = avx2.run("CPY", (3, 2, WIDTH), [Tensor.of(ROWS).transposed(1, 0)], threads)
    assert np.array_equal(copied, ROWS.swapaxes(0, 1))
    sources = Tensor.of(ROWS[0]), Tensor.of([2, 0, 2, 1], Type.I32)
    assert np.array_equal(avx2.run("GET_ROWS", (4, WIDTH), sources, threads), ROWS[0, [2, 0, 2, 1]])


def test_narrow_rows_new_shapes_and_conversions_are_declined(avx2):
    assert avx2.run("CPY", (2, 3, 64), [Tensor.of(ROWS[..., :64])]) is None
    assert avx2.run("CPY", (2, 3 * WIDTH), [Tensor.of(ROWS)]) is None
    assert avx2.run("CPY", ROWS.shape, [Tensor.of(ROWS, Type.F16)]) is None
