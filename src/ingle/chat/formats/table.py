"""Every format that Ingle knows. A new one is a new entry here."""

# ruff: noqa: RUF001 (DeepSeek spells its markers with full-width bars)

from ingle.chat.formats.arguments.gemma import Gemma
from ingle.chat.formats.arguments.pythonic import Pythonic
from ingle.chat.formats.arguments.tagged import Tagged
from ingle.chat.formats.calls import CallFormat
from ingle.chat.formats.thoughts import ThoughtFormat

_OBJECT = '{"name": "$name", "arguments": $arguments}'
_MISTRAL_ID = "[A-Za-z0-9]{9}"

GENERIC = CallFormat("generic", _OBJECT, begin="<tool_call>[", between=", ", end="]</tool_call>")
"""For models that have no format of their own, or one that is not known here."""


def _key_and_value(name: str, prefix: str, gap: str) -> CallFormat:
    return CallFormat(
        name,
        f"<{prefix}tool_call>$name$arguments{gap}</{prefix}tool_call>",
        between=gap,
        arguments=Tagged(
            f"{gap}<{prefix}arg_key>",
            f"</{prefix}arg_key>{gap}<{prefix}arg_value>",
            f"</{prefix}arg_value>",
        ),
    )


def _dsml(name: str, section: str) -> CallFormat:
    return CallFormat(
        name,
        '\n<｜DSML｜invoke name="$name">$arguments\n</｜DSML｜invoke>',
        begin=f"<｜DSML｜{section}>",
        end=f"\n</｜DSML｜{section}>",
        arguments=Tagged(
            '\n<｜DSML｜parameter name="',
            '" string="',
            "</｜DSML｜parameter>",
            flags=('true">', 'false">'),
        ),
    )


