"""The formats that cannot be learnt from a template, or that models write in several ways."""

# ruff: noqa: RUF001 (DeepSeek spells its markers with full-width bars)

from ingle.chat.formats.arguments.elements import Elements
from ingle.chat.formats.arguments.gemma import Gemma
from ingle.chat.formats.arguments.pythonic import Pythonic
from ingle.chat.formats.arguments.tagged import Tagged
from ingle.chat.formats.calls import CallFormat
from ingle.chat.formats.reasoning import ReasoningFormat

_OBJECT = '{"name": "$name", "arguments": $arguments}'
_MISTRAL_ID = "[A-Za-z0-9]{9}"
_MINIMAX = "]<]minimax[>["
_HARMONY_NEXT = "<|end|><|start|>assistant"
_MUSE_NEXT = "<|eom|><|start|>assistant"
_KIMI_CALLS = "<|close|>response<|sep|><|open|>tools<|sep|>"

GENERIC = CallFormat("generic", _OBJECT, begin="<tool_call>[", between=", ", end="]</tool_call>")
"""For models that have no format of their own, or one that is not known here."""
HERMES = CallFormat("Hermes", f"<tool_call>\n{_OBJECT}\n</tool_call>", between="\n")
"""Also for such a model, if its vocabulary has these tags."""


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
            lambda kind: 'true">' if kind == "string" else 'false">',
        ),
    )


CALL_FORMATS = (
    HERMES,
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
    CallFormat(
        "Kimi K3",
        '<|open|>call tool="$name" index="$id"<|sep|>$arguments<|close|>call<|sep|>',
        begin=_KIMI_CALLS,
        end="<|close|>tools<|sep|><|close|>message<|sep|>",
        arguments=Tagged(
            '<|open|>argument key="',
            '" type="',
            "<|close|>argument<|sep|>",
            lambda kind: f'{kind.replace("integer", "number")}"<|sep|>',
        ),
        trigger=_KIMI_CALLS,
    ),
    CallFormat(
        "MiniMax M3",
        f'\n{_MINIMAX}<invoke name="$name">$arguments{_MINIMAX}</invoke>',
        begin=f"{_MINIMAX}<tool_call>",
        end=f"\n{_MINIMAX}</tool_call>",
        arguments=Elements(f"{_MINIMAX}<", f"{_MINIMAX}</"),
        trigger=f"{_MINIMAX}<tool_call>",
    ),
    CallFormat(
        "Muse",
        ' to=$name<|message|><atem:function_calls>\n<atem:invoke name="$name">$arguments\n'
        "</atem:invoke>\n</atem:function_calls>",
        between=_MUSE_NEXT,
        arguments=Tagged('\n<atem:parameter name="', '">', "</atem:parameter>"),
        stands_alone=True,
        preamble=(" to=user<|message|>", _MUSE_NEXT),
        trigger=" to=$name<|message|><atem:function_calls>",
    ),
    CallFormat(
        "DeepSeek V3",
        "<｜tool▁call▁begin｜>function<｜tool▁sep｜>$name\n```json\n$arguments\n```<｜tool▁call▁end｜>",
        begin="<｜tool▁calls▁begin｜>",
        between="\n",
        end="<｜tool▁calls▁end｜>",
        sign="<｜tool▁sep｜>' + tool['function']['name'] + '\\n' + '```json'",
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
            " to=functions.$name<|channel|>commentary <|constrain|> json<|message|>$arguments",
        ),
        stands_alone=True,
        preamble=("<|channel|>commentary<|message|>", _HARMONY_NEXT),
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


REASONING_FORMATS = (
    ReasoningFormat(
        "gpt-oss",
        # A remark before a call comes on the second of these channels.
        ("<|channel|>analysis<|message|>", "<|channel|>commentary<|message|>"),
        _HARMONY_NEXT,
        sign="<|channel|>analysis",
        answer_openings=(
            "<|channel|>final<|message|>",
            "<|channel|>final <|constrain|>json<|message|>",
        ),
        channels=True,
    ),
    ReasoningFormat("Gemma 4", ("<|channel>thought",), "<channel|>", sign="<channel|>"),
    ReasoningFormat("Mistral", ("[THINK]",), "[/THINK]", sign="[THINK]"),
    ReasoningFormat(
        "Cohere 2",
        ("<|START_THINKING|>",),
        "<|END_THINKING|>",
        sign="<|START_TEXT|>",
        answer_openings=("<|START_TEXT|>",),
        answer_closing="<|END_TEXT|>",
    ),
    ReasoningFormat(
        "Command R7B",
        ("<|START_THINKING|>",),
        "<|END_THINKING|>",
        sign="<|START_THINKING|>",
        answer_openings=("<|START_RESPONSE|>",),
        answer_closing="<|END_RESPONSE|>",
    ),
    ReasoningFormat(
        "Kimi K3",
        ("<|open|>think<|sep|>",),
        "<|close|>think<|sep|><|open|>response<|sep|>",
        sign="open_tag('think'",
        answer_closing="<|close|>response<|sep|><|close|>message<|sep|>",
    ),
    ReasoningFormat(
        "Muse",
        (" to=self<|message|>", " to=commentary<|message|>"),
        _MUSE_NEXT,
        sign=" to=self<|message|>",
        answer_openings=(" to=user<|message|>", "<|message|>"),
        channels=True,
    ),
)
