"""Field types that several requests share.

A field with several shapes is brought into one before it is checked. An error then names the
field, and not each shape that failed.
"""

from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field

from ingle.errors import InvalidRequest
from ingle.server.http import limits
from ingle.server.http.body import Fields
from ingle.server.http.errors import bad_field

T = TypeVar("T")

ModelName = Annotated[str, Field(max_length=limits.MODEL_NAME_LENGTH)]
Count = Annotated[int, Field(ge=0, le=2**31 - 1)]
Limit = Annotated[int, Field(ge=-1, le=2**63 - 1)]
Items = Annotated[list[T], Field(fail_fast=True)]
"""Checking stops at the first bad item, or a long list would make an error for each."""
MessageList = Annotated[Items[T], Field(max_length=limits.MESSAGES)]
ToolList = Annotated[Items[T], Field(max_length=limits.TOOLS)]


def _as_mapping(value: object) -> object:
    return {} if value == [] else value


JsonSchema = Annotated[dict[str, Any], BeforeValidator(_as_mapping)]
"""PHP writes an empty one as `[]`."""


def described(schema: dict[str, Any], description: str | None) -> dict[str, Any]:
    """With the description that OpenAI's formats have beside the schema."""
    texts = dict.fromkeys(str(text) for text in (description, schema.get("description")) if text)
    return schema | {"description": "\n".join(texts)} if description else schema


def unsupported(advice: str) -> Any:
    """Refuses a known field, unless its value asks for nothing."""

    def refuse(value: object) -> None:
        if value is not False and value not in ("", []):
            raise ValueError(f"is not supported: {advice}")

    field: Any = Field(description="Refused.")
    field.metadata.append(AfterValidator(refuse))
    return field


def text_or_list(wrap: Any, shapes: Any) -> BeforeValidator:
    """Lets one string stand for the list of the one item that `wrap` makes of it."""

    def listed(value: object) -> object:
        if isinstance(value, str):
            return [wrap(value)]
        if not isinstance(value, list):
            raise ValueError("must be a string or a list")
        return value

    return BeforeValidator(listed, json_schema_input_type=shapes)


Stops = Annotated[
    list[Annotated[str, Field(max_length=limits.STOP_LENGTH)]],
    Field(max_length=limits.STOP_STRINGS, fail_fast=True),
    text_or_list(str, str | list[str]),
]


class CacheFields(Fields):
    cache: bool = True
    """False keeps nothing of this request."""
    cache_salt: str = ""
    """Only requests with the same salt share cached prompts. With one, they do so to the token."""


def only_hosted_tools() -> InvalidRequest:
    """With no tool at all, a model that is asked to search makes up the results."""
    return bad_field(
        "tools",
        "has only tools that a vendor's servers run, such as web search, and this server "
        "runs none. Declare a tool that the client runs.",
    )
