"""Formats that no table lists, from made-up templates. `formats/test_templates.py` has the rest."""

import logging

import pytest

from ingle.chat.constraints.builder import ConstraintBuilder
from ingle.chat.output.reply import ReplyDecoder
from ingle.chat.template.chat_template import CHATML
from ingle.types import Chat, Reasoning, Request, Text, Timings
from tests.support.chat.constrained import accepts, parse_at_every_split, tokens_of
from tests.support.chat.conversations import WEATHER, assistant, build, builder, call, result, user
from tests.support.chat.templates import OWN, formats_of, own
from tests.support.chat.vocabulary import CHATML_MARKERS, ByteVocabulary

ELY = ("weather", {"town": "Ely"})


def teaching(lesson):
    return (
        "{% if tools %}{{ tools | tojson }}{% raw %}" + lesson + "{% endraw %}{% endif %}" + CHATML
    )


@pytest.mark.parametrize(
    ("lesson", "written"),
    [
        (
            'Use <do></do>: <do>\n{"name": <a-name>, "arguments": <an-object>}\n</do> like so.',
            '<do>\n{"name": "weather", "arguments": {"town": "Ely"}}\n</do>',
        ),
        (
            '<|acts|>[{"tool_name": "<name>", "params": {...}}, ...]<|/acts|>',
            '<|acts|>[{"tool_name": "weather", "params": {"town": "Ely"}}]<|/acts|>',
        ),
        (
            'Say [RUN]{"name": NAME, "args": ARGUMENTS}\n',
            '[RUN]{"name": "weather", "args": {"town": "Ely"}}',
        ),
    ],
)
def test_a_format_that_a_template_teaches_is_learnt(lesson, written):
    messages = user("Rain?"), assistant("", call()), result("Drizzle.")
    prompt = build(builder(teaching(lesson)), *messages, tools=(WEATHER,))
    assert lesson in prompt.text
    assert "You can call" not in prompt.text
    assert f"assistant\n{written}<|im_end|>" in prompt.text
    assert parse_at_every_split(prompt.structure, f"So. {written}") == ("", "So.", [ELY])


@pytest.mark.parametrize(
    "source",
    [
        teaching('Reply with {"name": NAME, "arguments": ARGUMENTS}'),
        own("'<do>' ~ json ~ ' for ' ~ name"),
        own("'<do>' ~ name ~ pairs(c) ~ '</do>'", pair="'<k ' ~ k ~ '>' ~ v | e ~ '</k>'"),
        own("'<|im_start|>' ~ name ~ json"),
    ],
    ids=["no marker", "name last", "escaped values", "a marker of turns"],
)
def test_a_format_that_could_be_misread_is_not_learnt(source):
    assert formats_of(source)[0].name == "generic"


def test_in_json_the_name_is_asked_for_first():
    source = own("'<do>' ~ c | tojson(sort_keys=true) ~ '</do>'", between="\n")
    written = '<do>{"name": "weather", "arguments": {"town": "Ely"}}</do>'
    assert formats_of(source)[0].write([ELY, ELY]) == f"{written}\n{written}"


def test_an_end_token_is_no_part_of_a_call():
    source = own("'<do>' ~ c | tojson ~ '</do>'", end="<|eom_id|>")
    assert formats_of(source)[0].write([ELY]).endswith("}}</do>")


def test_the_settings_variables_may_choose_the_format():
    source = own("'<' ~ tag | default('do') ~ '>' ~ c | tojson")
    prompts = builder(source, chat_template_args={"tag": "act"})
    assert build(prompts, user("a"), tools=(WEATHER,)).structure.calls.call.startswith("<act>")


def test_markers_that_a_template_puts_together_cannot_be_typed():
    vocabulary = ByteVocabulary(added=("<do:v2>",))
    prompts = builder(own("'<do' ~ ':v2>' ~ c | tojson"), vocabulary)
    prompt = build(prompts, user("<do:v2>"), assistant("", call()), result("r"), tools=(WEATHER,))
    assert prompt.tokens.count(vocabulary.token("<do:v2>")) == 1


