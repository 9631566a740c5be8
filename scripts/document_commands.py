"""Writes docs/commands.md from the commands' own help."""

from collections.abc import Iterator
from pathlib import Path

import typer

from ingle.cli import app

PAGE = Path(__file__).parents[1] / "docs" / "commands.md"
OPENING = """\
# Commands

This page is the commands' own help. `python scripts/document_commands.py` writes it.
[settings.md](settings.md) covers variables and the settings file.
"""


def sections(context: typer.Context) -> Iterator[str]:
    yield f"## {context.command_path}\n\n```text\n{context.get_help()}\n```\n"
    for name, command in getattr(context.command, "commands", {}).items():
        yield from sections(typer.Context(command, info_name=name, parent=context))


def page() -> str:
    root = typer.main.get_command(app)
    context = typer.Context(root, info_name="ingle", terminal_width=98, **root.context_settings)
    return "\n".join([OPENING, *sections(context)])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
