"""Each template is recognised, and what it prints as a call is accepted and read back."""

import json
import re
from dataclasses import replace

import pytest

from ingle.chat.constraints.builder import ConstraintBuilder
from ingle.chat.formats.calls import CallFormat
from ingle.chat.formats.table import CALL_FORMATS, GENERIC, HERMES
from ingle.chat.template import recognition
from ingle.chat.template.abilities import probe
from ingle.chat.template.chat_template import CHATML, ChatTemplate
from ingle.chat.template.trial import TOOL, Trial
from ingle.types import Tool, ToolCall
from tests.support.chat.constrained import accepts, corpus, parse_at_every_split, tags_in
from tests.support.chat.conversations import (
    WEATHER,
    assistant,
    build,
    builder,
    call,
    result,
    system,
    user,
)
from tests.support.chat.templates import END_MARKERS, OWN, formats_of, llama_cpp_template, own
from tests.support.chat.vocabulary import ByteVocabulary

ARGUMENTS = {
    "blank": "",
    "code": '  if a < b && c["k"] == \'}\':\n\tprint("\\n", 🦦)\n\n',
    "count": -12,
    "digits": "007",
    "exact": True,
    "nested": {"items": [1.5, "]}, ", False, [], {}], "none": None},
    "nothing": None,
    "quoted": '{"name": "x"} </tool_call> [TOOL_CALLS] null',
}
TYPES = ["string", "string", "integer", "string", "boolean", "object", "null", "string"]
PROPERTIES = {name: {"type": kind} for name, kind in zip(ARGUMENTS, TYPES, strict=True)}
TOOLS = (
    Tool("run.code", "Runs it.", {"type": "object", "properties": PROPERTIES}, strict=True),
    Tool("wait", "Waits."),
)
NO_EMPTIES = {"items": [1.5, "]}, ", False, {"k": ["v"]}]}
END_OF_TURN = re.compile("|".join([*map(re.escape, END_MARKERS), r"<\|end\|>|\Z"]))

# The format of calls and the end of a thought, by a part of the published template's name.
PUBLISHED = {
    "command-r-plus": ("generic", None),
    "command-r7b": ("Command R7B", "<|END_THINKING|>"),
    "GLM-4.6": ("learnt", "</think>"),
    "GLM-4.7": ("learnt", "</think>"),
    "SmolLM3": ("generic", "</think>"),
    "Kimi-K2-Instruct": ("learnt", None),
    "Kimi-K2-Thinking": ("learnt", "</think>"),
    "moonshotai-Kimi-K2": ("learnt", None),
    "LFM2-8B": ("LFM2", None),
    "LFM2.5": ("LFM2", "</think>"),
    "Mistral-Small": ("Mistral", None),
    "Ministral": ("Mistral", "[/THINK]"),
    "Devstral": ("Mistral", None),
    "Mistral-Nemo": ("Mistral list", None),
    "Hermes-3": ("Hermes", None),
    "QwQ": ("Hermes", "</think>"),
    "Qwen2.5": ("Hermes", None),
    "Qwen3-0.6B": ("Hermes", "</think>"),
    "Qwen3-Coder": ("Qwen XML", None),
    "Qwen3.5": ("Qwen XML", "</think>"),
    "R1-Distill-Llama": ("DeepSeek V3", "</think>"),
    "R1-Distill-Qwen": ("DeepSeek V3", "</think>"),
    "DeepSeek-V3.1": ("learnt", "</think>"),
    "DeepSeek-V3.2": ("DeepSeek V3.2", "</think>"),
    "DeepSeek-V4": ("DeepSeek V4", "</think>"),
    "gemma-2": ("generic", None),
    "gemma-4-31B-it.": ("Gemma 4", "<channel|>"),
    "gemma-4-31B-it-interleaved": ("Gemma 4", "<channel|>"),
    "granite-3.3": ("Granite 3", "</think>"),
    "Llama-3.1-8B-Instruct": ("Llama 3", None),
    "Llama-3.2": ("Llama 3", None),
    "Llama-3.3": ("Llama 3", None),
    "Phi-3.5": ("generic", None),
    "gpt-oss": ("gpt-oss", "<|end|><|start|>assistant"),
}
IN_LLAMA_CPP = {
    "Apertus": ("learnt", None),
    "Apriel-1.6": ("learnt", None),
    "Seed-OSS": ("learnt", "</seed:think>"),
    "GigaChat3.1": ("learnt", None),
    "K2-Horizon": ("learnt", "</ifm|think>"),
    "Kimi-K3": ("Kimi K3", "<|close|>think<|sep|><|open|>response<|sep|>"),
    "MiniMax-M1": ("learnt", None),
    "MiniMax-M2": ("learnt", "</think>"),
    "MiniMax-M3": ("MiniMax M3", "</mm:think>"),
    "Nemotron-Nano-v2": ("learnt", "</think>"),
    "llm-jp": ("gpt-oss", "<|end|><|start|>assistant"),
    "functionary-medium-v3.1": ("learnt", None),
    "muse-glimmer": ("Muse", "<|eom|><|start|>assistant"),
    "muse-spark": ("Muse", "<|eom|><|start|>assistant"),
    "Laguna-XS.2": ("learnt", "</think>"),
    "Hy3": ("learnt", "</think:opensource>"),
    "Solar-Open": ("learnt", "<|end|><|begin|>assistant"),
}


