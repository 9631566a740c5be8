"""Each template is recognised, and what it prints as a call is accepted and read back."""

import json
import re
from dataclasses import replace

import pytest

from ingle.chat.abilities import probe
from ingle.chat.formats import recognition
from ingle.chat.formats.calls import CallFormat
from ingle.chat.guides import Guides
from ingle.chat.template import CHATML, Template
from ingle.types import Tool, ToolCall
from tests.support.chat import WEATHER, assistant, build, builder, call, result, system, user
from tests.support.guided import FORMATS, accepts, corpus, parse_at_every_split, tags_in
from tests.support.vocabulary import ByteVocabulary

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
CALLS = [("run.code", ARGUMENTS), ("wait", {})]
END_OF_TURN = re.compile(
    r"<\|(im_end|eot_id|call|END_OF_TURN_TOKEN|observation|end|end_of_text)\|>|</s>|<｜end▁of▁sentence｜>"
    r"|<turn\|>|<end_of_turn>|\Z"
)


def own(each, begin="", between="", end="", pair=""):
    """A small template. `each` prints the call `c`, and `pair` one argument `k` with value `v`."""
    return (
        "{% macro raw(v) %}{{ v if v is string else v | tojson }}{% endmacro %}"
        "{% macro gemma(v, q) %}{% if v is string %}{{ q ~ v ~ q }}"
        "{% elif v is mapping %}{{ '{' }}{% for k, x in v | dictsort %}{{ k }}:{{ gemma(x, q) }}"
        "{{ ',' if not loop.last }}{% endfor %}}"
        "{% elif v is sequence %}[{% for x in v %}{{ gemma(x, q) }}{{ ',' if not loop.last }}"
        "{% endfor %}]{% else %}{{ v | tojson }}{% endif %}{% endmacro %}"
        "{% macro pairs(c) %}{% for k, v in c.arguments.items() %}{{ " + (pair or "''") + " }}"
        "{% endfor %}{% endmacro %}"
        "{{ tools | tojson }}{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}"
        "{% for made in m.tool_calls %}{% set c = made.function %}"
        "{% set name, json, id = c.name, c.arguments | tojson, made.id %}"
        f"{{{{ {begin!r} if loop.first else {between!r} }}}}{{{{ {each} }}}}"
        f"{{{{ {end!r} if loop.last }}}}"
        "{% endfor %}<|im_end|>{% endfor %}"
        "{{ '<|im_start|>assistant\n' if add_generation_prompt }}"
    )


def key_and_value(p, gap):
    pair = (
        f"'<{p}arg_key>' ~ k ~ '</{p}arg_key>{gap}<{p}arg_value>' ~ raw(v) ~ '</{p}arg_value>{gap}'"
    )
    return own(
        f"'<{p}tool_call>' ~ name ~ '{gap}' ~ pairs(c) ~ '</{p}tool_call>'", "", gap, "", pair
    )


def dsml(section):
    return own(
        """'<｜DSML｜invoke name="' ~ name ~ '">\n' ~ pairs(c) ~ '</｜DSML｜invoke>\n'""",
        f"<｜DSML｜{section}>\n",
        end=f"</｜DSML｜{section}>",
        pair="""'<｜DSML｜parameter name="' ~ k ~ '" string="' ~ (v is string) | tojson ~ '">'"""
        "~ raw(v) ~ '</｜DSML｜parameter>\n'",
    )


