"""Token ids equal those of the tokenizers library, for each kind of tokenizer.json."""

import contextlib
import json

import pytest

from ingle.backends.ggml.convert import converted
from ingle.backends.ggml.model import Model
from ingle.backends.ggml.vocabulary import GgmlVocabulary
from ingle.chat.tokenizer import Tokenizer as OurTokenizer
from tests.support.conversion import refusal
from tests.support.logits import gguf_tokens
from tests.support.models import smol_folder, smol_gguf, tiny_folder, write_json
from tests.support.tokenizers import MARKS, PIECES, awkward, byte_level, sentencepiece

pytestmark = pytest.mark.reference

LONG_RUNS = [f"x{character * 5000}y" for character in " \na1!中"]


def folder_with(tokenizer, tmp_path):
    folder = tiny_folder(tmp_path / "model", vocab_size=tokenizer.get_vocab_size() + 3)
    write_json(folder / "tokenizer.json", json.loads(tokenizer.to_str()))
    return folder


def assert_same_ids(path, reference, texts):
    """The file is right by itself, for any program that uses llama.cpp, and within Ingle."""
    for text, ids in zip(texts + LONG_RUNS, gguf_tokens(path, texts + LONG_RUNS), strict=True):
        assert ids == reference.encode(text).ids, ascii(text[:80])
    assert_same_ids_in_ingle(path, reference, texts)


def assert_same_ids_in_ingle(path, reference, texts):
    with contextlib.closing(Model(path, vocabulary_only=True)) as model:
        ours = OurTokenizer(GgmlVocabulary(model))
        for text in texts:
            expected = reference.encode(text, add_special_tokens=False).ids
            assert ours.encode(text) == expected, ascii(text)


@pytest.mark.parametrize("kind", ["gpt-2", "smollm", "llama 3", "lfm2", "tekken"])
def test_byte_level(tmp_path, kind):
    tokenizer = byte_level(kind)
    # llama.cpp's Tekken knows neither combining marks nor case beyond ASCII.
    pieces = PIECES if kind == "tekken" else PIECES + MARKS
    path = converted(folder_with(tokenizer, tmp_path), "none")
    assert_same_ids(path, tokenizer, awkward(pieces))


@pytest.mark.parametrize("kind", ["qwen2", "first", "always"])
def test_steps_that_ingle_adds_to_llama_cpp(tmp_path, kind):
    tokenizer = byte_level(kind) if kind == "qwen2" else sentencepiece(kind)
    path = converted(folder_with(tokenizer, tmp_path), "none")
    assert_same_ids_in_ingle(path, tokenizer, awkward(PIECES + MARKS))


@pytest.mark.parametrize("kind", ["llama 2", "gemma 3", "never"])
def test_sentencepiece(tmp_path, kind):
    from tokenizers.processors import TemplateProcessing

    tokenizer = sentencepiece(kind)
    tokenizer.post_processor = TemplateProcessing(
        "<|im_start|> $A", special_tokens=[("<|im_start|>", 1)]
    )
    path = converted(folder_with(tokenizer, tmp_path), "none")
    assert_same_ids(path, tokenizer, awkward(PIECES + MARKS))


def test_gemmas_added_indents_decode_as_spaces(tmp_path):
    from tokenizers import AddedToken

    tokenizer = sentencepiece("gemma 3")
    tokenizer.add_tokens([AddedToken(text, normalized=False) for text in ("▁▁", "\n\n")])
    path = converted(folder_with(tokenizer, tmp_path), "none")
    assert_same_ids(path, tokenizer, awkward(PIECES))
    with contextlib.closing(Model(path, vocabulary_only=True)) as model:
        assert GgmlVocabulary(model).piece(tokenizer.token_to_id("▁▁")) == b"  "


def test_an_added_token_that_would_match_spaces_is_refused(tmp_path):
    tokenizer = sentencepiece("gemma 3")
    tokenizer.add_tokens(["▁▁"])
    assert "the added token '▁▁'" in refusal(folder_with(tokenizer, tmp_path))


def test_smollm2():
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(smol_folder() / "tokenizer.json"))
    # Its vocabulary lacks the byte 4. Both drop it, but only the reference merges across the gap.
    texts = [*awkward(PIECES + MARKS), "a\x04b", "\x04"]
    assert_same_ids(smol_gguf(), tokenizer, texts)
