"""A record's values within a template. As text they are spelled as in JSON, and null as nothing.

Jinja's `finalize` sees only whole expressions. Its `~`, filters and formats all call `str`.
"""

import json
from typing import Any


class Null:
    """Is `none` but for its text. As a `str` it would have a `title`, and could be multiplied."""

    def __str__(self) -> str:
        return ""

    def __repr__(self) -> str:
        return "null"

    def __len__(self) -> int:
        return 0

    def __eq__(self, other: object) -> bool:
        return other is None or isinstance(other, Null)

    def __hash__(self) -> int:
        return hash(None)


class _AsJson:
    def __repr__(self) -> str:
        return as_json(self, ensure_ascii=False)


class _Boolean(_AsJson, int): ...


class _Array(_AsJson, list[Any]): ...


class _Object(_AsJson, dict[str, Any]): ...


def spelled(value: Any) -> Any:
    match value:
        case None:
            return Null()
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
        case Null():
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
