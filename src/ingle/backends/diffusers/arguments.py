"""A task as the arguments of one pipeline, which must honour every field that is set."""

import inspect
from typing import Any

import PIL.Image
from PIL import ImageOps

from ingle.errors import InvalidRequest
from ingle.types import GenerateImage

_LONGEST_SIDE = 2048
_USUAL_GRID = 8


def defaults_of(pipeline: Any) -> dict[str, Any]:
    """By the name of each argument that it takes."""
    parameters = inspect.signature(pipeline.__call__).parameters
    return {name: parameter.default for name, parameter in parameters.items()}


def arguments_for(
    pipeline: Any, task: GenerateImage, start: PIL.Image.Image | None
) -> dict[str, Any]:
    defaults = defaults_of(pipeline)
    arguments: dict[str, Any] = {"prompt": task.prompt}
    size = _size(pipeline, task, start if _repaints(defaults) else None)
    if start:
        arguments["image"] = ImageOps.fit(start, size) if size and _repaints(defaults) else start
    if size and "width" in defaults:
        arguments["width"], arguments["height"] = size
    elif size and not start:
        raise _not_taken(pipeline, "size")
    for field, name in (
        ("steps", "num_inference_steps"),
        ("guidance", _guidance_name(defaults)),
        ("strength", "strength"),
        ("negative_prompt", "negative_prompt"),
    ):
        if (value := getattr(task, field)) is not None:
            if name not in defaults:
                raise _not_taken(pipeline, field)
            arguments[name] = value
    if "true_cfg_scale" in arguments:
        arguments.setdefault("negative_prompt", " ")  # without one, that scale does nothing
    _check_effects(pipeline, task, defaults | arguments)
    return arguments


def _repaints(defaults: dict[str, Any]) -> bool:
    """Whether the input sets the result's size. Others only look at it, as a reference."""
    return "strength" in defaults or "width" not in defaults


def _size(
    pipeline: Any, task: GenerateImage, start: PIL.Image.Image | None
) -> tuple[int, int] | None:
    processor = getattr(pipeline, "image_processor", None)
    grid = getattr(getattr(processor, "config", None), "vae_scale_factor", _USUAL_GRID)
    grid *= getattr(pipeline, "patch_size", 1)
    if task.size and any(side % grid for side in task.size):
        raise InvalidRequest(
            f"Both sides of size must be multiples of {grid} for this model.", param="size"
        )
    if task.size or not start:
        return task.size
    scale = min(1, _LONGEST_SIDE / max(start.size))
    width, height = (max(grid, int(side * scale) // grid * grid) for side in start.size)
    return width, height


def _guidance_name(defaults: dict[str, Any]) -> str:
    """Some pipelines keep the usual name for a distilled kind, which their model may lack."""
    has_only_true = "true_cfg_scale" in defaults and defaults.get("guidance_scale") is None
    return "true_cfg_scale" if has_only_true else "guidance_scale"


def _check_effects(pipeline: Any, task: GenerateImage, values: dict[str, Any]) -> None:
    """Refuses what the pipeline would take and then ignore."""
    steps, strength = values.get("num_inference_steps"), values.get("strength")
    if steps and strength and int(steps * strength) < 1:
        raise InvalidRequest(
            f"strength {strength:g} leaves none of the {steps} steps to run. Raise either.",
            param="strength",
        )
    config = getattr(getattr(pipeline, "transformer", None), "config", {})
    lacks_embedding = "true_cfg_scale" in values and not config.get("guidance_embeds", True)
    is_unguided = pipeline.config.get("is_distilled") or (
        lacks_embedding and _guidance_name(values) == "guidance_scale"
    )
    if is_unguided and (task.guidance or 0) > 1:
        raise InvalidRequest(
            "This model is distilled to run without guidance. Leave it out.", param="guidance"
        )
    if task.negative_prompt and values.get("true_cfg_scale", 2) <= 1:
        raise negative_prompt_ignored()


def negative_prompt_ignored() -> InvalidRequest:
    return InvalidRequest(
        "negative_prompt would have no effect: it needs guidance above 1, and a model that is "
        "not distilled. Leave it out.",
        param="negative_prompt",
    )


def _not_taken(pipeline: Any, field: str) -> InvalidRequest:
    return InvalidRequest(
        f"{field} is not supported by this model's {type(pipeline).__name__}. Leave it out.",
        param=field,
    )