DEEPSEEK = ("<｜tool▁calls▁begin｜>", "<｜tool▁calls▁end｜>")
OWN = {
    "Hermes": own("'<tool_call>\n' ~ c | tojson ~ '\n</tool_call>'", between="\n"),
    "Qwen XML": own(
        "'<tool_call>\n<function=' ~ name ~ '>\n' ~ pairs(c) ~ '</function>\n</tool_call>'",
        between="\n",
        pair="'<parameter=' ~ k ~ '>\n' ~ raw(v) ~ '\n</parameter>\n'",
    ),
    "Llama 3": own("{'name': name, 'parameters': c.arguments} | tojson"),
    "Mistral list": own("dict(c, id=id) | tojson", "[TOOL_CALLS][", ", ", "]"),
    "Mistral": own("'[TOOL_CALLS]' ~ name ~ '[ARGS]' ~ json"),
    "LFM2": own(
        "name ~ '(' ~ pairs(c) ~ ')'",
        *("<|tool_call_start|>[", ", ", "]<|tool_call_end|>"),
        pair="k ~ '=' ~ (v if v in (true, none) else v | tojson) ~ ('' if loop.last else ', ')",
    ),
    "GLM 4.5": key_and_value("", "\n"),
    "GLM 4.7": key_and_value("", ""),
    "Kimi": own(
        "'<|tool_call_begin|>functions.' ~ name ~ ':' ~ loop.index0"
        "~ '<|tool_call_argument_begin|>' ~ json ~ '<|tool_call_end|>'",
        "<|tool_calls_section_begin|>",
        end="<|tool_calls_section_end|>",
    ),
    "MiniMax M1": own("c | tojson ~ '\n'", "<tool_calls>\n", end="</tool_calls>"),
    "MiniMax M2": own(
        """'<invoke name="' ~ name ~ '">\n' ~ pairs(c) ~ '</invoke>\n'""",
        "<minimax:tool_call>\n",
        end="</minimax:tool_call>",
        pair="""'<parameter name="' ~ k ~ '">' ~ raw(v) ~ '</parameter>\n'""",
    ),
    "LongCat JSON": own("'<longcat_tool_call>\n' ~ c | tojson ~ '\n</longcat_tool_call>\n'"),
    "LongCat": key_and_value("longcat_", "\n"),
    "DeepSeek V3": own(
        "'<｜tool▁call▁begin｜>function<｜tool▁sep｜>' ~ name ~ '\n```json\n' ~ json"
        "~ '\n```<｜tool▁call▁end｜>'",
        *(DEEPSEEK[0], "\n", DEEPSEEK[1]),
    ),
    "DeepSeek V3.1": own(
        "'<｜tool▁call▁begin｜>' ~ name ~ '<｜tool▁sep｜>' ~ json ~ '<｜tool▁call▁end｜>'",
        *(DEEPSEEK[0], "", DEEPSEEK[1]),
    ),
    "DeepSeek V3.2": dsml("function_calls"),
    "DeepSeek V4": dsml("tool_calls"),
    "Gemma 4": own("""'<|tool_call>call:' ~ name ~ gemma(c.arguments, '<|"|>') ~ '<tool_call|>'"""),
    "FunctionGemma": own(
        "'<start_function_call>call:' ~ name ~ gemma(c.arguments, '<escape>')"
        "~ '<end_function_call>'",
        end="<start_function_response>",
    ),
    "gpt-oss": own("' to=functions.' ~ name ~ '<|channel|>commentary json<|message|>' ~ json"),
    "Command R7B": own(
        "'\n    ' ~ {'tool_call_id': loop.index0 | string, 'tool_name': name,"
        "'parameters': c.arguments} | tojson",
        *("<|START_ACTION|>[", ",", "\n]<|END_ACTION|>"),
    ),
    "Granite 3": own("c | tojson", "<|tool_call|>[", ", ", "]"),
    "generic": CHATML,
}

