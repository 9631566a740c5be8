import re

import pytest

from ingle.chat.template.chat_template import ChatTemplate, read_template
from ingle.errors import InvalidRequest, LoadError
from ingle.types import Message
from tests.support.chat.conversations import (
    CAPABLE,
    WEATHER,
    assistant,
    build,
    builder,
    system,
    user,
)
from tests.support.chat.vocabulary import ByteVocabulary

HI = user("Hi.")
ECHO = "{{ messages[0].content }}"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("{{ {'z': '<é>', 'a': 1} | tojson }}", '{"z": "<é>", "a": 1}'),
        ("{{ ['é', 1] | tojson(ensure_ascii=true, separators=(',', ':')) }}", '["\\u00e9",1]'),
        ("  {% if true %}\nx\n  {% endif %}\ny\n", "x\ny"),
        ("{% for n in range(9) %}{% if n == 2 %}{% break %}{% endif %}{{ n }}{% endfor %}", "01"),
        ("a{% generation %}b{% endgeneration %}c", "abc"),
        ("{{ tools }} {{ documents }} {{ add_generation_prompt }}", "None None True"),
        ("{% set queue = [] %}{% set _ = queue.append(7) %}{{ queue.pop(0) }}", "7"),
    ],
)
def test_the_language_of_templates(source, expected):
    assert ChatTemplate(source, {}).render([]) == expected


def test_a_template_knows_the_date_and_the_named_tokens():
    vocabulary = ByteVocabulary(("<s>", "</s>"), bos="<s>")
    prompts = builder("{{ bos_token }}{{ strftime_now('%Y') }}{{ eos_token }}", vocabulary)
    assert re.fullmatch(r"<s>2\d{3}</s>", build(prompts, HI).text)


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("{{ raise_exception('Not\nthis: ' + messages[0].content) }}", "Not this: a<b"),
        ("{{ messages[0].content + 1 }}", "concatenate"),
        ("{{ messages.__class__.__mro__ }}", "unsafe"),
        ("{% macro loop_on() %}{{ loop_on() }}{% endmacro %}{{ loop_on() }}", "recursion"),
    ],
)
def test_whatever_a_template_raises_is_a_fault_of_the_messages(source, reason):
    with pytest.raises(InvalidRequest, match=reason) as caught:
        build(builder(source), user("a<b"))
    assert caught.value.param == "messages"


def test_the_tool_use_template_is_for_requests_with_tools():
    prompts = builder({"default": "plain", "tool_use": CAPABLE})
    assert build(prompts, HI).text == "plain"
    assert WEATHER.description in build(prompts, HI, tools=(WEATHER,)).text


def test_the_flag_takes_text_a_file_or_the_name_of_a_template(tmp_path):
    file = tmp_path / "own.jinja"
    file.write_bytes(b"\xef\xbb\xbf{% if true %}\r\n" + ECHO.encode() + b"\r\n{% endif %}!\r\n")
    own = {"default": "plain", "rag": "grounded"}
    assert build(builder(own, chat_template=ECHO), HI).text == "Hi."
    assert build(builder(own, chat_template=str(file)), HI).text == "Hi.\n!"
    assert build(builder(own, chat_template="rag"), HI).text == "grounded"


def test_a_bad_template_stops_the_load(tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "binary").write_bytes(b"\xff{{")
    for setting, reason in [
        ("{% if %}", "not valid Jinja"),
        (str(tmp_path / "missing"), "neither a Jinja template nor a file"),
        (str(tmp_path / "empty"), "holds no Jinja"),
        (str(tmp_path / "binary"), "not UTF-8"),
    ]:
        with pytest.raises(LoadError, match=f"--chat-template.*{reason}"):
            builder(chat_template=setting)
    with pytest.raises(LoadError, match="The model's chat template"):
        builder("{% if %}")


def test_chatml_is_only_for_a_model_without_a_template():
    chatml = "<|im_start|>user\nHi.<|im_end|>\n<|im_start|>assistant\n"
    assert build(builder({}, use_default_chat_template=True), HI).text == chatml
    assert build(builder(ECHO, use_default_chat_template=True), HI).text == "Hi."


def test_a_model_without_a_template_gets_role_prefixes():
    prompt = build(builder({}), system("Be brief."), HI, assistant("Yes?"), user("Bye."))
    assert prompt.text == (
        "ASSISTANT's RULE: Be brief.\nUSER: Hi.\nASSISTANT: Yes?\nUSER: Bye.\nASSISTANT:"
    )


def test_a_role_mapping_replaces_the_prefixes_and_may_hold_markers():
    mapping = {"user": "Q: ", "assistant": "A: ", "stop": "<|im_end|>"}
    prompt = build(builder({}), system("Rule."), user("<|im_end|>"), role_mapping=mapping)
    assert prompt.text == "Rule.<|im_end|>Q: <|im_end|><|im_end|>A:"
    assert prompt.tokens.count(ByteVocabulary().eos) == 2


def test_the_system_prompt_is_for_requests_that_have_none():
    prompts = builder(ECHO, system_prompt="House rule.")
    assert build(prompts, HI).text == "House rule."
    assert build(prompts, system("Own."), HI).text == "Own."
    assert build(prompts, Message("developer", "Own."), HI).text == "Own."


def test_a_final_assistant_message_is_closed_and_a_new_turn_opens():
    text = build(builder(), HI, assistant("Well,")).text
    assert text.endswith("assistant\nWell,<|im_end|>\n<|im_start|>assistant\n")


@pytest.mark.parametrize(
    ("request_fields", "expected"),
    [
        ({}, "calm False True "),
        ({"template_arguments": {"tone": "dry"}}, "dry False True "),
        ({"reasoning_effort": "high"}, "calm True True high"),
        ({"reasoning_effort": "none"}, "calm False False low"),
        (
            {"reasoning_effort": "low", "template_arguments": {"enable_thinking": False}},
            "calm False  low",
        ),
    ],
)
def test_the_request_overrides_the_variables_of_the_settings(request_fields, expected):
    prompts = builder(
        "{{ tone }} {{ enable_thinking }} {{ thinking }} {{ reasoning_effort }}",
        chat_template_args={"tone": "calm", "enable_thinking": False, "thinking": True},
    )
    assert build(prompts, HI, **request_fields).text == expected


@pytest.mark.parametrize("name", ["messages", "tools"])
def test_variables_cannot_replace_the_conversation(name):
    with pytest.raises(InvalidRequest, match=name) as caught:
        build(builder(), HI, template_arguments={name: []})
    assert caught.value.param == "chat_template_kwargs"
    with pytest.raises(LoadError, match=name):
        builder(chat_template_args={name: []})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_template_saved_on_windows_reads_as_a_clean_one(tmp_path, encoding):
    (tmp_path / "t.jinja").write_bytes("é\r\n{{ messages }}".encode(encoding))
    assert read_template(str(tmp_path / "t.jinja")) == "é\n{{ messages }}"
