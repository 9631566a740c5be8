"""What the two kinds of batch have in common."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from typing import Any, Protocol, TypeAlias

from ingle.bulk.batch.rows import Row
from ingle.bulk.host import PoolThread
from ingle.errors import IngleError
from ingle.settings import Settings

Result: TypeAlias = dict[str, Any]
"""A line of the output. Each has `line`, and an `error` that is None if all went well."""


class Work(Protocol):
    @property
    def terms(self) -> Mapping[str, object]:
        """What decides the results besides input, model and settings, by the name of its flag."""

    def adjust(self, settings: Settings) -> Settings: ...

    def rows(self) -> Iterator[Row]: ...

    def check(self, row: Row) -> None:
        """Raises what is wrong with a row, as far as that shows without the model."""

    def agrees_with_format_1(self, row: Row, result: Result) -> bool:
        """Whether a result in that format answers the row as it is read now."""

    def begin(self, host: PoolThread) -> Callable[[Row], Future[Result]]:
        """Returns what starts a row. That raises as `check` does."""

    def failure(self, row: Row, error: IngleError) -> Result: ...


def error_of(error: IngleError) -> dict[str, str]:
    return {"code": error.code, "message": error.message}