# The formats of calls and of thoughts, by a part of the published template's name.
PUBLISHED = {
    "command-r-plus": ("generic", None),
    "command-r7b": ("Command R7B", "Command R7B"),
    "GLM-4.6": ("GLM 4.5", "think tags"),
    "GLM-4.7": ("GLM 4.7", "think tags"),
    "SmolLM3": ("generic", "think tags"),
    "Kimi-K2-Instruct": ("Kimi", None),
    "Kimi-K2-Thinking": ("Kimi", "think tags"),
    "moonshotai-Kimi-K2": ("Kimi", None),
    "LFM2-8B": ("LFM2", None),
    "LFM2.5": ("LFM2", "think tags"),
    "Mistral-Small": ("Mistral", None),
    "Ministral": ("Mistral", "Mistral"),
    "Devstral": ("Mistral", None),
    "Mistral-Nemo": ("Mistral list", None),
    "Hermes-3": ("Hermes", None),
    "QwQ": ("Hermes", "think tags"),
    "Qwen2.5": ("Hermes", None),
    "Qwen3-0.6B": ("Hermes", "think tags"),
    "Qwen3-Coder": ("Qwen XML", None),
    "Qwen3.5": ("Qwen XML", "think tags"),
    "R1-Distill-Llama": ("DeepSeek V3", "think tags"),
    "R1-Distill-Qwen": ("DeepSeek V3", "think tags"),
    "DeepSeek-V3.1": ("DeepSeek V3.1", "think tags"),
    "DeepSeek-V3.2": ("DeepSeek V3.2", "think tags"),
    "DeepSeek-V4": ("DeepSeek V4", "think tags"),
    "gemma-2": ("generic", None),
    "gemma-4-31B-it.": ("Gemma 4", "Gemma 4"),
    "gemma-4-31B-it-interleaved": ("Gemma 4", "Gemma 4"),
    "granite-3.3": ("Granite 3", "think tags"),
    "Llama-3.1-8B-Instruct": ("Llama 3", None),
    "Llama-3.2": ("Llama 3", None),
    "Llama-3.3": ("Llama 3", None),
    "Phi-3.5": ("generic", None),
    "gpt-oss": ("gpt-oss", "gpt-oss"),
}


def round_trip(source):
    """Returns the structure of a reply under this template."""
    found = build(builder(source), user("Go."), tools=TOOLS).structure
    tags = tags_in(found.calls.markup + (found.thoughts.markup if found.thoughts else ()))
    vocabulary = ByteVocabulary((*sorted(tags), "</s>"))
    prompts = builder(source, vocabulary)
    prompt = build(prompts, user("Go."), tools=TOOLS)
    structure, calls = prompt.structure, prompt.structure.calls
    assert all(tool.description in prompt.text for tool in TOOLS)

    expected = CALLS[:1] if calls.between is None else CALLS
    made = [ToolCall(f"call0000{n}", name, json.dumps(a)) for n, (name, a) in enumerate(expected)]
    template = Template(source, {"bos_token": "", "eos_token": "</s>"})
    can = probe(template, with_tools=True)
    if can.calls and can.call_format:
        messages = map(can.shapes.message, [user("Go."), assistant("", *made)])
        variables = {"add_generation_prompt": False}
        text = template.render(list(messages), can.shapes.tools([WEATHER]), variables)
    else:  # Ingle writes the calls for it
        text = build(prompts, user("Go."), assistant("", *made), tools=TOOLS).text
    text = text.rpartition("Go.")[2]
    text = text[min(text.index(trigger) for trigger in structure.triggers() if trigger in text) :]
    text = text[: END_OF_TURN.search(text).start()]
    if structure.thought == "open":
        text = structure.thoughts.closing + text

    assert parse_at_every_split(structure, text) == ("", "", expected)
    guides = Guides(vocabulary, prompts.markers)
    for must_call in (False, True):
        assert accepts(guides.guide(replace(structure, must_call=must_call)), vocabulary, text)
    return structure


@pytest.mark.parametrize("name", FORMATS)
def test_own_templates(name):
    assert round_trip(OWN[name]).calls.name == name


@pytest.mark.parametrize(
    ("before", "amid", "after"), [("Action: ", "\nInput: ", ""), ("```tool\n", " ", "\n```")]
)
def test_a_new_format_needs_no_tags(before, amid, after, monkeypatch):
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
    assert (structure.calls.name, structure.thoughts and structure.thoughts.name) == PUBLISHED[part]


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
    assert build(prompts, user("<think>"), **fields).structure.thought == state


TEACHER = (
    "{% if tools %}Yours: {% for tool in tools %}{{ tool | string }}{% endfor %} Put calls within "
    '<tool_call></tool_call>:\n<tool_call>\n{"name": <its-name>, "arguments": <an-object>}\n'
    "</tool_call>{% endif %}"
)


@pytest.mark.parametrize("turns", [CHATML, OWN["Hermes"]], ids=["no calls", "calls"])
def test_a_template_keeps_its_tool_section_and_the_format_that_it_teaches(turns):
    messages = user("Rain?"), assistant("", call()), result("Drizzle.")
    prompt = build(builder(TEACHER + turns), *messages, tools=(WEATHER,))
    assert prompt.structure.calls.name == "Hermes"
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
