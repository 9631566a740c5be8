"""Rank 0's way to open the model."""

from functools import partial

from ingle.backends.contract import Backend, Room
from ingle.backends.huggingface.folder import read_sampling, read_templates
from ingle.backends.mlx.loading import load
from ingle.backends.mlx.ranks import terms
from ingle.backends.mlx.ranks.group import Crew
from ingle.backends.mlx.ranks.launch import Launch
from ingle.backends.mlx.ranks.runner import RankedRunner
from ingle.backends.mlx.ranks.sharding import divide
from ingle.settings import ModelOptions
from ingle.types import ModelSource


def lead(
    launch: Launch, crew: Crew, source: ModelSource, options: ModelOptions, room: Room
) -> Backend:
    crew.assemble(terms.setup(source, options, launch), options.response_timeout)
    crew.tell("load")
    part = load(source, options, room, partial(divide, launch=launch))
    agreed = terms.settle([terms.offer(part), *(offer for offer, _ in crew.answers())])
    crew.tell(agreed)
    crew.expect_promptness()
    own = terms.adopt(part, agreed).runner(options)
    return Backend(
        RankedRunner(own, crew),
        part.vocabulary,
        read_templates(source.path),
        read_sampling(source.path, part.vocabulary.size),
        agreed["key"],
        part.placement,
        own.close,
    )
