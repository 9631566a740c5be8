"""The models on this machine's disk. These functions block, and never use the network.

The hub's cache is read directly, by its documented layout: importing the library's own readers
would add half a second to every start.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ingle.errors import LoadError
from ingle.models import files
from ingle.models.names import HubName, hub_name
from ingle.types import ModelSource

_COMMIT = re.compile("[0-9a-f]{40}")


def find_configured(name: str) -> ModelSource | None:
    """The model that the operator means: a path if there is one. None if it needs downloading."""
    try:
        path = Path(name).expanduser().absolute()
        if path.exists():
            return ModelSource(name, _local_model(path))
    except (OSError, RuntimeError) as error:
        raise LoadError(f"Cannot read {name}: {error}") from error
    if repo := hub_name(name):
        return find_cached(repo)
    raise LoadError(
        f"There is no file or folder {name!r}. Give the path of a GGUF file or a safetensors "
        "folder, or a hub repo as ORG/NAME."
    )


def find_cached(name: HubName) -> ModelSource | None:
    """The model in the hub's cache, if all its files are there."""
    # A cache that is unreadable or damaged holds nothing; a download then mends or reports it.
    with suppress(OSError, ValueError):
        for snapshot in _snapshots(name):
            if path := _whole_model(snapshot, name.tag):
                return ModelSource(str(name), path)
    return None


def cached_models() -> list[ModelSource]:
    """Every whole language model in the hub's cache."""
    names: set[HubName] = set()
    for folder in hub_cache().glob("models--*--*"):
        repo = folder.name.removeprefix("models--").replace("--", "/")
        with suppress(OSError, ValueError):
            for snapshot in _snapshots(HubName(repo)):
                names.update(HubName(repo, tag) for tag in files.quantisations(_present(snapshot)))
                # The cache is shared with other programs, and their models cannot chat.
                if "ForCausalLM" in str(_read_json(snapshot / "config.json").get("architectures")):
                    names.add(HubName(repo))
    return [source for name in sorted(names, key=str) if (source := find_cached(name))]


def hub_cache() -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE)


def _local_model(path: Path) -> Path:
    if path.suffix == ".safetensors":
        raise LoadError(f"{path} is only a part of a model. Give its folder instead.")
    if path.is_file():
        folder, needed = path.parent, files.parts(path.name)
    else:
        folder = path
        needed = files.model_files(str(path), [file.name for file in path.iterdir()], None)
    if missing := [file for file in needed if not (folder / file).is_file()]:
        raise LoadError(f"{folder / missing[0]} is missing. Download or copy the model again.")
    return _entry_point(folder, needed)


def _entry_point(folder: Path, needed: list[str]) -> Path:
    return folder if needed[0].endswith(".safetensors") else folder / needed[0]


def _snapshots(name: HubName) -> Iterator[Path]:
    repo = hub_cache() / f"models--{name.repo.replace('/', '--')}"
    if _COMMIT.fullmatch(name.revision):
        yield repo / "snapshots" / name.revision
        return
    yield repo / "snapshots" / (repo / "refs" / name.revision).read_text().strip()
    if name.revision == "main":
        # Fetching any one file moves `main`, which must not hide what an earlier `main` gave.
        named = {ref.read_text().strip() for ref in (repo / "refs").rglob("*") if ref.is_file()}
        earlier = [folder for folder in repo.glob("snapshots/*") if folder.name not in named]
        yield from sorted(earlier, key=lambda folder: folder.stat().st_mtime, reverse=True)


def _whole_model(snapshot: Path, tag: str | None) -> Path | None:
    present = _present(snapshot)
    listed = _read_json(snapshot.parents[1] / "trees" / f"{snapshot.name}.json").get("files")
    if not listed and not files.has_safetensors(present):
        # Older libraries kept no listing, so a lone GGUF file may be one of many in the repo.
        tag = tag or files.DEFAULT_TAG
    try:
        needed = files.model_files(str(snapshot), listed or present, tag)
    except LoadError:
        return None
    if not listed and tag is None:
        shards = _read_json(snapshot / files.INDEX).get("weight_map", {}).values()
        needed += ["tokenizer.json", *(shards or ["model.safetensors"])]
    return _entry_point(snapshot, needed) if present.issuperset(needed) else None


def _present(snapshot: Path) -> set[str]:
    """A file appears in a snapshot only once it is complete."""
    return {file.relative_to(snapshot).as_posix() for file in snapshot.rglob("*") if file.is_file()}


def _read_json(file: Path) -> dict[str, Any]:
    try:
        content = json.loads(file.read_bytes())
    except (OSError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}
