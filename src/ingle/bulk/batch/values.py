"""A record's values within a template. As text they are spelled as in JSON, and null as nothing.

Jinja's `finalize` sees only whole expressions. Its `~`, filters and formats all call `str`.
"""

import json
from typing import Any


class _Null(str):
    """An empty cell, which also equals `none`."""

    __hash__ = str.__hash__

    def __eq__(self, other: object) -> bool:
        return other is None or super().__eq__(other) is True

    def __ne__(self, other: object) -> bool:
        return not self == other


class _AsJson:
    def __str__(self) -> str:
        return as_json(self, ensure_ascii=False)


class _Boolean(_AsJson, int): ...


class _Array(_AsJson, list[Any]): ...


class _Object(_AsJson, dict[str, Any]): ...


def spelled(value: Any) -> Any:
    match value:
        case None:
            return _Null()
        case bool():
            return _Boolean(value)
        case list():
            return _Array(map(spelled, value))
        case dict():
            return _Object({key: spelled(item) for key, item in value.items()})
    return value


def plain(value: Any) -> Any:
    """Undoes `spelled`."""
    match value:
        case _Null():
            return None
        case _Boolean():
            return bool(value)
        case list() | tuple():
            return list(map(plain, value))
        case dict():
            return {key: plain(item) for key, item in value.items()}
    return value


def as_json(value: Any, **options: Any) -> str:
    return json.dumps(plain(value), **options)
