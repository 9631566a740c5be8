"""Ollama's shape of an error."""

from typing import Any

from ingle.errors import IngleError
from ingle.server.http.call import json_line


def error_body(error: IngleError) -> dict[str, Any]:
    return {"error": error.message}


def error_line(error: IngleError) -> str:
    return json_line(error_body(error))
