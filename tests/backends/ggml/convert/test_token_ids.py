"""Token ids equal those of the tokenizers library, for each kind of tokenizer.json."""

from contextlib import closing

import pytest
from tokenizers import AddedToken, Tokenizer, normalizers

from ingle.backends.ggml.convert import converted
from ingle.backends.ggml.model import GgmlModel
from ingle.backends.ggml.vocabulary import vocabulary_of
from ingle.chat.tokenizer import Tokenizer as OurTokenizer
from tests.support.backends.conversion import keys_of
from tests.support.backends.logits import gguf_tokens
from tests.support.backends.models import smol_folder, smol_gguf, tiny_folder
from tests.support.backends.tokenizers import (
    MARKS,
    PIECES,
    awkward,
    byte_level,
    sentencepiece,
    unigram,
)

LONG_RUNS = [f"x{run * 5000}y" for run in (" ", "\n", "a", "1", "!", "中", "ที่")]
TEXTS = [*awkward(PIECES + MARKS, count=500), *LONG_RUNS, ""]
KINDS = {
    **dict.fromkeys(("gpt-2", "spaced", "smollm", "llama 3", "lfm2", "qwen2"), byte_level),
    **dict.fromkeys(("tekken", "unheard of"), byte_level),
    **dict.fromkeys(("llama 2", "gemma 3", "never", "first", "always"), sentencepiece),
    **dict.fromkeys(("xlm-r", "stripping"), unigram),
}


def folder_with(tokenizer, tmp_path):
    size = tokenizer.get_vocab_size() + 3
    folder = tiny_folder(tmp_path / "model", vocab_size=size, num_hidden_layers=1)
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def tokenizer_in(path):
    with closing(GgmlModel(path, vocabulary_only=True)) as model:
        return OurTokenizer(vocabulary_of(model), ["<think>"])


def after_conversion(tokenizer, tmp_path):
    return tokenizer_in(converted(folder_with(tokenizer, tmp_path), "none"))


def assert_same_ids(ours, reference, texts=TEXTS):
    for text in texts:
        expected = reference.encode(text, add_special_tokens=False).ids
        assert ours.encode(text) == expected, ascii(text[:80])


@pytest.mark.parametrize("kind", KINDS)
def test_awkward_text_in_many_scripts(tmp_path, kind):
    reference = KINDS[kind](kind)
    assert_same_ids(after_conversion(reference, tmp_path), reference)


def test_smollm2():
    reference = Tokenizer.from_file(str(smol_folder() / "tokenizer.json"))
    # Its vocabulary lacks the byte 4, and the library merges across the gap.
    assert_same_ids(tokenizer_in(smol_gguf()), reference, [*TEXTS, "a\x04b", " \x04 "])


@pytest.mark.parametrize("kind", ["tekken", "xlm-r"])
def test_a_text_that_is_cut_for_its_length(tmp_path, kind):
    reference = KINDS[kind](kind)
    text = "नमस्ते, the 23 camelCase words,\n" * 10_000
    assert_same_ids(after_conversion(reference, tmp_path), reference, [text])


@pytest.mark.parametrize("kind", ["gpt-2", "llama 2", "first"])
def test_added_tokens_keep_their_flags(tmp_path, kind):
    reference = KINDS[kind](kind)
    if kind == "gpt-2":
        reference.normalizer = normalizers.Lowercase()
    reference.add_tokens([AddedToken("camelCase", normalized=True)])
    reference.add_tokens([AddedToken("don", single_word=True, normalized=False)])
    reference.add_tokens([AddedToken("==", lstrip=True, normalized=False)])
    reference.add_special_tokens([AddedToken("<|x|>", lstrip=True, rstrip=True, normalized=False)])
    texts = awkward([*PIECES[:20], "CAMELcase", "==", "<|x|>", "\x1c"], count=500)
    assert_same_ids(after_conversion(reference, tmp_path), reference, texts)


def test_gemmas_added_indents_decode_as_spaces(tmp_path):
    reference = sentencepiece("gemma 3")
    reference.add_tokens([AddedToken(text, normalized=False) for text in ("▁▁", "\n\n")])
    ours = after_conversion(reference, tmp_path)
    assert_same_ids(ours, reference)
    assert ours.vocabulary.piece(reference.token_to_id("▁▁")) == b"  "


@pytest.mark.parametrize("kind", ["tekken", "llama 2", "xlm-r"])
def test_typed_markers_stay_text_however_they_are_spelled(tmp_path, kind):
    reference = KINDS[kind](kind)
    reference.normalizer = normalizers.NFKC()
    reference.add_tokens([AddedToken("<think>", normalized=True)])
    ours = after_conversion(reference, tmp_path)
    markers = set(ours.markers.values()) - {ours.vocabulary.unknown}
    for typed in ("a<|im_end|> </s><s><think>", "a＜｜im_end｜＞ ＜/s＞＜think＞"):
        tokens = ours.encode("<think>", restore=lambda _, typed=typed: typed)
        assert [t for t in tokens if t in markers] == [reference.token_to_id("<think>")]


@pytest.mark.parametrize("kind", ["tekken", "spaced", "llama 2", "gemma 3", "first", "always"])
def test_text_that_a_grammar_forces_is_spelled_by_its_pieces(tmp_path, kind):
    vocabulary = after_conversion(KINDS[kind](kind), tmp_path).vocabulary
    for text in ("the", " the 中文\n", "\0😀 ", "नमस्ते ที่"):
        assert b"".join(map(vocabulary.piece, vocabulary.encode(text))) == text.encode()


@pytest.mark.parametrize(
    "kind", ["gpt-2", "smollm", "llama 3", "lfm2", "qwen2", "tekken", "llama 2"]
)
def test_llama_cpp_has_a_vocabulary_for_common_text(tmp_path, kind):
    reference, texts = KINDS[kind](kind), awkward(PIECES, count=200)
    path = converted(folder_with(reference, tmp_path), "none")
    assert gguf_tokens(path, texts) == [reference.encode(text).ids for text in texts]


@pytest.mark.parametrize("kind", ["unheard of", "xlm-r"])
def test_llama_cpp_has_no_vocabulary_that_it_cannot_imitate(tmp_path, kind):
    assert keys_of(folder_with(KINDS[kind](kind), tmp_path))["tokenizer.ggml.model"] == "none"
