"""Decides at which sizes a picture goes to the encoder, and so how many tiles it costs."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from ingle.backends.ggml.multimodal.mtmd import Cut, Projector
from ingle.chat.media.vision import Picture
from ingle.errors import InvalidRequest

_LOW_DETAIL_PIXELS = 512

Size: TypeAlias = tuple[int, int]


@dataclass(frozen=True, slots=True)
class View:
    """A cut, and what mtmd must be given to arrive at it."""

    cut: Cut
    size: Size
    """The picture is scaled to this."""
    box: tuple[int, int, int, int] | None = None
    """Then this is cropped from it."""

    def pixels(self, picture: Picture) -> NDArray[np.uint8]:
        image = PIL.Image.fromarray(picture.pixels).resize(self.size, PIL.Image.Resampling.LANCZOS)
        return np.asarray(image.crop(self.box))


class MtmdTiling:
    """Leaves the cutting to mtmd, and steers it through the size of the image that it is given."""

    def __init__(self, projector: Projector, tile: int, step_cells: int) -> None:
        self._projector = projector
        self._tile = tile
        self._step_cells = step_cells

    def __call__(self, picture: Picture) -> Iterator[int | View]:
        size = self._size(picture)
        for piece in self._projector.lay_out(*size):
            yield piece if isinstance(piece, int) else View(piece, size)

    def _size(self, picture: Picture) -> Size:
        size = _size_of(picture)
        if picture.detail == "low":
            # Where the size does not decide the cost, scaling twice would only blur.
            size = min(size, _within(size, _LOW_DETAIL_PIXELS), key=lambda at: sum(self._cells(at)))
        is_small = picture.detail == "auto" and max(size) <= self._tile
        if (picture.detail == "low" or is_small) and self._tile and len(self._cells(size)) > 1:
            size = self._tile, self._tile
        while not self._projector.causal and max(self._cells(size)) > self._step_cells:
            if max(size) == 1:
                raise InvalidRequest("it does not fit one step. Raise --prefill-step-size.")
            size = _within(size, max(size) * 9 // 10)
        return size

    def _cells(self, size: Size) -> list[int]:
        return cells_of(self._projector.lay_out(*size))


class GridTiling:
    """Idefics3's and SmolVLM's grid, for which mtmd would scale every image to the largest size."""

    def __init__(
        self, projector: Projector, tile: int, longest: int, encode: Callable[[str], list[int]]
    ) -> None:
        self._tile = tile
        self._longest = longest
        self._encode = encode
        # The overview of an image that has the size of a tile is that image.
        self._cut = [piece for piece in projector.lay_out(tile, tile) if isinstance(piece, Cut)][-1]

    def __call__(self, picture: Picture) -> Iterator[int | View]:
        tile, fence = self._tile, "<fake_token_around_image>"
        columns, rows = self._grid(picture)
        text = ""
        if columns * rows > 1:
            for row in range(rows):
                for column in range(columns):
                    yield from self._encode(f"{text}{fence}<row_{row + 1}_col_{column + 1}>")
                    box = column * tile, row * tile, (column + 1) * tile, (row + 1) * tile
                    yield View(self._cut, (columns * tile, rows * tile), box)
                    text = ""
                text = "\n"
            text += "\n"
        yield from self._encode(f"{text}{fence}<global-img>")
        yield View(self._cut, (tile, tile))
        yield from self._encode(fence)

    def _grid(self, picture: Picture) -> Sequence[int]:
        size = _size_of(picture)
        if picture.detail == "low":
            return 1, 1
        if picture.detail == "high":
            scaled = (side * self._longest // max(size) for side in size)
            return [max(1, math.ceil(side / self._tile)) for side in scaled]
        return [max(1, int(side / self._tile + 0.5)) for side in _within(size, self._longest)]


def cells_of(pieces: Sequence[int | Cut]) -> list[int]:
    return [piece.positions.shape[1] for piece in pieces if isinstance(piece, Cut)]


def _size_of(picture: Picture) -> Size:
    height, width, _ = picture.pixels.shape
    return width, height


def _within(size: Size, longest: int) -> Size:
    width, height = (max(1, side * longest // max(*size, longest)) for side in size)
    return width, height
