"""The workloads for a vision model. They run only when they are named."""

import base64
import io
import random
from collections.abc import Callable, Mapping
from typing import Any

import PIL.Image
from PIL import ImageDraw

from ingle.bench.figures import Metric
from ingle.bench.workloads import Attempt, Figures
from ingle.bench.writer import Writer

_SIDE = 256
_COLOURS = ("red", "green", "blue", "orange", "purple", "black")


def image(turn: Attempt) -> Figures:
    reply = turn.client.chat([_question(turn.writer)], 1)
    return {Metric("image", "s", floor=8): reply.first_token_seconds}


def followup(turn: Attempt) -> Figures:
    talk = [_question(turn.writer)]
    first = turn.client.chat(talk, 8)
    talk.append({"role": "assistant", "content": first.text})
    talk.append({"role": "user", "content": "What shape is it?"})
    seconds = turn.client.chat(talk, 1).first_token_seconds
    share = Metric("followup: second / first", "", better=None, ceiling=0.1)
    return {Metric("followup", "s"): seconds, share: seconds / first.first_token_seconds}


IMAGE_WORKLOADS: Mapping[str, Callable[[Attempt], Figures]] = {"image": image, "followup": followup}


def _question(writer: Writer) -> dict[str, Any]:
    """About a drawing that is new, and the same for every server."""
    chance = random.Random(writer.prose(8))
    centre = chance.uniform(0.35, 0.65) * _SIDE, chance.uniform(0.35, 0.65) * _SIDE
    drawing, file = PIL.Image.new("RGB", (_SIDE, _SIDE), "white"), io.BytesIO()
    ImageDraw.Draw(drawing).circle(centre, _SIDE / 4, fill=chance.choice(_COLOURS))
    drawing.save(file, "PNG")
    url = f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
    parts = [
        {"type": "image_url", "image_url": {"url": url}},
        {"type": "text", "text": "What colour is the figure?"},
    ]
    return {"role": "user", "content": parts}
