import functools
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingle.errors import InvalidRequest
from ingle.types import Message, Tool
from tests.support.chat.constrained import corpus
from tests.support.chat.conversations import (
    CAPABLE,
    FORGETFUL,
    OWN_TEMPLATES,
    STRICT,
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
from tests.support.chat.templates import OWN
from tests.support.chat.vocabulary import ByteVocabulary

every_template = pytest.mark.parametrize(
    "template",
    [*(pytest.param(text, id=name) for name, text in OWN_TEMPLATES.items()), *corpus_templates()],
)
prompts_for = functools.cache(builder)


def text_of(template, *messages, **chat):
    return build(prompts_for(template), *messages, **chat).text


def written(kinds):
    """A conversation of any shape, and the words in it that must reach the model."""
    messages, words = [], []
    for place, kind in enumerate(kinds):
        word = f"word{place}x"
        if kind in ("system", "developer", "user", "assistant", "tool"):
            messages.append(Message(kind, word))
            words.append(word)
        elif kind == "silence":
            messages.append(assistant())
        elif kind == "unanswered":
            messages.append(assistant("", call(word, f'{{"town": "{word}"}}')))
            words.append(word)
        else:
            ids = [f"call_{place}_{n}" for n in range(2 if kind == "two calls" else 1)]
            calls = [call(id, f'{{"town": "{word}{n}a"}}') for n, id in enumerate(ids)]
            messages.append(assistant(f"{word}said", *calls, reasoning="Hm."))
            messages += [result(f"{word}{n}r", id) for n, id in enumerate(ids)]
            words += [f"{word}said"] + [
                f"{word}{n}{part}" for n in range(len(ids)) for part in "ar"
            ]
    return messages, words


ROLES = ["system", "developer", "user", "assistant", "tool"]
KINDS = [*ROLES, "silence", "unanswered", "one call", "two calls"]


@every_template
@settings(derandomize=True, deadline=None, max_examples=30, database=None)
@given(kinds=st.lists(st.sampled_from(KINDS), min_size=1, max_size=7), with_tools=st.booleans())
def test_any_conversation_renders_and_loses_nothing(template, kinds, with_tools):
    messages, words = written(kinds)
    text = text_of(template, *messages, tools=(WEATHER,) * with_tools)
    assert [word for word in words if word not in text] == []


@every_template
def test_late_system_messages_stay_in_place(template):
    words = ["alder", "beech", "cherry", "dogwood", "elder"]
    roles = ["system", "user", "assistant", "system", "user"]
    text = text_of(template, *map(Message, roles, words))
    assert sorted(words[1:], key=text.index) == words[1:]


@every_template
def test_a_developer_is_the_system(template):
    expected = text_of(template, system("Be brief."), user("Hi."))
    assert text_of(template, Message("developer", "Be brief."), user("Hi.")) == expected


@every_template
@pytest.mark.parametrize(
    "arguments", ["", "null", "[]", '{"town": "El', "[1]", "9" * 5000], ids=len
)
def test_any_arguments_render(template, arguments):
    messages = user("Rain?"), assistant("", call(arguments=arguments)), result("Drizzle.")
    text = text_of(template, *messages, tools=(WEATHER,))
    assert "Drizzle." in text
    assert not re.search(r"(?<!= )None", text.partition("Rain?")[2].partition("Drizzle.")[0])


@every_template
def test_tools_without_descriptions_render(template):
    schema = {"type": "object", "properties": {"a": {"type": "integer"}, "b": {}}}
    assert "Hi." in text_of(template, user("Hi."), tools=(Tool("wait"), Tool("add", None, schema)))


@pytest.mark.parametrize(
    ("messages", "expected"),
    [
        ([system("s"), user("a"), user("b")], "(user s\n\na\n\nb)"),
        ([assistant("a"), user("b")], "(user )(assistant a)(user b)"),
        ([user("a"), assistant(), user("b")], "(user a)(assistant ...)(user b)"),
        ([user("a"), assistant("b"), system("s"), user("c")], "(user a)(assistant b)(user s\n\nc)"),
        ([result("r")], "(user A function returned:\nr)"),
        (
            [
                user("a"),
                assistant("", call("first0001", "{}"), call("second002", '{"n": 2}')),
                result("two", "second002"),
                result("one", "first0001"),
                user("b"),
            ],
            "(user a)(call first0001 {})(result first0001 one)"
            '(call second002 {"n": 2})(result second002 two)(assistant ...)(user b)',
        ),
    ],
)
def test_what_a_strict_template_is_given(messages, expected):
    assert text_of(STRICT, *messages) == expected


@pytest.mark.parametrize("answered_as", ["call_ABC-123", None])
def test_a_call_and_its_result_get_the_same_short_id(answered_as):
    text = text_of(STRICT, user("a"), assistant("", call("call_ABC-123")), result("r", answered_as))
    assert re.search(r"\(call ([a-z0-9]{9}) .*\(result \1 r\)", text)


def test_tool_use_is_written_out_for_a_template_that_drops_it():
    messages = system("s"), system("t"), user("a"), assistant("b", call()), result("r")
    assert text_of(FORGETFUL, *messages) == (
        "s\n\nt(user a)(assistant b\n<tool_call>"
        '[{"name": "weather", "arguments": {"town": "Ely"}}]</tool_call>)'
        "(user The function weather returned:\nr)"
    )


def test_a_capable_template_gets_the_conversation_as_it_is():
    text = text_of(CAPABLE, assistant("a"), user("b"), user("c"), system("d"), assistant())
    assert re.findall(r"\|>(\w+)\n(\w*)<", text) == [
        ("assistant", "a"),
        ("user", "b"),
        ("user", "c"),
        ("system", "d"),
        ("assistant", ""),
    ]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [("", "{}"), ("null", "{}"), ("[]", "{}"), ('{"a": ', '{"arguments": "{\\"a\\": "}')],
)
def test_arguments_are_always_a_mapping(arguments, expected):
    text = text_of(CAPABLE, user("a"), assistant("", call(arguments=arguments)))
    assert f'"weather", "arguments": {expected}}}</tool_call>' in text


