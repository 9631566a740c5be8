"""Requests to /v1/responses, with the checks that every answer must pass."""

import json
import re

from openai.types.responses import Response, ResponseStreamEvent
from pydantic import TypeAdapter

from tests.support.worker.scripted_worker import script

RESPONSES = "/v1/responses"
LAMP = {"type": "object", "properties": {"state": {"enum": ["on", "off"]}}, "required": ["state"]}
SET_LAMP = {"type": "function", "name": "set_lamp", "parameters": LAMP}
THINK = {"chat_template_kwargs": {"enable_thinking": True}}

_EVENT = TypeAdapter(ResponseStreamEvent)
_ENDS = ("response.completed", "response.incomplete", "response.failed")


def calling(name, **arguments):
    """A call as the scripted model must write it."""
    call = json.dumps({"name": name, "arguments": arguments}, ensure_ascii=False)
    return f"<tool_call>\n{call}\n</tool_call>"


def post(server, path=RESPONSES, **fields):
    """Greedy, short and not stored, unless the fields say otherwise."""
    body = {"temperature": 0, "max_output_tokens": 16, "store": False} | fields
    return server.http.post(path, content=json.dumps(body))


def respond(server, **fields):
    answer = post(server, **fields)
    assert answer.status_code == 200, answer.text
    Response.model_validate(answer.json())
    return answer.json()


def events_of(text):
    """Those of a stream, but for its signs of life."""
    *frames, rest = text.split("\n\n")
    named = [re.fullmatch(r"event: (.+)\ndata: (.+)", frame).groups() for frame in frames]
    events = [json.loads(data) for _, data in named]
    assert rest == ""
    assert [event["type"] for event in events] == [name for name, _ in named]
    assert [event["sequence_number"] for event in events] == list(range(len(events)))
    assert events[0]["type"] == "response.created"
    assert [event for event in events if event["type"] in _ENDS] == events[-1:]
    # The SDK's list of codes lacks the one for an overflow, which OpenAI sends too.
    for event in events[:-1] if "context_length_exceeded" in text else events:
        _EVENT.validate_python(event)
    return [event for event in events if event["type"] != "response.in_progress"]


def stream(server, **fields):
    answer = post(server, stream=True, **fields)
    assert answer.status_code == 200, answer.text
    return events_of(answer.text)


def say(server, reply, **fields):
    """The whole response of a scripted reply, having checked that a stream tells the same."""
    fields = {"input": script(say=reply), "max_output_tokens": 400} | fields
    whole, events = respond(server, **fields), stream(server, **fields)
    final = events[-1]["response"]
    assert _essence(final) == _essence(whole)
    done = [event["item"] for event in events if event["type"] == "response.output_item.done"]
    assert done == final["output"]
    for item in done:
        deltas = (event.get("delta", "") for event in events if event.get("item_id") == item["id"])
        assert item["type"] == "tool_search_call" or "".join(deltas) == text_of(item)
    return whole


def text_of(item):
    if "content" in item:
        return "".join(part["text"] for part in item["content"])
    return item["arguments"] if "arguments" in item else item["input"]


def told(response):
    """(type, text) of each item of the output."""
    return [(item["type"], text_of(item)) for item in response["output"]]


def _essence(response):
    usage = response["usage"]
    output = [item | {"id": "", "call_id": ""} for item in response["output"]]
    return response["status"], usage["input_tokens"], usage["output_tokens"], output
