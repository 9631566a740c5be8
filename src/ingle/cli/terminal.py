"""Writing to a terminal that a model or a file must not be able to drive."""

import sys
from collections.abc import Sequence

_CONTROLS: dict[int, str] = {
    code: f"\\x{code:02x}" for code in (*range(0x20), *range(0x7F, 0xA0)) if chr(code) not in "\n\t"
} | {ord("\r"): ""}


def harmless(text: str) -> str:
    """Spells out control characters. Each is handled alone, so text may come in any pieces."""
    return text.translate(_CONTROLS)


def tell(line: str) -> None:
    """Says something to the user, apart from the command's output."""
    print(harmless(line), file=sys.stderr, flush=True)


def print_table(rows: Sequence[Sequence[str]]) -> None:
    lines = [list(map(harmless, row)) for row in rows]
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())
