"""Writing to a terminal that a model or a file must not be able to drive."""

import logging
import sys

_CONTROLS: dict[int, str] = {
    code: f"\\x{code:02x}" for code in (*range(0x20), *range(0x7F, 0xA0)) if chr(code) not in "\n\t"
} | {ord("\r"): ""}


def harmless(text: str) -> str:
    """Spells out control characters. Each is handled alone, so text may come in any pieces."""
    return text.translate(_CONTROLS)


def tell(line: str) -> None:
    """Says something to the user, apart from the command's output."""
    print(harmless(line), file=sys.stderr, flush=True)


def start_logging(level: str) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%H:%M:%S")
    # Libraries stay at warnings: below that they log URLs and headers.
    threshold = logging.getLevelNamesMapping()[level.upper()]
    logging.getLogger().setLevel(max(threshold, logging.WARNING))
    logging.getLogger("ingle").setLevel(threshold)