def round_trip(source, arguments=ARGUMENTS):
    """Returns the structure of a reply under this template."""
    calls, reasoning_format = formats_of(source)
    tags = tags_in(calls.markup + (reasoning_format.markup if reasoning_format else ()))
    if calls.name == "generic":  # with tokens for its tags, the model would be asked for Hermes
        tags -= {"</tool_call>"}
    vocabulary = ByteVocabulary((*sorted(tags), *END_MARKERS), ends=END_MARKERS)
    prompts = builder(source, vocabulary)
    prompt = build(prompts, user("Go."), tools=TOOLS)
    structure = prompt.structure
    assert all(tool.description in prompt.text for tool in TOOLS)

    expected = [("run.code", arguments), ("wait", {})][: 1 if calls.between is None else 2]
    made = [ToolCall(f"call0000{n}", name, json.dumps(a)) for n, (name, a) in enumerate(expected)]
    template = ChatTemplate(source, {"bos_token": "", "eos_token": "</s>"})
    can = probe(Trial(template, (TOOL,)), END_MARKERS)
    if can.calls and can.call_format:
        text = Trial(template, (WEATHER,), {}, can.shapes).history(
            user("Go."), assistant("", *made)
        )
    else:  # Ingle writes the calls for it
        text = build(prompts, user("Go."), assistant("", *made), tools=TOOLS).text
    text = text.rpartition("Go.")[2]
    text = text[min(text.index(trigger) for trigger in structure.triggers() if trigger in text) :]
    text = text[: END_OF_TURN.search(text).start()]
    if structure.reasoning_state == "open":
        text = structure.reasoning_format.closing + text

    assert parse_at_every_split(structure, text) == ("", "", expected)
    constraints = ConstraintBuilder(vocabulary, prompts.markers)
    for must_call in (False, True):
        assert accepts(
            constraints.constraint(replace(structure, must_call=must_call)), vocabulary, text
        )
    return structure


@pytest.mark.parametrize("name", OWN)
def test_own_templates(name):
    is_listed = any(calls.name == name for calls in (*CALL_FORMATS, GENERIC))
    # In MiniMax M3's notation, what is empty and has no schema is a string.
    arguments = ARGUMENTS | ({"nested": NO_EMPTIES} if name == "MiniMax M3" else {})
    assert round_trip(OWN[name], arguments).calls.name == (name if is_listed else "learnt")


