"""Which of a repo's or folder's files make up a model."""

import re
from collections.abc import Collection

from ingle.errors import LoadError

DEFAULT_TAG = "Q4_K_M"
INDEX = "model.safetensors.index.json"

_PART = re.compile(r"-\d{5}-of-(\d{5})\.gguf$")
_TAG = re.compile(r"(?<![A-Z0-9])(?:UD-)?(?:[IT]?Q\d|MXFP\d|BF16|FP?16|FP?32)\w*")
_NOT_A_MODEL = re.compile("mmproj|imatrix", re.IGNORECASE)
# Top-level only. Names such as `consolidated` or `adapter_model` are copies or add-ons.
_SAFETENSORS = re.compile(r"model[^/]*\.safetensors")
_PICKLED = re.compile(r"pytorch_model[^/]*\.bin|[^/]+\.(pt|pth|ckpt)")
_COMPANION = re.compile(
    r"""
    (config|generation_config|tokenizer|tokenizer_config|special_tokens_map|chat_template)\.json
    | (chat_template|additional_chat_templates/[^/]+)\.jinja
    | model\.safetensors\.index\.json
    """,
    re.VERBOSE,
)


def model_files(source: str, files: Collection[str], tag: str | None) -> list[str]:
    """All that the model needs of `files`, weights first. `source` is for messages."""
    if tag is None and has_safetensors(files):
        weights = sorted(filter(_SAFETENSORS.fullmatch, files))
        return [*weights, *sorted(filter(_COMPANION.fullmatch, files))]
    offered = quantisations(files)
    if not offered and has_safetensors(files):
        raise LoadError(
            f"{source} has no GGUF files. Leave out `:{tag}`, and choose a size with --quantize."
        )
    if not offered and any(map(_PICKLED.fullmatch, files)):
        raise LoadError(
            f"{source} has only pickled weights, which can run code when they are read. "
            "Use a safetensors or GGUF version of this model."
        )
    if not offered:
        raise LoadError(
            f"{source} has neither GGUF files nor safetensors with a config.json. "
            "Choose a copy of the model that has."
        )
    if tag is None and len(offered) == 1:
        (tag,) = offered
    tag = tag or DEFAULT_TAG
    if tag not in offered:
        raise LoadError(f"{source} has no {tag} file. Name one of {', '.join(sorted(offered))}.")
    return parts(offered[tag])


def has_safetensors(files: Collection[str]) -> bool:
    return "config.json" in files and any(map(_SAFETENSORS.fullmatch, files))


def quantisations(files: Collection[str]) -> dict[str, str]:
    """A GGUF file for each tag. Where several have one tag, the plainest name wins."""
    offered: dict[str, str] = {}
    for file in sorted(files, key=lambda file: (len(_stem(file)), file)):
        if file.endswith(".gguf") and not _NOT_A_MODEL.match(file.rpartition("/")[2]):
            offered.setdefault(tag_of(file), file)
    return offered


def tag_of(file: str) -> str:
    stem = _stem(file).upper()
    tags: list[str] = _TAG.findall(stem)
    return tags[-1] if tags else stem.rpartition("/")[2]


def parts(file: str) -> list[str]:
    """Every part of the GGUF model that `file` belongs to, in order."""
    if not (match := _PART.search(file)):
        return [file]
    count = match[1]
    return [f"{_stem(file)}-{n:05}-of-{count}.gguf" for n in range(1, int(count) + 1)] or [file]


def _stem(file: str) -> str:
    return _PART.sub("", file).removesuffix(".gguf")
