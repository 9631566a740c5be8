"""An answer that is sent back must give the tokens that the model wrote, or the cache misses."""

import pytest

from ingle.chat.output.reply import ReplyDecoder
from ingle.chat.template.chat_template import CHATML
from ingle.types import Chat, Request
from tests.support.chat.conversations import assistant, build, builder, user
from tests.support.chat.vocabulary import ByteVocabulary

AFTER_A_COLON = (
    "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}"
    "{{ 'assistant:' if add_generation_prompt }}"
)


def answer(prompts, written, *messages, **chat):
    request = Request(Chat(messages, **chat))
    reply = ReplyDecoder(ByteVocabulary(), prompts.build(request), request, 0)
    return "".join(event.text for token in written for event in reply.add(token, None))


@pytest.mark.parametrize(
    ("template", "text"),
    [(AFTER_A_COLON, "Green."), ({}, "Green."), (CHATML, " Green.")],
    ids=["as SmolVLM's", "none", "ChatML"],
)
def test_the_templates_own_space_is_no_part_of_the_answer(template, text):
    prompts, question = builder(template), user("Colour?")
    assert answer(prompts, b" Green.", question) == text
    computed = (*build(prompts, question).tokens, *b" Green.")
    following = build(prompts, question, assistant(text), user("Shape?")).tokens
    assert following[: len(computed)] == computed


def test_an_answer_that_goes_on_keeps_its_space():
    talk = user("Colour?"), assistant("Dark")
    assert answer(builder(AFTER_A_COLON), b" green", *talk, prefill=True) == " green"
