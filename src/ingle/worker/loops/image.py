"""The loop of a worker whose model makes images: one at a time, as one fills the device."""

import io
import queue
import secrets
from collections.abc import Iterator
from functools import partial

import PIL.Image

from ingle import wire
from ingle.backends.contract import ImageGenerator
from ingle.chat.media.pictures import decode
from ingle.quota import Quota, SpareMemory
from ingle.types import GeneratedImage, GenerateImage, ImagesGenerated, Progress, Stats
from ingle.worker.loops.base import Abandoned, Loop, Send, failure

_SEEDS = 2**32
"""A drawn seed must survive JavaScript's numbers, to be sent again."""


class ImageLoop(Loop):
    def __init__(
        self, generator: ImageGenerator, longest: int, memory: SpareMemory, send: Send
    ) -> None:
        super().__init__(send)
        self._generator = generator
        self._longest = longest
        self._memory = memory
        self._work: dict[int, Iterator[ImagesGenerated | None]] = {}
        self._turns: queue.SimpleQueue[int] = queue.SimpleQueue()
        """After each image, a request goes to the end."""

    def _accept(self, command: wire.Run) -> None:
        assert isinstance(command.task, GenerateImage)
        self._work[command.id] = self._generate(command.id, command.task)
        self._turns.put(command.id)

    def _cancel(self, request: int) -> None:
        self._work.pop(request, None)

    def run(self) -> None:
        while True:
            request = self._turns.get()
            if not (work := self._work.get(request)):
                continue
            self._report([])
            try:
                answer: wire.Answer | None = next(work)
            except Abandoned:
                self._work.pop(request, None)
                answer = None
            except Exception as error:
                answer = failure(error)
            if answer:
                self._wanted.discard(request)
                self._work.pop(request, None)
            else:
                self._turns.put(request)
            self._report([(request, answer)] if answer else [])

    def _generate(self, request: int, task: GenerateImage) -> Iterator[ImagesGenerated | None]:
        """Gives None between its images."""
        check_wanted = partial(self._require_wanted, request)
        start = None
        if task.image:
            longest = max(self._longest, *task.size) if task.size else self._longest
            picture = Quota(self._memory, check_wanted).run(partial(decode, task.image, longest))
            start = PIL.Image.fromarray(picture.pixels)
        first = secrets.randbelow(_SEEDS - task.count) if task.seed is None else task.seed
        images: list[GeneratedImage] = []
        warnings: list[str] = []
        earlier_steps = steps = 0

        def on_step(done: int, total: int) -> None:
            nonlocal steps
            check_wanted()
            steps = done
            remaining = total * (task.count - len(images))
            if done or not images:
                self._report([(request, Progress(earlier_steps + done, earlier_steps + remaining))])

        for seed in range(first, first + task.count):
            if images:
                yield None
            image, notes = self._generator.generate(task, start, seed, on_step)
            images.append(GeneratedImage(_file(image, task), seed, image.size))
            warnings += notes
            earlier_steps += steps
        yield ImagesGenerated(tuple(images), tuple(dict.fromkeys(warnings)))

    def _report(self, answers: list[tuple[int, wire.Answer]]) -> None:
        held = len(self._wanted)
        self._send(wire.Update(answers, Stats(running=min(held, 1), waiting=max(held - 1, 0))))


def _file(image: PIL.Image.Image, task: GenerateImage) -> bytes:
    file = io.BytesIO()
    if task.format == "png":
        image.save(file, "png")
    else:
        image.convert("RGB").save(file, task.format, quality=task.quality)
    return file.getvalue()
