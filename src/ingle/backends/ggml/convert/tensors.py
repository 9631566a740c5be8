"""Pairs each tensor that llama.cpp expects with the weight that it is made from."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ingle.backends.ggml.convert.architectures import sizes
from ingle.backends.ggml.convert.network import NetworkConfig
from ingle.fileformats.model_folder import damaged, unsupported
from ingle.fileformats.safetensors import Floats, Weight

EMBEDDING, OUTPUT = "token_embd.weight", "output.weight"

_HEAD = "lm_head.weight"
_WRAPPERS = {
    "language_model.": "",
    "model.language_model.": "model.",
    "model.text_model.": "model.",
}


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple[int, ...]
    rows: Callable[[int, int], Floats]
    matrix_type: str | None = None
    """The type of its source, if it may be quantised. llama.cpp needs all others as float32."""
    row_group: int = 1
    """`rows` must be asked for whole groups of this many."""


@dataclass(frozen=True)
class ConversionPlan:
    """What a GGUF file will hold."""

    architecture: str
    metadata: Mapping[str, Any]
    tensors: list[Tensor]


def matched(
    expected: Iterable[tuple[str, str, str]],
    weights: Mapping[str, Weight],
    size: Mapping[str, int],
    folder: Path,
) -> list[tuple[str, Weight]]:
    """Each name in GGUF with its weight. No weight may be missing, misshapen or left over.

    `expected` has the name in transformers, the name in GGUF, and the axes as keys of `size`.
    """
    wanted = {source: (name, axes) for source, name, axes in expected}
    # This comes first: a model that only names its tensors in another way is not damaged.
    if unexpected := weights.keys() - wanted.keys():
        raise unsupported(f"a model with the unexpected tensor {min(unexpected)!r}")
    for source, (_, axes) in wanted.items():
        if source not in weights:
            raise damaged(folder, f"it lacks the tensor {source!r}")
        found, shape = weights[source].shape, tuple(size[axis] for axis in axes.split())
        if found != shape:
            raise damaged(folder, f"{source!r}: it is {found}, but config.json implies {shape}")
    return [(name, weights[source]) for source, (name, _) in wanted.items()]


def biased(source: str, name: str, axes: str) -> list[tuple[str, str, str]]:
    """What `matched` should expect of a module that has a weight and a bias."""
    return [
        (f"{source}.weight", f"{name}.weight", axes),
        (f"{source}.bias", f"{name}.bias", axes.split()[0]),
    ]


def plan_tensors(
    network: NetworkConfig, weights: Mapping[str, Weight], folder: Path, *, embeds: bool
) -> list[Tensor]:
    weights = {unwrapped(name): weight for name, weight in weights.items()}
    # As in transformers, a head that was saved is used even if the config ties it.
    with_head = _HEAD in weights or not network.config.tie_word_embeddings
    if embeds:
        # An embedder has no use for a head, and is mostly saved without the wrapper that holds one.
        weights = {f"model.{n.removeprefix('model.')}": w for n, w in weights.items() if n != _HEAD}
    size = sizes(network.config, network.architecture.feed_forward(network.config))
    pairs = matched(_expected(network, with_head and not embeds), weights, size, folder)
    tensors = [_tensor(name, weight, network) for name, weight in pairs]
    if (divisors := network.rope_divisors) is not None:
        tensors.append(Tensor("rope_freqs.weight", divisors.shape, lambda a, b: divisors[a:b]))
    return tensors


def unwrapped(name: str) -> str:
    for wrapper, replacement in _WRAPPERS.items():
        if name.startswith(wrapper):
            return replacement + name.removeprefix(wrapper)
    return name


def interleaved(values: Floats, head_size: int) -> Floats:
    """Rows of Q or K, with the two halves of each head shuffled into neighbouring pairs."""
    halves = values.reshape(-1, 2, head_size // 2, values.shape[1])
    return halves.swapaxes(1, 2).reshape(values.shape)


def _expected(network: NetworkConfig, with_head: bool) -> Iterator[tuple[str, str, str]]:
    architecture, config = network.architecture, network.config
    yield "model.embed_tokens.weight", EMBEDDING, "vocab hidden"
    for index, kind in enumerate(network.layers):
        tensors = dict(architecture.layers[kind])
        for flag, further in architecture.switched.items():
            if getattr(config, flag):
                tensors |= further
        for source, (name, axes) in tensors.items():
            yield f"model.layers.{index}.{source}", f"blk.{index}.{name}", axes
    yield *architecture.final_norm, "hidden"
    if with_head:
        yield _HEAD, OUTPUT, "vocab hidden"


def _tensor(name: str, weight: Weight, network: NetworkConfig) -> Tensor:
    head = network.config.head_size
    interleave = network.architecture.interleaved_rope and bool(re.search(r"attn_[qk]\.", name))
    offset = network.architecture.norm_offset if name.endswith("norm.weight") else 0.0

    def rows(start: int, stop: int) -> Floats:
        values = weight.rows(start, stop)
        if interleave:
            values = interleaved(values, head)
        if offset:
            values += offset
        return values

    # A convolution's kernel is (channels, 1, width) in torch, and has no middle axis in ggml.
    shape = weight.shape[::2] if len(weight.shape) == 3 else weight.shape
    matrix_type = weight.dtype if len(weight.shape) == 2 else None
    return Tensor(name, shape, rows, matrix_type, head if interleave else 1)
