"""The grammar of a whole reply: its reasoning, and then its answer or its calls."""

from dataclasses import dataclass
from functools import lru_cache

from ingle.chat.constraints.structure import Structure
from ingle.chat.formats.calls import CallFormat
from ingle.chat.formats.lark import ANY, Lark, either, ending_with, literal, one_of
from ingle.engine.grammar.compiler import Grammar

_TELLING_LETTERS = 5


@dataclass(frozen=True, slots=True)
class Spellings:
    """The markup for which a vocabulary has tokens, and those of them that never stand for text."""

    markers: tuple[str, ...]
    control: tuple[str, ...]


@lru_cache(maxsize=32)
def reply_grammar(structure: Structure, spellings: Spellings) -> Grammar:
    lark = Lark()
    text = _text(lark, structure, spellings)
    reasoning = structure.reasoning_format
    opening = one_of(reasoning.answer_openings) if reasoning and reasoning.answer_openings else ""
    calls = []
    if structure.calls and structure.tools:
        before = one_of(structure.leads()) if structure.calls_lead else text
        calls.append(_calls(lark, structure, structure.calls, before))
        if opening and not structure.calls_lead:
            calls.append(f"{opening} {calls[0]}")
        if closing := structure.after_answer:
            calls.append(f"{opening} {lark.lazy(f'{text} {literal(closing)}')} {calls[0]}")

    def body(gap: str) -> str:
        answers = [] if structure.must_call else [_answer(lark, structure, opening, text, gap)]
        return either(calls + answers)

    options = [] if structure.reasoning_state == "open" else [body("")]
    if reasoning and structure.reasoning_state != "closed":
        rule = lark.terminal(ending_with(reasoning.closing, _reasoning_text(structure)))
        if structure.reasoning_state == "allowed":
            rule = f"{lark.lazy(one_of(reasoning.openings))} {rule}"
            if not reasoning.channels:
                rule = either([rule, lark.lazy(literal(reasoning.closing))])
        if reasoning.channels and structure.thinking_budget is None:
            rule = f"({rule})+"
        options.append(f"{rule} {body(reasoning.gap)}")
    parts = () if structure.answer is None else (("answer", structure.answer),)
    return Grammar(lark.text(either(options)), parts)


def _reasoning_text(structure: Structure) -> str:
    """A call within reasoning would never be made, so the model must close the reasoning first."""
    if structure.calls is None or structure.calls.stands_alone:
        return ANY
    return f"({ANY} & ~({ANY} {one_of(structure.triggers())} {ANY}))"


def _text(lark: Lark, structure: Structure, spellings: Spellings) -> str:
    """Free text, in which no markup can leak."""
    forbidden = list(spellings.control)
    conditions = [ANY]
    if reasoning := structure.reasoning_format:
        forbidden += filter(None, (reasoning.closing, reasoning.answer_closing))
    if structure.calls:
        forbidden += structure.calls.closing_tags
        if structure.calls.stands_alone:
            conditions.append(f"~({one_of(structure.triggers())} {ANY})")
        else:
            forbidden += [*structure.triggers(), *(reasoning.answer_openings if reasoning else ())]
            spelled = [
                trigger[:_TELLING_LETTERS]
                for trigger in structure.triggers()
                if not any(marker in trigger for marker in spellings.markers)
            ]
            if spelled and not structure.tools:
                # Stopped only at a trigger's last letter, the model would misspell a call.
                conditions.append(f"~({one_of(spelled)} {ANY})")
    if forbidden:
        conditions.append(f"~({ANY} {one_of(forbidden)} {ANY})")
    return lark.terminal(" & ".join(conditions))


def _answer(lark: Lark, structure: Structure, opening: str, text: str, gap: str) -> str:
    reasoning = structure.reasoning_format
    if structure.answer is not None:
        return f"{literal(gap)} {opening} @answer"
    if reasoning and reasoning.answer_closing:
        text = lark.terminal(f"{text} {literal(reasoning.answer_closing)}?")
    return f"{opening} {text}"


def _calls(lark: Lark, structure: Structure, calls: CallFormat, before: str) -> str:
    arguments = {
        tool.name: calls.arguments.rule(lark, tool.form.parameters()) for tool in structure.tools
    }
    return lark.rule(
        either(
            calls.rule(lark, arguments, before, opening, structure.many_calls)
            for opening in dict.fromkeys(structure.triggers().values())
        )
    )
