"""The loop of a worker whose model makes images: one at a time, as one fills the device."""

import io
import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import PIL.Image

from ingle import wire
from ingle.backends.contract import ImageGenerator
from ingle.chat.media.pictures import decode
from ingle.quota import Quota, SpareMemory
from ingle.types import GeneratedImage, GenerateImage, ImagesGenerated, Progress, Stats
from ingle.worker.loops.generation import failure

_SEEDS = 2**32
"""A drawn seed must survive JavaScript's numbers, to be sent again."""


class _ImageAbandoned(BaseException):
    """Nobody waits for the running request. No pipeline's `except` may swallow this."""


class ImageLoop:
    """`receive` is called by the thread that reads commands. The pool bounds the queue."""

    def __init__(
        self,
        generator: ImageGenerator,
        longest: int,
        memory: SpareMemory,
        send: Callable[[wire.Report], None],
    ) -> None:
        self._generator = generator
        self._longest = longest
        self._memory = memory
        self._send = send
        self._changed = threading.Condition()
        self._tasks: dict[int, Iterator[ImagesGenerated | None]] = {}
        """The first is the one that runs. After each image it goes to the end."""

    def receive(self, command: wire.Draw | wire.Cancel) -> None:
        with self._changed:
            if isinstance(command, wire.Cancel):
                self._tasks.pop(command.id, None)
            else:
                self._tasks[command.id] = self._generate(command.id, command.task)
                self._changed.notify()

    def run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._tasks)
                request, work = next(iter(self._tasks.items()))
            self._report([])
            answers: list[tuple[int, wire.Answer]] = []
            with suppress(_ImageAbandoned):
                try:
                    if generated := next(work):
                        answers.append((request, generated))
                except Exception as error:
                    answers.append((request, failure(error)))
            with self._changed:
                if self._tasks.pop(request, None) and not answers:
                    self._tasks[request] = work
            self._report(answers)

    def _generate(self, request: int, task: GenerateImage) -> Iterator[ImagesGenerated | None]:
        """Gives None between its images."""

        def check_wanted() -> None:
            if request not in self._tasks:
                raise _ImageAbandoned

        start = None
        if task.image:
            longest = max(self._longest, *task.size) if task.size else self._longest
            picture = Quota(self._memory, check_wanted).run(partial(decode, task.image, longest))
            start = PIL.Image.fromarray(picture.pixels)
        first = secrets.randbelow(_SEEDS - task.count) if task.seed is None else task.seed
        generated_images: list[GeneratedImage] = []
        warnings: list[str] = []
        earlier_steps = steps = 0

        def on_step(done: int, total: int) -> None:
            nonlocal steps
            check_wanted()
            steps = done
            remaining = total * (task.count - len(generated_images))
            if done or not generated_images:
                self._report([(request, Progress(earlier_steps + done, earlier_steps + remaining))])

        for seed in range(first, first + task.count):
            if generated_images:
                yield None
            image, notes = self._generator.generate(task, start, seed, on_step)
            generated_images.append(GeneratedImage(_file(image, task), seed, image.size))
            warnings += notes
            earlier_steps += steps
        yield ImagesGenerated(tuple(generated_images), tuple(dict.fromkeys(warnings)))

    def _report(self, answers: list[tuple[int, wire.Answer]]) -> None:
        held = len(self._tasks)
        self._send(wire.Update(answers, Stats(running=min(held, 1), waiting=max(held - 1, 0))))


def _file(image: PIL.Image.Image, task: GenerateImage) -> bytes:
    file = io.BytesIO()
    if task.format == "png":
        image.save(file, "png")
    else:
        image.convert("RGB").save(file, task.format, quality=task.quality)
    return file.getvalue()
