"""The worker of rank 0 under `mlx.launch`. It is given the `Launch` and its key's file."""

import json
import os
import sys
from pathlib import Path

from ingle.backends.choice import open_model
from ingle.backends.contract import MemoryBudget, Opened
from ingle.backends.mlx.ranks.launch import Launch
from ingle.settings import ModelOptions
from ingle.types import ModelSource
from ingle.worker.process import Pipes, main


class _Leader:
    def __init__(self, launch: Launch, key: bytes, pipes: Pipes) -> None:
        self._launch = launch
        self._key = key
        self._pipes = pipes
        self._is_open = False

    def open(self, source: ModelSource, options: ModelOptions, budget: MemoryBudget) -> Opened:
        if self._is_open:
            return open_model(source, options, budget)  # a draft model, on this rank alone
        self._is_open = True
        # Imported late, so that the worker notices a server that dies meanwhile.
        from ingle.backends.mlx.ranks.group import RankGroup
        from ingle.backends.mlx.ranks.leader import lead

        group = RankGroup(self._launch, self._key, self._pipes.abort)
        self._pipes.before_exit.append(group.dismiss)
        return lead(self._launch, group, source, options, budget)


if __name__ == "__main__":
    os.environ["HF_HUB_OFFLINE"] = "1"
    pipes = Pipes()
    launch, key = Launch(**json.loads(sys.argv[1])), Path(sys.argv[2]).read_bytes()
    main(_Leader(launch, key, pipes).open, pipes)
