"""Text as editors, shells and spreadsheets save it."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator

import webencodings

_UNDECODED = re.compile("[\udc80-\udcff]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_SLICE = 2**20


def well_formed(text: str) -> str:
    """Turns half an emoji, as JavaScript's `slice` leaves it, into U+FFFD. UTF-8 cannot hold it."""
    if text.isascii():
        return text
    # In slices, so that other threads get their turn between them.
    starts = range(0, len(text), _SLICE)
    return "".join(_SURROGATE.sub("\ufffd", text[start : start + _SLICE]) for start in starts)


def saved_text(data: bytes) -> str:
    return "".join(saved_lines([data]))


def saved_lines(chunks: Iterable[bytes], encoding: str = "utf-8") -> Iterator[str]:
    """Decodes as browsers do, so a byte order mark comes before `encoding`. Lines end in LF.

    Raises a `UnicodeError` that says which line is no text.
    """
    named = webencodings.Encoding(encoding, codecs.lookup(encoding))
    number = 0
    try:
        texts, used = webencodings.iter_decode(chunks, named, "surrogateescape")
        for number, line in enumerate(_lines(texts), 1):
            if _UNDECODED.search(line):
                fault = f"line {number} is not {used.name.upper()} text"
                break
            if "\0" in line:
                fault = f"line {number} holds a NUL character, as binary files and UTF-16 do"
                break
            # Files that were joined end to end have a mark at each seam.
            yield line.removeprefix("\ufeff")
        else:
            return
    except UnicodeError as error:
        cause = getattr(error, "reason", error)
        fault = f"it cannot be decoded from line {number + 1} or a later one ({cause})"
    raise UnicodeError(fault)


def _lines(texts: Iterable[str]) -> Iterator[str]:
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    begun: list[str] = []
    for text in texts:
        for piece in io.StringIO(newlines.decode(text)):
            begun.append(piece)
            if piece.endswith("\n"):
                yield "".join(begun)
                begun.clear()
    if last := "".join(begun) + newlines.decode("", final=True):
        yield last
