"""The worker as a process: its pipes, its start and its end."""

import gc
import hashlib
import logging
import os
import pickle
import threading
from collections.abc import Callable
from typing import Any, NoReturn

from ingle import __version__, machine, wire
from ingle.backends.contract import Backend, Opener
from ingle.engine.cache.disk import DiskTier
from ingle.engine.cache.folder import FOLDER_NAME, model_folder_name
from ingle.engine.cache.prefixes import PrefixCache
from ingle.engine.cache.ram import RamTier
from ingle.engine.scheduler import Scheduler
from ingle.errors import IngleError, LoadError, SettingsError
from ingle.home import state_folder
from ingle.logs import start_logging
from ingle.settings import GIB
from ingle.types import ModelInfo
from ingle.worker.draft_models import DraftModels
from ingle.worker.preparation import Preparation
from ingle.worker.room import Unbounded
from ingle.worker.service import Service

log = logging.getLogger(__name__)

_FLUSH_SECONDS = 2.0


class _Pipes:
    def __init__(self) -> None:
        # Copies, so that whatever native code prints goes to the log and not into a frame.
        self._input = os.fdopen(os.dup(0), "rb")
        self._output = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)
        self._lock = threading.Lock()
        self.before_exit: Callable[[], None] = lambda: None

    def receive(self) -> Any:
        (length,) = wire.FRAME_LENGTH.unpack(self._read(wire.FRAME_LENGTH.size))
        return pickle.loads(self._read(length))

    def _read(self, length: int) -> bytes:
        data = self._input.read(length)
        if len(data) < length:
            self.exit(0)
        return data

    def send(self, report: wire.Report) -> None:
        frame = wire.frame(report)
        with self._lock:
            try:
                self._output.write(frame)
                self._output.flush()
            except OSError:
                self.exit(0)

    def exit(self, status: int) -> NoReturn:
        """End at once, though another thread may be deep in native code."""
        self.before_exit()
        os._exit(status)


def main(opener: Opener) -> None:
    pipes = _Pipes()
    load: wire.Load = pipes.receive()
    start_logging(load.log_level)
    service: Service | None = None

    def read_commands() -> None:
        # It starts before the load, to notice a server that dies meanwhile.
        try:
            while command := pipes.receive():
                assert service, "the server sends nothing until the model is loaded"
                service.receive(command)
        except Exception:
            log.exception("The worker cannot read its commands.")
            pipes.exit(1)

    threading.Thread(target=read_commands, name="commands", daemon=True).start()
    try:
        service, info = _start(load, opener, pipes)
    except IngleError as error:
        pipes.send(wire.LoadFailed(LoadError(error.message)))
        pipes.exit(1)
    gc.freeze()  # or each full collection would walk all that was loaded, between two tokens
    pipes.send(wire.Loaded(info))
    try:
        service.run()
    except Exception:
        log.exception("The worker's loop failed.")
        pipes.exit(1)


def _start(load: wire.Load, opener: Opener, pipes: _Pipes) -> tuple[Service, ModelInfo]:
    options = load.options
    room = Unbounded()
    backend = opener(load.model, options, room)
    cache = _cache(load, backend)
    pipes.before_exit = lambda: cache.flush(_FLUSH_SECONDS)
    limits = backend.runner.limits
    scheduler = Scheduler(
        backend.runner,
        cache,
        prompt_concurrency=options.prompt_concurrency,
        steady=options.deterministic and not limits.reusable,
    )
    scheduler.warm_up()
    drafts = DraftModels(backend, options, opener, room, scheduler.drafting.models)
    if load.draft:
        drafts.ensure(load.draft)
    preparation = Preparation(backend, options, drafts)
    digest = hashlib.sha256(ascii((__version__, backend.state_key, options)).encode()).hexdigest()
    capabilities = ("chat", "completion", "tools", *(("vision",) if backend.vision else ()))
    info = ModelInfo(limits.cells, f"fp_{digest[:12]}", capabilities, backend.placement)
    return Service(scheduler, preparation, load.draft, pipes.send), info


def _cache(load: wire.Load, backend: Backend) -> PrefixCache:
    options, disk = load.options, None
    if load.disk_cache_bytes:
        try:
            name = model_folder_name(load.model.name, backend.state_key)
            disk = DiskTier(state_folder(FOLDER_NAME), name, load.disk_cache_bytes)
        except SettingsError as error:
            log.warning("The disk cache is off. %s", error.message)
    budget = options.prompt_cache_bytes
    if budget is None:
        budget = min(machine.free_memory() // 4, 8 * GIB)
    ram = RamTier(budget, options.prompt_cache_size)
    return PrefixCache(backend.runner, backend.state_key, ram, disk)
