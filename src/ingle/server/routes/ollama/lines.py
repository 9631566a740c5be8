"""Ollama's shape of an error, and its kind of stream: a JSON object a line."""

from typing import Any

from ingle.errors import IngleError
from ingle.server.http.call import to_json


def error_body(error: IngleError) -> dict[str, Any]:
    return {"error": error.message}


def line(content: object) -> str:
    return to_json(content) + "\n"


class Lines:
    content_type = "application/x-ndjson"

    def fail(self, error: IngleError) -> str:
        return line(error_body(error))
