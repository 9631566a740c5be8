"""The rows of a CSV file. The fields that the prompt uses show its header and its delimiter."""

import csv
import unicodedata
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass
from itertools import islice

from ingle.bulk.batch.rows import BadRow, Row
from ingle.bulk.batch.texts import BadFile, TextFile
from ingle.server import limits

_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\0"
"""No line holds it."""
_LINES_ABOVE_HEADER = 20


@dataclass(frozen=True, slots=True)
class _Header:
    line: int
    cells: list[str]
    delimiter: str
    spaced: bool
    """Whether a space follows each delimiter, as people type it."""

    def names(self, fields: Set[str]) -> list[str]:
        """A field that is no column may be one that is spelled a little differently."""
        lacking = {_folded(field): field for field in fields if field not in self.cells}
        return [cell if cell in fields else lacking.get(_folded(cell), cell) for cell in self.cells]

    def is_repeated_in(self, words: list[str]) -> bool:
        """As where files were joined end to end. A single word may well be a row's own text."""
        return len(words) > 1 and words == self.cells


class Table:
    def __init__(self, file: TextFile, fields: Set[str]) -> None:
        csv.field_size_limit(limits.BODY_BYTES)
        self._file = file
        top = list(islice(file.lines(), _LINES_ABOVE_HEADER + 1))
        headers = [header for line in range(len(top)) if (header := _as_header(top, line))]
        if not headers:
            raise BadFile(f"{file.path} has no header row.")
        header = next((one for one in headers if fields <= set(one.names(fields))), None)
        if header is None:
            raise self._lacking(headers, fields)
        self._names = header.names(fields)
        if twice := sorted(field for field in fields if self._names.count(field) > 1):
            raise BadFile(f"{file.path} has two columns named {twice[0]!r}. Rename one.")
        self._header = header
        self.skipped = sum(other.line < header.line for other in headers)
        """The lines above the header that hold anything, such as a title."""

    def rows(self) -> Iterator[Row]:
        header = self._header
        lines = islice(self._file.lines(), header.line, None)
        reader = csv.reader(
            lines, delimiter=header.delimiter, skipinitialspace=header.spaced, strict=True
        )
        line = header.line + 1
        try:
            for index, cells in enumerate(reader):
                if index and (words := _stripped(cells)) and not header.is_repeated_in(words):
                    yield self._row(line, cells)
                line = header.line + reader.line_num + 1
        except csv.Error as error:
            # No row is marked for this, since nobody can tell where the next one begins.
            raise BadFile(
                f"{self._file.path}, line {line}: the quotes of this row do not match ({error}). "
                "Put the cell in quotes, and double each quote within it."
            ) from None

    def _row(self, line: int, cells: list[str]) -> Row:
        names, record = self._names, {}
        for index, cell in enumerate(cells):
            name = names[index] if index < len(names) else ""
            if name and name not in record:
                record[name] = cell
            elif cell.strip():
                record[f"column {index + 1}"] = cell
        if (count := len(_stripped(cells))) <= len(names):
            return Row(line, record)
        message = (
            f"The row has {count} cells, and the header {len(names)}. "
            f"Put quotes around a cell that holds {self._header.delimiter!r}."
        )
        return Row(line, record, BadRow(message))

    def _lacking(self, headers: list[_Header], fields: Set[str]) -> BadFile:
        # The first of the widest lines, since a title is narrower than its table.
        nearest = max(headers, key=lambda one: (len(fields & set(one.cells)), len(one.cells)))
        missing = min(fields - set(nearest.names(fields)))
        columns = ", ".join(repr(cell[:40]) for cell in nearest.cells[:20])
        return BadFile(
            f"The prompt uses {missing!r}, but {self._file.path} has no such column. "
            f"Line {nearest.line + 1} names {columns}."
        )


def _as_header(lines: list[str], line: int) -> _Header | None:
    """Reads what begins at a line, with the delimiter that gives it the most cells."""
    readings = []
    for delimiter in (_NO_DELIMITER, *_DELIMITERS):
        cells = next(csv.reader(lines[line:], delimiter=delimiter, skipinitialspace=True), [])
        readings.append((len(cells), delimiter, cells))
    # With one column, a comma in a row is text, whether or not it is in quotes.
    _, delimiter, cells = max(readings, key=lambda reading: reading[0])
    names = _stripped(cells)
    return _Header(line, names, delimiter, f"{delimiter} " in lines[line]) if names else None


def _folded(name: str) -> str:
    """The same whatever its capitals, its kind of space and the form of its accents."""
    return unicodedata.normalize("NFKC", name).casefold()


def _stripped(cells: Iterable[str]) -> list[str]:
    """Without the empty columns that spreadsheets leave at the end."""
    words = [cell.strip() for cell in cells]
    while words and not words[-1]:
        words.pop()
    return words
