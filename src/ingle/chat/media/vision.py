"""What `chat` needs to know of a model's eyes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ingle.engine.media import Media
from ingle.types import Detail


@dataclass(frozen=True, slots=True)
class Picture:
    """An image as a viewer shows it, no larger than the settings allow."""

    pixels: NDArray[np.uint8]
    """Rows, columns, then red, green and blue."""
    detail: Detail
    """`low` is one tile. Only `high` lets a small picture be scaled up into several."""
    digest: bytes
    """Stands for the pixels and the detail."""


class Vision(Protocol):
    """May be used from several threads."""

    def read(self, picture: Picture) -> Sequence[int | Media]:
        """All that stands for a picture in a prompt, the model's markers too. Encodes nothing."""
