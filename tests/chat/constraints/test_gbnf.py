"""A GBNF grammar allows here what it allows in llama.cpp."""

import pytest

from ingle.errors import InvalidRequest
from ingle.types import Constraint
from tests.support.chat.constrained import model

NESTED = '\nnested ::= "(" nested? ")"'
"""Makes a grammar recursive, which is translated in another way."""


def structure(grammar):
    return model().structure(constraint=Constraint("lark", grammar, "grammar"))


@pytest.mark.parametrize("more", ["", NESTED], ids=["regular", "recursive"])
@pytest.mark.parametrize(
    ("grammar", "good", "bad"),
    [
        ('root ::= "yes" | "yes, sir"', ["yes", "yes, sir"], ["", "no", "yes,"]),
        ('root ::= text "END"\ntext ::= [^.]*', ["END", "an END END"], ["an", "a.END"]),
        ('root ::= n "0"\nn ::= [0-9]+', ["10", "000"], ["0", "11"]),
        ('root ::= ("a" | "abc") "bd"', ["abd", "abcbd"], ["abc"]),
        ('root ::= "ab"{2,3} "c"{2} "d"{ 1, }', ["ababccd", "abababccdd"], ["abbccd", "ababcd"]),
        ('root ::= ws "a" ( | "b" | )\nws ::= | " "', ["a", " ab"], ["  a", "abb"]),
        (r'root ::= "\u00e9a\x41\[\"\\/#." "鱻"', ['éaA["\\/#.鱻'], ['éaA["\\/#x鱻']),
        (r"root ::= [-+&&~~/[\]a-c^]+ [x-]", ["-+&~/[]b^x", "a-"], ["dx", ",x"]),
        ("root ::= .+", ["a\n鱻"], [""]),
        ('# start: a ::= b\r\nroot ::=\r\n (\r\n"a" # "b"\r\n"c")*\r\n', ["", "acac"], ["abc"]),
        ('root ::= start a-b A_b\nstart ::= "1"\na-b ::= "2"\nA_b ::= "3"', ["123"], ["122"]),
        ('root ::= "(" root* ")"', ["()", "(()())"], ["(()", "())"]),
    ],
)
def test_the_language_stays_the_same(grammar, good, bad, more):
    held = structure(grammar + more)
    assert [text for text in good + bad if model().accepts(held, text)] == good


@pytest.mark.parametrize(
    ("grammar", "cause"),
    [
        ('answer ::= "a"', "no rule 'root'"),
        ("root ::= word", "no rule 'word'"),
        ('root ::= "a"\nb ::= "open', "line 2"),
        ("root ::= <think> .*", "<think>"),
        (r"root ::= [\d]", r"\\d is no escape"),
        ('root ::= ("a"', "cannot be enforced"),
        ("root ::= [z-a]", "cannot be enforced"),
    ],
)
def test_a_mistake_is_named(grammar, cause):
    with pytest.raises(InvalidRequest, match=cause) as refusal:
        model().constraint(structure(grammar))
    assert refusal.value.param == "grammar"