CALL_FORMATS = (
    CallFormat("Hermes", f"<tool_call>\n{_OBJECT}\n</tool_call>", between="\n"),
    CallFormat(
        "Qwen XML",
        "<tool_call>\n<function=$name>$arguments\n</function>\n</tool_call>",
        between="\n",
        arguments=Tagged("\n<parameter=", ">\n", "\n</parameter>"),
        variants=("<function=$name>$arguments\n</function>\n</tool_call>",),
    ),
    CallFormat(
        "Llama 3",
        '{"name": "$name", "parameters": $arguments}',
        between=None,
        variants=(
            '<|python_tag|>{"name": "$name", "parameters": $arguments}',
            '{"type": "function", "name": "$name", "parameters": $arguments}',
            '<|python_tag|>{"type": "function", "name": "$name", "parameters": $arguments}',
        ),
        stands_alone=True,
    ),
    CallFormat(
        "Mistral list",
        _OBJECT,
        begin="[TOOL_CALLS][",
        between=", ",
        end="]",
        variants=('{"name": "$name", "arguments": $arguments, "id": "$id"}',),
        id_pattern=_MISTRAL_ID,
    ),
    CallFormat(
        "Mistral",
        "[TOOL_CALLS]$name[ARGS]$arguments",
        variants=("[TOOL_CALLS]$name[CALL_ID]$id[ARGS]$arguments",),
        id_pattern=_MISTRAL_ID,
    ),
    CallFormat(
        "LFM2",
        "$name($arguments)",
        begin="<|tool_call_start|>[",
        between=", ",
        end="]<|tool_call_end|>",
        arguments=Pythonic(),
        sign="List of tools: ",
    ),
    _key_and_value("GLM 4.5", "", "\n"),
    _key_and_value("GLM 4.7", "", ""),
    CallFormat(
        "Kimi",
        "<|tool_call_begin|>functions.$name:$id<|tool_call_argument_begin|>$arguments"
        "<|tool_call_end|>",
        begin="<|tool_calls_section_begin|>",
        end="<|tool_calls_section_end|>",
    ),
    CallFormat("MiniMax M1", f"\n{_OBJECT}", begin="<tool_calls>", end="\n</tool_calls>"),
    CallFormat(
        "MiniMax M2",
        '\n<invoke name="$name">$arguments\n</invoke>',
        begin="<minimax:tool_call>",
        end="\n</minimax:tool_call>",
        arguments=Tagged('\n<parameter name="', '">', "</parameter>"),
    ),
    CallFormat(
        "LongCat JSON", f"<longcat_tool_call>\n{_OBJECT}\n</longcat_tool_call>", between="\n"
    ),
    _key_and_value("LongCat", "longcat_", "\n"),
    CallFormat(
        "DeepSeek V3",
        "<｜tool▁call▁begin｜>function<｜tool▁sep｜>$name\n```json\n$arguments\n```<｜tool▁call▁end｜>",
        begin="<｜tool▁calls▁begin｜>",
        between="\n",
        end="<｜tool▁calls▁end｜>",
        sign="<｜tool▁sep｜>' + tool['function']['name'] + '\\n' + '```json'",
    ),
    CallFormat(
        "DeepSeek V3.1",
        "<｜tool▁call▁begin｜>$name<｜tool▁sep｜>$arguments<｜tool▁call▁end｜>",
        begin="<｜tool▁calls▁begin｜>",
        end="<｜tool▁calls▁end｜>",
    ),
    _dsml("DeepSeek V3.2", "function_calls"),
    _dsml("DeepSeek V4", "tool_calls"),
    CallFormat(
        "Gemma 4",
        "<|tool_call>call:$name$arguments<tool_call|>",
        arguments=Gemma('<|"|>'),
        handover="<|tool_response>",
    ),
    CallFormat(
        "FunctionGemma",
        "<start_function_call>call:$name$arguments<end_function_call>",
        arguments=Gemma("<escape>"),
        handover="<start_function_response>",
    ),
    CallFormat(
        "gpt-oss",
        "<|channel|>commentary to=functions.$name <|constrain|>json<|message|>$arguments",
        between=None,
        variants=(
            " to=functions.$name<|channel|>commentary json<|message|>$arguments",
            " to=functions.$name<|channel|>commentary <|constrain|>json<|message|>$arguments",
            "<|channel|>commentary to=functions.$name<|constrain|>json<|message|>$arguments",
            "<|channel|>analysis to=functions.$name<|message|>$arguments",
        ),
        stands_alone=True,
    ),
    CallFormat(
        "Command R7B",
        '\n    {"tool_call_id": "$id", "tool_name": "$name", "parameters": $arguments}',
        begin="<|START_ACTION|>[",
        between=",",
        end="\n]<|END_ACTION|>",
        stands_alone=True,
    ),
    CallFormat(
        "Granite 3",
        _OBJECT,
        begin="<|tool_call|>[",
        between=", ",
        end="]",
        sign="<|tool_call|> followed by a JSON list",
    ),
)


def _tags(name: str, tag: str) -> ThoughtFormat:
    openings = tuple(f"{lead}<{tag}>" for lead in ("", " ", "\n", "\n\n"))
    return ThoughtFormat(name, openings, f"</{tag}>", sign=f"</{tag}>", gap="\n\n")


THOUGHT_FORMATS = (
    ThoughtFormat(
        "gpt-oss",
        # A remark before a call comes on the second of these channels.
        ("<|channel|>analysis<|message|>", "<|channel|>commentary<|message|>"),
        "<|end|><|start|>assistant",
        sign="<|channel|>analysis",
        answer_openings=(
            "<|channel|>final<|message|>",
            "<|channel|>final <|constrain|>json<|message|>",
        ),
        channels=True,
    ),
    ThoughtFormat("Gemma 4", ("<|channel>thought",), "<channel|>", sign="<channel|>"),
    ThoughtFormat("Mistral", ("[THINK]",), "[/THINK]", sign="[THINK]"),
    ThoughtFormat(
        "Command R7B",
        ("<|START_THINKING|>",),
        "<|END_THINKING|>",
        sign="<|START_THINKING|>",
        answer_openings=("<|START_RESPONSE|>",),
        answer_closing="<|END_RESPONSE|>",
    ),
    _tags("LongCat", "longcat_think"),
    _tags("think tags", "think"),
)
