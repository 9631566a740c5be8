"""The KV cache's disk tier. Entries are read on one thread of its own, and written on another."""

import contextlib
import logging
import os
import queue
import shutil
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from ingle.engine.kv_cache.entry import CacheEntry, file_size, read_entry, read_tokens, write_entry
from ingle.engine.tokens import Tokens
from ingle.kv_cache_folder import sweep
from ingle.kv_cache_format import Damaged, checkpoint_position, read_uses, write_uses

log = logging.getLogger(__name__)
T = TypeVar("T")

_MOST_PENDING_BYTES = 2**30
_LEAVE_FREE_BYTES = 2**30
_SWEEP_SECONDS = 3600
_ONE_OFF_HANDICAP_SECONDS = 6 * 3600  # an entry never reused is dated back, to be evicted sooner


class WriteAllowance:
    """A token bucket that holds one disk budget and refills in twelve hours.

    Entries that were never reused also draw on a bucket of a quarter the size, which refills half
    as fast. So they cannot spend what reused ones need, nor those all that is meant for them.
    """

    def __init__(self, budget: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._budget = budget
        self._clock = clock
        self._level, self._one_off_level = float(budget), budget / 4
        self._time = clock()

    def take(self, size: int, *, reused: bool, share: float = 1) -> bool:
        """It may draw only on the top `share` of its bucket."""
        now = self._clock()
        refill = (now - self._time) * self._budget / (12 * 3600)
        self._level, self._time = min(self._budget, self._level + refill), now
        quarter = self._budget / 4
        self._one_off_level = min(quarter, self._one_off_level + refill / 2)
        level, full = (self._level, self._budget) if reused else (self._one_off_level, quarter)
        if size > min(self._level, level - (1 - share) * full):
            return False
        self._level -= size
        self._one_off_level -= 0 if reused else size
        return True


def _date(reused: bool) -> float:
    return time.time() - (0 if reused else _ONE_OFF_HANDICAP_SECONDS)


class DiskTier:
    """The file system is the index, so servers share the folder without knowing of each other."""

    def __init__(
        self, root: Path, folder_name: str, budget: int, is_sound: Callable[[], bool] = lambda: True
    ) -> None:
        """`is_sound` says whether the weights are still those that the folder is for."""
        self._is_sound = is_sound
        self._root = root
        self._folder = root / folder_name
        self._budget = budget
        self._allowance = WriteAllowance(budget)
        self._pending: dict[str, CacheEntry] = {}
        self._offered_bytes = self._settled_bytes = 0
        """Two counts, so that each has one thread that writes it."""
        self._refused: set[str] = set()
        """Files that are about to be deleted, and bad ones that could not be."""
        self._chores: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._size = self._written_since_sweep = 0
        self._failing = False
        self._reader = ThreadPoolExecutor(1, "cache-reader")
        self._chores.put(self._sweep)
        threading.Thread(target=self._work, name="cache-writer", daemon=True).start()

    @property
    def is_sound(self) -> bool:
        """Whether what it accepts is likely to be written."""
        return not self._failing

    def holds(self, name: str) -> bool:
        return self.tokens(name) is not None

    def tokens(self, name: str) -> Tokens | None:
        pending = self._pending.get(name)
        return pending.tokens if pending else self._read(name, read_tokens)

    def get(self, name: str) -> CacheEntry | None:
        return self._pending.get(name) or self._read(name, read_entry)

    def read(self, name: str) -> Future[CacheEntry | None]:
        return self._reader.submit(self.get, name)

    def uses(self, name: str) -> bytes:
        pending = self._pending.get(name)
        return bytes(pending.uses) if pending else (self._read(name, read_uses) or (0, b""))[1]

    def add_use(self, name: str, use: bytes) -> None:
        def append() -> None:
            with contextlib.suppress(FileNotFoundError, Damaged):
                uses = read_uses(self._path(name))[1]
                if uses and use not in uses:
                    write_uses(self._path(name), use)

        self._chores.put(append)

    def checkpoints(self, block: str) -> set[str]:
        names = list(self._pending)
        with contextlib.suppress(OSError):
            names += os.listdir(self._path(block).parent)  # noqa: PTH208 (plain names are quicker)
        return {name for name in names if name.startswith(block) and checkpoint_position(name)}

    def offer(self, entry: CacheEntry, parent: str, *, reused: bool, share: float = 1) -> bool:
        """Whether the entry will be written. Without its parent it could never be found."""
        waiting = self._offered_bytes - self._settled_bytes
        if waiting > _MOST_PENDING_BYTES or (parent and not self.holds(parent)):
            return False
        if not self._allowance.take(file_size(entry), reused=reused, share=share):
            return False
        # A tag that is erased from RAM meanwhile must still be found in the file.
        self._pending[entry.name] = entry = replace(entry, uses=entry.uses.copy())
        self._offered_bytes += entry.size
        self._chores.put(lambda: self._write(entry, reused))
        return True

    def touch(self, names: list[str], *, reused: bool) -> None:
        """Renew the entries of a prefix, so that its start is the last to be evicted."""

        def renew() -> None:
            for name in reversed(names):
                with contextlib.suppress(FileNotFoundError):
                    path, used = self._path(name), _date(reused)
                    if path.stat().st_mtime < used:
                        os.utime(path, (used, used))

        self._chores.put(renew)

    def remove(self, name: str) -> None:
        self._pending.pop(name, None)
        try:
            self._path(name).unlink(missing_ok=True)
        except OSError:
            self._refused.add(name)

    def retire(self, name: str) -> None:
        """As `remove`, but on the writer's thread: freeing a large file takes a while."""

        def delete() -> None:
            with contextlib.suppress(FileNotFoundError):
                size = self._path(name).stat().st_size
                self._path(name).unlink()
                self._size -= size
            self._refused.discard(name)

        self._pending.pop(name, None)
        self._refused.add(name)
        self._chores.put(delete)

    def flush(self, timeout: float) -> bool:
        done = threading.Event()
        self.after_writes(done.set)
        return done.wait(timeout)

    def after_writes(self, action: Callable[[], None]) -> None:
        self._chores.put(action)

    def _path(self, name: str) -> Path:
        return Path(f"{self._folder}/{name[:2]}/{name}")  # quicker than joining

    def _read(self, name: str, read: Callable[[Path], T]) -> T | None:
        if name in self._refused:
            return None
        try:
            return read(self._path(name))
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (Damaged, OSError) as error:
            log.warning("Not using the cache file %s: %s.", self._path(name), error)
            self.remove(name)
            return None

    def _work(self) -> None:
        sweep_due = time.monotonic() + _SWEEP_SECONDS
        while True:
            if (wait := sweep_due - time.monotonic()) <= 0:
                self._chores.put(self._sweep)
                sweep_due, wait = time.monotonic() + _SWEEP_SECONDS, _SWEEP_SECONDS
            try:
                chore = self._chores.get(timeout=wait)
            except queue.Empty:
                continue
            try:
                chore()
            except OSError as error:
                if not self._failing:
                    log.warning("The disk cache in %s is not growing: %s.", self._root, error)
                self._failing = True
            del chore  # it may hold a snapshot

    def _write(self, entry: CacheEntry, reused: bool) -> None:
        try:
            if not self._is_sound():
                return
            size, path = file_size(entry), self._path(entry.name)
            # Sweeping now and then also counts what other servers wrote.
            if self._size + size > self._budget or self._written_since_sweep > self._budget / 16:
                self._sweep(room=max(size, self._budget // 16))
            for folder in (self._root, self._folder, path.parent):
                folder.mkdir(mode=0o700, exist_ok=True)
            if shutil.disk_usage(self._root).free - size < _LEAVE_FREE_BYTES:
                raise OSError("the disk is nearly full")
            write_entry(path, entry)
            self._size += size
            self._written_since_sweep += size
            self._refused.discard(entry.name)
            self._failing = False
            os.utime(path, (used := _date(reused), used))
        finally:
            self._settled_bytes += entry.size
            self._pending.pop(entry.name, None)

    def _sweep(self, room: int = 0) -> None:
        self._size = sweep(self._root, self._budget - room)
        self._written_since_sweep = 0
