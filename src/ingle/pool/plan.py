"""What a model's next worker is told to load."""

import asyncio
from dataclasses import replace

from ingle import wire
from ingle.errors import LoadError
from ingle.models.library import Library
from ingle.models.names import canonical
from ingle.pool.adapters import Adapters
from ingle.pool.model_digests import files_of
from ingle.settings import ModelOptions, Settings
from ingle.types import ModelSource
from ingle.watch import Watch


class Plan:
    def __init__(
        self, source: ModelSource, configured: ModelOptions, library: Library, settings: Settings
    ) -> None:
        self.source = source
        """As last found: a projector may have arrived since the first load."""
        self.configured = configured
        """The options that the settings give. A Modelfile may add to them."""
        self.adapters = Adapters(configured)
        """Those of the latest load."""
        self.watches_files = True
        self.has_images = False
        """Whether a request has had an image since the latest load began."""
        self._library = library
        self._settings = settings

    async def next_load(self) -> wire.Load:
        source, settings = self.source, self._settings
        if problem := (await self._library.details(source)).problem:
            raise LoadError(f"{source.name} cannot run. {problem}")
        # Anew for each load, because an Ollama model's Modelfile may have changed.
        options = await asyncio.to_thread(self._library.options, source)
        name = options.draft_model
        draft = await self._library.configured(canonical(name)) if name else None
        self.adapters = Adapters(options)
        watched = [source, *filter(None, [draft])] if self.watches_files else []
        files = await asyncio.to_thread(Watch, (file for one in watched for file in files_of(one)))
        level, disk_bytes = settings.log_level, settings.disk_cache_bytes
        source, self.has_images = replace(source, has_images=self.has_images), False
        return wire.Load(source, options, draft, level, disk_bytes, self.adapters.all, files)
