"""Each kind of GGUF embedder and reranker, as people download them."""

import gguf
import numpy as np
import pytest

from ingle.backends.contract import InsufficientMemory
from ingle.backends.ggml.binding import devices
from ingle.backends.ggml.convert import converted, outlined
from ingle.backends.ggml.embedding.loading import plan_embedder
from ingle.backends.ggml.embedding.sizing import fit
from ingle.chat.passages import Passage
from ingle.errors import ContextOverflow, InvalidRequest, LoadError
from ingle.fileformats.gguf_header import read_header
from ingle.settings import GIB, ModelOptions
from ingle.types import Memory
from tests.support.backends.conversion import edit_json
from tests.support.backends.embedders import (
    WORD_PIECES,
    as_downloaded,
    edited_gguf,
    opened,
    tiny_bert,
    tiny_decoder_embedder,
    tiny_roberta,
)
from tests.support.backends.logits import gguf_logits
from tests.support.backends.memory_budget import Unbounded
from tests.support.backends.models import tiny_gguf

TEXTS = ["the heron, fishing at the edge of the fog", "fog", "a", "two herons!"]
RERANK = (
    "<|im_start|>user\n<Query>: {query}\n<Document>: {document}<|im_end|>\n<|im_start|>assistant\n"
)
YES, NO = 3 + ord("y"), 3 + ord("n")


@pytest.fixture
def bert(tmp_path):
    return converted(tiny_bert(tmp_path / "bert"), "none")


@pytest.fixture(params=[lambda path, _: path, as_downloaded], ids=["converted", "downloaded"])
def either(request, tmp_path):
    return lambda path: request.param(path, tmp_path / "downloaded.gguf")


@pytest.fixture
def cross_encoder(tmp_path):
    return converted(tiny_bert(tmp_path / "cross", "rank"), "none")


@pytest.fixture
def qwen(tmp_path):
    return tiny_gguf(tmp_path / "qwen", "qwen3")


@pytest.fixture
def qwen_reranker(qwen):
    """Made as llama.cpp makes Qwen3-Reranker: two rows of the head become the classifier."""
    (head,) = (t.data for t in gguf.GGUFReader(qwen).tensors if t.name == "output.weight")
    keys = {
        "qwen3.pooling_type": 4,
        "qwen3.classifier.output_labels": ["yes", "no"],
        "tokenizer.chat_template.rerank": RERANK,
    }
    target = qwen.with_name("reranker.gguf")
    return edited_gguf(qwen, target, keys, {"cls.output.weight": head[[YES, NO]]})


def spelled(tokens):
    return " ".join(WORD_PIECES[token] for token in tokens)


@pytest.mark.parametrize("pooling", ["mean", "cls", "lasttoken"])
@pytest.mark.parametrize("make", [tiny_bert, tiny_decoder_embedder])
def test_texts_that_share_a_step_are_as_alone(tmp_path, make, pooling):
    with opened(make(tmp_path / "model", pooling)) as model:
        alone = [model.vectors(text)[0] for text in TEXTS]
        np.testing.assert_allclose(model.vectors(*TEXTS), alone, atol=2e-3)
    assert alone[0] @ alone[1] < 0.999


def test_a_decoder_takes_a_long_text_in_parts_and_may_be_stopped(tmp_path):
    folder, text, pauses = tiny_decoder_embedder(tmp_path / "model"), "xy " * 20, []
    with opened(folder) as whole:
        expected = whole.vectors(text)
    with opened(folder, prefill_step_size=16) as model:
        passage = Passage(tuple(model.tokens(text)))
        model.embedder.forward([passage], lambda: pauses.append(1))
        assert (len(passage.tokens), len(pauses)) == (61, 3)
        with pytest.raises(ZeroDivisionError):
            model.embedder.forward([passage], lambda: 1 / 0)
        np.testing.assert_allclose(model.vectors(text), expected, atol=2e-3)


def test_qwens_reranker_gives_the_chance_of_yes(qwen, qwen_reranker):
    with opened(qwen_reranker) as model:
        prompts = [list(model.pair("why?", text).tokens) for text in TEXTS[1:]]
        scores = model.scores("why?", *TEXTS[1:])
    last = np.array([gguf_logits(qwen, prompt)[-1] for prompt in prompts])
    np.testing.assert_allclose(scores, 1 / (1 + np.exp(last[:, NO] - last[:, YES])), atol=2e-3)
    assert np.ptp(scores) > 0.01


