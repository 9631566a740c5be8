"""Embedders and rerankers to test with: two real ones, and tiny random ones. No torch."""

import json
from contextlib import contextmanager
from pathlib import Path

import gguf
import numpy as np

from ingle.backends.ggml.opening import open_model
from ingle.chat.passages import Passages
from ingle.settings import ModelOptions
from ingle.types import Embed, ModelSource, Rerank
from tests.support.models import (
    cached_gguf,
    hub_folder,
    random_weights,
    tiny_folder,
    tiny_weights,
    with_biases,
    write_json,
    write_safetensors,
)
from tests.support.room import Unbounded

_LETTERS = "abcdefghijklmnopqrstuvwxyzABCÉé0123456789"
WORD_PIECES = (
    *("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"),
    *_LETTERS,
    *(f"##{letter}" for letter in _LETTERS),
    *".,!?[]#中文\u1112",
    *("the", "fog", "heron", "##er", "##ing", "##\u1161", "##\u11ab"),
)
_BERT = {
    "model_type": "bert",
    "vocab_size": len(WORD_PIECES),
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "max_position_embeddings": 128,
    "type_vocab_size": 2,
}


def minilm_folder() -> Path:
    further = "modules.json", "sentence_bert_config.json", "1_Pooling/config.json"
    return hub_folder("sentence-transformers/all-MiniLM-L6-v2", *further)


def minilm_gguf(quantize="8bit") -> Path:
    return cached_gguf(minilm_folder(), quantize)


def marco_folder() -> Path:
    return hub_folder("cross-encoder/ms-marco-MiniLM-L6-v2")


def marco_gguf(quantize="8bit") -> Path:
    return cached_gguf(marco_folder(), quantize)


def tiny_bert(folder: Path, pooling="mean", **config) -> Path:
    """`pooling` is a mode of sentence-transformers, or `rank`. The tokenizer is a vocab.txt."""
    ranks = pooling == "rank"
    kind = "BertForSequenceClassification" if ranks else "BertModel"
    config = {**_BERT, "architectures": [kind], "id2label": {"0": "relevant"}, **config}
    folder.mkdir(parents=True, exist_ok=True)
    write_json(folder / "config.json", config)
    write_json(folder / "tokenizer_config.json", {"tokenizer_class": "BertTokenizer"})
    (folder / "vocab.txt").write_text("\n".join(WORD_PIECES) + "\n", encoding="utf-8")
    shapes = _bert_shapes(config)
    if ranks:
        shapes = {f"bert.{name}": shape for name, shape in shapes.items()}
        shapes |= with_biases({"classifier": (len(config["id2label"]), config["hidden_size"])})
    else:
        write_modules(folder, pooling)
    write_safetensors(folder / "model.safetensors", random_weights(shapes))
    return folder


def _bert_shapes(config):
    hidden, inner = config["hidden_size"], config["intermediate_size"]
    layer = {
        **{f"attention.self.{name}": (hidden, hidden) for name in ("query", "key", "value")},
        "attention.output.dense": (hidden, hidden),
        "attention.output.LayerNorm": (hidden,),
        "intermediate.dense": (inner, hidden),
        "output.dense": (hidden, inner),
        "output.LayerNorm": (hidden,),
    }
    modules = {"embeddings.LayerNorm": (hidden,), "pooler.dense": (hidden, hidden)}
    for index in range(config["num_hidden_layers"]):
        modules |= {f"encoder.layer.{index}.{name}": shape for name, shape in layer.items()}
    return with_biases(modules) | {
        "embeddings.word_embeddings.weight": (config["vocab_size"], hidden),
        "embeddings.position_embeddings.weight": (config["max_position_embeddings"], hidden),
        "embeddings.token_type_embeddings.weight": (config["type_vocab_size"], hidden),
    }


def tiny_decoder_embedder(folder: Path, pooling="lasttoken", architecture="qwen3") -> Path:
    """Laid out like Qwen3-Embedding: no head, no wrapper, and an end token after each text."""
    tiny_folder(folder, architecture, tie_word_embeddings=True)
    weights = tiny_weights(json.loads((folder / "config.json").read_text()))
    bare = {name.removeprefix("model."): values for name, values in weights.items()}
    write_safetensors(folder / "model.safetensors", bare)
    tokenizer, end = json.loads((folder / "tokenizer.json").read_text()), "<|endoftext|>"
    frame = [{"Sequence": {"id": "A", "type_id": 0}}, {"SpecialToken": {"id": end, "type_id": 0}}]
    tokenizer["post_processor"] = {
        "type": "TemplateProcessing",
        "single": frame,
        "pair": frame,
        "special_tokens": {end: {"id": end, "ids": [0], "tokens": [end]}},
    }
    write_json(folder / "tokenizer.json", tokenizer)
    settings = {"tokenizer_class": "PreTrainedTokenizerFast", "pad_token": end}
    write_json(folder / "tokenizer_config.json", settings)
    write_modules(folder, pooling)
    return folder


def write_modules(folder, pooling, further=("Normalize",)):
    names = ["Transformer", "Pooling", *further]
    modules = [
        {
            "idx": index,
            "name": str(index),
            "path": f"{index}_{name}" if index else "",
            "type": f"sentence_transformers.models.{name}",
        }
        for index, name in enumerate(names)
    ]
    write_json(folder / "modules.json", modules)
    (folder / "1_Pooling").mkdir(exist_ok=True)
    settings = {"embedding_dimension": 64, "pooling_mode": pooling}
    write_json(folder / "1_Pooling" / "config.json", settings)


def edited_gguf(source: Path, target: Path, keys, tensors=None) -> Path:
    """A copy with these keys and float32 tensors set, or left out where they are None."""
    reader = gguf.GGUFReader(source)
    given = {name: field.contents() for name, field in reader.fields.items()} | keys
    writer = gguf.GGUFWriter(target, given.pop("general.architecture"))
    for name, value in given.items():
        if type(value) is int and not name.startswith("GGUF."):
            writer.add_uint32(name, value)
        elif value is not None and type(value) is not int:
            writer.add_key_value(name, value, gguf.GGUFValueType.get_type(value))
    for name, values in ({t.name: t.data for t in reader.tensors} | (tensors or {})).items():
        if values is not None:
            writer.add_tensor(name, np.array(values))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return target


class Opened:
    """A model's passages and rows, with no worker in between."""

    def __init__(self, backend):
        self.backend, self.embedder = backend, backend.embedder
        self._passages = Passages(backend.vocabulary, backend.framing, self.embedder.longest)

    def tokens(self, text, **fields):
        return list(self._passages.of(Embed((text,), "input", **fields))[0].tokens)

    def pair(self, query, document):
        return self._passages.of(Rerank(query, (document,)))[0]

    def vectors(self, *texts):
        """Of unit length, from one step."""
        rows = self.embedder.forward(self._passages.of(Embed(texts, "input")), lambda: None)
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    def scores(self, query, *documents):
        passages = self._passages.of(Rerank(query, documents))
        return self.embedder.forward(passages, lambda: None)[:, 0]


@contextmanager
def opened(path, room=None, **options):
    options = ModelOptions(**{"threads": 1, "quantize": "none", **options})
    backend = open_model(ModelSource("model", path), options, room or Unbounded())
    try:
        yield Opened(backend)
    finally:
        backend.close()
