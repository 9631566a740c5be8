"""The pool of rank 0 under `mlx.launch`: one model, which is loaded once."""

from collections.abc import Callable, Sequence
from typing import Any

from ingle import wire
from ingle.errors import IngleError, InvalidRequest, ModelInUse
from ingle.models.names import canonical
from ingle.models.pool import ModelEntry, Pool
from ingle.models.supervisor import Supervisor
from ingle.settings import Settings
from ingle.types import ModelSource


class _OneLife(Supervisor):
    """MLX connects its ranks only once, so no second worker could join them."""

    def __init__(self, on_loss: Callable[[IngleError], None], *others: Any) -> None:
        super().__init__(*others, stays=True)
        self._on_loss = on_loss

    async def unload(self) -> None:
        raise ModelInUse(
            f"{self.name} is divided over MLX ranks, and stays loaded until they stop.",
            param="model",
        )

    def _restart(self, error: IngleError) -> None:
        self._on_loss(error)


class RankPool(Pool):
    def __init__(self, settings: Settings, worker_command: Sequence[str]) -> None:
        super().__init__(settings, worker_command)
        self.on_loss: Callable[[], None] = lambda: None
        self.loss: IngleError | None = None
        self.has_loaded = False

    async def load_default(self) -> None:
        await super().load_default()
        self.has_loaded = True

    async def models_here(self) -> list[ModelEntry]:
        entries = await super().models_here()
        return [entry for entry in entries if entry.name == self._names.default]

    def _supervise(self, source: ModelSource) -> Supervisor:
        # Another model might need the memory of this one, which could not come back.
        if source.name != self._names.default:
            raise InvalidRequest(
                f"Under mlx.launch this server runs only {self._names.default}. "
                f"Serve {source.name} from another one.",
                param="model",
            )
        options, settings = self.library.options(source), self._settings

        async def plan() -> wire.Load:
            if failure := self.loss or supervisor.failure:
                raise failure
            name = options.draft_model
            draft = await self.library.configured(canonical(name)) if name else None
            return wire.Load(source, options, draft, settings.log_level, settings.disk_cache_bytes)

        command, budget = self._worker_command, self._budget
        self._default = supervisor = _OneLife(
            self._lose, source.name, options, plan, command, budget
        )
        return supervisor

    def _lose(self, error: IngleError) -> None:
        if self.loss is None:
            self.loss = error
            self.on_loss()
