"""Work that has one answer and no stream of text: embedding, ranking and image generation."""

from dataclasses import dataclass
from typing import Literal

from ingle.types.requests import Image


@dataclass(frozen=True, slots=True)
class Embed:
    texts: tuple[str, ...]
    param: str
    """The request field to name if a text cannot be used."""
    dimensions: int | None = None
    truncate: bool = False
    """Whether a text that is too long is cut, and not refused."""
    keep_alive: float | None = None
    longest: int | None = None
    """With `truncate`, the most tokens to keep, if that is fewer than the model takes."""


@dataclass(frozen=True, slots=True)
class Embedded:
    vectors: tuple[bytes, ...]
    """In the order of the texts, each of unit length, as little-endian float32."""
    tokens: int


@dataclass(frozen=True, slots=True)
class Rerank:
    query: str
    documents: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Ranked:
    scores: tuple[float, ...]
    """In the order of the documents."""
    tokens: int


@dataclass(frozen=True, slots=True)
class GenerateImage:
    """Images to make. None leaves a value to the model."""

    prompt: str
    negative_prompt: str | None = None
    image: Image | None = None
    """To start from."""
    size: tuple[int, int] | None = None
    steps: int | None = None
    guidance: float | None = None
    strength: float | None = None
    seed: int | None = None
    """Of the first image. Each further one has the next."""
    count: int = 1
    truncate: bool = False
    """Whether a prompt that is too long is cut, and not refused."""
    format: Literal["png", "jpeg", "webp"] = "png"
    quality: int = 100


@dataclass(frozen=True, slots=True)
class GeneratedImage:
    file: bytes
    seed: int
    size: tuple[int, int]


@dataclass(frozen=True, slots=True)
class ImagesGenerated:
    images: tuple[GeneratedImage, ...]
    warnings: tuple[str, ...] = ()
