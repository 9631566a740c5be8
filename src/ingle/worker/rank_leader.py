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


def _main(launch: Launch, key: bytes) -> None:
    pipes, is_open = Pipes(), False

    def opener(source: ModelSource, options: ModelOptions, budget: MemoryBudget) -> Opened:
        nonlocal is_open
        if is_open:
            return open_model(source, options, budget)  # a draft model, on this rank alone
        is_open = True
        # Imported late, so that the worker notices a server that dies meanwhile.
        from ingle.backends.mlx.ranks.group import RankGroup
        from ingle.backends.mlx.ranks.leader import lead

        group = RankGroup(launch, key, pipes.abort)
        pipes.before_exit.append(group.dismiss)
        return lead(launch, group, source, options, budget)

    main(opener, pipes)


if __name__ == "__main__":
    os.environ["HF_HUB_OFFLINE"] = "1"
    _main(Launch(**json.loads(sys.argv[1])), Path(sys.argv[2]).read_bytes())
