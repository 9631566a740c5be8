"""What does not convert gives the vectors and scores of the library's `encode` and `predict`."""

import json

import numpy as np
import pytest

from ingle.backends.contract import InsufficientMemory
from ingle.errors import ContextOverflow, LoadError
from ingle.types import Memory
from tests.backends.ggml.embedding.test_agreement import (
    LONG,
    SHORT,
    TEXTS,
    assert_same_vectors,
    reference,
    reference_scores,
)
from tests.support.backends.conversion import edit_json
from tests.support.backends.embedders import (
    WORD_PIECES,
    mpnet_folder,
    opened,
    tiny_bert,
    tiny_roberta,
)
from tests.support.backends.models import write_json

pytestmark = pytest.mark.reference

OURS = "sentence_transformers"


def with_network(folder, kind, model_type, **sizes):
    """Puts a random network of the library's in the place of the folder's BERT."""
    import torch
    import transformers

    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2, **sizes}
    sizes["vocab_size"] = json.loads((folder / "config.json").read_text())["vocab_size"]
    config = transformers.AutoConfig.for_model(
        model_type, initializer_range=0.2, num_labels=1, **sizes
    )
    getattr(transformers, kind)(config).save_pretrained(folder)
    return folder


@pytest.fixture
def mpnet(tmp_path):
    folder = tiny_bert(tmp_path / "model")
    return with_network(folder, "MPNetModel", "mpnet", max_position_embeddings=66)


def test_all_mpnet_base_v2():
    texts = [*TEXTS, LONG * 12]
    expected = reference(mpnet_folder()).encode(texts, normalize_embeddings=True)
    with opened(mpnet_folder(), quantize="auto") as model:
        assert (model.backend.placement.backend, model.embedder.longest) == (OURS, 384)
        cosines = (model.vectors(*texts) * expected).sum(1)
    print(f"least cosine: {min(cosines):.7f}")
    assert min(cosines) > 0.99999


@pytest.mark.parametrize(
    ("kind", "model_type", "sizes"),
    [
        ("DistilBertModel", "distilbert", {}),
        ("T5EncoderModel", "t5", {"d_ff": 64}),
        ("ModernBertModel", "modernbert", {"pad_token_id": 1}),
    ],
)
def test_other_encoders(tmp_path, kind, model_type, sizes):
    assert_same_vectors(with_network(tiny_roberta(tmp_path / "model"), kind, model_type, **sizes))


def test_a_dense_module_and_a_pooling_that_leaves_out_the_prompt(tmp_path):
    from sentence_transformers.base.modules import Dense

    folder = tiny_bert(tmp_path / "old", "max")
    edit_json(folder / "1_Pooling/config.json", {"include_prompt": False})
    model = reference(folder)
    model.append(Dense(64, 24))
    model.prompts, model.default_prompt_name = {"ask": "A fog? "}, "ask"
    model.save(str(tmp_path / "new"), create_model_card=False)
    assert_same_vectors(tmp_path / "new")
    with opened(tmp_path / "new") as ours:
        assert ours.embedder.width == 24


@pytest.mark.parametrize("kind", ["electra", "xlm-roberta"])
def test_rerankers(tmp_path, kind):
    if kind == "electra":
        folder = tiny_bert(tmp_path / "model", "rank")
        with_network(folder, "ElectraForSequenceClassification", kind)
    else:
        folder = tiny_roberta(tmp_path / "model", "rank", hidden_act="relu")
    expected = reference_scores(folder, ["the fog"], SHORT)[0]
    with opened(folder) as model:
        assert model.backend.placement.backend == OURS
        np.testing.assert_allclose(model.scores("the fog", *SHORT), expected, atol=1e-5)
    assert np.ptp(expected) > 0.01


def test_the_longest_text_has_positions_and_typed_markers_stay_text(mpnet):
    with opened(mpnet, prefill_step_size=16) as model:
        assert model.vectors("a " * 62, "a", "b").shape == (3, 64)
        with pytest.raises(ContextOverflow, match="at most 64"):
            model.tokens("a " * 63)
        assert model.tokens("[SEP]").count(WORD_PIECES.index("[SEP]")) == 1


@pytest.mark.parametrize(
    ("file", "change", "words"),
    [
        ("config.json", {"auto_map": {"AutoModel": "own.Model"}}, "--trust-remote-code"),
        ("modules.json", lambda modules: modules[1].update(type="own.Pool"), "--trust-remote-code"),
        ("modules.json", lambda modules: modules[0].update(path=".."), "elsewhere"),
        ("config_sentence_transformers.json", {"model_type": "SparseEncoder"}, "a SparseEncoder"),
        ("config_sentence_transformers.json", {"model_type": "CrossEncoder"}, "no classifier"),
    ],
)
def test_refusals_come_before_the_claim(mpnet, file, change, words):
    class Full:
        def claim(self, least, wanted, gpu_free=None):
            raise InsufficientMemory("It is full.", Memory())

    with pytest.raises(InsufficientMemory), opened(mpnet, Full()):
        pass
    edit_json(mpnet / file, change)
    with pytest.raises(LoadError, match=words), opened(mpnet, Full()):
        pass


def test_missing_weights_are_not_made_up(mpnet):
    edit_json(mpnet / "config.json", {"num_hidden_layers": 3})
    with pytest.raises(LoadError, match=r"lacks the weight 'encoder\.layer\.2"), opened(mpnet):
        pass


def test_a_model_that_prepares_its_texts_otherwise(mpnet):
    settings = {"processing_kwargs": {"text": {"add_special_tokens": False}}}
    write_json(mpnet / "sentence_bert_config.json", settings)
    with pytest.raises(LoadError, match="a way of its own"), opened(mpnet):
        pass
