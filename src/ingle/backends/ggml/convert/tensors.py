"""Pairs each tensor that llama.cpp expects with the weight that it is made from."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from ingle.backends.ggml.convert.architectures import sizes
from ingle.backends.ggml.convert.network import Network
from ingle.backends.ggml.convert.repo import unsupported
from ingle.backends.ggml.convert.weights import Floats, Weight

EMBEDDING, OUTPUT = "token_embd.weight", "output.weight"

# Old checkpoints saved the rotary frequencies. The rest is Gemma 3's vision.
_NOT_NEEDED = re.compile(r"\.rotary_emb\.inv_freq$|^(model\.)?(vision_tower|multi_modal_projector)")
_WRAPPERS = {"language_model.": "", "model.language_model.": "model."}


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple[int, ...]
    rows: Callable[[int, int], Floats]
    matrix_type: str | None = None
    """The type of its source, if it may be quantised. llama.cpp needs all others as float32."""
    row_group: int = 1
    """`rows` must be asked for whole groups of this many."""


def plan_tensors(network: Network, weights: Mapping[str, Weight]) -> list[Tensor]:
    left = {_unwrapped(name): w for name, w in weights.items() if not _NOT_NEEDED.search(name)}
    size = sizes(network.config, network.architecture.feed_forward(network.config))
    tensors = []
    for source, name, axes in _expected(network, has_head="lm_head.weight" in left):
        if source not in left:
            raise unsupported(f"a model that lacks the tensor {source!r}")
        weight, shape = left.pop(source), tuple(size[axis] for axis in axes.split())
        if weight.shape != shape:
            raise unsupported(f"{source!r}: it is {weight.shape}, but config.json implies {shape}")
        tensors.append(_tensor(name, weight, network))
    if left:
        raise unsupported(f"a model with the unexpected tensor {min(left)!r}")
    if (divisors := network.rope_divisors) is not None:
        tensors.append(Tensor("rope_freqs.weight", divisors.shape, lambda a, b: divisors[a:b]))
    return tensors


def _unwrapped(name: str) -> str:
    for wrapper, replacement in _WRAPPERS.items():
        if name.startswith(wrapper):
            return replacement + name.removeprefix(wrapper)
    return name


def _expected(network: Network, has_head: bool) -> Iterator[tuple[str, str, str]]:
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
    # As in transformers, a head that was saved is used even if the config ties it.
    if has_head or not config.tie_word_embeddings:
        yield "lm_head.weight", OUTPUT, "vocab hidden"


def _tensor(name: str, weight: Weight, network: Network) -> Tensor:
    head = network.config.head_size
    interleave = network.architecture.interleaved_rope and bool(re.search(r"attn_[qk]\.", name))
    offset = network.architecture.norm_offset if name.endswith("norm.weight") else 0.0

    def rows(start: int, stop: int) -> Floats:
        values = weight.rows(start, stop)
        if interleave:
            halves = values.reshape(-1, 2, head // 2, values.shape[1])
            values = halves.swapaxes(1, 2).reshape(values.shape)
        if offset:
            values += offset
        return values

    # A convolution's kernel is (channels, 1, width) in torch, and has no middle axis in ggml.
    shape = weight.shape[::2] if len(weight.shape) == 3 else weight.shape
    matrix_type = weight.dtype if len(weight.shape) == 2 else None
    return Tensor(name, shape, rows, matrix_type, head if interleave else 1)
