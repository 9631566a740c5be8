"""Clients that leave, and bodies in which any one value is of the wrong kind."""

import copy
import json

import pytest

from tests.support.server.dialects import (
    GENERATE,
    LAMP_FUNCTION,
    LAMP_TOOL,
    MESSAGES,
    OLLAMA_CHAT,
    says,
)
from tests.support.server.process import user, wait_until
from tests.support.worker.scripted_worker import script

TEXT = {"type": "text", "text": "a"}
BLOCKS = [
    {"type": "tool_result", "tool_use_id": "c", "content": [TEXT], "is_error": True},
    {"type": "document", "source": {"type": "content", "content": [TEXT]}},
    {"type": "search_result", "source": "s", "content": "a"},
    {"type": "tool_addition", "tool": {"type": "tool_reference", "name": "set_lamp"}},
]
TURN = [
    {"type": "thinking", "signature": "ingle1.YQ=="},
    {"type": "tool_use", "id": "c", "name": "set_lamp", "input": {}},
]
CALL = {"function": {"name": "set_lamp", "arguments": {}}}
BODIES = {
    MESSAGES: {
        "max_tokens": 0,
        "system": "a",
        "messages": [says("assistant", TURN), says("user", BLOCKS)],
        "tools": [LAMP_TOOL],
        "tool_choice": {"type": "tool", "name": "set_lamp"},
        "thinking": {"type": "enabled", "budget_tokens": 1},
    },
    OLLAMA_CHAT: {
        "messages": [says("assistant", "a", tool_calls=[CALL]), says("tool", "a", images=[])],
        "tools": [LAMP_FUNCTION],
        "options": {"stop": ["a"], "seed": 1, "repeat_last_n": 1, "repeat_penalty": 1},
        "think": True,
        "format": "json",
        "stream": False,
    },
    GENERATE: {"prompt": "a", "context": [], "suffix": "", "keep_alive": "5m", "stream": False},
}
ODD_VALUES = (None, "", "é", -1, 1e300, [], [{}], {})


def places(value, path=()):
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield (*path, key)
            yield from places(item, (*path, key))


@pytest.mark.slow
@pytest.mark.parametrize("path", BODIES)
def test_no_wrong_value_gives_a_500(able, path):
    def status(body):
        if path != MESSAGES and isinstance(body.setdefault("options", {}), dict):
            body["options"]["num_predict"] = 1
        response = able.http.post(path, content=json.dumps(body))
        assert response.status_code in (200, 400), (body, response.text)
        return response.status_code

    assert status(copy.deepcopy(BODIES[path])) == 200
    for *steps, last in places(BODIES[path]):
        for value in ODD_VALUES:
            holder = body = copy.deepcopy(BODIES[path])
            for step in steps:
                holder = holder[step]
            holder[last] = copy.deepcopy(value)
            status(body)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("path", [MESSAGES, OLLAMA_CHAT])
def test_leaving_cancels(able, path, stream):
    slow = user(script(step_seconds=0.05))
    connection = able.begin(path, messages=slow, stream=stream, max_tokens=1900)
    wait_until(lambda: able.metric("ingle_running") == 1)
    connection.close()
    wait_until(lambda: able.metric("ingle_running") == 0, seconds=20)
