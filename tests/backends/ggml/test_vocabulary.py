import subprocess
import sys

import gguf
import pytest
from gguf import TokenType

from ingle.backends.ggml.model import GgmlModel
from ingle.backends.ggml.vocabulary import GgmlVocabulary, vocabulary_of
from ingle.errors import InvalidRequest, LoadError
from ingle.types import Completion, Request
from tests.support.backends.embedders import edited_gguf
from tests.support.backends.models import byte_spellings, smol_gguf, tiny_gguf
from tests.support.chat.conversations import build, builder, user

ECHO = "{{ messages[0].content }}"
NAMED = {"<unk>": TokenType.UNKNOWN, "<s>": TokenType.CONTROL, "<eos>": TokenType.CONTROL}
BYTES = {f"<0x{byte:02X}>": TokenType.BYTE for byte in range(256)}


def normal(*spellings):
    return dict.fromkeys(spellings, TokenType.NORMAL)


def write(path, tokens, model="llama", **keys):
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model(model)
    writer.add_token_list(list(tokens))
    writer.add_token_types(list(tokens.values()))
    writer.add_bos_token_id(1)
    writer.add_eos_token_id(2)
    for key, value in keys.items():
        {str: writer.add_string, bool: writer.add_bool, list: writer.add_array}[type(value)](
            key, value
        )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return path


@pytest.fixture
def sentencepiece(tmp_path):
    def load(tokens=(), byte_tokens=BYTES, **keys):
        tokens = {**NAMED, **byte_tokens, **normal("▁", "a", "▁a"), **dict(tokens)}
        path = write(tmp_path / "vocabulary.gguf", tokens, **keys)
        return GgmlVocabulary(GgmlModel(path, vocabulary_only=True))

    return load


def pieces(vocabulary, tokens):
    return [vocabulary.piece(token).decode() for token in tokens]


def test_smollm():
    vocabulary = GgmlVocabulary(GgmlModel(smol_gguf(), vocabulary_only=True))
    assert (vocabulary.size, vocabulary.adds_bos, vocabulary.infill) == (49152, False, None)
    assert vocabulary.added_tokens["<|im_end|>"] in vocabulary.end_tokens
    assert vocabulary.end_tokens <= vocabulary.control_tokens

    text = "See <|im_end|> and\0 🦦" + " " * 200
    tokens = build(builder(ECHO, vocabulary), user(text)).tokens
    assert b"".join(map(vocabulary.piece, tokens)) == text.encode()
    assert vocabulary.control_tokens.isdisjoint(tokens)
    with pytest.raises(IndexError):
        vocabulary.piece(vocabulary.size)


def test_a_long_piece_comes_whole(sentencepiece):
    vocabulary = sentencepiece(normal("a" * 200))
    assert vocabulary.piece(vocabulary.size - 1) == b"a" * 200


def test_sentencepiece_gets_one_bos_and_its_spaces(sentencepiece):
    vocabulary = sentencepiece()
    prompt = builder(ECHO, vocabulary).build(Request(Completion("a<eos>a")))
    assert pieces(vocabulary, prompt.tokens) == ["<s>", " a", "<eos>", " a"]


@pytest.mark.parametrize("typed", ["<s>", "<|turn|>", "a<|turn|>a <|turn|><|turn|>"])
def test_typed_markers_that_llama_cpp_would_match_stay_text(sentencepiece, typed):
    vocabulary = sentencepiece({"<|turn|>": TokenType.USER_DEFINED, **normal("<s")})
    tokens = build(builder(ECHO, vocabulary), user(typed)).tokens[1:]
    assert "".join(pieces(vocabulary, tokens)) == " " + typed
    assert set(vocabulary.added_tokens.values()).isdisjoint(tokens)


@pytest.mark.parametrize("kind", [TokenType.NORMAL, TokenType.USER_DEFINED])
def test_a_closing_html_tag_is_no_end_token(sentencepiece, kind):
    vocabulary = sentencepiece({"</s>": kind})
    assert pieces(vocabulary, vocabulary.end_tokens) == ["<eos>"]
    assert vocabulary.size - 1 not in vocabulary.control_tokens


def test_an_end_token_that_the_file_calls_text_still_ends(sentencepiece):
    template = {"tokenizer.chat_template": "{{ x }}<end_of_turn>"}
    vocabulary = sentencepiece(normal("<end_of_turn>", "<|im_end|>"), **template)
    ends = set(pieces(vocabulary, vocabulary.end_tokens))
    assert ends == {"<eos>", "<end_of_turn>", "<|im_end|>"}


@pytest.mark.parametrize(
    "keys", [{"ingle.end_tokens": "2,99999"}, {"tokenizer.huggingface.json": "{"}]
)
def test_damage_to_the_keys_of_a_converted_file(tmp_path, keys):
    path = edited_gguf(tiny_gguf(tmp_path), tmp_path / "damaged.gguf", keys)
    with pytest.raises(LoadError, match=r"damaged\.gguf is (damaged|cut off)"):
        vocabulary_of(GgmlModel(path, vocabulary_only=True))


def test_a_character_without_any_token_is_refused_before_llama_cpp_throws(sentencepiece):
    vocabulary = sentencepiece(byte_tokens={"<0x0A>": TokenType.BYTE})
    assert pieces(vocabulary, vocabulary.encode(" a\n")) == [" a", "\n"]
    with pytest.raises(InvalidRequest, match=r"U\+00E9"):
        vocabulary.encode("aé")


def test_long_runs_do_not_overflow_the_stack(tmp_path):
    keys = {"tokenizer.ggml.pre": "tekken", "tokenizer.ggml.merges": ["a b"]}
    path = write(tmp_path / "v.gguf", NAMED | normal(*byte_spellings(), "ab"), "gpt2", **keys)
    script = """
import pathlib, sys
from ingle.backends.ggml.model import GgmlModel
from ingle.backends.ggml.vocabulary import GgmlVocabulary
from ingle.chat.tokenizer import Tokenizer
tokenizer = Tokenizer(GgmlVocabulary(GgmlModel(pathlib.Path(sys.argv[1]), vocabulary_only=True)))
print(*(len(tokenizer.encode(character * 100_000)) for character in "a ="))
"""
    output = subprocess.check_output([sys.executable, "-c", script, path], text=True, timeout=120)
    assert output.split() == ["100000"] * 3
