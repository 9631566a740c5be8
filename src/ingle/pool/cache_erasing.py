"""Takes out of the disk cache what only certain requests used. It needs no model, and it blocks."""

import os
from collections.abc import Set
from contextlib import suppress
from pathlib import Path

from ingle.errors import IngleError
from ingle.home import state_path
from ingle.kv_cache_folder import FOLDER_NAME
from ingle.kv_cache_format import (
    TOKEN_BYTES,
    Damaged,
    block_of,
    other_uses,
    read_uses,
    stem_name,
    write_uses,
)
from ingle.stored_files import PARTIAL_SUFFIX


def erase_from_disk(tags: Set[str]) -> None:
    """Other servers may write and evict meanwhile."""
    try:
        for folder, _, names in os.walk(state_path(FOLDER_NAME)):
            blocks: dict[str, bytes] = {}
            # A block sorts before its checkpoints and stems.
            for name in sorted(name for name in names if not name.endswith(PARTIAL_SUFFIX)):
                with suppress(FileNotFoundError):
                    _visit(Path(folder, name), tags, blocks)
    except OSError as error:
        raise IngleError(
            f"Cannot erase {error.filename} from the prefix cache: {error.strerror}."
        ) from error


def _visit(path: Path, tags: Set[str], blocks: dict[str, bytes]) -> None:
    """`blocks` has the tokens of those that stay."""
    try:
        if (block := block_of(path.name)) == path.name:
            blocks[block] = _cut_back(path, tags)
        elif not blocks.get(block, b"").startswith(read_uses(path)[0].tokens):
            path.unlink()
    except Damaged:  # it cannot tell whose it is, and would never be used
        path.unlink()


def _cut_back(path: Path, tags: Set[str]) -> bytes:
    head, uses = read_uses(path)
    others, reach = other_uses(uses, tags)
    if others == uses:
        return head.tokens
    if reach < head.start + len(head.tokens) // TOKEN_BYTES:
        try:
            path.with_name(stem_name(path.name, reach)).replace(path)
        except FileNotFoundError:
            path.unlink()
            return b""
        head, _ = read_uses(path)
    write_uses(path, others, head.uses_offset)
    return head.tokens
