"""Fetches a model into the hub's cache.

This happens in a child process, because the library's threads cannot be interrupted. The child
ends when its input closes, and its output is the reason if it fails.
"""

import asyncio
import errno
import glob
import os
import shutil
import sys
import threading
from contextlib import suppress
from pathlib import Path

import psutil

from ingle.errors import LoadError
from ingle.models import files, store
from ingle.models.names import HubName

_ANSWER_SECONDS = 20
_MAKE_ROOM = "Free some space, or set HF_HOME to a folder on another disk."


async def download(name: HubName) -> None:
    child = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", __name__, name.repo, name.tag or "", name.revision),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        env=os.environ | {"HF_HUB_DISABLE_TELEMETRY": "1", "PYTHONIOENCODING": "utf-8"},
        start_new_session=True,
    )
    assert child.stdin and child.stdout
    try:
        reason = (await child.stdout.read()).decode().strip()
        await child.wait()
    finally:
        child.stdin.close()
        await child.wait()
    if child.returncode:
        raise LoadError(reason or f"The download of {name} broke off. Try again.")


def _fetch(name: HubName) -> None:
    from huggingface_hub import model_info, snapshot_download

    info = model_info(
        name.repo, revision=name.revision, files_metadata=True, timeout=_ANSWER_SECONDS
    )
    sizes = {file.rfilename: file.size or 0 for file in info.siblings or ()}
    needed = files.model_files(name.repo, sizes, name.tag)
    _require_room(name, info.sha, {file: sizes.get(file, 0) for file in needed})
    snapshot_download(
        name.repo, revision=name.revision, allow_patterns=[glob.escape(file) for file in needed]
    )


def _require_room(name: HubName, commit: str | None, sizes: dict[str, int]) -> None:
    from huggingface_hub import try_to_load_from_cache

    cache = store.hub_cache()
    cache.mkdir(parents=True, exist_ok=True)
    free = shutil.disk_usage(cache).free
    needed = sum(
        size
        for file, size in sizes.items()
        if not isinstance(try_to_load_from_cache(name.repo, file, revision=commit), str)
    )
    if needed > free:
        raise LoadError(
            f"{name} needs {needed / 1e9:,.1f} GB, but {cache} has {free / 1e9:,.1f} GB free. "
            + _MAKE_ROOM
        )


def _explain(name: HubName, error: Exception) -> str:
    from httpx2 import TransportError
    from huggingface_hub import constants, errors

    hub = constants.ENDPOINT
    match error:
        case LoadError():
            return error.message
        case errors.GatedRepoError():
            return (
                f"{name.repo} is gated. Accept its terms at {hub}/{name.repo}, "
                "then set HF_TOKEN or run `hf auth login`."
            )
        case errors.RepositoryNotFoundError():
            return (
                f"{name.repo} is neither a path here nor a repo at {hub}. "
                "Check the name; for a private repo, set HF_TOKEN."
            )
        case errors.RevisionNotFoundError():
            return f"{name.repo} has no revision {name.revision}. Check what follows the @."
        case errors.HfHubHTTPError():
            return (
                f"{hub} answered {error.response.status_code} for {name}. "
                "Check the name and HF_TOKEN, or try again later."
            )
        case errors.OfflineModeIsEnabled():
            return f"{name} is not on this machine. Unset HF_HUB_OFFLINE to download it."
        case TransportError() | errors.LocalEntryNotFoundError():
            return (
                f"{name} is not on this machine, and {hub} cannot be reached. "
                "Check the network and HF_ENDPOINT, then try again."
            )
        case OSError(errno=errno.ENOSPC | errno.EDQUOT):
            return f"The disk of {store.hub_cache()} is full. {_MAKE_ROOM}"
        case OSError(errno=int()):
            return f"Cannot store {name}: {error}. Set HF_HOME to a writable folder."
    return f"Cannot download {name}: {' '.join(str(error).split())}"


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    # The library never resumes these files, and only removes them when it ends in good order.
    with suppress(OSError, psutil.Error):
        for file in psutil.Process().open_files():
            if file.path.endswith(".incomplete"):
                Path(file.path).unlink(missing_ok=True)
    os._exit(1)


def _main(repo: str, tag: str, revision: str) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    name = HubName(repo, tag or None, revision)
    try:
        _fetch(name)
    except Exception as error:
        print(_explain(name, error))
        sys.exit(1)


if __name__ == "__main__":
    _main(*sys.argv[1:])
