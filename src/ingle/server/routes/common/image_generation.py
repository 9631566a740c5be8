"""What the routes that make images share: their fields, and following the work."""

import asyncio
import re
from collections.abc import AsyncGenerator
from contextlib import suppress
from dataclasses import replace
from typing import Annotated

from pydantic import AliasChoices, Field

from ingle.async_tasks import cancel_all
from ingle.server.http import limits
from ingle.server.http.body import Fields
from ingle.server.http.call import PATIENCE_SECONDS, Call
from ingle.server.http.errors import bad_field
from ingle.server.job import KEEPALIVE_SECONDS
from ingle.server.routes.common.field_types import ModelName
from ingle.types import Failed, GenerateImage, Image, ImagesGenerated, Progress

_SIZE = re.compile(r"(\d{1,9})x(\d{1,9})")


class ImageFields(Fields):
    model: ModelName | None = None
    prompt: Annotated[str, Field(min_length=1, max_length=limits.IMAGE_PROMPT_LENGTH)]
    negative_prompt: Annotated[str, Field(max_length=limits.IMAGE_PROMPT_LENGTH)] = ""
    """What the image should not show."""
    n: Annotated[int, Field(ge=1, le=limits.GENERATED_IMAGES)] = 1
    size: str = "auto"
    """WIDTHxHEIGHT. `auto` is the input image's, or else the model's own."""
    steps: Annotated[int, Field(ge=1, le=limits.IMAGE_STEPS)] | None = Field(
        None, validation_alias=AliasChoices("steps", "num_inference_steps")
    )
    guidance: Annotated[float, Field(ge=0, le=limits.IMAGE_GUIDANCE)] | None = Field(
        None, validation_alias=AliasChoices("guidance", "guidance_scale")
    )
    """How closely to follow the prompt."""
    strength: Annotated[float, Field(gt=0, le=1)] | None = None
    """How much of the input image to replace. Only that share of the steps is run."""
    seed: Annotated[int, Field(ge=0, le=2**63 - 1)] | None = None
    """Of the first image. Each further one has the next."""
    truncate: bool = False
    """Cut a prompt that the model cannot read whole, with a warning, and do not refuse it."""

    def task(self, image: Image | None) -> GenerateImage:
        if self.strength is not None and image is None:
            raise bad_field("strength", "needs an image to start from.")
        return GenerateImage(
            prompt=self.prompt,
            negative_prompt=self.negative_prompt or None,
            image=image,
            size=_size(self.size),
            steps=self.steps,
            guidance=self.guidance,
            strength=self.strength,
            seed=self.seed,
            count=self.n,
            truncate=self.truncate,
        )


async def follow(
    call: Call, model: str | None, task: GenerateImage
) -> AsyncGenerator[Progress | ImagesGenerated, None]:
    """Ends with the images. Closing it cancels the work.

    In a long silence the last progress is repeated. Before the first step, that is 0 of 0.
    """
    events: asyncio.Queue[Progress | ImagesGenerated | Exception] = asyncio.Queue()

    async def relay() -> None:
        try:
            image = task.image and await call.images.fetch(task.image)
            async with call.pool.ask(model, replace(task, image=image)) as exchange:
                while isinstance(answer := await exchange.answers.get(), Progress):
                    events.put_nowait(answer)
                assert isinstance(answer, ImagesGenerated | Failed)
                events.put_nowait(answer.error if isinstance(answer, Failed) else answer)
        except Exception as error:
            events.put_nowait(error)

    relaying = asyncio.create_task(relay())
    event: Progress | ImagesGenerated | Exception = Progress(0, 0)
    patience = PATIENCE_SECONDS
    try:
        while not isinstance(event, ImagesGenerated):
            with suppress(TimeoutError):
                async with asyncio.timeout(patience):
                    event = await events.get()
            if isinstance(event, Exception):
                raise event
            patience = KEEPALIVE_SECONDS
            yield event
    finally:
        await cancel_all([relaying])


def url_of(call: Call, name: str) -> str:
    return f"{call.http.base_url}images/{name}"


def _size(text: str) -> tuple[int, int] | None:
    if text == "auto":
        return None
    match, sides = _SIZE.fullmatch(text), limits.IMAGE_SIDES
    if not match or any(int(side) not in sides for side in match.groups()):
        raise bad_field(
            "size", f"must be `auto` or WIDTHxHEIGHT, with sides from {sides[0]} to {sides[-1]}."
        )
    return int(match[1]), int(match[2])
