"""What sentence-transformers does around a network: how texts go in, and how tokens are pooled."""

import re
from pathlib import Path
from typing import Any

from gguf import PoolingType
from pydantic import BaseModel, PositiveFloat, PositiveInt, RootModel

from ingle.fileformats.configs import checked, read_optional
from ingle.fileformats.model_folder import MODULES, read_json, read_value, unsupported

_POOLINGS = {"mean": PoolingType.MEAN, "cls": PoolingType.CLS, "lasttoken": PoolingType.LAST}


class _Module(BaseModel):
    type: str
    path: str


class _Transformer(BaseModel):
    """sentence_bert_config.json."""

    max_seq_length: PositiveInt | None = None
    do_lower_case: bool = False
    modality_config: dict[str, Any] = {}
    processing_kwargs: dict[str, Any] | None = None


class _Tokenizer(BaseModel):
    model_max_length: PositiveFloat | None = None
    """Without a limit it is 1e30."""


class _Prompts(BaseModel):
    """config_sentence_transformers.json."""

    prompts: dict[str, str | None] = {}
    default_prompt_name: str | None = None


class _Pooling(BaseModel):
    pooling_mode: str | list[str]
    include_prompt: bool = True


def read_modules(folder: Path) -> list[tuple[str, str]]:
    """The class and the folder of each. Only classes from outside the library keep their dots."""
    file = folder / MODULES
    if not file.exists():
        return []
    modules = checked(RootModel[list[_Module]], read_value(file), file).root
    return [(re.sub(r"^sentence_transformers\..*\.", "", one.type), one.path) for one in modules]


def read_pooling(folder: Path) -> PoolingType | None:
    """None if the folder names no pooling."""
    if not (folder / MODULES).exists():
        return None
    modules = read_modules(folder)
    names, places = [name for name, _ in modules], [place for _, place in modules]
    # Vectors are always of unit length, so Normalize changes nothing.
    if "/".join(names) not in (
        "Transformer",
        "Transformer/Pooling",
        "Transformer/Pooling/Normalize",
    ):
        raise unsupported(f"a sentence-transformers model with the modules {names}")
    if places[0] or not all(re.fullmatch(r"\w*Pooling", place) for place in places[1:2]):
        raise unsupported(f"a sentence-transformers model with its modules in {places}")
    return _pooling(folder, folder / places[1] / "config.json") if places[1:] else None


def input_keys(folder: Path, positions: int) -> dict[str, Any]:
    settings = read_optional(_Transformer, folder / "sentence_bert_config.json")
    if settings.modality_config.keys() - {"text"} or settings.processing_kwargs:
        raise unsupported("a sentence-transformers model that prepares its texts in its own way")
    return {
        "ingle.longest_input": longest_input(folder, positions),
        "ingle.lowercase": settings.do_lower_case or None,
        "ingle.text_prefix": default_prompt(folder),
    }


def longest_input(folder: Path, positions: int) -> int:
    settings = read_optional(_Transformer, folder / "sentence_bert_config.json")
    tokenizer = read_optional(_Tokenizer, folder / "tokenizer_config.json")
    return int(min(settings.max_seq_length or tokenizer.model_max_length or positions, positions))


def _pooling(folder: Path, file: Path) -> PoolingType:
    raw = read_json(file)
    # Older files have a flag for each mode, such as pooling_mode_cls_token.
    flagged = [
        re.sub(r"^pooling_mode_|_tokens?$", "", key)
        for key, value in raw.items()
        if key.startswith("pooling_mode_") and value
    ]
    pooling = checked(_Pooling, {"pooling_mode": flagged or "mean", **raw}, file)
    mode = pooling.pooling_mode
    mode = mode if isinstance(mode, str) else " and ".join(mode)
    if mode not in _POOLINGS:
        raise unsupported(f"a model that pools by {mode!r}")
    if not pooling.include_prompt and default_prompt(folder):
        raise unsupported("a model that leaves its prompt out of the pooling")
    return _POOLINGS[mode]


def default_prompt(folder: Path) -> str | None:
    given = read_optional(_Prompts, folder / "config_sentence_transformers.json")
    return given.prompts.get(given.default_prompt_name or "") or None
