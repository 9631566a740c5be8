"""The images and animations that were made, in a folder that several servers may share."""

import asyncio
import hashlib
import logging
import os
import re
import secrets
import stat
import time
from pathlib import Path

from ingle.errors import IngleError
from ingle.home import state_folder, state_path
from ingle.server.http import limits
from ingle.server.http.errors import NoSuchImage
from ingle.server.http.keys import Client
from ingle.stored_files import PARTIAL_PREFIX, evict, files_in, write_atomically

log = logging.getLogger(__name__)

KEEP_SECONDS = 24 * 3600
KEEP_BYTES = 2**30
CONTENT_TYPES = {"png": "image/png", "jpeg": "image/jpeg", "webp": "image/webp", "mp4": "video/mp4"}

_FOLDER = "images"
_SWEEP_SECONDS = 3600
_STORED = re.compile(rf"([0-9a-f]{{32}})([0-9a-f]{{16}})?\.({'|'.join(CONTENT_TYPES)})")
# The last keeps a pipe from blocking. Windows has only the first.
_READING = sum(getattr(os, flag, 0) for flag in ("O_BINARY", "O_NOFOLLOW", "O_NONBLOCK"))


class Gallery:
    """Deletes only files of its own naming, so the operator may keep others beside them."""

    def __init__(self) -> None:
        self.folder = state_path(_FOLDER).absolute()
        self._sweeper: asyncio.Task[None] | None = None
        self._prune()

    async def check(self) -> None:
        """Raises now what would otherwise be raised once an image is computed."""
        await asyncio.to_thread(state_folder, _FOLDER)

    async def save(self, content: bytes, suffix: str, client: Client) -> str:
        """Gives the file's name, which opens it only for this client."""
        random = secrets.token_hex(16)
        name = f"{random}{_seal(random, client)}.{suffix}"
        await asyncio.to_thread(self._write, name, content)
        self._sweeper = self._sweeper or asyncio.create_task(self._sweep())
        return name

    async def read(self, name: str, client: Client) -> bytes:
        """A file that `save` made."""
        if not _STORED.fullmatch(name):
            raise _no_such_image()
        return await self.read_any(name, client)

    async def read_any(self, name: str, client: Client) -> bytes:
        """Any plain file that lies directly in the folder, unless it is another client's."""
        # In lower case, for the file system may not tell the two apart.
        if stored := _STORED.fullmatch(name.lower()):
            random, seal, _ = stored.groups()
            if not (seal == _seal(random, client) if seal else client.inherits):
                raise _no_such_image()
        try:
            return await asyncio.to_thread(self._read, name)
        except (OSError, ValueError):
            raise _no_such_image() from None

    def _read(self, name: str) -> bytes:
        path = self.folder / name
        if path.name != name or path.is_symlink():
            raise _no_such_image()
        with open(path, "rb", opener=lambda path, _: os.open(path, _READING)) as file:
            status = os.fstat(file.fileno())
            is_expired = _STORED.fullmatch(name) and status.st_mtime < time.time() - KEEP_SECONDS
            if is_expired or not stat.S_ISREG(status.st_mode) or status.st_size > limits.BODY_BYTES:
                raise _no_such_image()
            return file.read()

    def _write(self, name: str, content: bytes) -> None:
        self._prune(len(content))
        try:
            write_atomically(state_folder(_FOLDER) / name, content)
        except OSError as error:
            raise IngleError(
                f"Cannot store the result in {self.folder}: {error.strerror}."
            ) from error

    async def _sweep(self) -> None:
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            await asyncio.to_thread(self._prune)

    def _prune(self, size: int = 0) -> None:
        """Deletes what is too old, and then the oldest until `size` more bytes fit."""
        files = (file for file in files_in(self.folder) if self._is_own(Path(file.path)))
        try:
            evict(files, KEEP_BYTES - size, KEEP_SECONDS)
        except OSError as error:
            log.warning("Cannot delete an old file in %s: %s", self.folder, error.strerror)

    def _is_own(self, path: Path) -> bool:
        is_named = _STORED.fullmatch(path.name) or path.name.startswith(PARTIAL_PREFIX)
        return bool(is_named) and path.parent == self.folder


def _seal(random: str, client: Client) -> str:
    return hashlib.sha256(f"{client.id}:{random}".encode()).hexdigest()[:16]


def _no_such_image() -> NoSuchImage:
    return NoSuchImage(
        f"There is no such image. Results are kept for {KEEP_SECONDS // 3600} hours, "
        f"and up to {KEEP_BYTES >> 30} GiB in all."
    )
