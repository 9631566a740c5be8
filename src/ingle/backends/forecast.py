"""How a load would go, told without reading a weight. The model's files may be hollow."""

import sys
from contextlib import suppress

from ingle.backends import choice
from ingle.backends.contract import MemoryBudget
from ingle.settings import ModelOptions
from ingle.types import Memory, ModelSource
from ingle.wire import Forecast


class _Granted(BaseException):
    """No backend takes it for a failure of its own."""


class _ForecastBudget:
    """Ends a load at its first grant, which comes after the checks and before the weights."""

    def __init__(self, budget: MemoryBudget) -> None:
        self._budget = budget

    def claim(self, least: Memory, wanted: Memory, gpu_free: int | None = None) -> Memory:
        if gpu_free is not None and (torch := sys.modules.get("torch")):
            # Whatever uses the GPU now may be gone when the model has arrived.
            gpu_free = torch.cuda.mem_get_info()[1]
        self._budget.claim(least, wanted, gpu_free)
        raise _Granted

    def release(self, memory: Memory) -> None:
        """Nothing was granted."""


def forecast(
    source: ModelSource, options: ModelOptions, budget: MemoryBudget, at_best: bool
) -> Forecast:
    """Raises what the load would. `at_best` is as in `wire.Foresee`."""

    def attempt(backend: str) -> Forecast:
        if backend == "ggml":
            from ingle.backends.ggml.opening import forecast_model

            return forecast_model(source, options, budget, at_best)
        if backend == "litert":
            # Its library reads from all over the file.
            weights = Memory(source.path.stat().st_size)
            budget.claim(weights, weights)
        elif at_best:
            with suppress(_Granted):
                choice.opener(backend)(source, options, _ForecastBudget(budget))
        return Forecast()

    return choice.with_backend(source, options, attempt)
