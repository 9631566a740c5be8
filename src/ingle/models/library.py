"""From a name to a model's files. Only the models that the settings name are ever downloaded."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ingle.errors import LoadError
from ingle.models import store
from ingle.models.download import download
from ingle.models.names import Names, hub_name, not_found
from ingle.types import ModelSource

log = logging.getLogger(__name__)


class Library:
    def __init__(self, names: Names, is_loaded: Callable[[Path], bool]) -> None:
        self._names = names
        self._is_loaded = is_loaded
        self._found: dict[str, ModelSource] = {}
        """Trusted only while the model is loaded: files come and go."""
        self.downloading: str | None = None

    async def download_required(self) -> None:
        # All are looked up first, so that a mistyped path does not wait behind a long download.
        absent = [name for name in self._names.required if not await self._find(name)]
        for name in self._names.with_own_options:
            try:
                await self._find(name)
            except LoadError as error:
                log.warning("The settings for %s fit no model. %s", name, error.message)
        for repo in filter(None, map(hub_name, absent)):
            log.info("Downloading %s", repo)
            self.downloading = str(repo)
            try:
                await download(repo)
            finally:
                self.downloading = None
            await self.configured(str(repo))

    async def resolve(self, name: str, param: str) -> ModelSource:
        """The model that answers for a name from a request's field `param`."""
        direct = self._names.direct(name)
        if direct in self._names.configured:
            return await self.configured(direct)
        if hub_name(direct) and (held := await self._find(direct)):
            return held
        if substitute := self._names.substitute(name):
            return await self.configured(substitute)
        raise not_found(name, [source.name for source in await self.held()], param)

    async def configured(self, name: str) -> ModelSource:
        """A model that the settings name."""
        if source := await self._find(name):
            return source
        raise LoadError(
            f"{name} is not on this machine, or some of its files are missing. "
            f"To download it, run `ingle serve --model {name}` once."
        )

    async def held(self) -> list[ModelSource]:
        """Every whole model once, those that the settings name first."""
        return await asyncio.to_thread(self._scan)

    async def _find(self, name: str) -> ModelSource | None:
        if (source := self._found.get(name)) and self._is_loaded(source.path):
            return source
        if source := await asyncio.to_thread(self._look_up, name):
            self._found[name] = source
        return source

    def _look_up(self, name: str) -> ModelSource | None:
        if name in self._names.configured:
            source = store.find_configured(name)
        else:
            repo = hub_name(name)
            source = store.find_cached(repo) if repo else None
        # Under any other spelling, a model still has the name and the options of the settings.
        return source and self._configured_by_path().get(source.path, source)

    def _scan(self) -> list[ModelSource]:
        by_path = self._configured_by_path()
        for source in store.cached_models():
            by_path.setdefault(source.path, source)
        return list(by_path.values())

    def _configured_by_path(self) -> dict[Path, ModelSource]:
        by_path: dict[Path, ModelSource] = {}
        for name in self._names.configured:
            # Only a request for that model is told what is wrong with it.
            with suppress(LoadError):
                if source := store.find_configured(name):
                    by_path.setdefault(source.path, source)
        return by_path
