"""One repo's folder in the hub's cache, by the layout that huggingface_hub documents.

Importing that library's own readers would add half a second to every start.
"""

import errno
import hashlib
import json
import os
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ingle.fileformats.model_folder import peek_json

COMMIT = re.compile("[0-9a-f]{40}")
_DIGEST = re.compile("[0-9a-f]{40}|[0-9a-f]{64}")
_LISTING_VERSION = 1
_RECEIPTS = "ingle-receipts-1"
"""The number is the format's version."""
DISK_FULL = (errno.ENOSPC, errno.EDQUOT)


@dataclass(frozen=True, slots=True)
class RepoFile:
    path: str
    size: int
    git_sha1: str
    sha256: str | None = None
    """Only large files have one."""
    xet_hash: str | None = None

    @property
    def digest(self) -> str:
        return self.sha256 or self.git_sha1

    @property
    def is_sound(self) -> bool:
        """Whether its name and digest, which become paths, stay within the repo's folder."""
        return stays_inside(self.path) and bool(_DIGEST.fullmatch(self.digest)) and self.size >= 0


def stays_inside(path: str) -> bool:
    steps = path.split("/")
    return path.isprintable() and not any(re.search(r"^[. ]*$|[\\:]", step) for step in steps)


def hub_cache() -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE)


def cached_repos() -> list[str]:
    folders = sorted(hub_cache().glob("models--*--*"))
    return [folder.name.removeprefix("models--").replace("--", "/") for folder in folders]


def files_in(folder: Path) -> set[str]:
    """A file appears in a snapshot only once it is complete."""
    return {file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file()}


class RepoFolder:
    def __init__(self, repo: str) -> None:
        self.path = hub_cache() / f"models--{repo.replace('/', '--')}"

    def snapshot(self, commit: str) -> Path:
        return self.path / "snapshots" / commit

    def blob(self, digest: str) -> Path:
        return self.path / "blobs" / digest

    def partial(self, digest: str) -> Path:
        return self.blob(f"{digest}.incomplete")

    def lock(self, digest: str) -> Path:
        """The one that huggingface_hub takes to download this blob."""
        return self.path.parent / ".locks" / self.path.name / f"{digest}.lock"

    def listing_file(self, commit: str) -> Path:
        return self.path / "trees" / f"{commit}.json"

    def receipt(self, revision: str, weights: str = "") -> Path:
        """An empty file which says that Ingle made this ref, or fetched these weights of a commit.

        The cache itself does not tell an earlier `main` from a commit that a program has pinned.
        """
        key = hashlib.sha256(os.fsencode(f"{revision}:{weights}")).hexdigest()[:32]
        return self.path / _RECEIPTS / key

    def begin_pull(self, revision: str, commit: str, weights: str) -> None:
        """Records what is Ingle's own, before any of it arrives."""
        refs, own = self.refs(), self.receipt(commit, weights)
        if not (self.snapshot(commit) / weights).exists():
            self._write(own, "")
        elif not own.exists() and commit not in refs.values():
            # Another program fetched it by hash. Without a ref that would now be forgotten.
            self.write_ref(commit, commit)
        # A commit gets a ref too, or it would pass for an earlier `main`.
        if revision not in self.refs():
            self._write(self.receipt(revision), "")
            self.write_ref(revision, commit)

    def refs(self) -> dict[str, str]:
        """The commit of each revision that was downloaded."""
        folder, refs = self.path / "refs", {}
        for name in files_in(folder):
            with suppress(OSError, ValueError):
                refs[name] = (folder / name).read_text().strip()
        return {name: commit for name, commit in refs.items() if COMMIT.fullmatch(commit)}

    def snapshots(self, revision: str) -> Iterator[Path]:
        """Those that may hold a model of this revision, the newest first."""
        refs = self.refs()
        if not (commit := revision if COMMIT.fullmatch(revision) else refs.get(revision)):
            return
        yield self.snapshot(commit)
        if revision == "main":
            # Fetching any one file moves `main`, which must not hide what an earlier `main` gave.
            folders = self.path.glob("snapshots/*")
            earlier = [folder for folder in folders if folder.name not in refs.values()]
            yield from sorted(earlier, key=lambda folder: folder.stat().st_mtime, reverse=True)

    def listing(self, commit: str) -> dict[str, RepoFile]:
        """All the files of a commit on the hub. Empty if an older library downloaded it."""
        document = peek_json(self.listing_file(commit))
        with suppress(KeyError, TypeError, AttributeError):
            if document["format_version"] == _LISTING_VERSION:
                return {
                    path: RepoFile(path, row["size"], row["blob_id"], row.get("lfs_sha256"))
                    for path, row in document["files"].items()
                }
        return {}

    def bytes_held(self, commit: str, file: RepoFile) -> int:
        for path in (self.snapshot(commit) / file.path, self.blob(file.digest)):
            if size_of(path) == file.size:
                return file.size
        return min(size_of(self.partial(file.digest)) or 0, file.size)

    def write_ref(self, revision: str, commit: str) -> None:
        refs = self.refs()
        if (earlier := refs.pop(revision, None)) == commit:
            return
        if earlier and revision != "main" and earlier not in refs.values():
            # Without a ref, what that branch gave would be listed nowhere, or pass for `main`.
            self._write(self.path / "refs" / earlier, earlier)
        self._write(self.path / "refs" / revision, commit)

    def write_listing(self, commit: str, files: Iterable[RepoFile]) -> None:
        rows = {
            file.path: {"size": file.size, "blob_id": file.git_sha1}
            | ({"lfs_sha256": file.sha256, "lfs_size": file.size} if file.sha256 else {})
            | ({"xet_hash": file.xet_hash} if file.xet_hash else {})
            for file in files
        }
        if self.listing(commit).keys() != rows.keys():
            document = {"format_version": _LISTING_VERSION, "files": rows}
            self._write(self.listing_file(commit), json.dumps(document, indent=1))

    def _write(self, file: Path, text: str) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = self.path / f"{secrets.token_hex(8)}.tmp"
        try:
            with draft.open("w") as output:
                output.write(text)
                # A ref that a power cut has emptied would hide a whole model.
                output.flush()
                os.fsync(output.fileno())
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)


def size_of(file: Path) -> int | None:
    try:
        return file.stat().st_size
    except OSError:
        return None