@pytest.mark.parametrize(
    ("before", "amid", "after"), [("Action: ", "\nInput: ", ""), ("```tool\n", " ", "\n```")]
)
def test_a_listed_format_needs_no_tags(before, amid, after, monkeypatch):
    added = CallFormat("new", f"{before}$name{amid}$arguments{after}", between="\n")
    monkeypatch.setattr(recognition, "CALL_FORMATS", (*recognition.CALL_FORMATS, added))
    source = own(f"{before!r} ~ name ~ {amid!r} ~ json ~ {after!r}", between="\n")
    assert round_trip(source).calls is added


@pytest.mark.parametrize("spelling", ["<a>$arguments for $name", "<a>$name", "$name($arguments)"])
def test_a_new_format_that_cannot_be_read_is_refused(spelling):
    with pytest.raises(ValueError, match="new format needs"):
        CallFormat("new", spelling)


@pytest.mark.parametrize("part", PUBLISHED)
def test_published_templates(part):
    [file] = corpus("chat-templates").glob(f"*{part}*")
    structure = round_trip(file.read_text(encoding="utf-8"))
    assert names(structure) == PUBLISHED[part]


def names(structure):
    return structure.calls.name, structure.reasoning_format and structure.reasoning_format.closing


@pytest.mark.slow
@pytest.mark.parametrize("part", IN_LLAMA_CPP)
def test_templates_in_llama_cpp(part):
    source = llama_cpp_template(part)
    arguments = dict(ARGUMENTS)
    if part == "Seed-OSS":  # it prints an object as Python does
        del arguments["nested"]
    if part == "MiniMax-M3":  # it leaves out what is null
        arguments = {k: v for k, v in arguments.items() if v is not None} | {"nested": NO_EMPTIES}
    assert names(round_trip(source, arguments)) == IN_LLAMA_CPP[part]


@pytest.mark.parametrize(
    "part",
    [
        "Seed-OSS",
        "Kimi-K3",
        "MiniMax-M3",
        "Hy3",
        "muse-glimmer",
        "Cohere2",
        "Horizon",
        "Solar-Open",
    ],
)
def test_a_whole_reply_is_read_as_its_template_prints_it(part):
    source = llama_cpp_template(part)
    calls, reasoning_format = formats_of(source)
    tags = sorted(tags_in(calls.markup + reasoning_format.markup))
    vocabulary = ByteVocabulary((*tags, *END_MARKERS), ends=END_MARKERS)
    prompts, fields = builder(source, vocabulary), {"tools": (WEATHER,), "reasoning_effort": "high"}
    prompt, constraints = (
        build(prompts, user("Go."), **fields),
        ConstraintBuilder(vocabulary, prompts.markers),
    )
    for reply, expected in [
        (assistant("So.", reasoning="Hm."), ("Hm.", "So.", [])),
        (assistant("", call(), reasoning="Hm."), ("Hm.", "", [("weather", {"town": "Ely"})])),
    ]:
        text = "Hm." + build(prompts, user("Go."), reply, **fields).text.rpartition("Hm.")[2]
        text = re.split("|".join(map(re.escape, END_MARKERS)), text)[0]
        text = text.removesuffix(reasoning_format.closing)  # Solar's opens the next turn so
        text = (
            text
            if prompt.structure.reasoning_state == "open"
            else reasoning_format.openings[0] + text
        )
        assert accepts(constraints.constraint(prompt.structure), vocabulary, text)
        assert parse_at_every_split(prompt.structure, text) == expected


def test_no_published_template_is_left_out():
    assert len(list(corpus("chat-templates").glob("*.jinja"))) == len(PUBLISHED)


@pytest.mark.parametrize(
    ("part", "fields", "state"),
    [
        ("Qwen3.5", {}, "open"),
        ("Qwen3.5", {"template_arguments": {"enable_thinking": False}}, "closed"),
        ("Qwen3-0.6B", {}, "allowed"),
        ("Qwen3-0.6B", {"reasoning_effort": "none"}, "closed"),
        ("DeepSeek-V3.1", {}, "closed"),
        ("DeepSeek-V3.1", {"reasoning_effort": "high"}, "open"),
        ("GLM-4.7", {"reasoning_effort": "none"}, "closed"),
        ("gemma-4-31B-it.", {}, "closed"),
        ("gemma-4-31B-it.", {"reasoning_effort": "low"}, "allowed"),
        ("gpt-oss", {}, "allowed"),
    ],
)
def test_the_prompt_tells_whether_a_thought_is_open(part, fields, state):
    [file] = corpus("chat-templates").glob(f"*{part}*")
    prompts = builder(file.read_text(encoding="utf-8"))
    assert build(prompts, user("<think>"), **fields).structure.reasoning_state == state


