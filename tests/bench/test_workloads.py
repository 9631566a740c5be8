import json

import pytest

from ingle.bench.client import TimedReply
from ingle.bench.workloads import _RECORD, is_record, longest_gap, never_seen
from ingle.bench.writer import Writer


def reply(*arrivals, sent=0, text="", tokens=1):
    return TimedReply(text, sent, arrivals, 0, tokens, None)


def test_time_per_token_counts_tokens_and_not_chunks():
    assert reply(2, 3, 4, tokens=9).seconds_per_token == 0.25
    assert reply(2, 3, 4, sent=0.5).first_token_seconds == 1.5


def test_only_gaps_while_the_newcomer_waits_are_a_stall():
    assert longest_gap(reply(0, 10, 11, 14, 15, 40), reply(14.5, sent=10.5)) == 3


def test_earlier_prompts_and_replies_count_as_seen():
    def talk(*texts):
        return [{"role": "user", "content": text} for text in texts]

    def encode(messages):
        return list("^" + "".join(message["content"] for message in messages))

    exchanges = [
        (talk("shared", "one"), reply(text="yes", tokens=3)),
        (talk("shared", "two"), reply(text="no", tokens=2)),
        (talk("shared", "one", "yes", "more"), reply()),
    ]
    assert never_seen(exchanges, encode) == len("shared" + "one" + "two" + "more")


def test_prose_has_the_asked_size_and_depends_only_on_its_seed():
    def count(text):
        return len(text.split())

    first, again, other = (Writer(seed, count).prose(700) for seed in "aab")
    assert count(first) == count(other) == 700
    assert first == again
    assert first.split()[0] != other.split()[0]


RECORD = {
    "responsible_department": "transport",
    "urgency_level": "low",
    "overall_sentiment": "neutral",
    "mentions_damaged_equipment": True,
    "requires_follow_up": False,
}


@pytest.mark.parametrize(
    "change", [{"urgency_level": "soon"}, {"requires_follow_up": 0}, {"extra": True}]
)
def test_records_are_validated(change):
    assert is_record(json.dumps(RECORD), _RECORD)
    assert not is_record(json.dumps(RECORD)[:-1], _RECORD)
    assert not is_record(json.dumps(RECORD | change), _RECORD)
