"""Token types, start and end tokens, templates and sampling defaults."""

from contextlib import closing

import pytest
from gguf import TokenType

from ingle.backends.ggml.convert import converted
from ingle.backends.ggml.model import GgmlModel
from ingle.backends.ggml.vocabulary import vocabulary_of
from tests.support.backends.conversion import edit_json, keys_of, refusal
from tests.support.backends.logits import gguf_tokens
from tests.support.backends.models import (
    CHATML,
    added_token,
    tiny_folder,
    tiny_vision_folder,
    write_json,
)

TOKENS = 271
TEXT = {"Sequence": {"id": "A", "type_id": 0}}
START = {"SpecialToken": {"id": "<|endoftext|>", "type_id": 0}}


@pytest.fixture
def folder(tmp_path):
    return tiny_folder(tmp_path / "model", vocab_size=TOKENS + 4)


def template(*pieces, start=0):
    named = {"<|endoftext|>": {"id": "<|endoftext|>", "ids": [start], "tokens": ["<|endoftext|>"]}}
    frames = {"single": pieces, "pair": pieces, "special_tokens": named}
    return {"post_processor": {"type": "TemplateProcessing", **frames}}


def vocabulary_in(folder):
    with closing(GgmlModel(converted(folder, "none"), vocabulary_only=True)) as model:
        return vocabulary_of(model)


def in_model(**fields):
    return lambda tokenizer: tokenizer["model"].update(fields)


def in_vocabulary(text, index):
    return lambda tokenizer: tokenizer["model"]["vocab"].update({text: index})


def with_added(*tokens):
    return lambda tokenizer: tokenizer["added_tokens"].extend(tokens)


def test_added_and_padding_tokens(folder):
    edit_json(folder / "tokenizer.json", with_added(added_token(TOKENS, "<think>", False)))
    later = {str(TOKENS + 1): {"content": "<|tool|>", "special": True}}
    edit_json(folder / "tokenizer_config.json", {"added_tokens_decoder": later})
    types = keys_of(folder)["tokenizer.ggml.token_type"]
    assert types[:4] == [*[TokenType.CONTROL] * 3, TokenType.NORMAL]
    assert types[TOKENS:] == [TokenType.USER_DEFINED, TokenType.CONTROL, *[TokenType.UNUSED] * 2]
    ids = gguf_tokens(converted(folder, "none"), ["<|im_start|> the<think><|tool|>\0"])
    assert ids == [[1, 266, TOKENS, TOKENS + 1, 3]]
    vocabulary = vocabulary_in(folder)
    assert vocabulary.control_tokens == {0, 1, 2, TOKENS + 1}
    assert [vocabulary.piece(TOKENS + n) for n in range(3)] == [b"<think>", b"<|tool|>", b""]


def test_no_text_gives_a_token_that_has_no_row(folder):
    further = (added_token(TOKENS + n, f"<{n}>", special=False) for n in range(5))
    edit_json(folder / "tokenizer.json", with_added(*further))
    tokens = vocabulary_in(folder).encode_stretch("<3><4>", first=True)
    assert tokens == [TOKENS + 3, *(3 + byte for byte in b"<4>")]


def test_settings_for_training_are_off(folder):
    cut = {"max_length": 2, "strategy": "LongestFirst", "stride": 0}
    edit_json(folder / "tokenizer.json", {"truncation": cut})
    edit_json(folder / "tokenizer.json", in_model(dropout=1.0))
    assert vocabulary_in(folder).encode(" the the the") == [266] * 3


@pytest.mark.parametrize(
    ("change", "ids"),
    [({}, [100]), (template(TEXT), [100]), (template(START, TEXT), [0, 100])],
)
def test_only_the_post_processor_adds_a_start_token(folder, change, ids):
    edit_json(folder / "tokenizer.json", change)
    edit_json(folder / "tokenizer_config.json", {"add_bos_token": True})
    assert gguf_tokens(converted(folder, "none"), ["a"]) == [ids]
    assert vocabulary_in(folder).adds_bos == (ids[0] == 0)


def test_end_tokens_come_from_all_three_files(folder):
    edit_json(folder / "config.json", {"eos_token_id": 7})
    edit_json(folder / "generation_config.json", {"eos_token_id": [0, 9999]})
    keys = keys_of(folder)
    assert (keys["ingle.end_tokens"], keys["tokenizer.ggml.eos_token_id"]) == ("0,2,7", 2)


@pytest.mark.parametrize(
    ("spellings", "ends"),
    [
        (["<end_of_turn>", "<|end|>", "</s>"], {TOKENS, TOKENS + 1}),
        (["<|end|>", "<|channel|>"], set()),
    ],
)
def test_the_usual_ends_of_a_turn_need_not_be_declared(folder, spellings, ends):
    further = (added_token(*entry) for entry in enumerate(spellings, TOKENS))
    edit_json(folder / "tokenizer.json", with_added(*further))
    assert vocabulary_in(folder).end_tokens == {0, 2} | ends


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


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (in_model(type="Unheard"), "malformed"),
        (in_model(merges=["a b c"]), "malformed (Merges"),
        ({"pre_tokenizer": {"type": "Sequence", "pretokenizers": [7]}}, "malformed"),
        (template(START, START, TEXT), "several tokens"),
        (template(START, TEXT, start=9999), "a token which the model lacks"),
        (template({"SpecialToken": {"id": "<s>", "type_id": 0}}, TEXT), "malformed"),
        (in_vocabulary("far", 9999), "more tokens than the model's"),
        (in_vocabulary("twin", 5), "two tokens have the same id"),
        (in_vocabulary("\ud800", TOKENS), "malformed"),
    ],
)
def test_refusals(folder, change, words):
    edit_json(folder / "tokenizer.json", change)
    assert words in refusal(folder)


def test_spellings_that_llama_cpp_would_abort_on(folder):
    edit_json(folder / "tokenizer.json", in_vocabulary("a\0", TOKENS))
    assert vocabulary_in(folder).piece(TOKENS) == b"a\0"


def test_images_need_a_vocabulary_that_llama_cpp_knows(tmp_path):
    folder = tiny_vision_folder(tmp_path / "model")
    edit_json(folder / "tokenizer.json", in_model(ignore_merges=True))
    assert "a vision model whose tokenizer" in refusal(folder)
