"""A table's header and delimiter. The prompt's fields and the rows beneath show which they are."""

import csv
import unicodedata
from collections.abc import Iterable, Set
from dataclasses import dataclass
from itertools import islice

from ingle.bulk.batch.texts import BadFile, TextFile

NO_DELIMITER = "\0"
"""No line holds it. With one column, a comma in a row is text, whether or not it is in quotes."""
_DELIMITERS = ",;\t|"
_LINES_ABOVE, _LINES_BENEATH = 20, 20


@dataclass(frozen=True, slots=True)
class Header:
    line: int
    """From 0."""
    text: str
    delimiter: str
    cells: list[str]
    width: int
    """With the empty cells at its end."""
    fits_rows: bool
    """Whether the delimiter gives most rows beneath a cell for each name."""

    @property
    def is_spaced(self) -> bool:
        """Whether a space follows each delimiter, as people type it."""
        return 0 < self.text.count(self.delimiter) == self.text.count(f"{self.delimiter} ")

    def names(self, fields: Set[str]) -> list[str]:
        """A field that is no column may be one that is spelled a little differently."""
        lacking = {_folded(field): field for field in fields if field not in self.cells}
        return [cell if cell in fields else lacking.get(_folded(cell), cell) for cell in self.cells]

    def has(self, fields: Set[str]) -> bool:
        return fields <= set(self.names(fields))


def find_header(file: TextFile, fields: Set[str]) -> tuple[Header, int]:
    """Also counts the lines above it that hold anything, such as a title."""
    top = list(islice(file.lines(), _LINES_ABOVE + 1 + _LINES_BENEATH))
    is_csv = file.path.suffix.lower() == ".csv"

    def merit(one: Header) -> tuple[int, ...]:
        # Names may hold commas and semicolons, but hardly tabs.
        is_tabbed = one.delimiter == "\t" and len(one.cells) > 1 and not is_csv
        return is_tabbed, one.has(fields), one.fits_rows, not one.is_spaced, one.width

    lines = [
        max(_readings(top, line), key=merit)
        for line, text in enumerate(top[: _LINES_ABOVE + 1])
        if text.strip(f'{_DELIMITERS}" \n').strip()
    ]
    if not lines:
        raise BadFile(f"{file.path} has no header row.")
    if not (candidates := [one for one in lines if one.has(fields)]):
        raise _lacking(file, lines, fields)
    header = candidates[0]
    for later in candidates[1:]:
        if _is_title_above(header, later, fields):
            header = later
    if twice := sorted(field for field in fields if header.names(fields).count(field) > 1):
        raise BadFile(f"{file.path} has two columns named {twice[0]!r}. Rename one.")
    return header, lines.index(header)


def _readings(lines: list[str], line: int) -> Iterable[Header]:
    for delimiter in (NO_DELIMITER, *_DELIMITERS):
        rows = csv.reader(lines[line:], delimiter=delimiter, skipinitialspace=True)
        cells = next(rows)
        if len(cells) > 1 or delimiter == NO_DELIMITER:
            names = stripped(cells)
            fits = [1 < len(names) <= len(row) for row in rows if stripped(row)]
            yield Header(line, lines[line], delimiter, names, len(cells), 2 * sum(fits) > len(fits))


def _is_title_above(first: Header, later: Header, fields: Set[str]) -> bool:
    """A title may be the name of a column too. But it is narrower than its table, or is prose."""
    if not later.fits_rows:
        return False
    if fields:
        return (len(later.cells), not later.is_spaced) > (len(first.cells), not first.is_spaced)
    # No field tells a header from a row here, so the later line must look like names.
    are_names = not later.is_spaced and all(cell[:1].isalpha() for cell in later.cells)
    is_wider = len(later.cells) > len(first.cells)
    return are_names and is_wider and (len(first.cells) == 1 or first.is_spaced)


def _lacking(file: TextFile, lines: list[Header], fields: Set[str]) -> BadFile:
    nearest = max(lines, key=lambda one: (len(fields & set(one.cells)), len(one.cells)))
    missing = min(fields - set(nearest.names(fields)))
    columns = ", ".join(repr(cell[:40]) for cell in nearest.cells[:20])
    return BadFile(
        f"The prompt uses {missing!r}, but {file.path} has no such column. "
        f"Line {nearest.line + 1} names {columns}."
    )


def _folded(name: str) -> str:
    """The same whatever its capitals, its kind of space and the form of its accents."""
    return unicodedata.normalize("NFKC", name).casefold()


def stripped(cells: Iterable[str]) -> list[str]:
    """Without the empty columns that spreadsheets leave at the end."""
    words = [cell.strip() for cell in cells]
    while words and not words[-1]:
        words.pop()
    return words
