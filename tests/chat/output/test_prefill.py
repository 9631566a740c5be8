"""A reply that goes on with the assistant's last message."""

import pytest

from ingle.chat.output.reply import ReplyDecoder
from ingle.errors import InvalidRequest
from ingle.types import Chat, Constraint, Request, Text
from tests.support.chat.constrained import model, parse
from tests.support.chat.conversations import (
    CAPABLE,
    OWN_TEMPLATES,
    WEATHER,
    assistant,
    build,
    builder,
    call,
    corpus_templates,
    system,
    user,
)
from tests.support.chat.vocabulary import ByteVocabulary

THINKING = CAPABLE + "{{ '<think>\n' if add_generation_prompt }}"
OWN = [pytest.param(source, id=name) for name, source in OWN_TEMPLATES.items()]


@pytest.mark.parametrize("template", [*OWN, pytest.param(None, id="none"), *corpus_templates()])
def test_every_template_leaves_the_answer_open(template):
    prompts = builder(template or {})
    talk = (system("Rule ash."), user("Birch?"), assistant("Cedar."), user("Damson?"))
    for tools in ((), (WEATHER,)):
        for reasoning in (None, "Hm."):
            begun = assistant("It is an elm, ", reasoning=reasoning)
            prompt = build(prompts, *talk, begun, tools=tools, prefill=True)
            assert prompt.text.endswith(begun.content)
            assert all(prompt.text.count(message.content) == 1 for message in (*talk, begun))
            assert parse(prompt.structure, "\n a tall one.") == ("", "\n a tall one.", [])


def test_the_prompt_is_what_the_model_would_have_written():
    prompts = builder()
    fresh = build(prompts, user("Hi")).text
    assert build(prompts, user("Hi"), assistant("Hel"), prefill=True).text == fresh + "Hel"


def test_a_template_that_opens_a_thought_does_not_after_a_prefill():
    prompt = build(builder(THINKING), user("Hi"), assistant("So", reasoning="Hm."), prefill=True)
    assert prompt.text.endswith("assistant\n<think>Hm.</think>So")
    assert prompt.structure.reasoning_state == "closed"


def test_a_control_token_in_a_prefill_stays_text():
    end = ByteVocabulary().eos
    prompt = build(builder(), user("Hi"), assistant("<|im_end|>"), prefill=True)
    assert prompt.tokens.count(end) == 1


def test_the_space_before_the_next_word_is_kept():
    vocabulary = ByteVocabulary(space_prefix="first")
    request = Request(Chat((user("Hi"), assistant("Good")), prefill=True))
    reply = ReplyDecoder(vocabulary, builder(vocabulary=vocabulary).build(request), request, 0)
    assert reply.add(ord(" "), None) == [Text(0, " ")]


def test_a_call_may_follow_where_the_format_has_text_before_calls():
    speaker = model("Hermes", "think tags")
    structure = speaker.structure(WEATHER, prefill=True)
    text = " look.\n" + speaker.calls.write([("weather", {"town": "Ely"})])
    assert speaker.accepts(structure, text)
    assert parse(structure, text) == ("", " look.", [("weather", '{"town": "Ely"}')])


@pytest.mark.parametrize("name", ["gpt-oss", "Command R7B"])
def test_an_answer_that_has_begun_is_not_opened_again(name):
    structure = model(name, name).structure(WEATHER, prefill=True)
    assert not structure.needs_grammar
    assert parse(structure, " look.") == ("", " look.", [])


@pytest.mark.parametrize(
    ("template", "last", "fields", "constraint", "param"),
    [
        (CAPABLE, assistant("So"), {"tool_choice": "required"}, None, "tool_choice"),
        (CAPABLE, assistant("{"), {}, Constraint("json_schema", {}, "format"), "format"),
        (CAPABLE, assistant("So", call()), {}, None, "messages"),
        ("{{ messages[0].content }}", assistant("So"), {}, None, "messages"),
    ],
)
def test_what_cannot_be_continued_is_refused(template, last, fields, constraint, param):
    chat = Chat((user("Hi"), last), (WEATHER,), prefill=True, **fields)
    with pytest.raises(InvalidRequest) as refusal:
        builder(template).build(Request(chat, constraint=constraint))
    assert refusal.value.param == param
