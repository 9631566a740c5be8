import json
import threading
from functools import partial

import numpy as np
import pytest
from llguidance import LLParserLimits

from ingle.engine.grammar import grammar_constraint as grammar_module
from ingle.engine.grammar.compiler import Grammar, GrammarError
from ingle.engine.grammar.grammar_constraint import Grammars
from ingle.engine.grammar.reasoning_budget import ReasoningBudget
from ingle.engine.grammar.vocabulary import GrammarVocabulary
from ingle.engine.sampling.masks import unpacked
from ingle.errors import EngineError
from tests.support.engine.driver import Engine, sequence
from tests.support.engine.scripted_runner import ScriptedRunner, certain

WORDS = ["<stop>", "<pad>", "<|calls_begin|>", "<|calls_end|>", "</think>", ' "', '"r', " true"]
PIECES = [bytes([byte]) for byte in range(256)] + [word.encode() for word in WORDS]
STOP, PAD, BEGIN, END, CLOSE, SPACE_QUOTE, QUOTE_R, TRUE = range(256, len(PIECES))
ANYTHING = Grammar("start: /(?s:.*)/")


def encode(text):
    return [SPACE_QUOTE if byte == 1 else byte for byte in text.replace(' "', "\1").encode()]


def grammars(encode=encode):
    return Grammars(
        GrammarVocabulary(
            PIECES,
            control=frozenset({STOP, PAD, BEGIN, END}),
            markers=frozenset({BEGIN, END, CLOSE}),
            end_tokens=frozenset({STOP}),
            encode=encode,
        )
    )


def allowed(constraint, padding=0):
    return set(np.flatnonzero(unpacked(constraint.mask(), len(PIECES) + padding)))


def take(constraint, tokens):
    for token in tokens:
        constraint.advance(token)


def take_forced(constraint):
    taken = []
    while (tokens := constraint.forced()) and tokens != [STOP]:
        take(constraint, tokens)
        taken += tokens
    return taken


def test_all_that_follows_from_a_unique_prefix_is_forced_and_then_the_end():
    constraint = grammars().constraint(Grammar('start: "tide: " ("ebb" | "flood") "."'))
    assert constraint.forced() == constraint.forced()
    assert bytes(take_forced(constraint)) == b"tide: "
    assert allowed(constraint) == set(b"ef")
    constraint.advance(ord("f"))
    assert bytes(take_forced(constraint)) == b"lood."
    assert constraint.forced() == [STOP]
    assert allowed(constraint) == {STOP}


def test_a_token_is_not_forced_if_a_longer_one_could_stand_there():
    constraint = grammars().constraint(Grammar('start: "a: " ("true" | "false")'))
    assert bytes(take_forced(constraint)) == b"a:"
    assert allowed(constraint) == {ord(" "), TRUE}


def test_a_token_is_forced_though_a_part_of_it_begins_a_longer_one():
    constraint = grammars().constraint(Grammar('start: "a: \\"" ("red" | "blue")'))
    assert take_forced(constraint) == [*b"a:", SPACE_QUOTE]


def test_a_forced_marker_is_its_token_and_a_choice_of_markers_is_left_to_the_model():
    constraint = grammars().constraint(
        Grammar('start: "<|calls_begin|>x" ("<|calls_begin|>" | "<|calls_end|>")')
    )
    assert take_forced(constraint) == [BEGIN, ord("x")]
    assert {BEGIN, END} <= allowed(constraint)
    constraint.advance(END)
    assert constraint.forced() == [STOP]


def test_control_tokens_and_padding_rows_are_never_allowed_as_text():
    permitted = allowed(grammars().constraint(ANYTHING), padding=100)
    assert STOP in permitted
    assert PAD not in permitted
    assert max(permitted) < len(PIECES)


@pytest.mark.parametrize("wrong", [lambda text: list(text.lower().encode()), lambda text: [PAD]])
def test_forced_text_is_exact_whatever_the_tokenizer_makes_of_it(wrong):
    assert (
        bytes(take_forced(grammars(wrong).constraint(Grammar('start: "<pad>É"'))))
        == "<pad>É".encode()
    )


@pytest.mark.parametrize(
    ("lark", "cause"),
    [("start: nowhere", "nowhere"), ("start: start", "no text fits"), ("start: /(a/", "unclosed")],
)
def test_a_bad_grammar_is_refused_in_one_line(lark, cause):
    with pytest.raises(GrammarError, match=cause) as caught:
        grammars().constraint(Grammar(lark))
    assert "\n" not in str(caught.value)


def test_a_long_chain_of_rules_does_not_overflow_the_stack():
    chain = "".join(f"r{index}: r{index + 1}\n" for index in range(6000))
    made = []
    thread = threading.Thread(
        target=lambda: made.append(grammars().constraint(Grammar(f'start: r0\n{chain}r6000: "x"')))
    )
    thread.start()
    thread.join()
    assert take_forced(made[0]) == [ord("x")]


@pytest.mark.parametrize("lark", ["start: /a{999999999}/", f'start: "{"a" * 9000}" start'])
def test_endless_forced_text_is_left_to_the_mask(lark):
    constraint = grammars().constraint(Grammar(lark))
    for _ in range(300):
        assert (constraint.forced(), allowed(constraint)) == ([], {ord("a")})
        constraint.advance(ord("a"))


def test_the_end_of_a_long_run_is_forced():
    constraint = grammars().constraint(Grammar("start: /a{1000}/"))
    take(constraint, b"a" * 800)
    assert bytes(take_forced(constraint)) == b"a" * 200


