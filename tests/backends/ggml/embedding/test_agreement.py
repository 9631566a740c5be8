"""Vectors, scores and token ids are those of sentence-transformers."""

import random

import numpy as np
import pytest

from tests.support.backends.conversion import edit_json
from tests.support.backends.embedders import (
    as_downloaded,
    marco_folder,
    marco_gguf,
    minilm_folder,
    minilm_gguf,
    multilingual_folder,
    opened,
    tiny_bert,
    tiny_decoder_embedder,
    tiny_roberta,
)
from tests.support.backends.models import cached_gguf, write_json

pytestmark = pytest.mark.reference

SHORT = [
    "The heron, fishing!",
    "fog",
    "CAB Élan 中文 한",
    "a rather longer line, with 12 more words?",
]
TEXTS = [
    *SHORT,
    "Crème brûlée à la façon de São Paulo",
    "東京の天気は晴れです。안녕하세요 नमस्ते 😀",
    "สวัสดีครับ วันนี้อากาศดี مَرْحَبًا بالعالم Привет, мир! ﬁ Ｆｕｌｌ",
    "def mean(values):\n\treturn sum(values) / len(values)",
]
LONG = "Salt marshes flood twice a day, and the birds that winter there follow the tide. "
QUERIES = ["how deep do herons wade?", "when does a salt marsh flood", "capital of Portugal"]
DOCUMENTS = [
    "Grey herons wade in water up to their bellies, about forty centimetres.",
    "Salt marshes are flooded by the tide, twice a day.",
    "Lisbon is the capital and the largest city of Portugal.",
    "Porto lies on the Douro, in the north of Portugal.",
    "Egrets and herons nest together in tall trees near marshes.",
    "The recipe needs two eggs and a pinch of salt.",
]


def reference(folder, kind="SentenceTransformer"):
    import sentence_transformers
    import torch

    torch.set_num_threads(1)
    return getattr(sentence_transformers, kind)(str(folder), device="cpu")


def assert_same_vectors(folder, tolerance=2e-3):
    expected = reference(folder).encode(SHORT, normalize_embeddings=True)
    with opened(folder, prefill_step_size=128) as model:
        np.testing.assert_allclose(model.vectors(*SHORT), expected, atol=tolerance)
    assert np.abs(expected[0] - expected[1]).max() > 10 * tolerance


def reference_scores(folder, queries, documents):
    import torch

    pairs = [(query, document) for query in queries for document in documents]
    scores = reference(folder, "CrossEncoder").predict(pairs, activation_fn=torch.nn.Sigmoid())
    return scores.reshape(len(queries), -1)


def logit(scores):
    return np.log(scores / (1 - scores))


@pytest.mark.parametrize("pooling", ["mean", "cls", "lasttoken"])
@pytest.mark.parametrize("make", [tiny_bert, tiny_decoder_embedder])
def test_tiny_embedders(tmp_path, make, pooling):
    assert_same_vectors(make(tmp_path / "model", pooling))


@pytest.mark.parametrize("kind", ["XLMRoberta", "Roberta", "Camembert"])
def test_tiny_robertas(tmp_path, kind):
    assert_same_vectors(tiny_roberta(tmp_path / "model", kind=kind))


@pytest.mark.parametrize("architecture", ["llama", "gemma3", "lfm2"])
def test_other_decoders_as_embedders(tmp_path, architecture):
    folder = tiny_decoder_embedder(tmp_path / "model", architecture=architecture)
    expected = reference(folder).encode(SHORT, normalize_embeddings=True)
    with opened(folder, prefill_step_size=16) as model:
        actual = [model.vectors(text)[0] for text in SHORT]
    np.testing.assert_allclose(actual, expected, atol=2e-3)


def test_a_bert_in_shards_as_saved_today(tmp_path):
    model, saved = reference(tiny_bert(tmp_path / "old", "cls")), tmp_path / "new"
    model.save(str(saved), create_model_card=False)
    for file in ("model.safetensors", "vocab.txt"):
        (saved / file).unlink(missing_ok=True)
    model.transformers_model.save_pretrained(saved, max_shard_size="100KB")
    assert len(list(saved.glob("*.safetensors"))) > 1
    assert_same_vectors(saved)


