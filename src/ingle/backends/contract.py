"""What a backend gives the worker. Each has a module `opening` whose `open_model` is an Opener."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeAlias

from ingle.chat.vision import Vision
from ingle.chat.vocabulary import Vocabulary
from ingle.engine.runner import Adapter, Runner
from ingle.errors import LoadError
from ingle.settings import ModelOptions
from ingle.types import Memory, ModelSource, Placement, Sampling


class NoRoom(LoadError):
    def __init__(
        self, shortage: str, most: Memory, advice: str = "Try a smaller model or --context."
    ) -> None:
        super().__init__(f"{shortage} {advice}")
        self.shortage = shortage
        self.most = most
        """The largest claim that would be granted."""


class Room(Protocol):
    def claim(self, least: Memory, wanted: Memory, gpu_free: int | None = None) -> Memory:
        """Ask for memory, before reading any weights. Waits while other models make way.

        Grants at least `least` and at most `wanted`, or raises NoRoom. Claims add up, and leave
        out what the process holds before the first. Only a backend can tell `gpu_free`.
        """


@dataclass(frozen=True, slots=True)
class Backend:
    """A model that runs under the scheduler."""

    runner: Runner
    vocabulary: Vocabulary
    templates: Mapping[str, str]
    sampling: Sampling
    """What the model's own files recommend."""
    state_key: str
    """Stands for all that computed state depends on, but for the prompt and the adapter."""
    placement: Placement
    close: Callable[[], None]
    vision: Vision | None = None
    read_adapter: Callable[[Path], Adapter] | None = None
    """Called beside the step loop, so it must leave the running model alone."""


Opened: TypeAlias = Backend
Opener: TypeAlias = Callable[[ModelSource, ModelOptions, Room], Opened]