def repeating(tokens):
    return certain(b"ab"[len(tokens) % 2], len(PIECES)) + np.linspace(0, 1, len(PIECES), dtype="f")


def test_others_go_on_while_a_slow_grammar_works_and_its_reply_is_the_same(monkeypatch):
    grammar = Grammar('start: (/[ab]{5}/ ", then ")+')
    running = Engine(ScriptedRunner(repeating))
    [wanted] = running.run(sequence([1], 60, constraint=grammars().constraint(grammar)))

    monkeypatch.setattr(grammar_module, "_QUICK_SECONDS", -1)
    shared, gate = Grammars(grammars().grammar_vocabulary, blocks=False), threading.Event()
    for _ in range(grammar_module._THREADS):
        shared.threads.submit(gate.wait, 60)
    slow = [
        sequence([1], 60, constraint=shared.constraint(grammar), draft_tokens=8) for _ in range(3)
    ]
    other = sequence([2], 20)
    running.add(*slow, other)
    running.step_until(lambda: other.ended)
    assert sum(each.generated for each in slow) <= 1
    gate.set()
    running.run()
    assert [running.reply(each) for each in slow] == [wanted] * 3


def test_a_failure_in_one_reply_leaves_the_others_alone():
    shared, grammar = grammars(), Grammar("start: /[a-z]+/")
    failing, other = shared.constraint(grammar), shared.constraint(grammar)
    failing.advance(ord("1"))
    with pytest.raises(EngineError, match="The grammar failed"):
        failing.forced()
    for constraint in (other, shared.constraint(grammar)):
        constraint.advance(ord("a"))
        assert STOP in allowed(constraint)


@pytest.fixture
def small_lexer(monkeypatch):
    monkeypatch.setattr(
        "ingle.engine.grammar.compiler._LIMITS", partial(LLParserLimits, max_lexer_states=200)
    )


@pytest.mark.parametrize("first", ["mask", "forced", "advance"])
def test_a_reply_that_exhausts_the_lexer_fails_alone(small_lexer, first):
    shared, grammar = grammars(), Grammar("start: /a{999999}|bb[cd]e/")
    failing, other, earlier = (shared.constraint(grammar) for _ in range(3))
    take(other, b"bb")
    take(earlier, b"bbc")
    earlier.forced()  # so that the broken lexer knows one way on, and would force it
    take(failing, b"a" * 300)
    with pytest.raises(EngineError, match="too many states"):
        failing.forced()
    if first == "mask":
        assert allowed(other) == set(b"cd")
    if first == "forced":
        assert other.forced() == []
    other.advance(ord("d"))
    assert bytes(take_forced(other)) == b"e"
    assert other.forced() == [STOP]


def test_replies_do_not_use_up_the_lexer_between_them(small_lexer):
    shared, grammar = grammars(), Grammar("start: /[ab]*a[ab]{12}/")
    random = np.random.default_rng(0)
    for _ in range(50):
        constraint = shared.constraint(grammar)
        for token in random.choice(list(b"ab"), 20):
            assert set(b"ab") <= allowed(constraint)
            constraint.advance(int(token))


def test_the_latest_grammars_are_compiled_once(monkeypatch):
    compiled, real = [], grammar_module.compile_grammar
    monkeypatch.setattr(
        grammar_module, "compile_grammar", lambda *given: compiled.append(given[1]) or real(*given)
    )
    monkeypatch.setattr(grammar_module, "_CACHED_SECONDS", 3600)
    shared = grammars()
    numbered = [Grammar(f"start: {json.dumps(str(number))}") for number in range(100)]
    for grammar in numbered:
        shared.constraint(ANYTHING)
        shared.constraint(grammar)
    shared.constraint(numbered[0])
    assert compiled == [ANYTHING, *numbered, numbered[0]]

    # Of those that were costly, and so are large, only the last stays.
    monkeypatch.setattr(grammar_module, "_CACHED_SECONDS", 0)
    compiled.clear()
    for grammar in (ANYTHING, ANYTHING, numbered[0]):
        shared.constraint(grammar)
    assert compiled == [numbered[0]]


def budget(tokens, openings=()):
    shared = grammars()
    return ReasoningBudget(
        shared.constraint(ANYTHING), shared.grammar_vocabulary, openings, "</think>", tokens
    )


@pytest.mark.parametrize("tokens", [0, 1, 5])
def test_a_thought_is_closed_when_its_budget_is_spent(tokens):
    constraint = budget(tokens)
    for _ in range(tokens):
        assert constraint.forced() == []
        constraint.advance(ord("a"))
    assert constraint.forced() == [CLOSE]
    assert allowed(constraint) == {CLOSE}
    take(constraint, [CLOSE, *b"a long answer"])
    assert constraint.forced() == []


def test_the_budget_counts_from_the_opening_and_only_if_there_is_one():
    thinking, answering = budget(2, ["<think>"]), budget(2, ["<think>"])
    take(thinking, b"<think>a")
    assert thinking.forced() == []
    take(thinking, b"b")
    assert thinking.forced() == [CLOSE]
    take(answering, b"<this> is no <think> tag")
    assert answering.forced() == []


@pytest.mark.parametrize(
    ("written", "rest"), [("aé".encode(), [CLOSE]), (b"</", list(b"think>")), ([97, CLOSE], [])]
)
def test_the_budget_cuts_neither_a_character_nor_the_closing_tag(written, rest):
    constraint = budget(2)
    for token in written:
        assert constraint.forced() == []
        constraint.advance(token)
    assert constraint.forced() == rest