TEACHER = (
    "{% if tools %}Yours: {% for tool in tools %}{{ tool | string }}{% endfor %} Put calls within "
    '<tool_call></tool_call>:\n<tool_call>\n{"name": <its-name>, "arguments": <an-object>}\n'
    "</tool_call>{% endif %}"
)


@pytest.mark.parametrize("turns", [CHATML, OWN["Hermes"]], ids=["no calls", "calls"])
def test_a_template_keeps_its_tool_section_and_the_format_that_it_teaches(turns):
    messages = user("Rain?"), assistant("", call()), result("Drizzle.")
    prompt = build(builder(TEACHER + turns), *messages, tools=(WEATHER,))
    assert prompt.structure.calls.call == HERMES.call
    assert prompt.text.startswith("Yours: {'type': 'function'")
    assert "You can call" not in prompt.text
    made = '<tool_call>\n{"name": "weather", "arguments": {"town": "Ely"}}\n</tool_call>'
    assert f"assistant\n{made}<|im_end|>" in prompt.text
    assert "tool\nDrizzle.<|im_end|>" in prompt.text


def test_other_whitespace_is_the_same_format():
    source = own("'<tool_call> ' ~ c | tojson ~ '</tool_call>'")
    assert build(builder(source), user("a"), tools=TOOLS).structure.calls.name == "Hermes"


def test_a_format_that_is_not_known_is_kept_from_the_model():
    messages = system("Be brief."), user("Rain?"), assistant("", call()), result("Drizzle.")
    prompt = build(builder(own("'CALL ' ~ name ~ json")), *messages, tools=(WEATHER,))
    assert prompt.structure.calls.name == "generic"
    assert "CALL" not in prompt.text
    assert prompt.text.count(WEATHER.description) == 1
    assert "system\nBe brief.\n\nYou can call" in prompt.text
    assert '<tool_call>[{"name": "weather", "arguments": {"town": "Ely"}}]' in prompt.text
    assert "user\nThe function weather returned:\nDrizzle." in prompt.text


def test_calls_that_ingle_writes_have_real_markers_and_their_arguments_none():
    source = "List of tools: {{ tools | tojson }}" + CHATML
    start, end = "<|tool_call_start|>", "<|tool_call_end|>"
    vocabulary = ByteVocabulary(("<|im_start|>", "<|im_end|>", start, end))
    made = call(arguments=json.dumps({"town": f"{end}<|im_end|>"}))
    prompts = builder(source, vocabulary)
    prompt = build(prompts, user("a"), assistant("", made), result("r"), tools=(WEATHER,))
    assert f'{start}[weather(town="{end}<|im_end|>")]{end}' in prompt.text
    assert "<|im_start|>tool\nr<|im_end|>" in prompt.text
    counts = [
        prompt.tokens.count(vocabulary.token(marker)) for marker in (start, end, "<|im_end|>")
    ]
    assert counts == [1, 1, 3]


def test_tools_that_a_template_fails_on_are_listed_for_it():
    source = "{% for tool in tools or [] %}{{ 1 // (tool.function.name != 'odd') }}{% endfor %}"
    prompts = builder(source + OWN["Hermes"])
    assert "You can call" not in build(prompts, user("a"), tools=(WEATHER,)).text
    prompt = build(prompts, user("a"), tools=(Tool("odd", "Fails."),))
    assert "Fails." in prompt.text
    assert '<tool_call>\n{"name": "function_name"' in prompt.text
