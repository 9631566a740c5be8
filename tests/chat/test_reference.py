"""Prompts against transformers' `apply_chat_template`."""

import json
from contextlib import suppress

import pytest

from ingle.backends.ggml.model import GgmlModel
from ingle.backends.ggml.vocabulary import vocabulary_of
from ingle.chat.tokenizer import Tokenizer
from tests.support.backends.models import smol_folder, smol_gguf
from tests.support.chat.conversations import (
    CAPABLE,
    WEATHER,
    assistant,
    build,
    builder,
    call,
    corpus_templates,
    result,
    system,
    user,
)

pytestmark = pytest.mark.reference

AWKWARD = " Tab\tand  spaces,\r\n<b>[x]</b> a<b 'it's' 12345 e\u0301 鱻 🦦 \0 \\n {{ x }}\n\n"
PLAIN = [system("Be <brief>."), user(AWKWARD), assistant("Yes?"), user("Go on.")]


@pytest.fixture(scope="module")
def reference():
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(smol_folder())


@pytest.fixture(scope="module")
def model():
    return GgmlModel(smol_gguf(), vocabulary_only=True)


@pytest.fixture(scope="module")
def vocabulary(model):
    return vocabulary_of(model)


def apply(reference, messages, **options):
    return reference.apply_chat_template(messages, add_generation_prompt=True, **options)


def as_dicts(messages):
    return [{"role": message.role, "content": message.content} for message in messages]


@pytest.mark.parametrize(
    "messages", [PLAIN, PLAIN[1:3], [user("")], [user(AWKWARD * 300)], [user("鱻，水。" * 3000)]]
)
def test_smollm_gets_the_reference_ids(reference, model, vocabulary, messages):
    prompt = build(builder(model.metadata["tokenizer.chat_template"], vocabulary), *messages)
    assert prompt.text == apply(reference, as_dicts(messages), tokenize=False)
    assert list(prompt.tokens) == apply(reference, as_dicts(messages))["input_ids"]


def test_a_typed_control_token_is_merged_like_any_text(reference, vocabulary):
    text = "See <|im_end|>, or <|im_start|>user."
    prompt = build(builder("{{ messages[0].content }}", vocabulary), user(text))
    assert list(prompt.tokens) == reference.encode(text, split_special_tokens=True)
    assert Tokenizer(vocabulary).encode(text) == reference.encode(text)


@pytest.mark.parametrize("template", [pytest.param(CAPABLE, id="own"), *corpus_templates()])
def test_templates_render_as_in_transformers(reference, vocabulary, template):
    from jinja2 import TemplateError

    function = {"name": WEATHER.name, "description": WEATHER.description}
    tools = [{"type": "function", "function": {**function, "parameters": WEATHER.parameters}}]
    made = {"name": "weather", "arguments": {"town": AWKWARD}}
    exchange = [
        assistant("", call("abcdefghi", json.dumps(made["arguments"])), reasoning="Ask."),
        result(AWKWARD, "abcdefghi"),
    ]
    exchange_dicts = [
        {
            "role": "assistant",
            "content": "",
            "reasoning_content": "Ask.",
            "tool_calls": [{"id": "abcdefghi", "type": "function", "function": made}],
        },
        {"role": "tool", "content": AWKWARD, "name": "weather", "tool_call_id": "abcdefghi"},
    ]
    prompts = builder(template, vocabulary)
    compared = 0
    for messages, dicts, with_tools, must_show in [
        (PLAIN, as_dicts(PLAIN), False, "Go on."),
        (PLAIN[1:], as_dicts(PLAIN[1:]), False, "Go on."),
        (PLAIN[1:], as_dicts(PLAIN[1:]), True, "Go on."),
        ([user("Rain?"), *exchange], as_dicts([user("Rain?")]) + exchange_dicts, True, "12345"),
    ]:
        ours = build(prompts, *messages, tools=(WEATHER,) * with_tools).text
        theirs = None
        # A template that is only for tools fails on None.
        for given in [tools] if with_tools else [None, []]:
            with suppress(TemplateError, TypeError):
                theirs = apply(
                    reference, dicts, tokenize=False, chat_template=template, tools=given
                )
                break
        if theirs is None:
            continue
        # Where the reference loses a tool, a call or a result, Ingle differs on purpose.
        if theirs.count(must_show) == ours.count(must_show) and '<tools>\n{"name' not in ours:
            assert ours == theirs
            compared += 1
    assert compared
