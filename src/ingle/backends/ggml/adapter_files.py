"""Gives llama.cpp an adapter as the GGUF file that it wants."""

import re
from collections.abc import Mapping
from pathlib import Path

from gguf import GGUFWriter

from ingle.backends.ggml.convert.architectures import ARCHITECTURES
from ingle.backends.ggml.convert.tensors import OUTPUT, interleaved, unwrapped
from ingle.backends.lora import not_plain, read_lora
from ingle.errors import LoadError
from ingle.fileformats.gguf_header import read_gguf

_IN_LAYER = re.compile(r"model\.layers\.(\d+)\.(.+)")


def find_gguf(path: Path) -> Path | None:
    """The GGUF adapter that `path` is, or that is all its folder holds."""
    if path.is_dir():
        files = list(path.glob("*.gguf"))
        if len(files) != 1 or any(path.glob("*.safetensors")):
            return None
        [path] = files
    elif path.suffix == ".safetensors":
        return None
    _require_plain(path)
    return path


def convert(path: Path, model: Mapping[str, str], target: Path) -> str:
    """Write a PEFT or MLX adapter for the model with this metadata. Gives the adapter's key."""
    lora, name = read_lora(path), model["general.architecture"]
    architecture = next((each for each in ARCHITECTURES.values() if each.name == name), None)
    if architecture is None:
        raise LoadError(
            f"Ingle cannot convert adapters for {name} models. Convert {path} with llama.cpp's "
            "convert_lora_to_gguf.py, or use --backend transformers."
        )
    known = {
        source: tensor
        for tensors in architecture.layers.values()
        for source, (tensor, _) in tensors.items()
    }
    writer = GGUFWriter(target, name)
    writer.add_type("adapter")
    writer.add_string("adapter.type", "lora")
    for layer, change in lora.changes.items():
        tensor, up = _tensor_name(unwrapped(f"{layer}.weight"), known), change.up
        if tensor is None:
            raise LoadError(
                f"{path} changes {layer!r}, which llama.cpp does not have for a {name} model. "
                "Check which model it was made for, or use --backend transformers."
            )
        # An adapter that does not divide into heads is for another model, as llama.cpp will say.
        rotated = architecture.interleaved_rope and re.search(r"attn_[qk]\.", tensor)
        if rotated and len(up) % _head_size(model) == 0:
            up = interleaved(up, _head_size(model))
        writer.add_tensor(f"{tensor}.lora_a", change.down)
        writer.add_tensor(f"{tensor}.lora_b", up)
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    finally:
        writer.close()
    return lora.key


def _tensor_name(weight: str, known: Mapping[str, str]) -> str | None:
    if weight == "lm_head.weight":
        return OUTPUT
    match = _IN_LAYER.fullmatch(weight)
    return f"blk.{match[1]}.{known[match[2]]}" if match and match[2] in known else None


def _head_size(model: Mapping[str, str]) -> int:
    def number(key: str) -> int:
        return int(model.get(f"{model['general.architecture']}.{key}", 0))

    given = number("attention.key_length")
    return given or number("embedding_length") // number("attention.head_count")


def _require_plain(path: Path) -> None:
    """llama.cpp skips norms and invocation tokens without a word, and aborts on a tied head."""
    header, size = read_gguf(path), path.stat().st_size
    if not header.metadata or header.end > size:
        raise LoadError(f"{path} is not a whole GGUF adapter. Copy it again.")
    if header.metadata.get("general.type") != "adapter":
        raise LoadError(f"{path} is a GGUF file, but not an adapter.")
    if "adapter.alora.invocation_tokens" in header.lengths:
        raise not_plain(path, "invocation tokens")
    for name in header.tensors:
        if ".lora_" not in name or name.startswith("token_embd"):
            raise not_plain(path, f"the tensor {name!r}")
