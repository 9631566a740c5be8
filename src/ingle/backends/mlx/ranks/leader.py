"""Rank 0's way to open the model."""

from dataclasses import replace
from functools import partial

from ingle.backends.contract import Backend, MemoryBudget
from ingle.backends.mlx.opening import load
from ingle.backends.mlx.ranks import terms
from ingle.backends.mlx.ranks.group import RankGroup
from ingle.backends.mlx.ranks.launch import Launch
from ingle.backends.mlx.ranks.runner import RankedRunner
from ingle.backends.mlx.ranks.sharding import divide
from ingle.settings import ModelOptions
from ingle.types import ModelSource


def lead(
    launch: Launch,
    group: RankGroup,
    source: ModelSource,
    options: ModelOptions,
    budget: MemoryBudget,
) -> Backend:
    group.assemble(terms.setup(source, options, launch), options.response_timeout)
    group.tell("load")
    part = load(source, options, budget, partial(divide, launch=launch))
    agreed = terms.settle([terms.offer(part), *(offer for offer, _ in group.answers())])
    group.tell(agreed)
    group.expect_promptness()
    own = terms.adopt(part, agreed).backend(options)
    runner = RankedRunner(own.runner, group)
    return replace(own, runner=runner, state_key=agreed["key"], read_adapter=None)
