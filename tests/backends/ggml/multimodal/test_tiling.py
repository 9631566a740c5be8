"""The sizes that steer projectors of which there is no tiny model."""

import math

import numpy as np
import pytest

from ingle.backends.ggml.multimodal.mtmd import Cut
from ingle.backends.ggml.multimodal.tiling import MtmdTiling
from ingle.chat.media.vision import Picture
from ingle.errors import InvalidRequest


class Cutter:
    def __init__(self, cells_by_size, causal=True):
        self._cells, self.causal = cells_by_size, causal

    def lay_out(self, width, height):
        cells = enumerate(self._cells(width, height))
        return [Cut(index, np.arange(count)[None], count) for index, count in cells]


def views(projector, size, detail="auto"):
    picture = Picture(np.zeros((*size[::-1], 3), np.uint8), detail, b"")
    return list(MtmdTiling(projector, tile=448, step_cells=100)(picture))


@pytest.mark.parametrize(
    ("size", "detail", "tiles"),
    [
        ((300, 100), "auto", 1),
        ((300, 100), "high", 3),
        ((900, 300), "auto", 3),
        ((900, 300), "low", 1),
    ],
)
def test_a_grid_that_goes_by_shape_is_kept_from_small_images(size, detail, tiles):
    by_shape = Cutter(lambda width, height: [16] * round(width / height))
    assert len(views(by_shape, size, detail)) == tiles


def test_an_image_whose_cells_see_each_other_shrinks_to_fit_a_step():
    by_area = Cutter(lambda width, height: [math.ceil(width * height / 1000)], causal=False)
    [view] = views(by_area, (800, 400))
    assert 80 < view.cut.advance <= 100
    with pytest.raises(InvalidRequest, match="--prefill-step-size"):
        views(Cutter(lambda *_: [101], causal=False), (800, 400))
