import pytest
from hypothesis import given
from hypothesis import strategies as st

from ingle.editors import saved_lines, saved_text


@given(
    text=st.text("aé🦦\n\x85\u2028"),
    encoding=st.sampled_from(["utf-8", "utf-16-le", "utf-16-be"]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    size=st.integers(1, 9),
)
def test_text_reads_the_same_however_it_was_saved_and_cut(text, encoding, ending, size):
    data = f"\ufeff{text}".replace("\n", ending).encode(encoding)
    lines = list(saved_lines(data[at : at + size] for at in range(0, len(data), size)))
    assert "".join(lines) == text
    assert all(line and "\n" not in line[:-1] for line in lines)
    assert all(line.endswith("\n") for line in lines[:-1])


def test_no_encoding_is_guessed():
    data = "a\nCafé".encode("cp1252")
    assert list(saved_lines([data], "cp1252")) == ["a\n", "Café"]
    with pytest.raises(UnicodeError, match="line 2 is not UTF-8 text"):
        saved_text(data)
