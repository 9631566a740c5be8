"""Dataclasses as JSON, written and checked by their type hints.

The reader says what it expects, so a message can make it build nothing else. pydantic's JSON does
not serve here: it refuses the lone surrogates that clients send, and cannot tell apart the members
of a union that look alike, such as bytes and text.
"""

import base64
import json
from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from ingle import errors
from ingle.errors import IngleError

_ERRORS: dict[str, type[IngleError]] = {
    name: kind for name, kind in vars(errors).items() if isinstance(kind, type)
}
_WIDER: dict[Any, Any] = {float: (int, float), Literal: str}
_PLAIN = (str, int, float, bool, NoneType)


def encode(message: object) -> bytes:
    return json.dumps(_tagged(message, (type(message),)), separators=(",", ":")).encode()


def decode(data: bytes, kind: Any) -> Any:
    """`kind` is a dataclass or a union of some. Raises ValueError if the data is no such thing."""
    try:
        return _untagged(json.loads(data), get_args(kind) or (kind,))
    except (TypeError, LookupError, AttributeError, RecursionError) as error:
        raise ValueError(f"{type(error).__name__} in a message") from error


def _dump(value: Any, hint: Any) -> Any:
    origin, parts = _form(hint)
    if origin in _PLAIN or origin in (Any, Literal):
        return value
    if origin is UnionType:
        return value if value is None else _tagged(value, parts)
    if origin is bytes:
        return base64.b64encode(value).decode()
    if origin in (tuple, Sequence):
        return [_dump(item, parts[0]) for item in value]
    if origin is Mapping:
        return [[key, _dump(item, parts[1])] for key, item in value.items()]
    if origin is IngleError:
        known = next(kind for kind in type(value).__mro__ if kind in _ERRORS.values())
        # Only what is set, so that a node which lacks a newer field still reads the error.
        own = vars(value)
        given = {name: own[name] for name, usual in vars(known("")).items() if own[name] != usual}
        return [known.__name__, {"message": value.message} | given]
    return {name: _dump(getattr(value, name), part) for name, part in _fields(hint).items()}


def _load(data: Any, hint: Any) -> Any:
    origin, parts = _form(hint)
    if origin is Any or (origin is Literal and data in parts):
        return data
    if origin in _PLAIN:
        return _expect(data, origin)
    if origin is UnionType:
        return None if data is None and NoneType in parts else _untagged(data, parts)
    if origin is bytes:
        return base64.b64decode(_expect(data, str), validate=True)
    if origin in (tuple, Sequence):
        return tuple(_load(item, parts[0]) for item in _expect(data, list))
    if origin is Mapping:
        return {_load(key, parts[0]): _load(item, parts[1]) for key, item in _expect(data, list)}
    if origin is IngleError:
        return _ERRORS[data[0]](**data[1])
    if not is_dataclass(origin):
        raise ValueError(f"A value is not a {hint}")
    return hint(**{name: _load(data[name], part) for name, part in _fields(hint).items()})


def _tagged(value: object, choices: tuple[Any, ...]) -> list[Any]:
    for hint in choices:
        if _is_a(value, _form(hint)[0]):
            return [hint.__name__, _dump(value, hint)]
    raise TypeError(f"A {type(value).__name__} is none of {choices}")


def _untagged(data: Any, choices: tuple[Any, ...]) -> Any:
    tag, content = _expect(data, list)
    for hint in choices:
        if hint.__name__ == tag:
            return _load(content, hint)
    raise ValueError(f"A value is none of {choices}")


def _expect(data: Any, kind: type) -> Any:
    if not _is_a(data, kind):
        raise ValueError(f"A {type(data).__name__} stands for a {kind.__name__}")
    return data


def _is_a(value: object, kind: Any) -> bool:
    return isinstance(value, _WIDER.get(kind, kind))


@cache
def _form(hint: Any) -> tuple[Any, tuple[Any, ...]]:
    origin = get_origin(hint) or hint
    return UnionType if origin is Union else origin, get_args(hint)


@cache
def _fields(kind: Any) -> dict[str, Any]:
    hints = get_type_hints(kind)
    return {field.name: hints[field.name] for field in fields(kind)}
