"""Every model that a user could choose: those held, those on their way, and the catalogue's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from ingle.models.catalogue import catalogue
from ingle.models.details import OTHER_TASK
from ingle.models.hub.download import DownloadRefused
from ingle.models.library import Library
from ingle.models.names import spelled_out
from ingle.pool.nodes import Member
from ingle.pool.pool import Pool
from ingle.pool.reports import ModelEntry
from ingle.types import ModelSource

Fit: TypeAlias = Literal["yes", "maybe", "no"]

# A worker, its buffers and a short context: docs/performance.md has measured figures.
_WORKER_BYTES, _CONTEXT_SHARE = 256 * 2**20, 0.2
_SIXTEEN_BITS = ("F32", "F16", "BF16", None)


@dataclass(frozen=True, slots=True)
class Availability:
    done: int = 0
    total: int | None = None
    """Bytes. None until the hub has said, and rounded for a catalogue model not yet begun."""
    whole: bool = False
    downloading: bool = False
    error: str | None = None
    refused: bool = False
    """The error is that it would not run here, so a forced pull would get it."""


async def overview(library: Library) -> dict[str, Availability]:
    async def of_held(source: ModelSource) -> Availability:
        size = (await library.details(source)).size
        return Availability(size, size, whole=True)

    # First, so that one which ends meanwhile is among the models found below.
    downloads = {download.name: download.progress for download in library.downloads}
    begun = {
        str(left.name): Availability(left.done, left.total) for left in await library.unfinished()
    }
    for name, now in downloads.items():
        known = Availability(now.done, now.total) if now.files else begun.get(name, Availability())
        error = now.error.message if now.error else None
        begun[name] = replace(
            known,
            downloading=now.status == "running",
            error=error,
            refused=isinstance(now.error, DownloadRefused),
        )

    held = {source.name: source for source in await library.held()}
    standings = {}
    for name in dict.fromkeys([*catalogue(), *held, *begun]):
        entry = catalogue().get(name)
        standing = begun.get(spelled_out(name), Availability(total=entry.size if entry else None))
        if source := held.get(name) or await library.find(name):
            whole = await of_held(source)
            standing = replace(standing, done=whole.done, total=whole.total, whole=True)
        standings[name] = standing
    return standings


@dataclass(frozen=True, slots=True)
class Item:
    name: str
    downloaded: bool
    size: int | None
    about: str | None = None
    """The catalogue's words for it."""
    capabilities: tuple[str, ...] = ()
    quantisation: str | None = None
    fit: Fit | None = None
    default: bool = False
    elsewhere: bool = False
    """Only other nodes of the cluster hold it."""
    deletable: bool = False
    """It is a download on this node, whole or begun, and not the user's own files."""
    loaded: bool = False
    downloading: bool = False
    received: int = 0
    speed: float = 0.0
    error: str | None = None
    """Why its download failed."""
    refused: bool = False
    """Its download failed because it would not run here."""
    problem: str | None = None
    """Why it cannot run, though it is here."""


async def inventory(pool: Pool) -> list[Item]:
    # First, so that a download which ends meanwhile is among the held models.
    speeds = {download.name: download.progress.speed for download in pool.library.downloads}
    standings = await overview(pool.library)
    nodes = pool.nodes()
    items = {spelled_out(entry.name): _held(entry) for entry in await pool.models()}
    here = {spelled_out(source.name): source for source in await pool.library.held()}
    for repo, item in items.items():
        if source := here.get(repo):
            items[repo] = replace(item, deletable=await pool.library.is_deletable(source))
        else:
            items[repo] = replace(item, elsewhere=item.downloaded and len(nodes) > 1)
    for source in await pool.library.others():
        size = (await pool.library.details(source)).size
        items[source.name] = Item(source.name, True, size, deletable=True, problem=OTHER_TASK)
    for name, standing in standings.items():
        repo = spelled_out(name)
        if repo in items or not standing.whole:
            item = items.get(repo) or Item(name, False, None)
            items[repo] = _arriving(item, standing, speeds.get(repo, 0.0))
    entries = {spelled_out(name): entry for name, entry in catalogue().items()}
    for repo, item in items.items():
        if entry := entries.get(repo):
            item = replace(
                item,
                about=entry.about,
                # A download knows no size until the hub has answered.
                size=item.size or entry.size,
                capabilities=item.capabilities or (entry.use,),
                quantisation=item.quantisation or repo.partition(":")[2] or None,
            )
        fits = (
            fit(item.size, item.quantisation in _SIXTEEN_BITS, nodes)
            if item.size and not item.problem
            else None
        )
        default = item.name == nodes[0].default_model
        items[repo] = replace(item, fit="yes" if item.loaded else fits, default=default)
    return list(items.values())


def fit(size: int, may_shrink: bool, nodes: Sequence[Member]) -> Fit:
    """A guess from the files' size. Only a worker can tell, when it loads the model.

    "maybe" is for a model that needs memory which is now in use, several nodes, or its weights
    converted to 8 bits. GPUs are left out: this process does not know them.
    """
    needed = _WORKER_BYTES + size * (1 + _CONTEXT_SHARE)
    if any(needed <= node.spare.host for node in nodes):
        return "yes"
    least = size / 2 if may_shrink else size
    return "maybe" if least <= sum(node.memory for node in nodes) else "no"


def _held(entry: ModelEntry) -> Item:
    details = entry.details
    if details is None:
        return Item(
            entry.name, entry.loaded, None, capabilities=entry.capabilities, loaded=entry.loaded
        )
    return Item(
        entry.name,
        downloaded=True,
        size=details.size,
        capabilities=entry.capabilities,
        quantisation=details.quantisation,
        problem=details.problem,
        loaded=entry.loaded,
    )


def _arriving(item: Item, standing: Availability, speed: float) -> Item:
    begun = not standing.whole and bool(standing.downloading or standing.done or standing.error)
    return replace(
        item,
        deletable=item.deletable or begun,
        size=item.size or standing.total,
        downloading=standing.downloading,
        received=standing.done,
        speed=speed,
        error=standing.error,
        refused=standing.refused,
    )
