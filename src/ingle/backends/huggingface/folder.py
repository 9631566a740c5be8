"""What a model's folder says beside its weights and its tokenizer."""

import hashlib
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel

from ingle.fileformats import gguf_files
from ingle.fileformats.configs import GenerationConfig, TokenIds, TokenizerConfig, read_optional
from ingle.fileformats.model_folder import read_text
from ingle.types import SUPPRESSING_BIAS, Sampling

_BEARING_ON_STATE = (".safetensors", ".bin", ".json", ".py")


class _TokenIds(BaseModel):
    bos_token_id: TokenIds = []
    eos_token_id: TokenIds = []


class _Config(_TokenIds):
    text_config: _TokenIds | None = None


def declared_tokens(folder: Path) -> tuple[list[int], list[int]]:
    """The start tokens and the end tokens that any of the configs names."""
    config = read_optional(_Config, folder / "config.json")
    generation = read_optional(_TokenIds, folder / "generation_config.json")
    sources = (generation, config, config.text_config or _TokenIds())
    return (
        [token for source in sources for token in source.bos_token_id],
        [token for source in sources for token in source.eos_token_id],
    )


def read_templates(folder: Path) -> dict[str, str]:
    files = {file.stem: file for file in sorted(folder.glob("additional_chat_templates/*.jinja"))}
    if (folder / "chat_template.jinja").exists():
        files["default"] = folder / "chat_template.jinja"
    # As in transformers, files of their own replace all that the JSON files have.
    given = (
        {name: read_text(file) for name, file in files.items()}
        or read_optional(TokenizerConfig, folder / "tokenizer_config.json").chat_template
        or read_optional(TokenizerConfig, folder / "chat_template.json").chat_template
        or {}
    )
    if isinstance(given, str):
        return {"default": given}
    if isinstance(given, list):
        return {entry.name: entry.template for entry in given}
    return given


def read_sampling(folder: Path, vocabulary_size: int) -> Sampling:
    generation = read_optional(GenerationConfig, folder / "generation_config.json")
    suppressed = (token for token in generation.suppress_tokens if 0 <= token < vocabulary_size)
    stated = Sampling(**generation.model_dump(exclude={"suppress_tokens"}))
    top_k = stated.top_k and max(stated.top_k, 0)  # some files say "no limit" with -1
    return replace(stated, top_k=top_k, logit_bias=dict.fromkeys(suppressed, SUPPRESSING_BIAS))


def state_key(folder: Path, *causes: object) -> str:
    """Stands for the folder's weights, configs and code, and for the `repr` of each cause."""
    bearing = (file for file in sorted(folder.iterdir()) if file.suffix in _BEARING_ON_STATE)
    identities = [(file.name, gguf_files.identity(file)) for file in bearing if file.is_file()]
    return hashlib.sha256(ascii((identities, causes)).encode()).hexdigest()
