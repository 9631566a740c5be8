"""Text in any script: Pillow's own font has only plain Latin, so the system's fonts fill in."""

import unicodedata
from contextlib import suppress
from functools import cache
from itertools import groupby

from PIL import ImageDraw, ImageFont
from PIL.ImageFont import FreeTypeFont

_SYSTEM_FONTS = (
    "DejaVuSans.ttf",
    "NotoSans-Regular.ttf",
    "NotoSansCJK-Regular.ttc",
    "wqy-zenhei.ttc",
    "NotoSansDevanagari-Regular.ttf",
    "FreeSerif.ttf",
    "Arial Unicode.ttf",
    "segoeui.ttf",
    "msyh.ttc",
    "malgun.ttf",
    "Nirmala.ttf",
    "unifont.otf",
    "unifont_upper.otf",
)
_NO_CHARACTER = "\U0010ffff"


class Lettering:
    def __init__(self, size: int) -> None:
        self._fonts: list[FreeTypeFont] = []
        for name in _SYSTEM_FONTS:
            with suppress(OSError):
                self._fonts.append(ImageFont.truetype(name, size))
        built_in = ImageFont.load_default(size)
        assert isinstance(built_in, FreeTypeFont)
        self._fonts.append(built_in)

    def missing(self, text: str) -> int:
        """How many characters no font has."""
        return sum(not _has(self._font_for(letter), letter) for letter in _printable(text))

    def wrap(self, text: str, width: int) -> list[str]:
        """At spaces where there are any. There is at least one line."""
        lines = [""]
        for letter in _printable(text):
            lines[-1] += letter
            if letter != " " and self._width(lines[-1]) > width:
                cut = lines[-1].rfind(" ") + 1 or len(lines[-1]) - 1
                lines[-1:] = lines[-1][:cut], lines[-1][cut:]
        return lines

    def write(self, draw: ImageDraw.ImageDraw, at: tuple[int, int], text: str, fill: str) -> float:
        """`at` is the left end of the baseline. Gives its right end."""
        left, baseline = float(at[0]), at[1]
        for font, run in self._runs(text):
            draw.text((left, baseline), run, fill, font, anchor="ls")
            left += font.getlength(run)
        return left

    def _width(self, text: str) -> float:
        return sum(font.getlength(run) for font, run in self._runs(text))

    def _runs(self, text: str) -> list[tuple[FreeTypeFont, str]]:
        return [(font, "".join(run)) for font, run in groupby(text, self._font_for)]

    def _font_for(self, letter: str) -> FreeTypeFont:
        return next((font for font in self._fonts if _has(font, letter)), self._fonts[0])


def _printable(text: str) -> str:
    """On one line, and without controls or piles of accents, which take room but no width."""
    letters = unicodedata.normalize("NFC", " ".join(text.split()))
    runs = groupby(letters, lambda letter: unicodedata.category(letter) in ("Mn", "Me", "Cf"))
    kept = "".join("".join(run)[: 4 if is_mark else None] for is_mark, run in runs)
    return "".join(letter for letter in kept if unicodedata.category(letter) != "Cc")


@cache
def _has(font: FreeTypeFont, letter: str) -> bool:
    """Pillow cannot say, but a font draws all that it lacks in the same way."""
    drawn, box = (bytes(font.getmask(one)) for one in (letter, _NO_CHARACTER))
    return letter == " " or drawn != box
