"""Drawn images, their spellings in a request, and eyes for the scripted worker."""

import base64
import io

import PIL.Image
from PIL import ImageDraw, ImageFont

from tests.support.engine.scripted_runner import ScriptedMedia


class ScriptedVision:
    """An image is `[`, cells that depend on its pixels, and `]`: 6 tokens, or 18 in high detail."""

    def __init__(self):
        self.pictures = []

    def read(self, picture):
        self.pictures.append(picture)
        cells = 16 if picture.detail == "high" else 4
        return [ord("["), ScriptedMedia(picture.digest, cells), ord("]")]


def plain(colour, size=(64, 64)):
    return PIL.Image.new("RGB", size, colour)


def quarters(size=(96, 48)):
    """Red, green, then blue and yellow below."""
    image, (width, height) = plain("red", size), size
    image.paste("lime", (width // 2, 0, width, height // 2))
    image.paste("blue", (0, height // 2, width // 2, height))
    image.paste("yellow", (width // 2, height // 2, width, height))
    return image


def disc(colour, side=128):
    image = plain("white", (side, side))
    ImageDraw.Draw(image).circle((side / 2, side / 2), side / 3, fill=colour)
    return image


def sign(word, size=(320, 128)):
    image, font = plain("white", size), ImageFont.load_default(size[1] // 2)
    ImageDraw.Draw(image).text((size[0] / 2, size[1] / 2), word, "black", font, anchor="mm")
    return image


def file_of(image, format="PNG", **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def base64_of(image):
    """`image` may also be a file's bytes."""
    return base64.b64encode(image if isinstance(image, bytes) else file_of(image)).decode()


def data_url(image):
    return f"data:image/png;base64,{base64_of(image)}"


def showing(*parts, role="user", **options):
    """An OpenAI message of texts and images."""

    def part(content):
        if isinstance(content, str):
            return {"type": "text", "text": content}
        return {"type": "image_url", "image_url": {"url": data_url(content), **options}}

    return {"role": role, "content": [part(content) for content in parts]}
