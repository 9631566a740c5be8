"""A model's files without the weights: whole headers and full sizes, in sparse files.

The backends can check such a copy and plan its memory just as they would for the model.
"""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

import httpx2
from huggingface_hub import hf_hub_url

from ingle.fileformats.gguf_header import read_gguf
from ingle.models.hub import resumable_transfer
from ingle.models.hub.cache_layout import RepoFile, RepoFolder, size_of

_FIRST_BYTES = 2**18
_LONGEST_HEADER = 2**27
_PROBE_BYTES = 2**22


class NoCopy(Exception):
    """This says nothing about the model."""


def require_sparse_files(folder: Path) -> None:
    (probe := folder / "probe").touch()
    os.truncate(probe, _PROBE_BYTES)
    taken = getattr(probe.stat(), "st_blocks", _PROBE_BYTES) * 512
    probe.unlink()
    if taken >= _PROBE_BYTES:
        raise NoCopy(f"the disk of {folder.parent} has no sparse files")


class HollowCopy:
    def __init__(
        self, repo: str, commit: str, folder: Path, observer: resumable_transfer.Observer
    ) -> None:
        self._repo, self._commit = repo, commit
        self._folder = folder
        self._observer = observer

    def add(self, file: RepoFile) -> None:
        target = self._folder / file.path
        target.parent.mkdir(parents=True, exist_ok=True)
        target.touch()
        held = RepoFolder(self._repo).snapshot(self._commit) / file.path
        if target.suffix in _HAS_HEADER:
            self._add_header(file, target, _HAS_HEADER[target.suffix])
        elif size_of(held) == file.size and file.size <= _LONGEST_HEADER:
            shutil.copyfile(held, target)
        elif target.suffix not in (".bin", ".litertlm"):
            self._extend(file, target, file.size)
        os.truncate(target, file.size)

    def _add_header(self, file: RepoFile, target: Path, is_whole: Callable[[Path], bool]) -> None:
        length = _FIRST_BYTES
        while True:
            self._extend(file, target, min(length, file.size))
            if is_whole(target):
                return
            if length >= min(file.size, _LONGEST_HEADER):
                raise NoCopy(f"the header of {file.path} cannot be read")
            length *= 2

    def _extend(self, file: RepoFile, target: Path, length: int) -> None:
        def attempt() -> None:
            with target.open("ab") as output:
                if (held := output.tell()) >= length:
                    return
                with resumable_transfer.requested(url, held, length) as response:
                    if not resumable_transfer.starts_at(response, held):
                        held = output.truncate(0)
                    for chunk in response.iter_bytes():
                        held += output.write(chunk[: length - held])
                        if held == length:
                            return
            raise httpx2.RemoteProtocolError("the file ended early")

        url = hf_hub_url(self._repo, file.path, revision=self._commit)
        resumable_transfer.persist(
            attempt, resumable_transfer.PAUSES, self._observer, lambda: size_of(target) or 0
        )


def _has_gguf_header(file: Path) -> bool:
    with file.open("rb") as content:
        if content.read(4) != b"GGUF":
            raise NoCopy(f"{file.name} does not begin as a GGUF file does")
    return bool(read_gguf(file).metadata)


def _has_safetensors_header(file: Path) -> bool:
    with file.open("rb") as content:
        return 8 + int.from_bytes(content.read(8), "little") <= file.stat().st_size


_HAS_HEADER = {".gguf": _has_gguf_header, ".safetensors": _has_safetensors_header}
