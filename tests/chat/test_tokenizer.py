from concurrent.futures import ThreadPoolExecutor

import pytest

from ingle.chat.tokenizer import CHUNK, Tokenizer
from tests.support.chat.vocabulary import ByteVocabulary


def test_markers_are_control_tokens_and_added_tokens_that_look_the_part():
    added = ("<|turn|>", "<tool_call>", "<table>", "\n\n", "||")
    tokenizer = Tokenizer(ByteVocabulary(("<s>",), added=added), ["<tool_call>\n\n||"])
    assert set(tokenizer.markers) == {"<s>", "<|turn|>", "<tool_call>"}


def test_the_longest_spelling_wins():
    vocabulary = ByteVocabulary(("<a>", "<a><b>", "<a><c>"), added=("  ", "    "))
    tokens = Tokenizer(vocabulary).encode("<a><b><a><       ")
    pieces = [vocabulary.decode([token]) for token in tokens]
    assert pieces == ["<a><b>", "<a>", "<", "    ", "  ", " "]


def test_a_token_swallows_the_whitespace_on_its_flagged_side():
    vocabulary = ByteVocabulary(("<l>", "<r>"))
    vocabulary.strips_left, vocabulary.strips_right = {256}, {257}
    assert vocabulary.decode(Tokenizer(vocabulary).encode("a <l> b <r>\n c")) == "a<l> b <r>c"


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (None, "a<s>b<s> c<s>"),
        ("each", " a<s> b<s>  c<s>"),
        ("always", " a<s> b<s> c<s>"),
        ("first", " a<s>b<s> c<s>"),
    ],
)
def test_where_sentencepiece_puts_its_space(rule, expected):
    vocabulary = ByteVocabulary(("<s>",), space_prefix=rule)
    assert vocabulary.decode(Tokenizer(vocabulary).encode("a<s>b<s> c<s>")) == expected


def test_a_long_text_is_merged_in_short_parts_that_end_with_a_word():
    vocabulary = ByteVocabulary(space_prefix="each")
    parts = []
    vocabulary.encode = lambda text: parts.append(text) or []
    text = "seven grey herons " * 500 + "z" * 9000
    Tokenizer(vocabulary).encode(text)
    assert "".join(parts) == " " + text
    assert max(map(len, parts)) == CHUNK
    assert parts[0].endswith(("seven", "grey", "herons"))


def test_parts_that_are_merged_side_by_side_keep_their_order(monkeypatch):
    monkeypatch.setattr("ingle.chat.tokenizer._THREADS", 4)
    monkeypatch.setattr("ingle.chat.tokenizer._POOL", ThreadPoolExecutor(4))
    tokenizer, text = Tokenizer(ByteVocabulary()), " ".join(map(str, range(2 * CHUNK)))
    assert tokenizer.decode(tokenizer.encode(text)) == text
