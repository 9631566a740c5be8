"""Shows a download to the person who waits for it."""

import sys
from collections.abc import Callable

from ingle.models.hub.download import Download

_LINES = 10
"""For a whole download, where there is no terminal."""
_OWN_BAR_BYTES = 10**7


async def show(download: Download, say: Callable[[str], None]) -> None:
    """Until it ends: bars on a terminal, or else lines for `say`. Raises its failure."""
    if sys.stderr is not None and sys.stderr.isatty():
        await _show_bars(download)
        return
    from rich.filesize import decimal

    said = -1
    async for now in download.updates():
        if now.done < now.total and (step := _LINES * now.done // now.total) > said:
            said, percent = step, 100 * now.done // now.total
            say(f"Downloading {download.name}: {percent}% of {decimal(now.total)}")


async def _show_bars(download: Download) -> None:
    from rich import progress as rich
    from rich.console import Console
    from rich.table import Column

    columns = (
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(bar_width=20),
        rich.DownloadColumn(table_column=Column(no_wrap=True)),
        rich.TransferSpeedColumn(),
        rich.TimeRemainingColumn(),
    )
    with rich.Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bars:
        tasks = {download.name: bars.add_task(download.name, total=None)}
        async for now in download.updates():
            large = [file for file in now.files if file.total >= _OWN_BAR_BYTES]
            rows = {f"  {file.path}": (file.done, file.total) for file in large}
            if now.files:
                rows[download.name] = now.done, now.total
            for title, (done, total) in rows.items():
                if title not in tasks:
                    tasks[title] = bars.add_task(title, total=total, completed=done)
                elif bars.tasks[tasks[title]].total is None:
                    # Bytes from an earlier run must not count as speed.
                    bars.reset(tasks[title], total=total, completed=done)
                bars.update(tasks[title], completed=done)
