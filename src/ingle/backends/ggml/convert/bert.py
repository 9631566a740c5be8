"""BERT and RoBERTa, as an embedder or as a cross-encoder that ranks."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gguf import PoolingType
from pydantic import BaseModel

from ingle.backends.ggml.convert.tensors import EMBEDDING, ConversionPlan, Tensor, biased, matched
from ingle.backends.ggml.convert.tokenizer import tokenizer_keys
from ingle.backends.huggingface.vocabulary import FolderVocabulary
from ingle.fileformats.configs import Index, Layers, Scale, Size, checked, require_values
from ingle.fileformats.model_folder import damaged, unsupported
from ingle.fileformats.safetensors import Weight, read_weights
from ingle.fileformats.sentence_modules import input_keys, read_pooling

log = logging.getLogger(__name__)

_LAYER = {
    "attention.self.query": ("attn_q", "hidden hidden"),
    "attention.self.key": ("attn_k", "hidden hidden"),
    "attention.self.value": ("attn_v", "hidden hidden"),
    "attention.output.dense": ("attn_output", "hidden hidden"),
    "attention.output.LayerNorm": ("attn_output_norm", "hidden"),
    "intermediate.dense": ("ffn_up", "ffn hidden"),
    "output.dense": ("ffn_down", "hidden ffn"),
    "output.LayerNorm": ("layer_output_norm", "hidden"),
}
_FIXED = {
    # ggml has only the tanh form here, which is within 0.0005 of the other.
    "hidden_act": ("gelu", "gelu_new", "gelu_pytorch_tanh"),
    "position_embedding_type": ("absolute",),
    "is_decoder": (False,),
    "auto_map": (None,),
}


class _BertConfig(BaseModel):
    model_type: str
    architectures: list[str] | None = None
    vocab_size: Size = 30522
    hidden_size: Size = 768
    intermediate_size: Size = 3072
    num_hidden_layers: Layers = 12
    num_attention_heads: Size = 12
    max_position_embeddings: Size = 512
    type_vocab_size: Size = 2
    layer_norm_eps: Scale = 1e-12
    pad_token_id: Index | None = 1

    @property
    def is_roberta(self) -> bool:
        return self.model_type != "bert"

    @property
    def first_position(self) -> int:
        """RoBERTa counts its positions from after the id of its padding token."""
        return (self.pad_token_id or 0) + 1 if self.is_roberta else 0


def plan_bert(folder: Path, raw: dict[str, Any]) -> ConversionPlan:
    """`raw` is the folder's config.json."""
    file = folder / "config.json"
    require_values(raw, _FIXED, f"a {raw['model_type']} model")
    config = checked(_BertConfig, raw, file)
    if config.hidden_size % config.num_attention_heads:
        raise damaged(file, "its number of heads does not divide its hidden_size")
    if (positions := config.max_position_embeddings - config.first_position) < 1:
        raise damaged(file, "its pad_token_id leaves it no positions")
    ranks = any(name.endswith("ForSequenceClassification") for name in config.architectures or ())
    pooling = read_pooling(folder)
    if pooling is None and not ranks:
        log.warning("%s names no pooling, so its tokens are averaged.", folder)
    pooling = pooling or (PoolingType.RANK if ranks else PoolingType.MEAN)
    keys = {
        "vocab_size": config.vocab_size,
        "context_length": positions,
        "embedding_length": config.hidden_size,
        "block_count": config.num_hidden_layers,
        "feed_forward_length": config.intermediate_size,
        "attention.head_count": config.num_attention_heads,
        "attention.layer_norm_epsilon": config.layer_norm_eps,
        "attention.causal": False,
        "pooling_type": int(pooling),
    }
    tensors = _tensors(folder, config, with_head=pooling == PoolingType.RANK)
    metadata = {
        **{f"bert.{key}": value for key, value in keys.items()},
        "tokenizer.ggml.token_type_count": config.type_vocab_size,
        **input_keys(folder, positions),
        **tokenizer_keys(folder, FolderVocabulary(folder, config.vocab_size)),
    }
    return ConversionPlan("bert", metadata, tensors)


def _tensors(folder: Path, config: _BertConfig, *, with_head: bool) -> list[Tensor]:
    # `cls` and `lm_head` are heads of pre-training. RoBERTa's classifier has its own dense layer.
    unused = ["cls.", "lm_head."] + ["pooler."] * (config.is_roberta or not with_head)
    named = {_usual(name): weight for name, weight in read_weights(folder).items()}
    weights = {name: one for name, one in named.items() if not name.startswith(tuple(unused))}
    if with_head and (bias := weights.get(f"{_head(config)[1]}.bias")) and bias.shape != (1,):
        raise unsupported("a classifier with several labels, for a reranker has one")
    sizes = {
        "1": 1,
        "vocab": config.vocab_size,
        "hidden": config.hidden_size,
        "ffn": config.intermediate_size,
        "positions": config.max_position_embeddings,
        "types": config.type_vocab_size,
    }
    pairs = matched(_expected(config, with_head), weights, sizes, folder)
    return [_tensor(name, weight, config) for name, weight in pairs]


def _usual(name: str) -> str:
    """The first checkpoints have TensorFlow's names for the parts of a norm."""
    name = name.removeprefix("bert.").removeprefix("roberta.")
    return name.replace(".gamma", ".weight").replace(".beta", ".bias")


def _head(config: _BertConfig) -> tuple[str, str]:
    """The dense layer of a classifier, and the one that gives its score."""
    if config.is_roberta:
        return "classifier.dense", "classifier.out_proj"
    return "pooler.dense", "classifier"


def _expected(config: _BertConfig, with_head: bool) -> Iterator[tuple[str, str, str]]:
    yield "embeddings.word_embeddings.weight", EMBEDDING, "vocab hidden"
    yield "embeddings.position_embeddings.weight", "position_embd.weight", "positions hidden"
    yield "embeddings.token_type_embeddings.weight", "token_types.weight", "types hidden"
    yield from biased("embeddings.LayerNorm", "token_embd_norm", "hidden")
    for index in range(config.num_hidden_layers):
        for source, (name, axes) in _LAYER.items():
            yield from biased(f"encoder.layer.{index}.{source}", f"blk.{index}.{name}", axes)
    if with_head:
        dense, score = _head(config)
        yield from biased(dense, "cls", "hidden hidden")
        yield from biased(score, "cls.output", "1 hidden")


def _tensor(name: str, weight: Weight, config: _BertConfig) -> Tensor:
    if name == "position_embd.weight":
        first, (count, width) = config.first_position, weight.shape
        return Tensor(name, (count - first, width), lambda a, b: weight.rows(first + a, first + b))
    large = len(weight.shape) == 2 and name.startswith((EMBEDDING, "blk."))
    return Tensor(name, weight.shape, weight.rows, weight.dtype if large else None)