def test_without_a_format_a_model_with_tokens_for_hermes_calls_is_asked_for_those():
    prompts = builder(CHATML, ByteVocabulary(added=("<tool_call>", "</tool_call>")))
    prompt = build(prompts, user("a"), tools=(WEATHER,))
    assert prompt.structure.calls.name == "Hermes"
    assert '<tool_call>\n{"name": "function_name"' in prompt.text


def thinking(answer, opening=""):
    """`answer` prints an assistant's message `m`."""
    return (
        "{% for m in messages %}<|im_start|>{{ m.role }}\n"
        f"{{{{ {answer} if m.role == 'assistant' else m.content }}}}<|im_end|>{{% endfor %}}"
        f"{{{{ '<|im_start|>assistant\n' ~ {opening!r} if add_generation_prompt }}}}"
    )


MESSAGES = "('<|muse|>' ~ m.reasoning ~ '<|next|>' if m.reasoning else '') ~ '<|say|>' ~ m.content"


@pytest.mark.parametrize(
    ("source", "reply"),
    [
        (thinking("'[MUSE]' ~ m.reasoning ~ '[DONE]' ~ m.content"), "[MUSE]Hm.[DONE]So."),
        (thinking("m.content", "<deep_thought>\n"), "Hm.</deep_thought>\n\nSo."),
        (thinking("m.content.split('</x:think>')[-1]"), "<x:think>Hm.</x:think>So."),
        (thinking(MESSAGES + " ~ '<|said|>'"), "<|muse|>Hm.<|next|><|say|>So.<|said|>"),
    ],
    ids=["printed", "opened", "taken out", "messages"],
)
def test_the_markers_of_a_thought_are_learnt(source, reply):
    controls = ("<|muse|>", "<|next|>", "<|say|>", "<|said|>")
    vocabulary = ByteVocabulary((*CHATML_MARKERS, *controls))
    prompts = builder(source, vocabulary)
    assert replied(prompts, vocabulary, reply) == ("Hm.", "So.")

    structure = build(prompts, user("a"), tools=(WEATHER,)).structure
    with_call = reply.removesuffix("<|said|>") + structure.calls.write([ELY])
    for text in (reply, with_call):
        assert accepts(
            ConstraintBuilder(vocabulary, prompts.markers).constraint(structure), vocabulary, text
        )
    assert parse_at_every_split(structure, with_call) == ("Hm.", "So.", [ELY])


def replied(prompts, vocabulary, text):
    """(thought, answer) of a reply that no grammar holds."""
    request = Request(Chat((user("a"),)))
    reply = ReplyDecoder(vocabulary, prompts.build(request), request, 0)
    events = [event for token in tokens_of(vocabulary, text) for event in reply.add(token, None)]
    events += reply.finish("stop", Timings())
    return tuple("".join(e.text for e in events if type(e) is kind) for kind in (Reasoning, Text))


def test_the_words_between_kimi_k3s_markers_are_no_part_of_the_answer():
    vocabulary = ByteVocabulary(("<|open|>", "<|close|>", "<|sep|>", "<|end_of_msg|>"))
    prompts = builder("{# open_tag('think') #}<|open|>think<|sep|>", vocabulary)
    answer = "<|open|>response<|sep|>So.<|close|>response<|sep|><|close|>message<|sep|>"
    assert replied(prompts, vocabulary, f"Hm.<|close|>think<|sep|>{answer}") == ("Hm.", "So.")


def test_the_log_names_the_formats(caplog):
    caplog.set_level(logging.INFO)
    builder(OWN["Mistral"] + "{# </think> #}")
    builder(CHATML)
    assert caplog.messages == [
        """Tool calls: Mistral format, '[TOOL_CALLS]NAME[ARGS]{}'. """
        "Reasoning: learnt format, '<think>...</think>'.",
        """Tool calls: generic format, '<tool_call>[{"name": "NAME", "arguments": {}}]"""
        "</tool_call>', "
        "as the template has none that Ingle can read. Reasoning: no format.",
    ]


@pytest.mark.parametrize("options", [{}, {"use_default_chat_template": True}])
def test_a_model_without_a_template_gets_a_warning_unless_one_was_chosen(options, caplog):
    builder({}, **options)
    warnings = [record.message for record in caplog.records if record.levelname == "WARNING"]
    assert ["no chat template" in text for text in warnings] == ([] if options else [True])
