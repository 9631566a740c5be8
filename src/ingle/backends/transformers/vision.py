"""Pictures to tokens, by the model's own processor."""

import hashlib
import inspect
import math
import os.path
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from transformers import AutoProcessor
from transformers.models.auto.processing_auto import PROCESSOR_MAPPING

from ingle.backends.transformers.images import ImageTokens
from ingle.chat.media.vision import Picture
from ingle.engine.media import Media
from ingle.errors import InvalidRequest

_TILE_PIXELS = 512  # where a processor does not say
_TILING_SWITCHES = (
    "do_image_splitting",
    "do_pan_and_scan",
    "crop_to_patches",
    "do_split_image",
    "split_image",
    "slice_mode",
)
_TEXT = "\u2042"


class ProcessorVision:
    def __init__(self, model: Any, folder: Path, *, trust_remote_code: bool) -> None:
        if "cross_attention_mask" in inspect.signature(model.forward).parameters:
            raise NotImplementedError("its images lie outside its sequence of tokens")
        self._model = model
        self._processor = _load_processor(model.config, folder, trust_remote_code)
        self._prompt = _image_prompt(self._processor)
        self._image_token: int = model.config.image_token_id
        self._lock = threading.Lock()  # a call changes the tokenizer's settings
        self._encoder = ThreadPoolExecutor(1, "encoder")

    def close(self) -> None:
        self._encoder.shutdown(wait=False)

    def read(self, picture: Picture) -> Sequence[int | Media]:
        try:
            by_token, image = self._process(picture)
        except (ValueError, ZeroDivisionError) as error:
            raise InvalidRequest(f"the model's processor refuses it: {error}") from error
        tokens: list[int] = by_token["input_ids"][0].tolist()
        # The markers between an image's tiles stay within it, as its features come in one piece.
        start = tokens.index(self._image_token)
        end = len(tokens) - tokens[::-1].index(self._image_token)
        by_token = {name: values[:, start:end] for name, values in by_token.items()}
        digest = hashlib.sha256(picture.digest + ascii(tokens).encode()).digest()
        positions = self._positions(by_token | image)
        pixels = partial(self._pixels, picture)
        media = ImageTokens(self._model, self._encoder, digest, by_token, pixels, positions)
        return [*tokens[:start], media, *tokens[end:]]

    def _pixels(self, picture: Picture) -> dict[str, Any]:
        def placed(value: Any) -> Any:
            if not isinstance(value, torch.Tensor):
                return value
            dtype = self._model.dtype if value.is_floating_point() else value.dtype
            return value.to(self._model.device, dtype)

        return {name: placed(value) for name, value in self._process(picture)[1].items()}

    def _process(self, picture: Picture) -> tuple[dict[str, Any], dict[str, Any]]:
        """What the model takes for each token, and what it takes for the image as a whole."""
        image, options = self._sized(picture)
        with self._lock:
            inputs = self._processor(
                text=[self._prompt],
                images=[[image]],
                add_special_tokens=False,
                return_tensors="pt",
                **options,
            )
        whole = {name: value for name, value in inputs.items() if name != "attention_mask"}
        names = [name for name in whole if name == "input_ids" or name.endswith("token_type_ids")]
        return {name: whole.pop(name) for name in names}, whole

    def _sized(self, picture: Picture) -> tuple[Image.Image, dict[str, Any]]:
        """Left alone, a processor that cuts tiles first scales even an icon up to many."""
        image, settings = Image.fromarray(picture.pixels), self._processor.image_processor
        if picture.detail == "high":
            return image, {}
        own_tile = (getattr(settings, "max_image_size", None) or {}).get("longest_edge")
        tile = own_tile or _TILE_PIXELS
        if picture.detail == "low":
            image.thumbnail((tile, tile), Image.Resampling.LANCZOS)
        grid = [max(1, int(side / tile + 0.5)) for side in image.size]
        options: dict[str, Any] = {}
        if own_tile:
            options["size"] = {"longest_edge": min(max(grid) * tile, settings.size["longest_edge"])}
        if max(grid) == 1:
            options |= {name: False for name in _TILING_SWITCHES if hasattr(settings, name)}
        elif hasattr(settings, "crop_to_patches"):
            options["max_patches"] = min(math.prod(grid), settings.max_patches)
        return image, options

    def _positions(self, inputs: dict[str, Any]) -> torch.Tensor:
        rope_index = getattr(self._model.base_model, "get_rope_index", None)
        if rope_index is None:
            return torch.arange(inputs["input_ids"].shape[1])[None]
        names = inspect.signature(rope_index).parameters.keys() & inputs.keys()
        return rope_index(**{name: inputs[name] for name in names})[0]


def _load_processor(config: Any, folder: Path, trust_remote_code: bool) -> Any:
    options = {"local_files_only": True, "trust_remote_code": trust_remote_code}
    if type(config) not in PROCESSOR_MAPPING:
        return AutoProcessor.from_pretrained(folder, **options)
    kind = PROCESSOR_MAPPING[type(config)]
    # The parts for video and sound are never called, and would need torchvision and more files.
    unused = dict.fromkeys({*kind.get_attributes()} - {"image_processor", "tokenizer"}, "unused")
    lenient = type(kind.__name__, (kind,), {"check_argument_for_proper_class": lambda *_: None})
    return lenient.from_pretrained(folder, **options, **unused)  # type: ignore[attr-defined]


def _image_prompt(processor: Any) -> str:
    """What the chat template prints for an image, which is often more than one token."""
    if not processor.chat_template:
        return str(processor.image_token)

    def before_text(*parts: dict[str, str]) -> str:
        message = {"role": "user", "content": [*parts, {"type": "text", "text": _TEXT}]}
        return str(processor.apply_chat_template([message])).partition(_TEXT)[0]

    shown, plain = before_text({"type": "image"}), before_text()
    printed = shown[len(os.path.commonprefix([shown, plain])) :]  # noqa: RUF071
    return printed if processor.image_token in printed else str(processor.image_token)
