"""Reads an image, a title and a prompt. Writes an MP4 and its warnings, or else an error."""

import io
import pickle
import sys
from collections.abc import Iterable

import av
import PIL.Image

from ingle.chat.media.pictures import decode
from ingle.errors import IngleError
from ingle.types import Image
from ingle.worker.animation.scene import FRAMES_PER_SECOND, PICTURE_SIDE, SIZE, Scene


def animate(image: Image, title: str, prompt: str) -> tuple[bytes, list[str]]:
    picture = PIL.Image.fromarray(decode(image, PICTURE_SIDE).pixels)
    scene = Scene(picture, title, prompt)
    return _encode(scene.frames()), scene.warnings


def _encode(frames: Iterable[PIL.Image.Image]) -> bytes:
    file = io.BytesIO()
    with av.open(file, "w", format="mp4") as container:
        options = {"preset": "veryfast", "crf": "20"}
        stream = container.add_stream("h264", FRAMES_PER_SECOND, options=options)
        stream.width, stream.height = SIZE
        stream.pix_fmt = "yuv420p"
        stream.codec_context.thread_count = 1  # the models need the other cores
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_image(frame)))
        container.mux(stream.encode())
    return file.getvalue()


if __name__ == "__main__":
    result: object
    try:
        result = animate(*pickle.load(sys.stdin.buffer))
    except IngleError as error:
        result = error
    pickle.dump(result, sys.stdout.buffer)
