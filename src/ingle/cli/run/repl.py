"""The terminal's side of `ingle run`."""

import asyncio
import sys
from collections.abc import Iterator
from contextlib import (
    AbstractAsyncContextManager,
    AsyncExitStack,
    aclosing,
    contextmanager,
    suppress,
)
from typing import TextIO

from ingle.cli.run.prompts import Draft
from ingle.cli.run.speakers import Speaker
from ingle.cli.terminal import tell
from ingle.errors import IngleError
from ingle.logs import harmless
from ingle.types import Accepted, Chat, Finished, Image, Message, Reasoning, Text


def answer(opening: AbstractAsyncContextManager[Speaker], draft: Draft) -> None:
    with _connected(opening) as (runner, speaker):
        runner.run(_show_reply(speaker, Chat((draft.message(sees=speaker.sees),)), []))


def chat(opening: AbstractAsyncContextManager[Speaker], images: tuple[Image, ...]) -> None:
    """`images` go with the first message."""
    with suppress(ImportError):
        import readline  # noqa: F401  (importing it gives `input` its editing and history)

    with _connected(opening) as (runner, speaker):
        tell("Ctrl-C stops a reply, /clear forgets the conversation, and Ctrl-D or /bye leaves.")
        history: list[Message] = []
        for line in _typed_lines():
            if line == "/clear":
                history.clear()
                continue
            said: list[str] = []
            draft, images = Draft(line, images), ()
            try:
                turn = draft.message(sees=speaker.sees)
                runner.run(_show_reply(speaker, Chat((*history, turn), trim=True), said))
            except KeyboardInterrupt:
                tell("[stopped]")
            except IngleError as error:
                tell(f"error: {error.message}")
            if said:
                history += [turn, Message("assistant", "".join(said))]


@contextmanager
def _connected(
    opening: AbstractAsyncContextManager[Speaker],
) -> Iterator[tuple[asyncio.Runner, Speaker]]:
    """The loop runs only during a reply. Ctrl-C then cancels that reply, and nothing else."""
    with asyncio.Runner() as runner:
        stack = AsyncExitStack()
        try:
            yield runner, runner.run(stack.enter_async_context(opening))
        finally:
            runner.run(stack.aclose())


def _typed_lines() -> Iterator[str]:
    while True:
        try:
            line = input("> ").encode().decode().strip()
        except UnicodeError:
            tell("error: That line is not text in the terminal's encoding, and was not sent.")
            continue
        except KeyboardInterrupt:
            tell("")
            tell("Ctrl-D or /bye leaves.")
            continue
        except EOFError:
            print()
            return
        if line in ("/bye", "/exit", "/quit"):
            return
        if line:
            yield line


async def _show_reply(speaker: Speaker, conversation: Chat, said: list[str]) -> None:
    """Writes the answer to standard output and all else to standard error.

    `said` gets the answer piece by piece, so that the caller has it after an interruption too.
    """
    out = _Output()
    try:
        async with aclosing(speaker.reply(conversation)) as events:
            async for event in events:
                match event:
                    case Accepted(dropped_messages=dropped) if dropped:
                        tell(f"[the oldest {dropped} messages no longer fit the context]")
                    case Reasoning():
                        out.write(event.text, sys.stderr)
                    case Text():
                        out.write(event.text, sys.stdout)
                        said.append(event.text)
                    case Finished(reason="length"):
                        out.end_line()
                        tokens = event.completion_tokens
                        tell(f"[cut off after {tokens} tokens, by --max-tokens or the context]")
    finally:
        out.end_line()


class _Output:
    """Keeps reasoning, an answer and a notice from sharing a line."""

    def __init__(self) -> None:
        self._unfinished: TextIO | None = None

    def write(self, text: str, stream: TextIO) -> None:
        if not text:
            return
        if stream is not self._unfinished:
            self.end_line()
        shown = harmless(text.replace("\r", ""), keep="\t\n\u2028\u2029")
        # The terminal's encoding may lack a character that the model knows.
        writable = shown.encode(stream.encoding, "backslashreplace")
        print(writable.decode(stream.encoding), end="", file=stream, flush=True)
        self._unfinished = None if text.endswith("\n") else stream

    def end_line(self) -> None:
        if self._unfinished:
            print(file=self._unfinished, flush=True)
        self._unfinished = None
