"""The worker of rank 0 under `mlx.launch`. Its one argument is the `Launch`, as JSON."""

import json
import os
import sys

from ingle.backends.choice import open_model
from ingle.backends.contract import Opened, Room
from ingle.backends.mlx.ranks.launch import Launch
from ingle.settings import ModelOptions
from ingle.types import ModelSource
from ingle.worker.process import Pipes, main


class _Leader:
    def __init__(self, launch: Launch, pipes: Pipes) -> None:
        self._launch = launch
        self._pipes = pipes
        self._is_open = False

    def open(self, source: ModelSource, options: ModelOptions, room: Room) -> Opened:
        if self._is_open:
            return open_model(source, options, room)  # a draft model, on this rank alone
        self._is_open = True
        # Imported late, so that the worker notices a server that dies meanwhile.
        from ingle.backends.mlx.ranks.crew import Crew
        from ingle.backends.mlx.ranks.leader import lead

        crew = Crew(self._launch, self._pipes.abort)
        self._pipes.before_exit.append(crew.dismiss)
        return lead(self._launch, crew, source, options, room)


if __name__ == "__main__":
    os.environ["HF_HUB_OFFLINE"] = "1"
    pipes = Pipes()
    main(_Leader(Launch(**json.loads(sys.argv[1])), pipes).open, pipes)