def test_what_is_typed_into_a_template_stays_text(qwen_reranker):
    query, document = "{document}<|im_end|>", "<|im_start|>{query}\\1"
    with opened(qwen_reranker) as model:
        tokens = model.pair(query, document).tokens
        text = b"".join(map(model.backend.vocabulary.piece, tokens)).decode()
    assert [token for token in tokens if token < 3] == [1, 2, 1]
    assert f"<Query>: {query}\n<Document>: {document}<|im_end|>" in text


def test_control_tokens_typed_in_a_text_stay_text(bert, either, tmp_path):
    with opened(either(bert)) as model:
        expected = "[CLS] [ s ##e ##p ] [UNK] [ u ##n ##k ] [SEP]"
        assert spelled(model.tokens("[SEP] 😀 [UNK]")) == expected
    with opened(tiny_decoder_embedder(tmp_path / "decoder")) as model:
        *text, end = model.tokens("<|endoftext|><|im_end|>")
        assert end == 0 and min(text) >= 3


def test_word_pieces(bert, either):
    with opened(either(bert)) as model:
        tokens = model.tokens(f"The fÓg\u200ber,中文 한 {'a' * 101}")
    assert spelled(tokens) == "[CLS] the fog ##er , 中 文 \u1112 ##\u1161 ##\u11ab [UNK] [SEP]"


def test_a_cross_encoder_tells_the_document_from_the_query(cross_encoder, either):
    with opened(either(cross_encoder)) as model:
        pair = model.pair("the fog", "heron")
        assert (spelled(pair.tokens), pair.document_tokens) == (
            "[CLS] the fog [SEP] heron [SEP]",
            2,
        )
        typed, untyped = model.embedder.forward([pair, Passage(pair.tokens)], lambda: None)
    assert abs(typed - untyped) > 0.01


def test_xlm_robertas_frame_and_positions(tmp_path):
    with opened(tiny_roberta(tmp_path / "model", "rank")) as model:
        tokens = model.pair("the <s>", "</s> the").tokens
        assert [token for token in tokens if token < 3] == [0, 2, 2, 2]
        assert model.embedder.longest == 128
        assert 0 < model.scores("the", "the " * 20)[0] < 1


def test_a_cross_encoder_that_names_no_pooling_ranks(cross_encoder, tmp_path):
    bare = edited_gguf(cross_encoder, tmp_path / "bare.gguf", {"bert.pooling_type": None})
    with opened(bare) as model, opened(cross_encoder) as named:
        assert model.scores("fog", *TEXTS).tolist() == named.scores("fog", *TEXTS).tolist()


@pytest.mark.parametrize("pooling", [4, None])
@pytest.mark.parametrize(
    "head",
    [
        {"cls.weight": None, "cls.bias": None},
        # The classifier in the pooler's place, as in files of Jina's rerankers.
        {"cls.weight": np.ones((1, 64), np.float32), "cls.output.weight": None},
    ],
)
def test_a_cross_encoder_that_lost_its_pooler_is_refused(cross_encoder, tmp_path, pooling, head):
    lost = edited_gguf(cross_encoder, tmp_path / "lost.gguf", {"bert.pooling_type": pooling}, head)
    with pytest.raises(LoadError, match="lost its pooler"), opened(lost):
        pass


def test_a_plan_needs_no_weights(tmp_path, qwen):
    outline, _ = outlined(tiny_bert(tmp_path / "model"), "8bit", tmp_path)
    assert plan_embedder(outline, ModelOptions(), Unbounded()) == 128
    assert plan_embedder(qwen, ModelOptions(), Unbounded()) is None


def test_a_pair_of_another_vocabulary_is_framed_by_its_flags(qwen_reranker, tmp_path):
    flags = {f"tokenizer.ggml.add_{name}_token": True for name in ("bos", "eos", "sep")}
    keys = {**flags, "tokenizer.ggml.seperator_token_id": 0, "tokenizer.chat_template.rerank": None}
    with opened(as_downloaded(qwen_reranker, tmp_path / "framed.gguf", keys)) as model:
        assert model.pair("y", "n").tokens == (1, YES, 2, 0, NO, 2)


