"""The grammar of a whole reply: its thought, and then its answer or its calls."""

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
    thoughts = structure.thoughts
    opening = one_of(thoughts.answer_openings) if thoughts and thoughts.answer_openings else ""
    calls = []
    if structure.calls and structure.tools:
        before = one_of(structure.leads()) if structure.calls_lead else text
        calls.append(_calls(lark, structure, structure.calls, before))
        if opening and not structure.calls_lead:
            calls.append(f"{opening} {calls[0]}")
        if closing := structure.after_answer:
            calls.append(f"{opening} {lark.lazy(f'{text} {literal(closing)}')} {calls[0]}")

    def body(gap: str) -> str:
        return either(
            calls + ([] if structure.must_call else [_answer(lark, structure, opening, text, gap)])
        )

    options = [] if structure.thought == "open" else [body("")]
    if thoughts and structure.thought != "closed":
        thought = lark.terminal(ending_with(thoughts.closing, _thought_text(structure)))
        if structure.thought == "allowed":
            thought = f"{lark.lazy(one_of(thoughts.openings))} {thought}"
            if not thoughts.channels:
                thought = either([thought, lark.lazy(literal(thoughts.closing))])
        if thoughts.channels and structure.thinking_budget is None:
            thought = f"({thought})+"
        options.append(f"{thought} {body(thoughts.gap)}")
    parts = () if structure.answer is None else (("answer", structure.answer),)
    return Grammar(lark.text(either(options)), parts)


def _thought_text(structure: Structure) -> str:
    """A call within a thought would never be made, so the model must close the thought first."""
    if structure.calls is None or structure.calls.stands_alone:
        return ANY
    return f"({ANY} & ~({ANY} {one_of(structure.triggers())} {ANY}))"


def _text(lark: Lark, structure: Structure, spellings: Spellings) -> str:
    """Free text, in which no markup can leak."""
    forbidden = list(spellings.control)
    conditions = [ANY]
    if thoughts := structure.thoughts:
        forbidden += filter(None, (thoughts.closing, thoughts.answer_closing))
    if structure.calls:
        forbidden += structure.calls.closing_tags
        if structure.calls.stands_alone:
            conditions.append(f"~({one_of(structure.triggers())} {ANY})")
        else:
            forbidden += [*structure.triggers(), *(thoughts.answer_openings if thoughts else ())]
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
    thoughts = structure.thoughts
    if structure.answer is not None:
        return f"{literal(gap)} {opening} @answer"
    if thoughts and thoughts.answer_closing:
        text = lark.terminal(f"{text} {literal(thoughts.answer_closing)}?")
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
