"""A GGUF model's eyes: pictures as parts that are encoded only when a step needs them."""

import hashlib
import logging
from collections.abc import Callable, Iterator
from pathlib import Path

from ingle import machine
from ingle.backends.ggml import files
from ingle.backends.ggml.header import read_header
from ingle.backends.ggml.model import Model, OutOfMemory
from ingle.backends.ggml.mtmd import Projector
from ingle.backends.ggml.parts import Encoding, Part
from ingle.backends.ggml.tiling import GridTiling, MtmdTiling, View, cells_of
from ingle.backends.ggml.vocabulary import vocabulary_of
from ingle.chat.tokenizer import Tokenizer
from ingle.chat.vision import Picture
from ingle.engine.media import Media
from ingle.errors import LoadError
from ingle.settings import ModelOptions

log = logging.getLogger(__name__)

_PART_CELLS_ON_CPU = 64
_PLACED_BY_THE_PROMPT = ("deepseek4v", "hunyuanvl", "minicpmv4_7", "sensenova_u1")
"""The cells of these depend on the text before them, which a picture knows nothing of."""


def memory_for(projector: Path | None) -> int:
    """An estimate: its weights, and half as much again to compute in."""
    return projector.stat().st_size * 3 // 2 if projector else 0


def open_vision(
    projector: Path | None,
    model: Model,
    options: ModelOptions,
    *,
    model_on_gpu: bool,
    gpu: int | None,
) -> "GgmlVision | None":
    """A projector that was merely found beside a model must not keep that from writing text."""
    try:
        return GgmlVision(projector, model, options, model_on_gpu, gpu) if projector else None
    except OutOfMemory:
        raise  # a smaller plan may leave it on the host
    except LoadError as error:
        log.warning("Images will be refused: %s cannot be used (%s).", projector, error.message)
        return None


class GgmlVision:
    def __init__(
        self, path: Path, model: Model, options: ModelOptions, model_on_gpu: bool, gpu: int | None
    ) -> None:
        """`gpu` is the device that encodes, or None for the CPU."""
        header, size = read_header(path), path.stat().st_size
        if header is None or any(
            each.offset + each.size > size for each in header.tensors.values()
        ):
            raise LoadError("it is cut off, or no GGUF file")
        keys, kind = header.numbers, header.projector_type
        if kind in _PLACED_BY_THE_PROMPT:
            raise LoadError(f"projectors of the type {kind} are not supported")
        tile, is_grid = keys.get("vision.image_size", 0), kind == "idefics3"
        cell = keys.get("vision.patch_size", 1) * keys.get("vision.projector.scale_factor", 1)
        self._identity = files.identity(path)
        self._projector = projector = Projector(
            path,
            model,
            threads=options.threads or machine.usable_cores(),
            on_gpu=gpu is not None,
            device=gpu,
            most_cells=(tile // cell) ** 2 if is_grid else None,
        )
        if projector.causal:
            most = options.prefill_step_size
            cells = most if model_on_gpu else min(most, _PART_CELLS_ON_CPU)
        else:
            largest = projector.lay_out(options.image_size, options.image_size)
            cells = max(options.prefill_step_size, *cells_of(largest))
        self.part_cells = cells
        """The longest part, for which a step must have room."""
        self._tiling: Callable[[Picture], Iterator[int | View]] = MtmdTiling(projector, tile, cells)
        if is_grid:
            encode = Tokenizer(vocabulary_of(model)).encode
            self._tiling = GridTiling(
                projector, tile, keys.get("vision.preproc_image_size", tile), encode
            )

    def load_on_demand(self) -> None:
        self._projector.load_on_demand()

    def close(self) -> None:
        self._projector.close()

    def read(self, picture: Picture) -> list[int | Media]:
        pieces: list[int | Media] = []
        for piece in self._tiling(picture):
            pieces += [piece] if isinstance(piece, int) else self._parts(picture, piece)
        return pieces

    def _parts(self, picture: Picture, view: View) -> Iterator[Part]:
        cut = view.cut
        work = Encoding(lambda: self._projector.encode(view.pixels(picture), cut))
        count = cut.positions.shape[1]
        stacked = count > 1 and not cut.positions[0].any()
        for start in range(0, count, self.part_cells):
            rows = slice(start, min(start + self.part_cells, count))
            origin = 0 if stacked else start
            reached = cut.advance if rows.stop == count else 0 if stacked else rows.stop
            causes = self._identity, picture.digest, view.size, view.box, cut.index, rows
            yield Part(
                digest=hashlib.sha256(repr(causes).encode()).digest(),
                work=work,
                rows=rows,
                positions=cut.positions[:, rows] - origin,
                advance=reached - origin,
                stacked=stacked,
                causal=self._projector.causal,
            )
