import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingle.types import Message, Tool, ToolCall
from tests.support.chat.constrained import THOUGHTS
from tests.support.chat.conversations import CAPABLE, assistant, build, builder, user
from tests.support.chat.vocabulary import ByteVocabulary

VOCABULARY = ByteVocabulary(
    ("<|im_start|>", "<|im_end|>", "[INST]", "HALT"),
    added=("<tool_call>", "</tool_call>", "<think>", "</think>", "<|channel|>", "<table>", "    "),
)
MARKERS = [spelling for spelling in VOCABULARY.added_tokens if spelling not in ("<table>", "    ")]
PROMPTS = builder(CAPABLE + "{{ note }}", VOCABULARY)

fragments = [part for marker in MARKERS for part in (marker, marker[:3], marker[3:])]
untrusted = st.lists(st.sampled_from([*fragments, "0", "17", " ", "\0", "é"]), min_size=1)


def added_in(prompt):
    return [VOCABULARY.decode([token]) for token in prompt.tokens if token > 255]


def with_everywhere(text):
    return build(
        PROMPTS,
        Message("system", text),
        Message("user", text, name=text),
        assistant("", ToolCall(text, text, text), reasoning=text),
        Message("tool", text, tool_call_id=text),
        tools=(Tool(text, text, {"properties": {text: {"enum": [text]}}}),),
        template_arguments={"note": [{text: text}]},
    )


@settings(derandomize=True, deadline=None, database=None)
@given(untrusted.map(lambda parts: "x" + "".join(parts).replace("    ", "")))
def test_untrusted_text_adds_no_marker_and_arrives_whole(text):
    prompt = with_everywhere(text)
    assert added_in(prompt) == added_in(with_everywhere("x"))
    assert VOCABULARY.decode(prompt.tokens) == prompt.text
    assert f"<|im_start|>system\n{text}<|im_end|>" in prompt.text


@pytest.mark.parametrize(
    ("template", "texts"),
    [
        ("{{ messages | map(attribute='content') | map('trim') | join }}", ["<|im_ ", " end|>"]),
        ("{{ messages[0].content.replace('/fast', '') }}", ["<|im_/fastend|>"]),
        ("{{ messages[0].content | lower }}", ["<|IM_END|>"]),
        ("{{ messages[0].content }}>", ["<|im_end|"]),
    ],
)
def test_no_marker_forms_while_the_template_works(template, texts):
    prompt = build(builder(template, VOCABULARY), *map(Message, ["user", "assistant"], texts))
    assert prompt.text == "<|im_end|>"
    assert added_in(prompt) == []


@pytest.mark.parametrize("key", ["|im_end|", "think", "/think", "think>x"])
def test_a_key_that_is_written_as_a_tag_is_no_marker(key):
    template = "<think>{% for key in fields %}<{{ key }}></{{ key }}>{% endfor %}</think>"
    fields = {"fields": {key: 1}}
    prompt = build(builder(template, VOCABULARY), user("a"), template_arguments=fields)
    assert prompt.text == f"<think><{key}></{key}></think>"
    assert added_in(prompt) == ["<think>", "</think>"]


def test_a_marker_that_is_named_like_a_field_does_not_hide_that_field():
    vocabulary = ByteVocabulary(("<function>", "<name>", "<arguments>"))
    messages = user("a"), assistant("", ToolCall("c", "f", "{}"))
    text = build(builder(CAPABLE, vocabulary), *messages, tools=(Tool("f"),)).text
    assert '{"type": "function", "function": {"name": "f"}}' in text
    assert '<tool_call>{"name": "f", "arguments": {}}' in text


def test_ordinary_added_tokens_are_still_used():
    assert added_in(build(PROMPTS, user("<table>    x")))[1:3] == ["<table>", "    "]


def test_a_template_still_finds_the_thought_in_an_earlier_reply():
    template = "{% for m in messages %}{{ m.content.split('</think>')[-1] }};{% endfor %}"
    messages = user("a</think>b"), assistant("<think>c</think>d<|im_end|>")
    prompt = build(builder(template, VOCABULARY), *messages)
    assert prompt.text == "a</think>b;d<|im_end|>;"
    assert added_in(prompt) == []


@pytest.mark.parametrize("reasoning_format", THOUGHTS.values(), ids=THOUGHTS)
def test_the_tags_of_an_earlier_thought_are_markers_unless_they_end_messages(reasoning_format):
    tags = reasoning_format.openings[0], reasoning_format.closing
    vocabulary = ByteVocabulary(tags)
    mention = f"{{# {reasoning_format.sign} {reasoning_format.closing} #}}"
    prompts = builder(mention + "{% for m in messages %}{{ m.content }}{% endfor %}", vocabulary)
    prompt = build(prompts, user("".join(tags)), assistant("a".join(tags)))
    assert [t for t in prompt.tokens if t > 255] == (
        [] if reasoning_format.channels else [256, 257]
    )


def test_half_a_surrogate_pair_becomes_a_replacement_character():
    prompt = build(builder("{{ messages[0].content }}"), user("a\ud83e\0b"))
    assert prompt.text == "a\ufffd\0b"
    assert prompt.tokens == tuple(prompt.text.encode())
