"""A damaged body goes through its dialect, the template and the grammar, or is refused."""

import json
from contextlib import suppress
from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ingle.chat.constraints.builder import ConstraintBuilder
from ingle.chat.prompt import PromptBuilder
from ingle.errors import InvalidRequest
from ingle.server.http.body import checked, parse_json
from ingle.server.routes.anthropic.requests import MessagesRequest
from ingle.server.routes.ollama.chat import OllamaChatRequest
from ingle.server.routes.ollama.generate import GenerateRequest
from ingle.server.routes.ollama.history import context_of
from ingle.server.routes.openai.chat import ChatRequest
from ingle.server.routes.openai.completions import CompletionRequest
from ingle.server.routes.openai.responses.request import ResponseRequest
from ingle.settings import ModelOptions
from ingle.types import Message
from tests.support.chat.conversations import CAPABLE
from tests.support.chat.vocabulary import ByteVocabulary
from tests.support.fuzzing import fuzzing, mutated
from tests.support.images import ScriptedVision, base64_of, plain
from tests.support.server.dialects import LAMP, LAMP_FUNCTION, LAMP_TOOL, says
from tests.support.server.process import user

PIXELS = base64_of(plain("red", (2, 2)))
TEXT = {"type": "text", "text": "a"}
CALL = {"id": "c", "function": {"name": "set_lamp", "arguments": '{"state": "on"}'}}
REGEX = {"type": "grammar", "syntax": "regex", "definition": "a+"}
CHAT = {
    "messages": [
        says("user", [TEXT, {"type": "image_url", "image_url": {"url": PIXELS}}], name="n"),
        says("assistant", "a", tool_calls=[CALL], reasoning="b"),
        says("tool", "a", tool_call_id="c"),
    ],
    "tools": [LAMP_FUNCTION],
    "tool_choice": {"type": "function", "function": {"name": "set_lamp"}},
    "response_format": {"type": "json_schema", "json_schema": {"name": "n", "schema": LAMP}},
    "chat_template_kwargs": {"enable_thinking": True},
    "logit_bias": {"1": 2},
    "thinking_budget": 3,
    "truncation": "auto",
    "max_tokens": 1,
}
COMPLETION = {"prompt": [[1, 2], [3]], "echo": True, "logprobs": 1, "stop": ["a"], "suffix": ""}
RESPONSE = {
    "instructions": "a",
    "input": [
        says("user", [TEXT, {"type": "input_image", "image_url": PIXELS}], id="m", type="message"),
        {"type": "reasoning", "summary": [TEXT], "encrypted_content": "ingle-1-YQ=="},
        {"type": "function_call", "call_id": "c", "name": "f", "namespace": "n", "arguments": "{}"},
        {"type": "custom_tool_call", "call_id": "d", "name": "patch", "input": "a"},
        {"type": "function_call_output", "call_id": "c", "output": [TEXT]},
        {"type": "tool_search_output", "tools": [{"name": "found", "parameters": LAMP}]},
        {"type": "configuration_update", "reasoning": {"effort": "low"}},
        {"type": "item_reference", "id": "kept"},
    ],
    "tools": [
        {"type": "namespace", "name": "n", "tools": [{"name": "f"}]},
        {"type": "custom", "name": "patch", "format": REGEX},
        {"type": "tool_search", "execution": "client"},
    ],
    "tool_choice": {"type": "allowed_tools", "tools": [{"type": "custom", "name": "patch"}]},
    "text": {"format": {"type": "json_schema", "schema": LAMP}},
}
REASONING = {"type": "thinking", "signature": "ingle1.YQ=="}
USE = {"type": "tool_use", "id": "c", "name": "set_lamp", "input": {}}
BLOCKS = [
    {"type": "tool_result", "tool_use_id": "c", "content": [TEXT], "is_error": True},
    {"type": "image", "source": {"type": "base64", "data": PIXELS}},
    {"type": "document", "source": {"type": "content", "content": [TEXT]}},
    {"type": "tool_removal", "tool": {"type": "tool_reference", "name": "set_lamp"}},
]
MESSAGE = {
    "max_tokens": 1,
    "system": [TEXT],
    "messages": [says("assistant", [REASONING, USE]), says("user", BLOCKS), says("assistant", "a")],
    "tools": [LAMP_TOOL],
    "thinking": {"type": "enabled", "budget_tokens": 1},
}
OLLAMA_CHAT = {
    "messages": [
        says("user", "a", images=[PIXELS]),
        says("assistant", "", tool_calls=[CALL]),
        says("tool", "a", tool_name="set_lamp"),
    ],
    "tools": [LAMP_FUNCTION],
    "options": {"stop": ["a"], "temperature": 1, "repeat_last_n": 1, "mirostat": 0},
    "think": "low",
    "format": LAMP,
    "keep_alive": "1h5m",
}
GENERATE = {"prompt": "a", "system": "b", "context": context_of([Message("user", "c")])}


def planned(fields):
    fields.references()
    return [fields.plan([], {"kept": user("a")[0]}).request]


DIALECTS = {
    "chat": (CHAT, ChatRequest, ChatRequest.requests),
    "completions": (COMPLETION, CompletionRequest, CompletionRequest.requests),
    "responses": (RESPONSE, ResponseRequest, planned),
    "anthropic": (MESSAGE, MessagesRequest, lambda fields: [fields.request()]),
    "ollama chat": (OLLAMA_CHAT, OllamaChatRequest, lambda fields: [fields.request()]),
    "ollama generate": (GENERATE, GenerateRequest, lambda fields: [fields.request()]),
}


@cache
def model():
    vocabulary = ByteVocabulary(("<|im_start|>", "<|im_end|>", "<tool_call>", "</tool_call>"))
    templates = {"default": CAPABLE}
    prompts = PromptBuilder(vocabulary, templates, ModelOptions(), 4096, ScriptedVision())
    return prompts, ConstraintBuilder(vocabulary, prompts.markers)


def prepare(dialect, body):
    _, fields, translate = DIALECTS[dialect]
    prompts, constraints = model()
    requests = translate(checked(fields, parse_json(json.dumps(body))))
    for request in filter(None, requests):
        prompt = prompts.build(request)
        constraints.constraint(prompt.structure)
        assert prompt.tokens


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_undamaged_body_is_accepted(dialect):
    prepare(dialect, DIALECTS[dialect][0])


@pytest.mark.parametrize("dialect", DIALECTS)
@fuzzing
@given(data=st.data())
def test_a_damaged_body_is_accepted_or_is_a_bad_request(dialect, data):
    with suppress(InvalidRequest):
        prepare(dialect, data.draw(mutated(DIALECTS[dialect][0])))