@pytest.mark.parametrize("printed", ["'=' + c.function.arguments", "'=' ~ c.function.arguments"])
def test_a_template_that_expects_text_gets_arguments_as_json(printed):
    template = f"{{% for m in messages %}}{{% for c in m.tool_calls %}}{{{{ {printed} }}}}"
    template += "{% endfor %}{{ m.content }}{% endfor %}"
    assert text_of(template, user("a"), assistant("", call())) == 'a={"town": "Ely"}'


def test_arguments_nested_too_deeply_are_refused():
    arguments = '{"a":' * 700 + "1" + "}" * 700
    with pytest.raises(InvalidRequest, match="nested too deeply"):
        text_of(CAPABLE, user("a"), assistant("", call(arguments=arguments)))


TASK = (
    "{% set ns = namespace(last=0) %}{% for m in messages %}"
    "{% if m.role == 'user' %}{% set ns.last = loop.index %}{% endif %}{% endfor %}"
    "{% for m in messages %}"
    "{{ raise_exception('Too late.') if m.role == 'system' and not loop.first }}"
    "({{ m.role }} {{ m.reasoning_content if loop.index > ns.last }}{{ m.content }}"
    "{% for c in m.tool_calls %}<do>{{ c.function | tojson }}</do>{% endfor %})"
    "{% endfor %}"
)
"""Like Qwen3.5's, it takes no late system message, and drops the thoughts before a user's."""


@pytest.mark.parametrize(
    ("template", "ending"),
    [(TASK, "(tool r\n\ns)"), (TASK.replace("ns.last }}", "0 }}"), "(tool r)(user s)")],
    ids=["drops thoughts", "keeps them"],
)
def test_a_system_message_after_a_result_keeps_the_thoughts_of_the_task(template, ending):
    messages = user("a"), assistant("", call(), reasoning="Hm."), result("r"), system("s")
    text = text_of(template, *messages, tools=(WEATHER,))
    assert "(assistant Hm.<do>" in text
    assert text.endswith(ending)


def test_a_template_that_lists_the_tools_in_each_system_message_gets_only_one():
    template = OWN["Hermes"].replace("{{ tools | tojson }}", "")
    template = template.replace(
        "{{ m.content }}", "{{ m.content }}{{ tools if m.role == 'system' }}"
    )
    template += "{{ tools if messages[0].role != 'system' }}"
    messages = system("s"), system("t"), user("a"), system("u")
    assert text_of(template, *messages, tools=(WEATHER,)).count(WEATHER.description) == 1


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Hermes", "assistant\nLook <tool_call>.<tool_call>\n{"),
        (
            "gpt-oss",
            "commentary<|message|>Look <tool_call>.<|end|><|start|>assistant to=functions.we",
        ),
        ("Llama 3", "assistant\nLook <tool_call>.<|im_end|><|im_start|>assistant\n{"),
    ],
)
def test_text_before_a_call_is_kept_where_a_template_drops_it(name, expected):
    template = OWN[name].replace("{{ m.content }}", "{{ m.content if not m.tool_calls }}")
    vocabulary = ByteVocabulary(("<|im_start|>", "<|im_end|>", "<tool_call>"))
    messages = user("a"), assistant("Look <tool_call>.", call()), result("r")
    prompt = build(builder(template, vocabulary), *messages, tools=(WEATHER,))
    assert expected in prompt.text
    assert prompt.tokens.count(vocabulary.token("<tool_call>")) == (name == "Hermes")
    assert not re.search(r"\d", prompt.text)


@pytest.mark.parametrize(
    "said",
    [[assistant("Look.", call())], [assistant("Look."), assistant("", call())]],
    ids=["one message", "two"],
)
def test_gemma_4_has_text_before_its_call_and_goes_on_after_the_result(said):
    source = (corpus("chat-templates") / "google-gemma-4-31B-it.jinja").read_text(encoding="utf-8")
    assert text_of(source, user("a"), *said, result("r"), system("s"), tools=(WEATHER,)).endswith(
        '<|turn>model\nLook.<|tool_call>call:weather{town:<|"|>Ely<|"|>}<tool_call|>'
        '<|tool_response>response:weather{value:<|"|>r\n\ns<|"|>}<tool_response|>'
    )


def test_gemma_4_ends_its_turn_before_a_user_speaks_after_a_result():
    source = (corpus("chat-templates") / "google-gemma-4-31B-it.jinja").read_text(encoding="utf-8")
    said = user("a"), assistant("", call()), result("r"), user("Stop.")
    text = text_of(source, *said, tools=(WEATHER,))
    assert "<tool_response|>...<turn|>\n<|turn>user\nStop.<turn|>\n<|turn>model\n" in text
