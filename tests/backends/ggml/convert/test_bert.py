"""An embedder that would not give its own vectors is refused by name."""

import pytest

from ingle.backends.ggml.convert import converted
from tests.support.backends.conversion import edit_json, keys_of, refusal
from tests.support.backends.embedders import tiny_bert, tiny_decoder_embedder, write_modules
from tests.support.backends.models import write_json

POOLING = "1_Pooling/config.json"


@pytest.fixture
def folder(tmp_path):
    return tiny_bert(tmp_path / "model")


@pytest.mark.parametrize(
    ("file", "change", "words"),
    [
        ("config.json", {"position_embedding_type": "relative_key"}, "position_embedding_type"),
        ("config.json", {"hidden_act": "relu"}, "hidden_act is 'relu'"),
        ("config.json", {"model_type": "mpnet"}, "the architecture 'mpnet'"),
        ("config.json", {"num_hidden_layers": 3}, "lacks the tensor 'encoder.layer.2."),
        (POOLING, {"pooling_mode": "max"}, "pools by 'max'"),
        (POOLING, {"pooling_mode": ["cls", "mean"]}, "pools by 'cls and mean'"),
        ("modules.json", lambda modules: modules[1].update(path="../Pooling"), "its modules in"),
        ("modules.json", lambda modules: modules[0].pop("type"), "malformed"),
        ("sentence_bert_config.json", {"modality_config": {"message": {}}}, "in its own way"),
        ("tokenizer_config.json", {"tokenizer_class": "BertJapaneseTokenizer"}, "Japanese"),
        ("tokenizer_config.json", {"cls_token": "<s>"}, "lacks '<s>'"),
        ("tokenizer.json", {"model": {"type": "Unigram"}}, "malformed"),
        ("config.json", {"model_type": "roberta", "pad_token_id": 127}, "no positions"),
    ],
)
def test_refusals(folder, file, change, words):
    edit_json(folder / file, change)
    assert words in refusal(folder)


def test_a_dense_module(folder):
    write_modules(folder, "cls", further=["Dense"])
    assert "['Transformer', 'Pooling', 'Dense']" in refusal(folder)


def test_a_classifier_with_several_labels(tmp_path):
    folder = tiny_bert(tmp_path / "model", "rank", id2label={"0": "sad", "1": "glad"})
    assert "several labels" in refusal(folder)


def test_a_decoder_that_looks_ahead(tmp_path):
    folder = tiny_decoder_embedder(tmp_path / "model")
    edit_json(folder / "config.json", {"is_causal": False})
    assert "an embedder whose is_causal is False" in refusal(folder)


@pytest.mark.parametrize(
    ("flag", "pooling"), [("mean_tokens", 1), ("cls_token", 2), ("lasttoken", 3)]
)
def test_pooling_as_older_files_name_it(folder, flag, pooling):
    before = converted(folder, "none")
    write_json(folder / POOLING, {"pooling_mode_max_tokens": False, f"pooling_mode_{flag}": True})
    assert keys_of(folder)["bert.pooling_type"] == pooling
    assert not before.exists()


def test_a_bert_that_names_no_pooling_is_averaged_with_a_warning(folder, caplog):
    (folder / "modules.json").unlink()
    assert keys_of(folder)["bert.pooling_type"] == 1
    assert "names no pooling" in caplog.text
