"""Shows how far a batch is: a bar on a terminal, or else a line now and then."""

import sys
from collections.abc import Callable
from time import monotonic
from typing import Self

from rich import progress as rich
from rich.console import Console

_LINE_SECONDS = 10.0


class BatchProgress:
    def __init__(self, done: int, total: int, failed: int, tell: Callable[[str], None]) -> None:
        self._done = self._done_before = done
        self._total = total
        self._failed = failed
        self._tell = tell
        self._began = self._told = monotonic()
        columns = rich.BarColumn(bar_width=20), rich.TextColumn("{task.description}", markup=False)
        at_terminal = sys.stderr is not None and sys.stderr.isatty()
        self._bar = rich.Progress(
            *columns, console=Console(stderr=True), transient=True, disable=not at_terminal
        )
        self._task = self._bar.add_task(self._status(), total=total, completed=done)

    def __enter__(self) -> Self:
        if self._bar.disable:
            self._tell(self._status())
        else:
            self._bar.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if not self._bar.disable:
            self._bar.stop()
        self._tell(self._status(is_last=True))

    def update(self, done: int, failed: int) -> None:
        self._done, self._failed = done, failed
        if not self._bar.disable:
            self._bar.update(self._task, completed=done, description=self._status())
        elif monotonic() - self._told >= _LINE_SECONDS and done < self._total:
            self._told = monotonic()
            self._tell(self._status())

    def _status(self, is_last: bool = False) -> str:
        parts = [f"{self._done:,} of {self._total:,} rows"]
        if self._failed:
            parts.append(f"{self._failed:,} failed")
        # The mean of the whole run, since rows end in bursts.
        if rows := self._done - self._done_before:
            seconds = monotonic() - self._began
            each = seconds / rows
            left = each * (self._total - self._done)
            parts.append(f"{1 / each:,.1f} a second" if each < 1 else f"{3600 / each:,.0f} an hour")
            parts.append(f"in {_clock(seconds)}" if is_last else f"{_clock(left)} left")
        return ", ".join(parts)


def _clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"
