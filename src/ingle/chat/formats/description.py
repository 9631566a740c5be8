"""Tells a model of its tools, where the template does not."""

import json
from collections.abc import Sequence

from ingle.types import Tool

EXAMPLE_CALL = ("function_name", {"argument_name": "value"})


def describe_tools(tools: Sequence[Tool], example: str) -> str:
    """`example` is `EXAMPLE_CALL` in the format that the model is to use."""
    described = (
        {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
        for tool in tools
    )
    listing = "\n".join(
        json.dumps({key: value for key, value in tool.items() if value}, ensure_ascii=False)
        for tool in described
    )
    return (
        f"You can call these functions:\n<tools>\n{listing}\n</tools>\n\n"
        f"To call a function, reply in exactly this form:\n{example}\n"
        "You will then be given its result. "
        "When you have the results that you need, or no function fits, answer in plain words."
    )
