"""A watchdog, which tells a worker that hangs from one that is only slow."""

from contextlib import suppress

import psutil

from ingle import wire
from ingle.types import Accepted, Encoded, Failed

CHECKS = 10
"""So many are made in one --response-timeout."""


class Watchdog:
    """It adds up across requests, so that impatient clients cannot hide a hung worker."""

    def __init__(self) -> None:
        self._checks = 0
        self._owes_a_step = False
        self._cpu_seconds = 0.0

    @property
    def is_too_long(self) -> bool:
        return self._checks > CHECKS

    def reset(self) -> None:
        self._checks = 0

    def hear(self, update: wire.Update) -> None:
        """Other threads go on accepting requests while the step loop hangs. That is no sign."""
        first = update.events[0][1] if update.events and not update.stats else None
        if not (self._owes_a_step and isinstance(first, (Accepted, Encoded, Failed))):
            self._checks = 0
            self._owes_a_step = isinstance(first, Accepted)

    def count(self) -> None:
        self._checks += 1

    def count_unless_computing(self, pid: int) -> None:
        """A conversion sends nothing for however long it takes, but it does compute."""
        before = self._cpu_seconds
        with suppress(psutil.Error):
            times = psutil.Process(pid).cpu_times()
            self._cpu_seconds = times.user + times.system
        self._checks = 0 if self._cpu_seconds > before else self._checks + 1
