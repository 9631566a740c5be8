"""`ingle cache`."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Annotated, Literal

import typer

from ingle.cli.terminal import print_line
from ingle.errors import SettingsError


def cache(
    action: Annotated[Literal["show", "clear"], typer.Argument(help="What to do.")] = "show",
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show or clear the prefix cache on disk. Running servers then drop their RAM cache too."""
    from rich.filesize import decimal

    from ingle.home import state_path
    from ingle.kv_cache_folder import FOLDER_NAME, clear
    from ingle.stored_files import files_in

    root = state_path(FOLDER_NAME)
    by_model: defaultdict[str, list[int]] = defaultdict(list)
    for file in files_in(root):
        by_model["".join(Path(file.path).parent.relative_to(root).parts[:1])].append(file.size)
    sizes = {model: sum(files) for model, files in sorted(by_model.items())}
    if action == "clear":
        try:
            clear(root)
        except OSError as error:
            raise SettingsError(f"Cannot delete {error.filename}: {error.strerror}.") from error

    total = sum(sizes.values())
    if as_json:
        models = [
            {"model": model, "bytes": size, "entries": len(by_model[model])}
            for model, size in sizes.items()
        ]
        print(json.dumps({"folder": str(root), "bytes": total, "models": models}, indent=2))
    elif action == "clear":
        print_line(f"Deleted {decimal(total)} from {root}.")
    else:
        for model, size in sizes.items():
            print_line(f"{decimal(size):>10}  {len(by_model[model]):>7} entries  {model}")
        print_line(f"{decimal(total):>10}  in {root}")
