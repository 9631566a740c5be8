"""A folder that mlx-lm can load, as the worker's backend."""

from ingle.backends.contract import Backend, MemoryBudget
from ingle.backends.huggingface.folder import read_sampling, read_templates
from ingle.backends.mlx.head_start import give_head_start
from ingle.backends.mlx.loading import load
from ingle.settings import ModelOptions
from ingle.types import ModelSource


def open_model(source: ModelSource, options: ModelOptions, budget: MemoryBudget) -> Backend:
    loaded = load(source, options, budget)
    give_head_start(loaded.model)
    runner = loaded.runner(options)
    return Backend(
        runner,
        loaded.vocabulary,
        read_templates(source.path),
        read_sampling(source.path, loaded.vocabulary.size),
        loaded.key,
        loaded.placement,
        runner.close,
        read_adapter=runner.adapters.read,
    )
