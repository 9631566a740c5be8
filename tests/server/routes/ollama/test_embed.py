"""Embeddings through Ollama's SDK, on a tiny BERT that takes 128 tokens."""

import numpy as np
import ollama
import pytest

from tests.support.backends.embedders import tiny_bert
from tests.support.server.process import serving

MODEL = "default_model"
TEXTS = ["a long line about salt marshes", "fog", "two herons"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("embed")
    with serving(folder, "--model", tiny_bert(folder / "bert"), "--threads", 1) as server:
        yield server


def test_both_routes_give_the_vectors_of_openais(server):
    expected = server.openai.embeddings.create(model=MODEL, input=TEXTS)
    reply = server.ollama.embed(MODEL, TEXTS)
    assert reply.prompt_eval_count == expected.usage.prompt_tokens
    np.testing.assert_allclose(
        reply.embeddings, [one.embedding for one in expected.data], atol=1e-6
    )
    [alone] = server.ollama.embed(MODEL, "fog").embeddings
    assert server.ollama.embeddings(MODEL, "fog").embedding == alone
    assert np.dot(alone, reply.embeddings[1]) > 0.9999


def test_dimensions(server):
    [short] = server.ollama.embed(MODEL, "fog", dimensions=32).embeddings
    assert (len(short), np.linalg.norm(short)) == (32, pytest.approx(1))


def test_a_long_text_is_cut_only_where_ollama_says_so(server):
    long = "fog " * 300
    assert server.ollama.embed(MODEL, long).prompt_eval_count == 128
    with pytest.raises(ollama.ResponseError, match=r"input has 302 .*400"):
        server.ollama.embed(MODEL, long, truncate=False)
    with pytest.raises(ollama.ResponseError, match=r"prompt.*400"):
        server.ollama.embeddings(MODEL, long)


def test_no_input_only_loads(server):
    assert server.ollama.embed(MODEL).embeddings == server.ollama.embeddings(MODEL).embedding == []
    assert server.ollama.show(MODEL).capabilities == ["embedding"]
