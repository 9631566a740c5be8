"""Picks the backend for a model."""

from ingle.backends.contract import Opened, Room
from ingle.backends.ggml import opening
from ingle.settings import ModelOptions
from ingle.types import ModelSource


def open_model(source: ModelSource, options: ModelOptions, room: Room) -> Opened:
    return opening.open_model(source, options, room)
