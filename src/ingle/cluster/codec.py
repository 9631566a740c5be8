"""Messages as JSON, checked by pydantic against the type that the reader expects.

So a message can make the reader build nothing else. What JSON has no form for travels as
`[KIND, CONTENT]`, which keeps apart the members of a union that look alike. The text is the
standard library's work, because pydantic's JSON refuses lone surrogates.
"""

import base64
import json
from collections.abc import Mapping
from dataclasses import fields
from functools import cache, partial
from typing import Any

from pydantic import ConfigDict, TypeAdapter
from pydantic_core import SchemaValidator, core_schema

from ingle import errors
from ingle.errors import IngleError

_ERRORS = {name: kind for name, kind in vars(errors).items() if isinstance(kind, type)}


def encode(message: object) -> bytes:
    return json.dumps(message, default=_plain, separators=(",", ":")).encode()


def decode(data: bytes, kind: Any) -> Any:
    """Raises ValueError if the data is no such thing."""
    try:
        return _validator(kind).validate_python([json.loads(data)])[0]
    except (ValueError, TypeError, LookupError, RecursionError) as error:
        # Not pydantic's text, which quotes the message.
        raise ValueError(f"{type(error).__name__} in a message") from error


def _plain(value: Any) -> object:
    match value:
        case bytes():
            return "bytes", base64.b64encode(value).decode()
        case IngleError():
            known = next(kind for kind in type(value).__mro__ if kind in _ERRORS.values())
            return known.__name__, {name: vars(value)[name] for name in vars(known(""))}
        case Mapping():
            return dict(value)
        case frozenset():
            return sorted(value)
    return type(value).__name__, {field.name: getattr(value, field.name) for field in fields(value)}


@cache
def _validator(kind: Any) -> SchemaValidator:
    # In a tuple, because a dataclass by itself takes no config.
    adapter = TypeAdapter(tuple[kind], config=ConfigDict(arbitrary_types_allowed=True))
    return SchemaValidator(_with_kinds(adapter.core_schema))


def _with_kinds(schema: Any) -> Any:
    """A copy of pydantic's schema that reads what `_plain` writes."""
    function = core_schema.no_info_plain_validator_function
    match schema:
        case {"type": "bytes"}:
            return function(lambda data: base64.b64decode(_content("bytes", data), validate=True))
        case {"type": "is-instance"}:
            return function(lambda data: _ERRORS[data[0]](**data[1]))
        case {"type": "dataclass-args", "dataclass_name": name}:
            content = schema | {"fields": _with_kinds(schema["fields"])}
            return core_schema.no_info_before_validator_function(partial(_content, name), content)
        case dict():
            return {key: _with_kinds(part) for key, part in schema.items()}
        case list():
            return list(map(_with_kinds, schema))
    return schema


def _content(kind: str, data: object) -> Any:
    match data:
        case [found, content] if found == kind:
            return content
    raise ValueError(f"It is no {kind}")
