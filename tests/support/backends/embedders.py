"""Embedders and rerankers to test with: real ones, and tiny random ones. No torch."""

import json
from contextlib import contextmanager
from pathlib import Path

import gguf
import numpy as np
from tokenizers.processors import RobertaProcessing

from ingle.backends.choice import open_model
from ingle.chat.passages import Passages
from ingle.settings import ModelOptions
from ingle.types import Embed, ModelSource, Rerank
from tests.support.backends.memory_budget import Unbounded
from tests.support.backends.models import (
    cached_gguf,
    hub_folder,
    random_weights,
    tiny_folder,
    tiny_weights,
    with_biases,
    write_json,
    write_safetensors,
)
from tests.support.backends.tokenizers import byte_level, unigram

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
    return _sentence_model("all-MiniLM-L6-v2")


def minilm_gguf(quantize="8bit") -> Path:
    return cached_gguf(minilm_folder(), quantize)


def multilingual_folder() -> Path:
    return _sentence_model("paraphrase-multilingual-MiniLM-L12-v2")


def mpnet_folder() -> Path:
    return _sentence_model("all-mpnet-base-v2")


def _sentence_model(name):
    further = "modules.json", "sentence_bert_config.json", "1_Pooling/config.json"
    return hub_folder(f"sentence-transformers/{name}", *further)


def marco_folder() -> Path:
    return hub_folder("cross-encoder/ms-marco-MiniLM-L6-v2")


def marco_gguf(quantize="8bit") -> Path:
    return cached_gguf(marco_folder(), quantize)


def tiny_bert(folder: Path, pooling="mean", **config) -> Path:
    """`pooling` is a mode of sentence-transformers, or `rank`. The tokenizer is a vocab.txt."""
    _write_encoder(folder, "Bert", pooling, config)
    write_json(folder / "tokenizer_config.json", {"tokenizer_class": "BertTokenizer"})
    (folder / "vocab.txt").write_text("\n".join(WORD_PIECES) + "\n", encoding="utf-8")
    return folder


def tiny_roberta(folder: Path, pooling="mean", kind="XLMRoberta", **config) -> Path:
    """As `tiny_bert`. `kind` may also be Roberta, whose tokenizer is byte-level, or Camembert."""
    tokenizer = unigram()
    if kind == "Roberta":
        tokenizer = byte_level("gpt-2")
        ends = ("<|im_end|>", 2), ("<|endoftext|>", 0)
        tokenizer.post_processor = RobertaProcessing(*ends, add_prefix_space=False)
    own = {
        "model_type": kind.replace("XLM", "xlm-").lower(),
        "vocab_size": tokenizer.get_vocab_size(),
        "max_position_embeddings": 130,
        "type_vocab_size": 1,
        "pad_token_id": 1,
    }
    _write_encoder(folder, kind, pooling, own | config)
    tokenizer.save(str(folder / "tokenizer.json"))
    settings = {"tokenizer_class": "PreTrainedTokenizerFast", "pad_token": tokenizer.id_to_token(1)}
    write_json(folder / "tokenizer_config.json", settings)
    return folder


def _write_encoder(folder, kind, pooling, config):
    ranks = pooling == "rank"
    name = kind + ("ForSequenceClassification" if ranks else "Model")
    config = {**_BERT, "architectures": [name], "id2label": {"0": "relevant"}, **config}
    folder.mkdir(parents=True, exist_ok=True)
    write_json(folder / "config.json", config)
    shapes, hidden = _bert_shapes(config), config["hidden_size"]
    scores = len(config["id2label"]), hidden
    if not ranks:
        write_modules(folder, pooling)
    elif kind == "Bert":
        shapes = {f"bert.{name}": shape for name, shape in shapes.items()}
        shapes |= with_biases({"classifier": scores})
    else:
        shapes = {f"roberta.{name}": s for name, s in shapes.items() if "pooler" not in name}
        shapes |= with_biases({"classifier.dense": (hidden, hidden), "classifier.out_proj": scores})
    write_safetensors(folder / "model.safetensors", random_weights(shapes))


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


def as_downloaded(source: Path, target: Path, keys=None) -> Path:
    """A converted file with only the vocabulary that llama.cpp's converter would give it."""
    own = dict.fromkeys(("ingle.own_tokenizer", "tokenizer.huggingface.json"))
    return edited_gguf(source, target, own | (keys or {}))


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
def opened(path, budget=None, **options):
    options = ModelOptions(**{"threads": 1, "quantize": "none", **options})
    backend = open_model(ModelSource("model", path), options, budget or Unbounded())
    try:
        yield Opened(backend)
    finally:
        backend.close()
