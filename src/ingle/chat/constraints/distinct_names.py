"""Keeps a name from occurring twice in an object, which no grammar can do for free names."""

import codecs
import json
import re
from bisect import bisect_left, insort
from dataclasses import dataclass, field

from ingle.chat.constraints.structure import Structure
from ingle.chat.formats.arguments.plain_json import Json
from ingle.chat.output.parser import ReplyParser
from ingle.engine.grammar.constraint import TokenConstraint
from ingle.engine.grammar.vocabulary import GrammarVocabulary
from ingle.engine.sampling.masks import Mask, without

_MARKS = re.compile(r'[{}\[\]",:\\]|[^{}\[\]",:\\ ]+| +')


@dataclass(slots=True)
class _OpenObject:
    keys: list[bytes] = field(default_factory=list)
    """Sorted. Each name so far as the model would write it again."""
    awaits_value: bool = False
    awaits_name: bool = True


class DistinctNames:
    """Wraps a constraint, and bars the tokens that would complete a name which the object has.

    It follows the JSON into which the parser turns the reply, so it serves every notation.
    """

    def __init__(
        self, constraint: TokenConstraint, vocabulary: GrammarVocabulary, structure: Structure
    ) -> None:
        self._constraint = constraint
        self._vocabulary = vocabulary
        self._parser = ReplyParser(structure)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._is_json = {"arguments", *(["answer"] if structure.answer_form else [])}
        notation = structure.calls.arguments if structure.calls else Json()
        self._syntaxes = notation.syntax, Json.syntax
        self._listed = sorted(
            {key for form in structure.forms for name in form.names for key in self._keys(name)}
        )
        self._open: list[_OpenObject | None] = []
        """None stands for an array."""
        self._string: list[str] | None = None
        self._is_escaped = False
        self._written = b""
        """The longest end of the reply that one of the innermost object's keys begins with."""

    def mask(self) -> Mask:
        mask = self._constraint.mask()
        if not (barred := self._barred()):
            return mask
        rest = without(mask, barred)
        return rest if rest.strip(b"\0") else mask  # the validator will see it

    def forced(self) -> list[int]:
        return self._constraint.forced()

    def advance(self, token: int) -> None:
        self._constraint.advance(token)
        piece = self._vocabulary.pieces[token]
        for kind, text in self._parser.feed(self._decoder.decode(piece)):
            for mark in _MARKS.findall(text) if kind in self._is_json else ():
                self._follow(mark)
        keys, written = self._used(), self._written + piece
        while written and not (keys and _beginning_with(keys, written, 1)):
            written = written[1:]
        self._written = written

    def _used(self) -> list[bytes]:
        """The keys of the innermost object, if the reply is at a place where another may come."""
        inner = self._open[-1] if self._open else None
        if not inner or inner.awaits_value or (self._string is not None and not inner.awaits_name):
            return []
        return inner.keys

    def _barred(self) -> list[int]:
        written, used = self._written, self._used()
        barred: list[int] = []
        for key in _beginning_with(used, written) if written else ():
            if key != written:
                barred += self._vocabulary.beginning_with(key[len(written) :])
            # Of listed names, a beginning is barred too if it leads only to those that were used.
            if _beginning_with(self._listed, key, 1) == [key]:
                for end in range(len(key) - 1, len(written), -1):
                    taken = _beginning_with(used, key[:end])
                    listed = _beginning_with(self._listed, key[:end], len(taken) + 1)
                    if not set(listed) <= set(taken):
                        break
                    barred += self._vocabulary.spelling(key[len(written) : end])
        return barred

    def _follow(self, mark: str) -> None:
        inner = self._open[-1] if self._open else None
        if self._string is not None:
            if mark != '"' or self._is_escaped:
                self._string.append(mark)
                self._is_escaped = mark == "\\" and not self._is_escaped
                return
            if inner and inner.awaits_name:
                inner.awaits_name = False
                for key in self._keys(json.loads(f'"{"".join(self._string)}"')):
                    insort(inner.keys, key)
            self._string = None
            return
        if inner and not mark.isspace():
            inner.awaits_value = mark == ":"
            inner.awaits_name |= mark == ","
        if mark == '"':
            self._string = []
        elif mark in ("{", "["):
            self._open.append(_OpenObject() if mark == "{" else None)
        elif mark in ("}", "]"):
            self._open.pop()

    def _keys(self, name: str) -> set[bytes]:
        """How a further member of this name begins, up to where the name can no longer grow."""
        keys = (s.separator + s.before + s.spell(name) + s.after[0] for s in self._syntaxes)
        return {key.encode() for key in keys}


def _beginning_with(keys: list[bytes], start: bytes, most: int | None = None) -> list[bytes]:
    """`keys` are sorted. No text in UTF-8 has the byte 255."""
    first, end = bisect_left(keys, start), bisect_left(keys, start + b"\xff")
    return keys[first : end if most is None else min(end, first + most)]
