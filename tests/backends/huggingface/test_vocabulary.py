"""A folder's tokenizer gives the ids of the tokenizers library, and the bytes behind them."""

import json

import pytest
from tokenizers import decoders, processors

from ingle.backends.huggingface.folder import read_sampling, read_templates, state_key
from ingle.backends.huggingface.vocabulary import FolderVocabulary
from ingle.chat.tokenizer import Tokenizer
from tests.support.backends.models import (
    CHATML,
    added_token,
    tiny_folder,
    tiny_tokenizer,
    write_json,
)
from tests.support.backends.tokenizers import MARKS, PIECES, awkward, byte_level, sentencepiece


def vocabulary_of(folder, size=274):
    return FolderVocabulary(folder, size)


def with_tokenizer(folder, reference):
    write_json(tiny_folder(folder) / "tokenizer.json", json.loads(reference.to_str()))
    return vocabulary_of(folder, reference.get_vocab_size() + 3)


@pytest.mark.parametrize("kind", ["gpt-2", "qwen2", "llama 2", "gemma 3", "first", "always"])
def test_ids_and_pieces(tmp_path, kind):
    reference = byte_level(kind) if kind in ("gpt-2", "qwen2") else sentencepiece(kind)
    vocabulary = with_tokenizer(tmp_path, reference)
    ours = Tokenizer(vocabulary)
    for text in awkward(PIECES + MARKS, count=200):
        assert ours.encode(text) == reference.encode(text).ids, ascii(text)
    for text in ("the", " the 中文\n", "\0😀 "):
        assert b"".join(map(vocabulary.piece, vocabulary.encode(text))) == text.encode()
    assert vocabulary.piece(vocabulary.size - 1) == b""


def test_a_start_token_and_a_decoder_that_strips_the_first_space(tmp_path):
    reference = sentencepiece("llama 2")
    steps = decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()
    reference.decoder = decoders.Sequence([*steps, decoders.Strip(" ", 1)])
    start = [("<|endoftext|>", 0)]
    reference.post_processor = processors.TemplateProcessing("<|endoftext|> $A", None, start)
    reference.enable_truncation(2)
    vocabulary = with_tokenizer(tmp_path, reference)
    assert (vocabulary.bos, vocabulary.adds_bos) == (0, True)
    assert b"".join(map(vocabulary.piece, vocabulary.encode(" a b c d"))) == b" a b c d"


def test_every_end_token_and_the_flags_of_added_tokens(tmp_path):
    tokenizer = tiny_tokenizer()
    further = ["<|user|>", "<tool_call>", "<|observation|>", "<no row>"]
    tokenizer["added_tokens"] += [
        added_token(token, text, special="|" in text) | {"rstrip": token == 271}
        for token, text in enumerate(further, 271)
    ]
    write_json(tiny_folder(tmp_path, text_config={"eos_token_id": 0}) / "tokenizer.json", tokenizer)
    write_json(tmp_path / "generation_config.json", {"eos_token_id": [271, 273, 9999]})
    vocabulary = vocabulary_of(tmp_path)
    assert vocabulary.end_tokens == {0, 2, 271, 273}
    assert vocabulary.control_tokens == {0, 1, 2, 271, 273}
    assert (vocabulary.strips_right, vocabulary.added_tokens["<tool_call>"]) == ({271}, 272)
    assert max(vocabulary.encode("<no row><|user|>")) < 271


def test_what_else_a_folder_says(tmp_path):
    given = {"top_k": -1, "top_p": 0.5, "suppress_tokens": [7, 300]}
    write_json(tiny_folder(tmp_path) / "generation_config.json", given)
    sampling, key = read_sampling(tmp_path, 300), state_key(tmp_path, "cause")
    assert (sampling.temperature, sampling.top_k, sampling.top_p) == (None, 0, 0.5)
    assert sampling.logit_bias == {7: -1e9}
    assert read_templates(tmp_path) == {"default": CHATML}
    assert state_key(tmp_path, "cause") == key != state_key(tmp_path, "another")
    assert state_key(tiny_folder(tmp_path, seed=1), "cause") != key