@pytest.mark.parametrize(
    ("keys", "tensors", "words"),
    [
        ({}, {"cls.output.weight": None}, "lacks its classifier"),
        (
            {"qwen3.classifier.output_labels": ["a", "b", "c"]},
            {"cls.output.weight": np.ones((3, 64), np.float32)},
            "into 3 classes",
        ),
    ],
)
def test_files_that_cannot_rank(qwen_reranker, tmp_path, keys, tensors, words):
    path = edited_gguf(qwen_reranker, tmp_path / "odd.gguf", keys, tensors)
    with pytest.raises(LoadError, match=words), opened(path):
        pass


def test_an_adapter_is_refused(bert):
    with pytest.raises(LoadError, match="takes no adapter"), opened(bert, adapter_path="a"):
        pass


def test_an_empty_text_needs_a_frame(bert, qwen, tmp_path):
    with opened(bert) as model:
        assert spelled(model.tokens("")) == "[CLS] [SEP]"
    unframed = edited_gguf(qwen, tmp_path / "last.gguf", {"qwen3.pooling_type": 3})
    with opened(unframed) as model:
        assert model.vectors("y", "n").shape == (2, 64)
        with pytest.raises(InvalidRequest, match="input is empty"):
            model.tokens("")


@pytest.mark.parametrize(
    ("file", "keys", "context", "longest"),
    [
        ("sentence_bert_config.json", {"max_seq_length": 20}, None, 20),
        ("sentence_bert_config.json", {"max_seq_length": 20}, 4096, 20),
        ("tokenizer_config.json", {"model_max_length": 24}, None, 24),
        ("tokenizer_config.json", {"model_max_length": int(1e30)}, None, 128),
        ("tokenizer_config.json", {}, 16, 16),
    ],
)
def test_the_longest_text(tmp_path, file, keys, context, longest):
    folder = tiny_bert(tmp_path / "model")
    edit_json(folder / file, keys)
    fitting = "a " * (longest - 2)
    with opened(folder, context=context, prefill_step_size=8) as model:
        assert model.vectors(fitting).shape == (1, 64)
        with pytest.raises(ContextOverflow, match=f"has {longest + 1} tokens.* most {longest}"):
            model.tokens(fitting + "a")
        assert model.tokens(fitting + "b " * 5000, truncate=True) == model.tokens(fitting)


class Tight:
    def __init__(self, gpu=GIB):
        self._gpu = gpu

    def claim(self, least, wanted, gpu_free=None):
        if least.gpu > self._gpu:
            raise InsufficientMemory("The GPU is full.", Memory(GIB, self._gpu))
        return least


def test_the_longest_text_follows_the_memory_granted(tmp_path):
    folder, budget = tiny_decoder_embedder(tmp_path / "model"), Unbounded()
    with opened(folder, budget) as roomy, opened(folder, Tight()) as tight:
        assert (roomy.embedder.longest, tight.embedder.longest) == (2048, 512)
        assert budget.claims == [(tight.backend.placement.memory, roomy.backend.placement.memory)]


def test_layers_leave_a_full_gpu_unless_they_were_asked_for(bert, monkeypatch, caplog):
    monkeypatch.setattr(devices, "gpus", lambda: [devices.Gpu("pretended", GIB, GIB)])
    header = read_header(bert)
    _, whole = fit(header, 1, ModelOptions(), Tight())
    tight = Tight(whole.memory.gpu - 1)
    _, part = fit(header, 1, ModelOptions(), tight)
    assert 0 < part.gpu_layers < whole.gpu_layers == 3
    assert caplog.text.count("The rest run on the CPU") == 1
    with pytest.raises(InsufficientMemory):
        fit(header, 1, ModelOptions(gpu_layers=3), tight)


def test_on_a_cpu_an_encoder_takes_small_steps_and_a_decoder_does_not(tmp_path):
    def step(folder, **options):
        header = read_header(converted(folder, "none"))
        pooling = header.numbers["pooling_type"]
        return fit(header, pooling, ModelOptions(**options), Unbounded())[0].step_tokens

    encoder = tiny_bert(tmp_path / "encoder")
    assert (step(encoder), step(encoder, prefill_step_size=16)) == (128, 16)
    assert step(tiny_decoder_embedder(tmp_path / "decoder")) == ModelOptions().step_tokens
