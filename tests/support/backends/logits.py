"""The shortest way from a GGUF file to its tokens and logits, with no engine in between."""

import contextlib
import ctypes

import numpy as np

from ingle.backends.ggml.binding.structs import Batch
from ingle.backends.ggml.model import GgmlModel


def gguf_logits(path, tokens):
    """The logits after each token, with the attention state kept in float32."""
    with contextlib.closing(GgmlModel(path)) as model:
        lib, count = model.library, len(tokens)
        params = lib.llama_context_default_params()
        params.n_ctx = params.n_batch = params.n_ubatch = max(512, count)
        params.n_threads = params.n_threads_batch = 1
        params.type_k = params.type_v = params.flash_attn_type = 0
        context = lib.llama_init_from_model(model.handle, params)
        assert context, lib.take_error()
        ids, wanted = np.array(tokens, np.int32), np.ones(count, np.int8)
        batch = Batch(n_tokens=count, token=ids.ctypes.data, logits=wanted.ctypes.data)
        assert lib.llama_decode(context, batch) == 0, lib.take_error()
        size = lib.llama_vocab_n_tokens(lib.llama_model_get_vocab(model.handle))
        values = ctypes.string_at(lib.llama_get_logits(context), count * size * 4)
        lib.llama_free(context)
    return np.frombuffer(values, np.float32).reshape(count, size)


def gguf_tokens(path, texts):
    """llama.cpp's own ids for each text, with control tokens parsed and the start token added."""
    with contextlib.closing(GgmlModel(path, vocabulary_only=True)) as model:
        vocabulary, results = model.library.llama_model_get_vocab(model.handle), []
        for data in map(str.encode, texts):
            ids = (ctypes.c_int32 * (3 * len(data) + 8))()
            tokenize = model.library.llama_tokenize
            results.append(ids[: tokenize(vocabulary, data, len(data), ids, len(ids), True, True)])
    return results
