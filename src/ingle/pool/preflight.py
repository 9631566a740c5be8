"""Says no before a download: the verdict on a hollow copy of a model."""

import asyncio
import logging
import os
import shutil
from dataclasses import replace
from pathlib import Path

from ingle import wire
from ingle.errors import DoesNotFit, IngleError, LoadError
from ingle.home import state_folder
from ingle.models.details import read_details
from ingle.models.hub.cache_layout import hub_cache
from ingle.models.hub.download import DownloadRefused, warn_unchecked
from ingle.models.library import Library
from ingle.models.names import Names
from ingle.pool.forecasts import Forecaster, NoForecast
from ingle.pool.memory_budget import PoolBudget
from ingle.settings import Settings
from ingle.types import ModelSource

log = logging.getLogger(__name__)


class Preflight:
    def __init__(self, names: Names, budget: PoolBudget, may_split: bool = False) -> None:
        self._names = names
        self._budget = budget
        self.may_split = may_split or names.settings.cluster or bool(names.settings.peer)
        """Whether a model that is too large for this machine may be of use all the same."""

    async def check(self, hollow: ModelSource, to_fetch: int) -> None:
        """Raises Refused. A check that itself fails refuses nothing."""
        name = hollow.name
        try:
            await self._check(hollow, to_fetch)
        except NoForecast as error:
            warn_unchecked(name, str(error))
        except IngleError as error:
            folder = hollow.path if hollow.path.is_dir() else hollow.path.parent
            cause = error.message.replace(str(hollow.path), name).replace(f"{folder}{os.sep}", "")
            if self.may_split and isinstance(error, DoesNotFit):
                log.warning("It will need other machines too: %s", cause)
                return
            raise DownloadRefused(
                f"{name} ({to_fetch / 1e9:,.2f} GB) was not downloaded. {cause} To download it "
                f'anyway, run `ingle pull --force {name}`, or pull with "force": true in the API.'
            ) from None

    async def _check(self, hollow: ModelSource, to_fetch: int) -> None:
        if problem := (await asyncio.to_thread(read_details, hollow)).problem:
            raise LoadError(problem)
        options = self._names.options(hollow.name)
        if hollow.name in self._names.drafts:
            # A draft model chooses these for itself.
            options = replace(options, backend="auto", context=None)
        async with Forecaster(self._budget) as forecaster:
            forecast = await forecaster.ask(wire.Foresee(hollow, options, at_best=True))
        if forecast.converted_bytes:
            _require_disk(state_folder("converted"), forecast.converted_bytes, to_fetch)


def library_without_pool(settings: Settings, may_split: bool = False) -> Library:
    """For a command that loads no model."""
    names = Names(settings)
    preflight = Preflight(names, PoolBudget(settings.max_memory), may_split)
    return Library(names, lambda path: False, preflight.check)


def _require_disk(folder: Path, converted: int, to_fetch: int) -> None:
    shares_disk = folder.stat().st_dev == hub_cache().stat().st_dev
    left = shutil.disk_usage(folder).free - to_fetch * shares_disk
    if converted > left:
        raise LoadError(
            f"Converting it needs {converted / 1e9:,.2f} GB in {folder}, where "
            f"{max(left, 0) / 1e9:,.2f} GB would be left. Free some space, set INGLE_HOME to "
            "another disk, or choose a smaller --quantize."
        )
