"""A GGUF model's eyes: pictures as parts that are encoded only when a step needs them."""

import hashlib
import logging
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from ingle import machine, quota
from ingle.backends.contract import InsufficientMemory, MemoryBudget
from ingle.backends.ggml.model import GgmlModel
from ingle.backends.ggml.multimodal.mtmd import Projector
from ingle.backends.ggml.multimodal.parts import EncoderJob, ImagePart
from ingle.backends.ggml.multimodal.tiling import GridTiling, MtmdTiling, View, cells_of
from ingle.backends.ggml.vocabulary import vocabulary_of
from ingle.chat.media.vision import Picture
from ingle.chat.tokenizer import Tokenizer
from ingle.engine.media import Media
from ingle.errors import InvalidRequest, LoadError
from ingle.fileformats import gguf_files
from ingle.fileformats.gguf_header import read_header
from ingle.settings import ModelOptions
from ingle.types import Memory

log = logging.getLogger(__name__)

_PART_CELLS_ON_CPU = 64
_PLACED_BY_THE_PROMPT = ("deepseek4v", "hunyuanvl", "minicpmv4_7", "sensenova_u1")
"""The cells of these depend on the text before them, which a picture knows nothing of."""


def memory_for(projector: Path | None) -> int:
    """An estimate: its weights, and half as much again to compute in."""
    return projector.stat().st_size * 3 // 2 if projector else 0


class LateVision:
    """For a projector that the plan has no room for. The first image claims its memory."""

    def __init__(
        self, path: Path, load: Callable[[], "GgmlVision"], part_cells: int, budget: MemoryBudget
    ) -> None:
        self.part_cells = part_cells
        self._path = path
        self._open = load
        self._budget = budget
        self._vision: GgmlVision | None = None
        self._lock = threading.Lock()

    def close(self) -> None:
        if self._vision:
            self._vision.close()

    def read(self, picture: Picture) -> list[int | Media]:
        with quota.untimed(), self._lock:
            self._vision = self._vision or self._load()
        return self._vision.read(picture)

    def _load(self) -> "GgmlVision":
        needed = Memory(memory_for(self._path))
        try:
            self._budget.claim(needed, needed)
        except InsufficientMemory as error:
            raise InvalidRequest(
                f"there is no room for the projector, which reads images. {error.shortage} "
                "Start the server with a smaller --context or a larger --max-memory."
            ) from None
        try:
            return self._open()
        except LoadError as error:
            self._budget.release(needed)
            raise InvalidRequest(f"{self._path.name} cannot be used ({error.message}).") from None


class GgmlVision:
    def __init__(
        self,
        path: Path,
        model: GgmlModel,
        options: ModelOptions,
        model_on_gpu: bool,
        gpu: int | None,
        *,
        steps_are_fixed: bool = False,
    ) -> None:
        """`gpu` is the device that encodes, or None for the CPU."""
        header, size = read_header(path), path.stat().st_size
        if not header.metadata or header.end > size:
            raise LoadError("it is cut off, or no GGUF file")
        keys, stated = header.numbers, header.metadata.get
        # A file has one of them: the second if it can also hear.
        kind = stated("clip.projector_type") or stated("clip.vision.projector_type")
        if kind in _PLACED_BY_THE_PROMPT:
            raise LoadError(f"projectors of the type {kind} are not supported")
        tile, is_grid = keys.get("vision.image_size", 0), kind == "idefics3"
        cell = keys.get("vision.patch_size", 1) * keys.get("vision.projector.scale_factor", 1)
        self._identity = gguf_files.identity(path)
        self._projector = projector = Projector(
            path,
            model,
            threads=options.threads or machine.usable_cores(),
            device=gpu,
            most_cells=(tile // cell) ** 2 if is_grid else None,
        )
        if projector.causal:
            most = options.step_tokens
            cells = most if model_on_gpu else min(most, _PART_CELLS_ON_CPU)
        elif steps_are_fixed:
            cells = options.step_tokens
        else:
            largest = projector.lay_out(options.image_size, options.image_size)
            cells = max(options.step_tokens, *cells_of(largest))
        self.part_cells = cells
        """The longest part, for which a step must have room."""
        self._tiling: Callable[[Picture], Iterator[int | View]] = MtmdTiling(projector, tile, cells)
        if is_grid:
            encode = Tokenizer(vocabulary_of(model)).encode
            longest = keys.get("vision.preproc_image_size", tile)
            self._tiling = GridTiling(projector, tile, longest, encode)

    def close(self) -> None:
        self._projector.close()

    def read(self, picture: Picture) -> list[int | Media]:
        pieces: list[int | Media] = []
        for piece in self._tiling(picture):
            pieces += [piece] if isinstance(piece, int) else self._parts(picture, piece)
        return pieces

    def _parts(self, picture: Picture, view: View) -> Iterator[ImagePart]:
        cut = view.cut
        work = EncoderJob(lambda: self._projector.encode(view.pixels(picture), cut))
        count = cut.positions.shape[1]
        stacked = count > 1 and not cut.positions[0].any()
        for start in range(0, count, self.part_cells):
            rows = slice(start, min(start + self.part_cells, count))
            origin = 0 if stacked else start
            reached = cut.advance if rows.stop == count else 0 if stacked else rows.stop
            causes = self._identity, picture.digest, view.size, view.box, cut.index, rows
            yield ImagePart(
                digest=hashlib.sha256(repr(causes).encode()).digest(),
                work=work,
                rows=rows,
                positions=cut.positions[:, rows] - origin,
                advance=reached - origin,
                stacked=stacked,
                causal=self._projector.causal,
            )
