"""How a load would go, told without reading a weight. The model's files may be hollow."""

import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from ingle.backends import choice
from ingle.backends.contract import Room
from ingle.settings import ModelOptions
from ingle.types import Memory, ModelSource
from ingle.wire import Forecast


class _Granted(BaseException):
    """No backend takes it for a failure of its own."""


class _Doorway:
    """Ends a load at its first grant, which comes after the checks and before the weights."""

    def __init__(self, room: Room) -> None:
        self._room = room

    def claim(self, least: Memory, wanted: Memory, gpu_free: int | None = None) -> Memory:
        if gpu_free is not None and (torch := sys.modules.get("torch")):
            # Whatever uses the GPU now may be gone when the model has arrived.
            gpu_free = torch.cuda.mem_get_info()[1]
        self._room.claim(least, wanted, gpu_free)
        raise _Granted

    def release(self, memory: Memory) -> None:
        """Nothing was granted."""


def forecast(source: ModelSource, options: ModelOptions, room: Room, at_best: bool) -> Forecast:
    """Raises what the load would. `at_best` is as in `wire.Foresee`."""

    def attempt(backend: str) -> Forecast:
        if backend == "ggml":
            return _of_ggml(source, options, room, at_best)
        if backend == "litert":
            # Its library reads from all over the file.
            weights = Memory(source.path.stat().st_size)
            room.claim(weights, weights)
        elif at_best:
            with suppress(_Granted):
                choice.opener(backend)(source, options, _Doorway(room))
        return Forecast()

    return choice.with_backend(source, options, attempt)


def _of_ggml(source: ModelSource, options: ModelOptions, room: Room, idle_gpus: bool) -> Forecast:
    from ingle.backends.ggml.convert import outlined
    from ingle.backends.ggml.embedding.loading import plan_embedder
    from ingle.backends.ggml.memory.planning import plan_context

    with TemporaryDirectory(prefix="ingle-") as scratch:
        path, projector = source.path, source.projector
        if path.is_dir():
            path, projector = outlined(path, options.quantize, Path(scratch))
        context = plan_embedder(path, options, room)
        context = context or plan_context(path, options, room, projector, idle_gpus=idle_gpus)
        return Forecast(context, sum(file.stat().st_size for file in Path(scratch).iterdir()))
