"""Short ways to write conversations, and templates to put them through."""

import os
from pathlib import Path

import pytest

from ingle.chat.prompt import PromptBuilder
from ingle.chat.template.chat_template import CHATML
from ingle.settings import ModelOptions
from ingle.types import Chat, Message, Request, Tool, ToolCall
from tests.support.chat.vocabulary import ByteVocabulary

STRICT = (
    "{% set ns = namespace(turn=0) %}"
    "{% for m in messages %}"
    "{% if m.role == 'system' %}{{ raise_exception('No system role.') }}"
    "{% elif m.role == 'tool' %}"
    "{% if m.tool_call_id | length != 9 %}{{ raise_exception('Bad id.') }}{% endif %}"
    "(result {{ m.tool_call_id }} {{ m.content }})"
    "{% elif m.tool_calls %}"
    "{% if m.tool_calls | length > 1 %}{{ raise_exception('One call at a time.') }}{% endif %}"
    "(call {{ m.tool_calls[0].id }} {{ m.tool_calls[0].function.arguments | tojson }})"
    "{% else %}"
    "{% if (m.role == 'user') != (ns.turn is even) %}{{ raise_exception('Alternate.') }}{% endif %}"
    "{% if m.role != 'user' and not m.content %}{{ raise_exception('Say something.') }}{% endif %}"
    "{% set ns.turn = ns.turn + 1 %}({{ m.role }} {{ m.content }})"
    "{% endif %}"
    "{% endfor %}"
)
"""Refuses whatever any published template refuses."""

FORGETFUL = (
    "{% for m in messages if m.role == 'system' %}{{ m.content if loop.last }}{% endfor %}"
    "{% for m in messages if m.role in ('user', 'assistant') %}({{ m.role }} {{ m.content }})"
    "{% endfor %}"
)
"""Moves the last system message to the top, and silently drops the others and all tool use."""

CAPABLE = (
    "{% for tool in tools or [] %}{{ tool | tojson }}\n{% endfor %}"
    "{% for m in messages %}"
    "<|im_start|>{{ m.role }}{{ ' ' + m.name if m.name }}\n"
    "{{ '<think>' + m.reasoning_content + '</think>' if m.reasoning_content }}{{ m.content }}"
    "{% for call in m.tool_calls %}<tool_call>{{ call.function | tojson }}</tool_call>{% endfor %}"
    "<|im_end|>\n"
    "{% endfor %}"
    "<|im_start|>assistant\n"
)

OWN_TEMPLATES = {"strict": STRICT, "forgetful": FORGETFUL, "capable": CAPABLE, "chatml": CHATML}

WEATHER = Tool(
    "weather",
    "Tells the weather.",
    {
        "type": "object",
        "properties": {"town": {"type": "string", "description": "Where."}},
        "required": ["town"],
    },
)


def corpus_templates():
    """Parameters for the published templates, or one that skips."""
    corpus = os.environ.get("INGLE_TEST_CORPUS")
    if not corpus:
        return [pytest.param("", marks=pytest.mark.skip("INGLE_TEST_CORPUS is not set"))]
    files = sorted(Path(corpus, "chat-templates").glob("*.jinja"))
    return [pytest.param(file.read_text(encoding="utf-8"), id=file.stem) for file in files]


def system(text):
    return Message("system", text)


def user(text):
    return Message("user", text)


def assistant(text="", *calls, reasoning=None):
    return Message("assistant", text, reasoning=reasoning, tool_calls=calls)


def call(id="c1", arguments='{"town": "Ely"}'):
    return ToolCall(id, "weather", arguments)


def result(text, id="c1"):
    return Message("tool", text, tool_call_id=id)


def builder(
    template=CHATML, vocabulary=None, context=100_000, vision=None, image_bytes=2**28, **options
):
    templates = {"default": template} if isinstance(template, str) else template
    vocabulary = vocabulary or ByteVocabulary()
    return PromptBuilder(
        vocabulary, templates, ModelOptions(**options), context, vision, image_bytes
    )


def build(prompts, *messages, max_tokens=None, **chat):
    return prompts.build(Request(Chat(messages, **chat), max_tokens=max_tokens))
