"""Token types, start and end tokens, templates and sampling defaults."""

from contextlib import closing

import pytest
from gguf import TokenType

from ingle.backends.ggml.convert import converted
from ingle.backends.ggml.model import Model
from ingle.backends.ggml.vocabulary import GgmlVocabulary
from tests.support.conversion import edit_json, keys_of, refusal
from tests.support.logits import gguf_tokens
from tests.support.models import CHATML, added_token, tiny_folder, write_json

TOKENS = 271
TEXT = {"Sequence": {"id": "A"}}
START = {"SpecialToken": {"id": "<|endoftext|>"}}


@pytest.fixture
def folder(tmp_path):
    return tiny_folder(tmp_path / "model", vocab_size=TOKENS + 4)


def template(*pieces):
    processors = [{"type": "ByteLevel"}, {"type": "TemplateProcessing", "single": pieces}]
    return {"post_processor": {"type": "Sequence", "processors": processors}}


def in_model(**fields):
    return lambda tokenizer: tokenizer["model"].update(fields)


def in_vocabulary(text, index):
    return lambda tokenizer: tokenizer["model"]["vocab"].update({text: index})


def with_added(*tokens):
    return lambda tokenizer: tokenizer["added_tokens"].extend(tokens)


def test_added_and_padding_tokens(folder):
    beyond = added_token(TOKENS + 4, "<image>")
    edit_json(folder / "tokenizer.json", with_added(added_token(TOKENS, "<think>", False), beyond))
    later = {str(TOKENS + 1): {"content": "<|tool|>", "special": True}}
    edit_json(folder / "tokenizer_config.json", {"added_tokens_decoder": later})
    types = keys_of(folder)["tokenizer.ggml.token_type"]
    assert types[:4] == [*[TokenType.CONTROL] * 3, TokenType.NORMAL]
    assert types[TOKENS:] == [TokenType.USER_DEFINED, TokenType.CONTROL, *[TokenType.UNUSED] * 2]
    ids = gguf_tokens(converted(folder, "none"), ["<|im_start|> the<think><|tool|>\0"])
    assert ids == [[1, 266, TOKENS, TOKENS + 1, 3]]


@pytest.mark.parametrize(
    ("change", "ids"),
    [({}, [100]), (template(TEXT), [100]), (template(START, TEXT), [0, 100])],
)
def test_only_the_post_processor_adds_a_start_token(folder, change, ids):
    edit_json(folder / "tokenizer.json", change)
    edit_json(folder / "tokenizer_config.json", {"add_bos_token": True})
    assert gguf_tokens(converted(folder, "none"), ["a"]) == [ids]


def test_end_tokens_come_from_all_three_files(folder):
    edit_json(folder / "config.json", {"eos_token_id": 7})
    edit_json(folder / "generation_config.json", {"eos_token_id": [0, 9999]})
    keys = keys_of(folder)
    assert (keys["ingle.end_tokens"], keys["tokenizer.ggml.eos_token_id"]) == ("0,2,7", 2)


def test_the_older_file_of_special_tokens(folder):
    write_json(folder / "tokenizer_config.json", {})
    write_json(folder / "special_tokens_map.json", {"eos_token": {"content": "<|endoftext|>"}})
    assert keys_of(folder)["tokenizer.ggml.eos_token_id"] == 0


def test_a_model_without_an_end_token(folder):
    write_json(folder / "tokenizer_config.json", {})
    edit_json(folder / "config.json", {"eos_token_id": None})
    assert "names no end token" in refusal(folder)


def keys_under(folder, prefix):
    keys = keys_of(folder).items()
    return {key.removeprefix(prefix): value for key, value in keys if key.startswith(prefix)}


def test_sampling_defaults(folder):
    assert keys_under(folder, "general.sampling.") == {}
    given = {"temperature": 1, "top_k": 20, "top_p": 0.5, "min_p": 0.0, "repetition_penalty": 1.25}
    write_json(folder / "generation_config.json", given)
    stored = {"temp": 1, "top_k": 20, "top_p": 0.5, "min_p": 0, "penalty_repeat": 1.25}
    assert keys_under(folder, "general.sampling.") == stored


def test_suppressed_tokens_reach_llama_cpp(folder):
    write_json(folder / "generation_config.json", {"suppress_tokens": [7, 9, -1, 2**40]})
    with closing(Model(converted(folder, "none"), vocabulary_only=True)) as model:
        assert GgmlVocabulary(model).suppressed == (7, 9)


def test_each_source_of_templates_overrides_the_one_before(folder):
    def templates():
        return keys_under(folder, "tokenizer.chat_template")

    assert templates() == {"": CHATML}
    edit_json(folder / "tokenizer_config.json", {"chat_template": None})
    assert templates() == {}
    write_json(folder / "chat_template.json", {"chat_template": "processor's"})
    assert templates() == {"": "processor's"}
    named = [{"name": "default", "template": "plain"}, {"name": "tool_use", "template": "tools"}]
    edit_json(folder / "tokenizer_config.json", {"chat_template": named})
    assert templates() == {"": "plain", ".tool_use": "tools"}
    (folder / "chat_template.jinja").write_text("größer\n", encoding="utf-8")
    (folder / "additional_chat_templates").mkdir()
    (folder / "additional_chat_templates" / "rag.jinja").write_text("documents")
    assert templates() == {"": "größer\n", ".rag": "documents"}


ESCAPE = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (in_model(type="Unigram"), "a 'Unigram' tokenizer"),
        (in_model(dropout=0.1), "dropout"),
        (in_model(end_of_word_suffix="</w>"), "end_of_word_suffix"),
        (in_model(ignore_merges=True), "ignore_merges True"),
        (in_model(byte_fallback=True), "a SentencePiece tokenizer with the steps"),
        (in_model(merges=["a b c"]), "model.merges.0"),
        (in_model(vocab=[]), "model.vocab"),
        ({"normalizer": {"type": "Lowercase"}}, "Lowercase"),
        ({"pre_tokenizer": {"type": "Whitespace"}}, "Whitespace"),
        ({"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": True}}, "pre-tokenizer"),
        ({"pre_tokenizer": {"type": "Sequence", "pretokenizers": [7]}}, "has no type"),
        ({"post_processor": {"type": "RobertaProcessing"}}, "RobertaProcessing"),
        (template(START, START, TEXT), "post-processor"),
        (template({"SpecialToken": {"id": "<s>"}}, TEXT), "adds '<s>'"),
        (in_vocabulary("far", 9999), "more tokens than the model's"),
        (in_vocabulary("twin", 5), "two tokens have the id 5"),
        (in_vocabulary("a\0", TOKENS), r"the token 'a\x00'"),
        (in_vocabulary("\ud800", TOKENS), "malformed"),
        (with_added(added_token(TOKENS, "a")), "has 'a' twice"),
        (with_added(added_token(TOKENS, "<x>") | {"rstrip": True}), "the token '<x>'"),
    ],
)
def test_refusals(folder, change, words):
    edit_json(folder / "tokenizer.json", change)
    assert words in refusal(folder)


def test_byte_fallback_needs_every_byte(folder):
    edit_json(folder / "tokenizer.json", {"normalizer": ESCAPE, "pre_tokenizer": None})
    edit_json(folder / "tokenizer.json", in_model(byte_fallback=True))
    assert "lacks <0x00>" in refusal(folder)
