"""One form of log for the server and its workers, which share a standard error."""

import logging
import re

# Control characters, Unicode's own line ends, and the bytes of a file's name that are no text.
_HARMFUL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def harmless(text: str, keep: str = "") -> str:
    """Spells out what could drive a terminal or begin a line. Text may come in any pieces."""
    return _HARMFUL.sub(lambda found: found[0] if found[0] in keep else ascii(found[0])[1:-1], text)


class _Formatter(logging.Formatter):
    """Only a record's first line begins at the margin, so no name or message can forge one."""

    def formatMessage(self, record: logging.LogRecord) -> str:
        return harmless(super().formatMessage(record))

    def format(self, record: logging.LogRecord) -> str:
        return harmless(super().format(record), keep="\n").replace("\n", "\n  ")


def start_logging(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter("%(asctime)s %(levelname)s %(message)s", "%H:%M:%S"))
    logging.basicConfig(handlers=[handler])
    logging.captureWarnings(True)
    # Libraries stay at warnings: below that they log URLs and headers.
    threshold = logging.getLevelNamesMapping()[level.upper()]
    logging.getLogger().setLevel(max(threshold, logging.WARNING))
    logging.getLogger("ingle").setLevel(threshold)
