"""Text files, as editors and spreadsheets save them."""

import codecs
import hashlib
import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path

from ingle.editors import saved_text
from ingle.errors import IngleError

# UTF-32's mark begins with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_NOT_TEXT = {
    b"PK\x03\x04": "a workbook or a zip file. Save it as CSV, or unpack it",
    b"\xd0\xcf\x11\xe0": "a workbook. Save it as CSV",
    b"\x1f\x8b": "compressed. Unpack it",
    b"PAR1\x15": "a Parquet file. Export it as JSON Lines",
}
_UNDECODED = re.compile("[\udc80-\udcff]")


class BadFile(IngleError):
    """A whole file cannot be used."""

    code = "invalid_file"


class TextFile:
    """Can be read again and again, and is the same each time. One reading at a time."""

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        self.path = path
        try:
            if not stat.S_ISREG(path.stat().st_mode):
                raise BadFile(f"{path} is not a regular file. Write its text into one.")
            self._file = path.open("rb", buffering=0)
        except OSError as error:
            raise BadFile(f"Cannot read {path}: {error.strerror}.") from None
        self._state = self._current_state()
        start = self._file.read(8)
        marked = (name for mark, name in _MARKS.items() if start.startswith(mark))
        try:
            for magic, kind in _NOT_TEXT.items():
                if start.startswith(magic):
                    raise BadFile(f"{path} is {kind}.")
            self.encoding = next(marked, None) or _known(encoding or "utf-8")
        except BadFile:
            self.close()
            raise

    def close(self) -> None:
        self._file.close()

    def digest(self) -> str:
        self._file.seek(0)
        return hashlib.file_digest(self._file, "sha256").hexdigest()

    def lines(self) -> Iterator[str]:
        """Each line end is a line feed, whatever the file has."""
        os.lseek(self._file.fileno(), 0, os.SEEK_SET)
        with open(
            self._file.fileno(), encoding=self.encoding, errors="surrogateescape", closefd=False
        ) as text:
            number = 0
            try:
                for number, line in enumerate(text, 1):
                    if "\0" in line:
                        raise BadFile(
                            f"{self.path}, line {number} holds a NUL character. Remove it, or if "
                            "the file is UTF-16, give --encoding utf-16-le."
                        )
                    if _UNDECODED.search(line):
                        raise self._undecodable(f"line {number}")
                    self._check_unchanged()
                    # Files that were joined end to end have a mark at each seam.
                    yield line.removeprefix("\ufeff")
            except UnicodeError:
                raise self._undecodable(f"after line {number}") from None
        self._check_unchanged()

    def _undecodable(self, place: str) -> BadFile:
        return BadFile(
            f"{self.path}, {place}: this is not {self.encoding} text. Save the file as UTF-8, "
            "or name the input's --encoding, such as cp1252."
        )

    def _current_state(self) -> tuple[int, int]:
        status = os.fstat(self._file.fileno())
        return status.st_size, status.st_mtime_ns

    def _check_unchanged(self) -> None:
        if self._current_state() != self._state:
            raise BadFile(f"{self.path} was changed while it was being read.")


def read_text(path: Path) -> str:
    """A small file, which may be a pipe such as the shell's `<(...)`."""
    try:
        return saved_text(path.read_bytes())
    except OSError as error:
        raise BadFile(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeError:
        raise BadFile(f"{path} is not UTF-8 text, or holds a NUL. Save it as UTF-8.") from None


def _known(encoding: str) -> str:
    try:
        "a".encode(encoding)
    except (LookupError, UnicodeError):
        raise BadFile(f"--encoding {encoding} is unknown. Try utf-8 or cp1252.") from None
    return codecs.lookup(encoding).name
