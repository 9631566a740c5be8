"""The frames: a prompt is typed under an empty frame, in which a picture then comes into focus."""

from collections.abc import Iterator
from itertools import repeat

import PIL.Image
from PIL import ImageDraw, ImageFilter, ImageOps

from ingle.worker.animation.lettering import Lettering

SIZE = 720, 900
PICTURE_SIDE = 640
FRAMES_PER_SECOND = 24

_NIGHT, _PANEL, _PAPER, _EMBER = "#191512", "#2a2420", "#f4ece2", "#f28a3c"
_MARGIN, _PADDING, _RADIUS = 40, 20, 16
_PICTURE_TOP, _PROMPT_TOP = 76, 736
_LINES, _LINE_HEIGHT, _TEXT_SIZE = 3, 32, 24
_LETTERS_PER_SECOND = 24
_LONGEST_TYPING_SECONDS, _FOCUS_SECONDS, _REST_SECONDS = 4, 2, 1
_WIDEST_BLUR = 48


class Scene:
    def __init__(self, picture: PIL.Image.Image, title: str, prompt: str) -> None:
        self._lettering = Lettering(_TEXT_SIZE)
        self._picture = ImageOps.pad(picture, (PICTURE_SIDE, PICTURE_SIDE), color=_PANEL)
        self._corners = PIL.Image.new("L", self._picture.size)
        edge = PICTURE_SIDE - 1
        ImageDraw.Draw(self._corners).rounded_rectangle((0, 0, edge, edge), _RADIUS, fill=255)
        self._lines = self._lettering.wrap(prompt, PICTURE_SIDE - 3 * _PADDING)
        self._backdrop = self._draw_backdrop(title)
        self.warnings = [
            f"No font on the server has {missing} of the characters of {field}, so they are boxes."
            for field, text in (("device_name", title), ("prompt", prompt))
            if (missing := self._lettering.missing(text))
        ]

    def frames(self) -> Iterator[PIL.Image.Image]:
        letters = sum(map(len, self._lines))
        seconds = min(letters / _LETTERS_PER_SECOND, _LONGEST_TYPING_SECONDS)
        typing = round(seconds * FRAMES_PER_SECOND)
        for frame in range(typing + 1):
            yield self._typed(letters * frame // max(typing, 1), cursor=True)
        still = self._typed(letters, cursor=False)
        empty = PIL.Image.new("RGB", self._picture.size, _PANEL)
        focusing = _FOCUS_SECONDS * FRAMES_PER_SECOND
        for frame in range(1, focusing + 1):
            share = frame / focusing
            blur = ImageFilter.GaussianBlur(_WIDEST_BLUR * (1 - share) ** 2)
            shown = PIL.Image.blend(empty, self._picture.filter(blur), min(1, 4 * share))
            still = still.copy()
            still.paste(shown, (_MARGIN, _PICTURE_TOP), self._corners)
            yield still
        yield from repeat(still, _REST_SECONDS * FRAMES_PER_SECOND)

    def _draw_backdrop(self, title: str) -> PIL.Image.Image:
        backdrop = PIL.Image.new("RGB", SIZE, _NIGHT)
        backdrop.paste(_PANEL, (_MARGIN, _PICTURE_TOP), self._corners)
        draw = ImageDraw.Draw(backdrop)
        bottom = _PROMPT_TOP + _LINES * _LINE_HEIGHT + 28
        box = _MARGIN, _PROMPT_TOP, _MARGIN + PICTURE_SIDE - 1, bottom
        draw.rounded_rectangle(box, _RADIUS, fill=_PANEL)
        draw.circle((_MARGIN + 9, 41), 8, fill=_EMBER)
        first, *more = self._lettering.wrap(title, PICTURE_SIDE - 3 * _PADDING)
        self._lettering.write(draw, (_MARGIN + 30, 50), first + "..." * bool(more), _PAPER)
        return backdrop

    def _typed(self, letters: int, *, cursor: bool) -> PIL.Image.Image:
        """A long prompt scrolls."""
        lines: list[str] = []
        for line in self._lines:
            if letters > 0 or not lines:
                lines.append(line[:letters])
            letters -= len(line)
        frame = self._backdrop.copy()
        draw = ImageDraw.Draw(frame)
        for row, line in enumerate(lines[-_LINES:]):
            baseline = _PROMPT_TOP + 38 + row * _LINE_HEIGHT
            end = self._lettering.write(draw, (_MARGIN + _PADDING, baseline), line, _PAPER)
        if cursor:
            draw.rectangle((end + 2, baseline - 20, end + 4, baseline + 4), fill=_EMBER)
        return frame
