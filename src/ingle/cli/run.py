"""`ingle run`."""

import sys
from typing import Annotated

import typer

from ingle.cli.flags import with_settings
from ingle.errors import InvalidRequest
from ingle.logs import start_logging
from ingle.settings import Settings


@with_settings(["system_prompt", "temp", "max_tokens"])
def run(
    settings: Settings,
    name: Annotated[str, typer.Argument(metavar="MODEL", help="A hub repo, a file or a folder.")],
    words: Annotated[
        list[str] | None, typer.Argument(metavar="PROMPT", help="Piped text is added after it.")
    ] = None,
) -> None:
    """Chat in the terminal, or answer one prompt.

    Uses a server that runs on this machine if it has the model, and else loads the model itself.
    """
    from ingle.cli.talk import answer, chat

    start_logging("debug" if settings.log_level == "debug" else "warning")
    at_terminal = sys.stdin is not None and sys.stdin.isatty()
    if at_terminal and not words:
        chat(settings, name)
        return
    piped = b"" if at_terminal or sys.stdin is None else sys.stdin.buffer.read()
    try:
        parts = [" ".join(words or ()).encode().decode(), piped.decode("utf-8-sig")]
    except UnicodeError:
        raise InvalidRequest("The prompt is not UTF-8 text. Convert it first.") from None
    prompt = "\n\n".join(part.strip("\r\n") for part in parts if part.strip())
    if not prompt:
        raise InvalidRequest("The prompt is empty. Give one after the model, or pipe one in.")
    answer(settings, name, prompt)
