"""What members ask of each other. Each link carries one question, and closing it cancels that."""

from dataclasses import dataclass
from typing import TypeAlias

from ingle import wire
from ingle.errors import IngleError
from ingle.models.hub.download import DownloadState
from ingle.pool.nodes import Member, ModelKey
from ingle.pool.reports import ModelEntry
from ingle.pool.tasks import Task
from ingle.types import ModelInfo

KIND = "models"


@dataclass(frozen=True, slots=True)
class RunTask:
    """`Begun` answers it, and then an `AnswerBatch` for each step of the model."""

    key: ModelKey
    task: Task
    may_load: bool = False
    """Only for one who has the model's turn on each node. So no two nodes load it."""
    may_split: bool = False


@dataclass(frozen=True, slots=True)
class Begun:
    model: str
    info: ModelInfo


@dataclass(frozen=True, slots=True)
class AnswerBatch:
    answers: tuple[wire.Answer, ...]


@dataclass(frozen=True, slots=True)
class TakeTurn:
    """`Stance` answers it when nobody else has the model's turn. It lasts as long as the link."""

    key: ModelKey


@dataclass(frozen=True, slots=True)
class Stance:
    member: Member
    holds: bool
    leads: bool
    """It has the model loaded, or is loading it."""


@dataclass(frozen=True, slots=True)
class Lookup:
    """`Found` answers it."""

    name: str


@dataclass(frozen=True, slots=True)
class Found:
    key: ModelKey
    entry: ModelEntry
    exact: bool
    """False if the model only stands in for that name."""


@dataclass(frozen=True, slots=True)
class Unload:
    key: ModelKey


@dataclass(frozen=True, slots=True)
class Unloaded:
    pass


@dataclass(frozen=True, slots=True)
class Erase:
    """`wire.Erased` answers it. Any node may have led the model when those requests ran."""

    tags: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class ListModels:
    pass


@dataclass(frozen=True, slots=True)
class Models:
    entries: tuple[ModelEntry, ...]


@dataclass(frozen=True, slots=True)
class ListDownloads:
    pass


@dataclass(frozen=True, slots=True)
class Downloads:
    states: tuple[DownloadState, ...]


@dataclass(frozen=True, slots=True)
class Refused:
    """May stand for any first answer."""

    error: IngleError


Query: TypeAlias = Lookup | Unload | Erase | ListModels | ListDownloads
Question: TypeAlias = RunTask | TakeTurn | Query
