"""Keeps one rank's part of a model whose weights are not yet read, or says why it cannot."""

import logging
from typing import Any

import mlx.core as mx

from ingle.backends.mlx.ranks.launch import Launch
from ingle.errors import LoadError

log = logging.getLogger(__name__)


def divide(model: Any, launch: Launch) -> str:
    """Every rank must call this at about the same time. Gives a name for the part."""
    kind, pipeline = getattr(model, "model_type", "such"), launch.pipeline
    by_layers = hasattr(getattr(model, "model", None), "pipeline")
    by_tensors = hasattr(model, "shard")
    if not (by_layers or by_tensors):
        raise LoadError(f"mlx-lm cannot divide {kind} models over ranks. Run it on one machine.")
    if pipeline and not by_layers:
        raise LoadError(f"mlx-lm has no pipeline for {kind} models. Leave out --pipeline.")
    if by_tensors and not pipeline:
        other = "Use another number of ranks" + (", or --pipeline." if by_layers else ".")
        if obstacle := _shard(model, _join(launch)):
            raise LoadError(
                f"The model does not divide over {launch.size} ranks: {obstacle}. {other}"
            )
        return f"tensors {launch.rank}/{launch.size}"
    if (layers := len(model.layers)) < launch.size:
        raise LoadError(
            f"The model does not divide over {launch.size} ranks: it has {layers} layers. "
            "Use fewer ranks."
        )
    if not (pipeline or launch.rank):
        log.info("mlx-lm has no tensor parallelism for %s models, so this is a pipeline.", kind)
    model.model.pipeline(_join(launch))
    return f"layers {launch.rank}/{launch.size}"


def _join(launch: Launch) -> Any:
    try:
        return mx.distributed.init(strict=True, backend=launch.transport)
    except (RuntimeError, ValueError) as error:
        raise LoadError(
            f"MLX's {launch.transport} transport cannot connect the ranks: {error}"
        ) from error


def _shard(model: Any, group: Any) -> str | None:
    """mlx-lm rounds a number of heads down. Such a model may then run, and be wrong."""
    ranks = group.size()
    heads = [
        (module, name, count)
        for module in model.modules()
        for name, count in vars(module).items()
        if "heads" in name and type(count) is int
    ]
    failure = None
    try:
        model.shard(group)
    except (ValueError, AssertionError, ZeroDivisionError) as error:
        failure = str(error).rstrip(".") or type(error).__name__
    for module, name, whole in heads:
        part = getattr(module, name)
        # Some architectures copy their few key heads to several ranks.
        is_copied = part == 1 and ranks % whole == 0
        if part != whole and part * ranks != whole and not is_copied:
            return f"`{name}` is {whole}"
    return failure