def test_a_models_own_prompt_and_lower_casing(tmp_path):
    folder = tiny_bert(tmp_path / "model")
    edit_json(folder / "tokenizer_config.json", {"do_lower_case": False})
    write_json(folder / "sentence_bert_config.json", {"do_lower_case": True})
    prompts = {"prompts": {"ask": "A fog? "}, "default_prompt_name": "ask"}
    write_json(folder / "config_sentence_transformers.json", prompts)
    assert_same_vectors(folder)


@pytest.mark.parametrize("make", [tiny_bert, tiny_roberta])
def test_a_tiny_cross_encoder(tmp_path, make):
    folder = make(tmp_path / "model", "rank")
    expected = reference_scores(folder, ["the fog"], SHORT)[0]
    with opened(folder) as model:
        np.testing.assert_allclose(model.scores("the fog", *SHORT), expected, atol=1e-3)
    assert np.ptp(expected) > 0.01


@pytest.mark.parametrize(("quantize", "least"), [("none", 0.99999), ("8bit", 0.999)])
@pytest.mark.parametrize(("folder", "repeats"), [(minilm_folder, 12), (multilingual_folder, 5)])
def test_minilm(folder, repeats, quantize, least):
    texts = [*TEXTS, LONG * repeats]
    expected = reference(folder()).encode(texts, normalize_embeddings=True)
    with opened(cached_gguf(folder(), quantize)) as model:
        cosines = [model.vectors(text)[0] @ row for text, row in zip(texts, expected, strict=True)]
    print(f"least cosine at {quantize}: {min(cosines):.7f}")
    assert min(cosines) > least


@pytest.mark.parametrize(("quantize", "most"), [("none", 0.01), ("8bit", 0.1)])
def test_ms_marco(quantize, most):
    expected = reference_scores(marco_folder(), QUERIES, DOCUMENTS)
    with opened(marco_gguf(quantize)) as model:
        actual = np.array([model.scores(query, *DOCUMENTS) for query in QUERIES])
    difference = np.abs(logit(actual) - logit(expected)).max()
    print(f"largest difference of logits at {quantize}: {difference:.4f}")
    assert difference < most
    assert actual.argmax(1).tolist() == expected.argmax(1).tolist() == [0, 1, 2]


# fmt: off
PIECES = [
    " ", " ", "\n", "\t", "\xa0", "\u3000", "\u2028", "\0", "\x1c", "\x85", "\ufeff", "\ufffd",
    "the", "Heron", "CAB", "ing", "É", "e\u0301", "İ", "ß", "ΟΔΟΣ", "привет", "ﬁ", "12", "½",
    "中文", "\uf900", "がっこう", "한국어", "नमस्ते", "ที่", "😀", "👩\u200d👧", "❤\ufe0f",
    "🫠", "\u2581", "!", "##", "$", "€", "’", "—", "\u037e", "a" * 60,
]
# fmt: on


def assert_same_tokens(folder, path, texts):
    from transformers import AutoTokenizer

    expected = AutoTokenizer.from_pretrained(folder)(texts).input_ids
    with opened(path) as model:
        pairs = zip(texts, expected, strict=True)
        assert [text for text, ids in pairs if model.tokens(text) != ids] == []


def awkward():
    chance = random.Random(0)
    return ["".join(chance.choices(PIECES, k=chance.randint(1, 6))) for _ in range(3000)]


def test_token_ids_of_minilm(tmp_path):
    texts = [
        *awkward(),
        *(f"A{chr(code)}b" for code in range(0x10000) if not 0xD800 <= code < 0xE000),
    ]
    assert_same_tokens(minilm_folder(), minilm_gguf(), texts)
    downloaded = as_downloaded(minilm_gguf("none"), tmp_path / "downloaded.gguf")
    assert_same_tokens(minilm_folder(), downloaded, awkward())


def test_token_ids_of_the_multilingual_minilm():
    texts = [text for text in awkward() if "a" * 60 not in text]
    assert_same_tokens(multilingual_folder(), cached_gguf(multilingual_folder(), "8bit"), texts)


@pytest.mark.parametrize("lower", [True, False])
@pytest.mark.parametrize("strip", [True, False, None])
def test_token_ids_from_a_vocab_txt(tmp_path, lower, strip):
    folder = tiny_bert(tmp_path / "model", max_position_embeddings=512)
    edit_json(folder / "tokenizer_config.json", {"do_lower_case": lower, "strip_accents": strip})
    edit_json(folder / "tokenizer_config.json", {"tokenize_chinese_chars": strip is not False})
    assert_same_tokens(folder, folder, awkward())
