"""Small templates that print calls as published ones do, and the published ones themselves."""

import os
from functools import cache
from pathlib import Path

import pytest

from ingle.chat.template.chat_template import CHATML
from tests.support.chat.conversations import WEATHER, build, builder, user
from tests.support.chat.vocabulary import ByteVocabulary

END_MARKERS = (
    *("</s>", "<|im_end|>", "<|eot_id|>", "<|eom_id|>", "<|call|>", "<|return|>", "<|calls|>"),
    *("<|END_OF_TURN_TOKEN|>", "<|observation|>", "<|end_of_text|>", "<｜end▁of▁sentence｜>"),
    *("<turn|>", "<end_of_turn>", "<seed:eos>", "[e~[", "<｜hy_eos:opensource｜>", "<|eot|>"),
    *("<|end_of_msg|>", "<|content_model_end_sampling|>", "<SPECIAL_12>", "<|message_sep|>"),
    *("<|tools_suffix|>", "<|assistant_end|>", "<|ifm|im_end|>", "<end_of_sentence>"),
    "</assistant>",
)
"""The tokens with which the models of the published templates end a reply."""


def published_templates():
    """Parameters for the corpus, and for llama.cpp's `models/templates` if that is at hand."""
    found = {}
    for variable, part in (("INGLE_TEST_CORPUS", "chat-templates"), ("INGLE_TEST_TEMPLATES", "")):
        if folder := os.environ.get(variable):
            files = sorted(Path(folder, part).glob("*.jinja"))
            assert files, f"{variable} names a folder without templates"
            for file in files:
                found.setdefault(file.read_bytes(), pytest.param(file, id=file.stem))
        else:
            found[variable] = pytest.param(None, marks=pytest.mark.skip(f"{variable} is not set"))
    return list(found.values())


def llama_cpp_template(part):
    folder = os.environ.get("INGLE_TEST_TEMPLATES")
    if not folder:
        pytest.skip("INGLE_TEST_TEMPLATES is not set")
    [file] = Path(folder).glob(f"*{part}*.jinja")
    return file.read_text(encoding="utf-8")


@cache
def prompts_of(source):
    return builder(source, ByteVocabulary(END_MARKERS, ends=END_MARKERS))


def formats_of(source):
    """(calls, reasoning)"""
    structure = build(prompts_of(source), user("Go."), tools=(WEATHER,)).structure
    return structure.calls, structure.reasoning_format


def own(each, begin="", between="", end="", pair=""):
    """A small template. `each` prints the call `c`, and `pair` one argument `k` with value `v`."""
    return (
        "{% macro raw(v) %}{{ v if v is string else v | tojson }}{% endmacro %}"
        "{% macro gemma(v, q) %}{% if v is string %}{{ q ~ v ~ q }}"
        "{% elif v is mapping %}{{ '{' }}{% for k, x in v | dictsort %}{{ k }}:{{ gemma(x, q) }}"
        "{{ ',' if not loop.last }}{% endfor %}}"
        "{% elif v is sequence %}[{% for x in v %}{{ gemma(x, q) }}{{ ',' if not loop.last }}"
        "{% endfor %}]{% else %}{{ v | tojson }}{% endif %}{% endmacro %}"
        "{% macro kind(v) %}{{ 'string' if v is string else 'boolean' if v is boolean else 'null'"
        " if v is none else 'number' if v is number else 'object' }}{% endmacro %}"
        "{% macro elements(v) %}{% for x in v %}{% set k = x if v is mapping else 'item' %}"
        "{% set x = v[x] if v is mapping else x %}" + M3 + "<{{ k }}>"
        "{{ elements(x) if x is iterable and x is not string else raw(x) }}" + M3 + "</{{ k }}>"
        "{% endfor %}{% endmacro %}"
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


M3 = "]<]minimax[>["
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
    "Kimi K3": own(
        """'<|open|>call tool="' ~ name ~ '" index="' ~ loop.index ~ '"<|sep|>' ~ pairs(c)"""
        "~ '<|close|>call<|sep|>'",
        "<|close|>response<|sep|><|open|>tools<|sep|>",
        end="<|close|>tools<|sep|><|close|>message<|sep|>",
        pair="""'<|open|>argument key="' ~ k ~ '" type="' ~ kind(v) ~ '"<|sep|>' ~ raw(v)"""
        "~ '<|close|>argument<|sep|>'",
    ),
    "MiniMax M3": own(
        f"""'{M3}<invoke name="' ~ name ~ '">' ~ elements(c.arguments) ~ '{M3}</invoke>\n'""",
        f"{M3}<tool_call>\n",
        end=f"{M3}</tool_call>",
    ),
    "Muse": own(
        """' to=' ~ name ~ '<|message|><atem:function_calls>\n<atem:invoke name="' ~ name"""
        """~ '">\n' ~ pairs(c) ~ '</atem:invoke>\n</atem:function_calls>'""",
        between="<|eom|><|start|>assistant",
        pair="""'<atem:parameter name="' ~ k ~ '">' ~ raw(v) ~ '</atem:parameter>\n'""",
    ),
    "made up": own(
        "'<|fn|>' ~ id ~ '<|is|>' ~ name ~ ' takes ' ~ json ~ '<|/fn|>'",
        "[GO]\n",
        " and ",
        "[STOP]",
    ),
    "made up list": own("{name: c.arguments} | tojson", "<acts>[", ", ", "]</acts>"),
    "generic": CHATML,
}
