"""Keeps one model's worker running while it is wanted: loads, restarts and unloads it."""

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import TypeVar

from ingle.errors import EngineError, IngleError, Overloaded
from ingle.models.adapters import Adapters
from ingle.models.process import WorkerProcess
from ingle.settings import ModelOptions
from ingle.types import ModelInfo, Stats
from ingle.wire import Load

log = logging.getLogger(__name__)

T = TypeVar("T")

_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 30.0
_STABLE_SECONDS = 60
"""A worker that lived so long did not die of the last one's trouble."""
_GAUGES = ("running", "waiting", "context_used", "cache_bytes")


def shutting_down() -> EngineError:
    return EngineError("The server is shutting down.")


async def share(task: asyncio.Task[T]) -> T:
    """Wait for work that others wait for too, and that only closing cancels."""
    await asyncio.wait([task])
    if task.cancelled():
        raise shutting_down()
    return task.result()


@dataclass(frozen=True, slots=True)
class Running:
    name: str
    info: ModelInfo
    resident_bytes: int
    expires_at: float | None
    """Unix time, as if its requests ended now. None if it stays."""
    requests: int


class Admission:
    """Counts the requests in flight and refuses those beyond the queue."""

    def __init__(self, options: ModelOptions) -> None:
        self.count = 0
        self._limit = options.decode_concurrency + options.max_queue

    @contextmanager
    def enter(self) -> Iterator[None]:
        if self.count >= self._limit:
            raise Overloaded(
                f"{self.count} requests are running or waiting. Try again soon, "
                "or start the server with a larger --max-queue."
            )
        self.count += 1
        try:
            yield
        finally:
            self.count -= 1


class Supervisor:
    def __init__(
        self,
        name: str,
        options: ModelOptions,
        plan: Callable[[], Awaitable[Load]],
        command: Sequence[str],
        *,
        stays: bool,
    ) -> None:
        self.name = name
        self.adapters = Adapters(options)
        self._usual_keep_alive = self._keep_alive = math.inf if stays else options.keep_alive
        self._last_used = time.time()
        self._plan = plan
        self._command = command
        self._stays = stays
        self._admission = Admission(options)
        self._worker: WorkerProcess | None = None
        self._loading: asyncio.Task[WorkerProcess] | None = None
        self._idle_timer: asyncio.TimerHandle | None = None
        self._earlier_counters = Stats()
        self._loaded_at: float | None = None
        """None unless the worker's end would be a surprise."""
        self._pause = 0.0
        self._closed = False
        self.failure: IngleError | None = None
        """What went wrong last, until the model is loaded again or no longer wanted."""

    @property
    def info(self) -> ModelInfo | None:
        """None unless the model is ready."""
        return self._worker.info if self._worker and not self._worker.failure else None

    @property
    def stats(self) -> Stats:
        if self._worker and self.info:
            return _add_counters(self._worker.stats, self._earlier_counters)
        return replace(self._counters(), waiting=self._admission.count)

    @property
    def busy(self) -> bool:
        return self._admission.count > 0

    @property
    def running(self) -> Running | None:
        if not (self._worker and self.info):
            return None
        expiry = (time.time() if self.busy else self._last_used) + self._keep_alive
        expires_at = expiry if math.isfinite(expiry) else None
        resident = self._worker.resident_bytes
        return Running(self.name, self.info, resident, expires_at, self._admission.count)

    @asynccontextmanager
    async def use(self, keep_alive: float | None = None) -> AsyncIterator[WorkerProcess]:
        """`keep_alive` holds until the model is unloaded or another request gives one."""
        with self._admission.enter():
            if keep_alive is not None and not self._stays:
                self._keep_alive = keep_alive
            if self._idle_timer:
                self._idle_timer.cancel()
            try:
                yield await self.load()
            finally:
                self._last_used = time.time()
                if self._admission.count == 1 and math.isfinite(self._keep_alive):
                    loop = asyncio.get_running_loop()
                    self._idle_timer = loop.call_later(self._keep_alive, self._unload_idle)

    async def load(self) -> WorkerProcess:
        """Wait for one attempt to load the model, unless it is ready."""
        if self._closed:
            raise shutting_down()
        if self._worker and self.info:
            return self._worker
        return await share(self._loading or self._begin_loading(pause=0))

    async def unload(self) -> None:
        """At once if the model is idle, or else when its replies are over."""
        if self.busy:
            self._keep_alive = 0
            return
        self._unload_idle()
        if self._worker:
            await self._worker.ended.wait()

    async def close(self) -> None:
        self._closed = True
        loading = self._loading
        self._unload()
        if self._worker:
            try:
                await self._worker.ended.wait()
            finally:
                self._worker.kill()
        if loading:
            await asyncio.wait([loading])

    def _begin_loading(self, pause: float) -> asyncio.Task[WorkerProcess]:
        self._loading = asyncio.create_task(self._start_worker(pause))
        self._loading.add_done_callback(partial(self._after_loading, is_restart=pause > 0))
        return self._loading

    async def _start_worker(self, pause: float) -> WorkerProcess:
        await asyncio.sleep(pause)
        if self._worker:
            # Its memory must be free before the next worker measures what is.
            await self._worker.ended.wait()
        load, began = await self._plan(), time.monotonic()
        self._earlier_counters = self._counters()
        self._worker = worker = WorkerProcess(load, self._on_failure)
        await worker.start(self._command)
        self.failure, self._loaded_at = None, time.monotonic()
        log.info("Loaded %s in %.1f s", self.name, self._loaded_at - began)
        return worker

    def _after_loading(self, loading: asyncio.Task[WorkerProcess], is_restart: bool) -> None:
        error = None if loading.cancelled() else loading.exception()
        if loading is not self._loading:
            return
        self._loading = None
        if isinstance(error, IngleError):
            self.failure = error
            # No request may come to try again while the server's health is bad.
            if is_restart and self._stays:
                self._restart(error)

    def _on_failure(self, error: IngleError) -> None:
        if self._loaded_at is None:
            return
        if time.monotonic() - self._loaded_at > _STABLE_SECONDS:
            self._pause = 0
        self.failure, self._loaded_at = error, None
        self._restart(error)

    def _restart(self, error: IngleError) -> None:
        self._pause = min(max(2 * self._pause, _FIRST_PAUSE), _LONGEST_PAUSE)
        log.error("%s Restarting it in %g s.", error.message, self._pause)
        self._begin_loading(self._pause)

    def _unload_idle(self) -> None:
        if self.info:
            log.info("Unloading %s, which is idle", self.name)
        self._unload()

    def _unload(self) -> None:
        if self._loading:
            self._loading.cancel()
        if self._idle_timer:
            self._idle_timer.cancel()
        self._keep_alive = self._usual_keep_alive
        self.failure = self._loading = self._loaded_at = None
        if self._worker:
            self._worker.stop(shutting_down())

    def _counters(self) -> Stats:
        latest = self._worker.stats if self._worker else Stats()
        return _add_counters(self._earlier_counters, latest)


def _add_counters(stats: Stats, other: Stats) -> Stats:
    """`stats` with its own gauges and the counters of both."""
    counters = {name: value for name, value in asdict(other).items() if name not in _GAUGES}
    return replace(stats, **{name: getattr(stats, name) + counters[name] for name in counters})
