import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingle.chat.output.reply import ReplyDecoder
from ingle.chat.prompt import Prompt
from ingle.types import Chat, Completion, Finished, Request, Text, Timings, TokenLogprob
from tests.support.chat.vocabulary import ByteVocabulary

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)
CHAT = Chat(())


def run(pieces, stop=(), prompt=CHAT, prompt_tokens=(65,), **vocabulary_options):
    """Feed the pieces as a worker does."""
    vocabulary = ByteVocabulary(added=("<think>",), words=pieces, **vocabulary_options)
    reply = ReplyDecoder(
        vocabulary, Prompt(prompt_tokens, ""), Request(prompt, stop=tuple(stop)), 3
    )
    events = []
    for token in map(vocabulary.token, pieces):
        events += reply.add(token, TokenLogprob(token, vocabulary.piece(token), -1.0))
        if reply.stopped or token in vocabulary.end_tokens:
            return events + reply.finish("stop", Timings())
    return events + reply.finish("length", Timings())


def texts(events):
    return [event.text for event in events[:-1]]


def logprob_pieces(events):
    return [[entry.piece for entry in event.logprobs] for event in events[:-1]]


@st.composite
def cut_up(draw, data):
    data = draw(data)
    cuts = sorted(draw(st.sets(st.integers(0, len(data)))) | {0, len(data)})
    return [data[start:end] for start, end in itertools.pairwise(cuts)]


def test_a_character_waits_for_its_last_byte_with_its_logprobs():
    events = run([b"a\xf0\x9f", b"\xa6", b"\xa6b"])
    assert texts(events) == ["a", "🦦b"]
    assert logprob_pieces(events) == [[], [b"a\xf0\x9f", b"\xa6", b"\xa6b"]]


def test_a_cut_off_character_is_shown_as_lost():
    assert texts(run(["a", b"\xf0\x9f"])) == ["a", "\ufffd"]


def test_control_tokens_are_counted_but_not_shown():
    events = run(["a", "<|im_start|>", "<think>", "<|im_end|>"])
    assert texts(events) == ["a", "<think>"]
    assert logprob_pieces(events) == [[b"a"], [b"<|im_start|>", b"<think>"]]
    assert events[-1] == Finished(3, "stop", 4)


def test_an_empty_reply_is_only_its_end():
    assert run([]) == [Finished(3, "length", 0)]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"space_prefix": "each"}, "a b"),
        ({"space_prefix": "each", "prompt": Completion("A")}, " a b"),
        ({"space_prefix": "each", "prompt": Completion(""), "prompt_tokens": (256,)}, "a b"),
        ({}, " a b"),
    ],
)
def test_only_a_new_text_loses_the_sentencepiece_space(options, expected):
    assert "".join(texts(run([" a", " b"], **options))) == expected


def test_a_stop_string_across_tokens_is_never_sent():
    events = run(["one E", "N", "D two", "three"], ["END"])
    assert "".join(texts(events)) == "one "
    assert events[-1] == Finished(3, "stop", 3, stop_string="END")


def test_text_is_held_only_while_it_may_be_a_stop_string():
    events = run(["one", " E", "N", "T", "EN"], ["END", ""])
    assert texts(events) == ["one", " ", "ENT", "EN"]
    assert logprob_pieces(events) == [[b"one"], [], [b" E", b"N", b"T"], [b"EN"]]
    assert events[-1].reason == "length"


@pytest.mark.parametrize(
    ("stops", "winner"), [(["c", "bcd"], "bcd"), (["bcd", "bc"], "bc"), (["d", "a"], "a")]
)
def test_the_earliest_match_wins(stops, winner):
    assert run(["abcd"], stops)[-1].stop_string == winner


@seeded
@given(cut_up(st.binary(max_size=20) | st.text("añ鱻🦦").map(str.encode)))
def test_streamed_bytes_decode_as_the_whole_does(pieces):
    assert "".join(texts(run(pieces))) == b"".join(pieces).decode(errors="replace")


@seeded
@given(cut_up(st.text("ab🦦").map(str.encode)), st.lists(st.text("ab🦦", min_size=1, max_size=4)))
def test_streamed_text_stops_where_the_whole_does(pieces, stops):
    used, whole, places = 0, "", []
    while used < len(pieces) and not places:
        used += 1
        whole = b"".join(pieces[:used]).decode(errors="ignore")
        places = [whole.index(stop) for stop in stops if stop in whole]

    events = run(pieces, stops)
    assert all(isinstance(event, Text) and event.choice == 3 for event in events[:-1])
    assert "".join(texts(events)) == whole[: min(places, default=None)]
    assert [piece for sent in logprob_pieces(events) for piece in sent] == pieces[:used]
    assert events[-1].completion_tokens == used
    assert events[-1].reason == ("stop" if places else "length")
