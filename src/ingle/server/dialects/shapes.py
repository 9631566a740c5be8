"""Field types that several requests share.

A field with several shapes is brought into one before it is checked. An error then names the
field, and not each shape that failed.
"""

from typing import Annotated

from pydantic import Field

from ingle.errors import InvalidRequest
from ingle.server import limits
from ingle.server.body import Fields
from ingle.server.dialects.openai.shapes import text_or_list

Temperature = Annotated[float, Field(ge=0)]
TopK = Annotated[int, Field(ge=-1, le=2**31 - 1)]
Penalty = Annotated[float, Field(ge=-2, le=2)]
Seed = Annotated[int, Field(ge=-(2**63), le=2**64 - 1)]
Stops = Annotated[
    list[Annotated[str, Field(max_length=limits.STOP_LENGTH)]],
    Field(max_length=limits.STOP_STRINGS, fail_fast=True),
    text_or_list(str, str | list[str]),
]


class CacheFields(Fields):
    cache: bool = True
    """False keeps nothing of this request."""
    cache_salt: str = ""
    """Only requests with the same salt share cached prompts."""


def required(param: str) -> InvalidRequest:
    return InvalidRequest(f"{param} is required.", param=param)
