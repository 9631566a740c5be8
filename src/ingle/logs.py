"""One form of log for the server and its workers, which share a standard error."""

import logging


def start_logging(level: str) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%H:%M:%S")
    # Libraries stay at warnings: below that they log URLs and headers.
    threshold = logging.getLevelNamesMapping()[level.upper()]
    logging.getLogger().setLevel(max(threshold, logging.WARNING))
    logging.getLogger("ingle").setLevel(threshold)
