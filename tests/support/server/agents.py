"""The requests of two coding agents over one task and the start of the next.

They have the shape of what Claude Code 2.1 and Codex 0.177 send. The words are made up: each
that must reach the model is of the form `word_x`, and each reasoning of the form `thought_x`.
"""

import json

from ingle.server.http.body import checked
from ingle.server.routes.anthropic.requests import MessagesRequest
from ingle.server.routes.openai.responses.request import ResponseRequest


def _object(required, **properties):
    described = {name: {"description": f"The {name}.", **one} for name, one in properties.items()}
    closed = {"required": required, "additionalProperties": False}
    return {"type": "object", "properties": described, **closed}


TEXT = {"type": "string"}
SCHEMAS = {
    "shell": _object(
        ["command"],
        command=TEXT,
        timeout={"type": "number"},
        sandbox=TEXT | {"enum": ["on", "off"]},
        allowed={"type": "array", "items": TEXT},
    ),
    "plan": _object(["steps"], steps={"type": "array", "items": _object(["step"], step=TEXT)}),
    "status": {"type": "object", "properties": {}},
}
DESCRIPTIONS = [f"Does what {name} says." for name in SCHEMAS]
_IDS = {name: f"call_{name.encode().hex():0<24}" for name in "abcd"}


def claude_code(effort):
    """Each request in turn, as the server reads it."""

    def said(thought, text, *calls):
        blocks = [{"type": "thinking", "thinking": thought, "signature": ""}] * (effort != "none")
        blocks += [{"type": "text", "text": text, "citations": None}] if text else []
        blocks += [
            {
                "type": "tool_use",
                "id": _IDS[n],
                "name": "shell",
                "input": {"command": f"word_call{n}"},
            }
            for n in calls
        ]
        return {"role": "assistant", "content": blocks}

    def results(*calls):
        blocks = (
            {"type": "tool_result", "tool_use_id": _IDS[n], "content": f"word_result{n}"}
            for n in calls
        )
        return {"role": "user", "content": list(blocks)}

    def texts(*words):
        return [{"type": "text", "text": word} for word in words]

    steps = [
        [
            {"role": "user", "content": texts("<reminder>word_habits</reminder>", "word_task")},
            {"role": "system", "content": "# Environment\nword_environment"},
        ],
        [said("thought_a", "word_remarka", "a", "b"), results("b", "a")],
        [said("thought_b", "", "c"), results("c"), {"role": "system", "content": "word_notice"}],
        [said("thought_c", "word_remarkb", "d"), results("d")],
        [said("thought_d", "word_answer"), {"role": "user", "content": texts("word_next")}],
    ]
    fields = {
        "system": texts("x-anthropic-billing-header: cc_version=2;", "word_identity", "word_rules"),
        "tools": [
            {"name": name, "description": description, "input_schema": schema}
            for (name, schema), description in zip(SCHEMAS.items(), DESCRIPTIONS, strict=True)
        ],
        "max_tokens": 32000,
        "thinking": {"type": "disabled" if effort == "none" else "adaptive", "display": "omitted"},
        "output_config": {"effort": None if effort == "none" else effort},
    }
    bodies = ({**fields, "messages": messages} for messages in _growing(steps))
    return [checked(MessagesRequest, body).request() for body in bodies]


def codex(effort):
    """Each request in turn, as the server reads it."""

    def message(role, *words):
        kind = "output_text" if role == "assistant" else "input_text"
        return {
            "type": "message",
            "role": role,
            "content": [{"type": kind, "text": w} for w in words],
        }

    def said(thought, text, *calls):
        content = [{"type": "reasoning_text", "text": thought}]
        items = [{"type": "reasoning", "summary": [], "content": content}] * (effort != "none")
        items += [message("assistant", text)] if text else []
        for n in calls:
            made = {"name": "shell", "arguments": json.dumps({"command": f"word_call{n}"})}
            items.append({"type": "function_call", "call_id": _IDS[n], **made})
        return items + [
            {"type": "function_call_output", "call_id": _IDS[n], "output": f"word_result{n}"}
            for n in calls
        ]

    steps = [
        [
            message("developer", "word_identity"),
            message("developer", "<skills>word_skills</skills>", "word_permissions"),
            message("user", "<environment>word_environment</environment>"),
            message("user", "word_task"),
        ],
        said("thought_a", "word_remarka", "a", "b"),
        [*said("thought_b", "", "c"), message("developer", "word_notice")],
        said("thought_c", "word_remarkb", "d"),
        [
            *said("thought_d", "word_answer"),
            message("developer", "word_newpermissions"),
            message("user", "<environment>word_date</environment>"),
            message("user", "word_next"),
        ],
    ]
    shell, *others = (
        {"type": "function", "name": name, "description": description, "parameters": schema}
        for (name, schema), description in zip(SCHEMAS.items(), DESCRIPTIONS, strict=True)
    )
    fields = {
        "tools": [
            shell,
            {"type": "namespace", "name": "goals", "description": "", "tools": others},
        ],
        "reasoning": {"effort": effort, "summary": "auto"},
        "store": False,
        "include": ["reasoning.encrypted_content"],
    }
    bodies = ({**fields, "input": items} for items in _growing(steps))
    return [checked(ResponseRequest, body).plan([], {}).request for body in bodies]


def _growing(steps):
    return ([item for step in steps[: end + 1] for item in step] for end in range(len(steps)))
