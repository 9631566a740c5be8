"""The pool of rank 0 under `mlx.launch`: one model, which is loaded once."""

from collections.abc import Callable, Sequence

from ingle.errors import IngleError, InvalidRequest, ModelInUse
from ingle.pool.memory_budget import PoolBudget
from ingle.pool.pool import Pool
from ingle.pool.reports import ModelEntry
from ingle.pool.supervisor import LoadPlan, Supervisor
from ingle.pool.worker_process import WorkerProcess
from ingle.settings import Settings


class _OneLife(Supervisor):
    """MLX connects its ranks only once, so no second worker could join them."""

    def __init__(
        self,
        plan: LoadPlan,
        command: Sequence[str],
        budget: PoolBudget,
        on_loss: Callable[[IngleError], None],
    ) -> None:
        super().__init__(plan, command, budget, stays=True)
        plan.watches_files = False  # MLX maps no weights, and they could not be loaded again
        self._on_loss = on_loss
        self._loss: IngleError | None = None

    async def unload(self) -> None:
        raise ModelInUse(
            f"{self.name} is divided over MLX ranks, and stays loaded until they stop.",
            param="model",
        )

    async def _start_worker(self, pause: float) -> WorkerProcess:
        if failure := self._loss or self.failure:
            raise failure
        return await super()._start_worker(pause)

    def _restart(self, error: IngleError) -> None:
        self._loss = self._loss or error
        self._on_loss(error)


class RankPool(Pool):
    def __init__(self, settings: Settings, worker_command: Sequence[str]) -> None:
        super().__init__(settings, worker_command)
        self.on_loss: Callable[[], None] = lambda: None
        self.loss: IngleError | None = None
        self.has_loaded = False
        self.preflight.may_split = True

    async def load_default(self) -> None:
        await super().load_default()
        self.has_loaded = True

    async def models_here(self) -> list[ModelEntry]:
        entries = await super().models_here()
        return [entry for entry in entries if entry.name == self._names.default]

    def _supervise(self, plan: LoadPlan, is_default: bool) -> Supervisor:
        # Another model might need the memory of this one, which could not come back.
        if not is_default:
            raise InvalidRequest(
                f"Under mlx.launch this server runs only {self._names.default}. "
                f"Serve {plan.source.name} from another one.",
                param="model",
            )
        return _OneLife(plan, self._worker_command, self._budget, self._lose)

    def _lose(self, error: IngleError) -> None:
        if self.loss is None:
            self.loss = error
            self.on_loss()
