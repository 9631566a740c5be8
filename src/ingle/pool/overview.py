"""How much is here of each model: those of the catalogue, those held and those on their way."""

from dataclasses import dataclass, replace

from ingle.models.catalogue import catalogue
from ingle.models.library import Library
from ingle.models.names import spelled_out
from ingle.pool.preflight import Refused
from ingle.types import ModelSource


@dataclass(frozen=True, slots=True)
class Standing:
    done: int = 0
    total: int | None = None
    """Bytes. None until the hub has said, and rounded for a catalogue model not yet begun."""
    whole: bool = False
    downloading: bool = False
    error: str | None = None
    refused: bool = False
    """The error is that it would not run here, so a forced pull would get it."""


async def overview(library: Library) -> dict[str, Standing]:
    async def of_held(source: ModelSource) -> Standing:
        size = (await library.details(source)).size
        return Standing(size, size, whole=True)

    # First, so that one which ends meanwhile is among the models found below.
    downloads = {download.name: download.progress for download in library.downloads}
    begun = {str(left.name): Standing(left.done, left.total) for left in await library.unfinished()}
    for name, now in downloads.items():
        known = Standing(now.done, now.total) if now.files else begun.get(name, Standing())
        error = now.error.message if now.error else None
        begun[name] = replace(
            known,
            downloading=now.status == "running",
            error=error,
            refused=isinstance(now.error, Refused),
        )

    held = {source.name: source for source in await library.held()}
    standings = {}
    for name in dict.fromkeys([*catalogue(), *held, *begun]):
        entry = catalogue().get(name)
        standing = begun.get(spelled_out(name), Standing(total=entry.size if entry else None))
        if source := held.get(name) or await library.find(name):
            whole = await of_held(source)
            standing = replace(standing, done=whole.done, total=whole.total, whole=True)
        standings[name] = standing
    return standings
