"""`ingle run`."""

import sys
from typing import Annotated

import typer

from ingle.cli.flags import with_settings
from ingle.errors import InvalidRequest
from ingle.logs import start_logging
from ingle.settings import Settings
from ingle.settings.options import LOCAL_SETTINGS

_SETTINGS = [name for name in LOCAL_SETTINGS if name not in ("adapter", "allow_image_urls")]
_IMAGE_HELP = "An image to go before the prompt. May be repeated."


@with_settings(_SETTINGS)
def run(
    settings: Settings,
    invocation: typer.Context,
    name: Annotated[str, typer.Argument(metavar="MODEL", help="A name, a hub repo or a path.")],
    words: Annotated[
        list[str] | None, typer.Argument(metavar="PROMPT", help="Piped text is added after it.")
    ] = None,
    image: Annotated[list[str] | None, typer.Option(metavar="FILE", help=_IMAGE_HELP)] = None,
) -> None:
    """Chat in the terminal, or answer one prompt.

    Uses a server that runs on this machine if it has the model. It loads the model itself if
    there is none, or if a flag says how to load it, as --context does. For a vision model, a path
    in the prompt such as ./photo.jpg stands for that image. An image may also be piped in.
    """
    from ingle.cli.run.prompts import Draft, read_image, read_pipe
    from ingle.cli.run.repl import answer, chat
    from ingle.cli.run.speakers import REQUEST_FIELDS, speaker_for

    typed_flags = {name for name in _SETTINGS if invocation.params[name] not in (None, ())}
    if "log_level" not in typed_flags:
        settings = settings.quieter()
    start_logging(settings.log_level)
    # A running server has loaded the model its own way.
    alone = bool(typed_flags - {*REQUEST_FIELDS, "system_prompt", "log_level"})
    speaker = speaker_for(settings, name, alone=alone)
    images = tuple(map(read_image, image or ()))
    at_terminal = sys.stdin is not None and sys.stdin.isatty()
    if at_terminal and not words:
        chat(speaker, images)
        return
    try:
        typed = " ".join(words or ()).encode().decode()
    except UnicodeError:
        raise InvalidRequest("The prompt is not UTF-8 text. Convert it first.") from None
    piped = "" if at_terminal or sys.stdin is None else read_pipe(sys.stdin.buffer.read())
    draft = (
        Draft(typed, images, piped) if isinstance(piped, str) else Draft(typed, (*images, piped))
    )
    if not (draft.images or draft.typed.strip() or draft.piped.strip()):
        raise InvalidRequest("The prompt is empty. Give one after the model, or pipe one in.")
    answer(speaker, draft)
