"""Runs a conversion so that the state folder gets a whole file or nothing."""

import errno
import logging
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

import filelock
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn

from ingle.backends.ggml.convert.tensors import ConversionPlan
from ingle.backends.ggml.convert.writer import stored_as, write_gguf, write_outline
from ingle.errors import LoadError
from ingle.settings.quantize import Recipe

log = logging.getLogger(__name__)

_ROOM_FOR_METADATA = 32 * 2**20
_NO_ROOM = "Free some space, set INGLE_HOME to another disk, or choose a smaller --quantize."


def make(
    target: Path, plan: ConversionPlan, recipe: Recipe, label: str, scratch: Path | None
) -> Path:
    """`target` is STEM.STATE.gguf. Files that differ only in STATE are out of date, and go.

    With `scratch`, the file is made there instead, and without its weights.
    """
    tensors = [stored_as(tensor, recipe) for tensor in plan.tensors]
    if scratch:
        write_outline(scratch / target.name, plan, tensors)
        return scratch / target.name
    # Conversions take turns, so one name serves them all and a killed one leaves only that.
    partial, size = target.with_name("partial"), sum(stored.padded_size for stored in tensors)
    try:
        with _turn(target.with_name("lock")):
            if target.exists():
                return target
            partial.unlink(missing_ok=True)
            _require_room(target.parent, size, label)
            try:
                with _progress(f"Converting {label} to {recipe.name}", size) as advance:
                    write_gguf(partial, plan, tensors, advance)
                partial.replace(target)
            finally:
                partial.unlink(missing_ok=True)
            _remove_outdated(target)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise LoadError(f"{target.parent} ran out of space for {label}. {_NO_ROOM}") from error
        raise
    return target


def _require_room(folder: Path, size: int, label: str) -> None:
    needed, free = size + _ROOM_FOR_METADATA, shutil.disk_usage(folder).free
    if needed > free:
        raise LoadError(
            f"Converting {label} needs {needed / 1e6:,.0f} MB in {folder}, "
            f"where {free / 1e6:,.0f} MB are free. {_NO_ROOM}"
        )


def _turn(path: Path) -> AbstractContextManager[object]:
    """The system's own lock, which ends with its process however that ends."""
    lock = filelock.FileLock(path)
    with suppress(filelock.Timeout):
        return lock.acquire(blocking=False)
    log.info("Waiting for another conversion to end.")
    return lock.acquire()


@contextmanager
def _progress(title: str, size: int) -> Iterator[Callable[[int], None]]:
    console = Console(stderr=True)
    if not console.is_terminal:
        log.info("%s (%s MB). This happens once.", title, f"{size / 1e6:,.0f}")
        yield lambda written: None
        return
    columns = TextColumn("{task.description}"), BarColumn(), DownloadColumn(), TimeRemainingColumn()
    with Progress(*columns, console=console, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=size)
        yield lambda written: bar.advance(task, written)


def _remove_outdated(target: Path) -> None:
    stem = target.name.rsplit(".", 2)[0]
    for file in target.parent.glob(f"{stem}.*.gguf"):
        if file != target:
            # Windows keeps a file that another server has open.
            with suppress(PermissionError):
                file.unlink()
