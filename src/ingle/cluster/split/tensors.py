"""The large tensors that this node was sent, on disk, so that a second load need not send them."""

import asyncio
import hashlib
import logging
import math
import os
import shutil
import struct
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Collection
from contextlib import ExitStack, asynccontextmanager, closing, suppress
from pathlib import Path

import xxhash

from ingle.cluster.split.protocol import CHUNK_BYTES
from ingle.errors import SettingsError
from ingle.home import state_folder, state_path
from ingle.stored_files import PARTIAL_SUFFIX, AtomicFile, evict, files_in

log = logging.getLogger(__name__)

FOLDER = "lent-tensors"
_VERSION = 1
_MAGIC = b"INGLETN\0"
_HEADER = struct.Struct("<8sIQ")  # magic, version, size. The data follows, then a checksum.
_CHECKSUM_BYTES = 16
_LEAVE_FREE_BYTES = 2**30


class CachedTensor:
    def __init__(self, path: Path, size: int) -> None:
        self._path = path
        self.size = size
        self.is_sound = False
        """Known once all has been read."""

    async def chunks(self) -> AsyncGenerator[bytes]:
        """Gives `size` bytes, whatever has become of the file."""
        checksum, left = _checksum(self._path), self.size
        with suppress(OSError), self._path.open("rb") as file:
            file.seek(_HEADER.size)
            while left and (chunk := await asyncio.to_thread(file.read, min(left, CHUNK_BYTES))):
                checksum.update(chunk)
                left -= len(chunk)
                yield chunk
            self.is_sound = file.read() == checksum.digest()
        for start in range(0, left, CHUNK_BYTES):
            yield bytes(min(CHUNK_BYTES, left - start))
        if not self.is_sound:
            log.warning("%s is damaged, so its tensor is sent again.", self._path)


class Tensors:
    """Serves one load of one model. The folder and its budget are shared by all."""

    def __init__(self, model: str, budget: int) -> None:
        self._model = model
        self._budget = budget
        self._used: set[Path] = set()
        self._has_warned = False

    def find(self, key: bytes) -> CachedTensor | None:
        path = self._path(key)
        with suppress(OSError), path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size - _HEADER.size - _CHECKSUM_BYTES
            if size > 0 and file.read(_HEADER.size) == _HEADER.pack(_MAGIC, _VERSION, size):
                os.utime(path)
                self._used.add(path)
                return CachedTensor(path, size)
        return None

    @asynccontextmanager
    async def keeping(
        self, key: bytes, size: int
    ) -> AsyncIterator[Callable[[bytes], Awaitable[None]]]:
        """Gives a function to write with. The file appears whole, or not at all."""
        path, draft = self._path(key), None
        checksum = _checksum(path)

        async def attempt(work: Callable[[AtomicFile], object]) -> None:
            nonlocal draft
            try:
                if draft:
                    await asyncio.to_thread(work, draft)
            except OSError as error:
                draft = None
                self._warn(error)

        async def write(data: bytes) -> None:
            checksum.update(data)
            await attempt(lambda draft: draft.file.write(data))

        def finish(draft: AtomicFile) -> None:
            draft.file.write(checksum.digest())
            draft.commit()
            self._used.add(path)

        with ExitStack() as cleanup:
            try:
                whole = _HEADER.size + size + _CHECKSUM_BYTES
                if await asyncio.to_thread(_make_room, whole, self._budget, self._used):
                    draft = cleanup.enter_context(closing(AtomicFile(path)))
                    draft.file.write(_HEADER.pack(_MAGIC, _VERSION, size))
            except (OSError, SettingsError) as error:
                self._warn(error)
            yield write
            await attempt(finish)

    def _path(self, key: bytes) -> Path:
        # The key's hash is easy to forge, so one model never gets what another has left.
        return state_path(FOLDER, hashlib.sha256(ascii((self._model, key)).encode()).hexdigest())

    def _warn(self, error: Exception) -> None:
        if not self._has_warned:
            log.warning("Cannot keep the tensors of %s for its next load: %s", self._model, error)
        self._has_warned = True


def trim(budget: int) -> None:
    """The budget may be smaller than when the tensors came."""
    try:
        if state_path(FOLDER).is_dir():
            _make_room(0, budget, ())
    except (OSError, SettingsError) as error:
        log.warning("Cannot hold %s to --tensor-cache-bytes: %s", state_path(FOLDER), error)


def _make_room(size: int, budget: int, in_use: Collection[Path]) -> bool:
    """The least recently used go, but none of the same load: each would push out the next."""
    folder = state_folder(FOLDER)
    files = set(files_in(folder))
    partial = {file for file in files if file.path.endswith(PARTIAL_SUFFIX)}
    needed = {file for file in files if Path(file.path) in in_use}
    spare = files - partial - needed
    held = evict(partial, math.inf) + sum(file.size for file in needed)
    on_disk = shutil.disk_usage(folder).free - _LEAVE_FREE_BYTES + sum(file.size for file in spare)
    left = min(budget - held, on_disk) - size
    # A tensor that cannot be kept in any case is not worth the others.
    if size and left < 0:
        return False
    evict(spare, left)
    return True


def _checksum(path: Path) -> xxhash.xxh3_128:
    """It covers the name, so that another tensor's file never passes."""
    return xxhash.xxh3_128(path.name.encode())
