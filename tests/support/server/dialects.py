"""Reading the streams and the errors of Anthropic's and Ollama's dialects."""

import json

MESSAGES = "/v1/messages"
OLLAMA_CHAT = "/api/chat"
GENERATE = "/api/generate"

LAMP = {"type": "object", "required": ["state"], "properties": {"state": {"enum": ["on", "off"]}}}
LAMP_FUNCTION = {"type": "function", "function": {"name": "set_lamp", "parameters": LAMP}}
LAMP_TOOL = {"name": "set_lamp", "input_schema": LAMP}


def lamp_call(state):
    """As the scripted model writes it."""
    return f'<tool_call>\n{{"name": "set_lamp", "arguments": {{"state": "{state}"}}}}\n</tool_call>'


def says(role, content, **more):
    return {"role": role, "content": content, **more}


def events_of(stream):
    """The data of each named event in a stream's text."""
    assert stream.endswith("\n\n")
    events = []
    for frame in stream.split("\n\n")[:-1]:
        name, data = frame.split("\n")
        events.append(json.loads(data.removeprefix("data: ")))
        assert name == f"event: {events[-1]['type']}"
    return events


def lines_of(response):
    assert response.status_code == 200, response.text
    assert response.headers["content-type"] == "application/x-ndjson"
    assert response.text.endswith("\n")
    return [json.loads(line) for line in response.text.split("\n")[:-1]]


def anthropic_error(response, status=400, kind="invalid_request_error"):
    assert response.status_code == status, response.text
    message = response.json()["error"]["message"]
    error = {"type": kind, "message": message}
    assert response.json() == {"type": "error", "error": error, "request_id": None}
    assert message
    return message


def ollama_error(response, status=400):
    assert response.status_code == status, response.text
    [(key, message)] = response.json().items()
    assert key == "error" and isinstance(message, str) and message
    return message
