"""A model with a vision tower converts with it, or not at all."""

from contextlib import closing

import gguf
import pytest

from ingle.backends.ggml.convert import converted, converted_projector
from ingle.backends.ggml.opening import open_model
from ingle.home import source_key
from ingle.settings import ModelOptions
from ingle.types import ModelSource
from ingle.worker.draft_models import DraftModels
from tests.support.backends.conversion import edit_json, refusal, stored_files, weights_of
from tests.support.backends.memory_budget import Unbounded
from tests.support.backends.models import tiny_folder, tiny_vision_folder, write_safetensors


@pytest.fixture
def folder(tmp_path):
    return tiny_vision_folder(tmp_path / "model")


def test_a_text_model_has_no_projector(tmp_path):
    assert converted_projector(tiny_folder(tmp_path / "model"), "8bit") is None


def test_nor_has_a_gemma_whose_tower_was_taken_out(tmp_path):
    folder = tiny_vision_folder(tmp_path / "model", "gemma3")
    text = tiny_folder(tmp_path / "text", "gemma3", vocab_size=281, tie_word_embeddings=True)
    write_safetensors(folder / "model.safetensors", weights_of(text))
    assert converted_projector(folder, "8bit") is None
    assert [converted(folder, "8bit")] == stored_files()


def test_the_projector_is_replaced_by_itself_and_goes_with_its_model(folder):
    model, old = converted(folder, "4bit"), converted_projector(folder, "4bit")
    edit_json(folder / "preprocessor_config.json", {"image_std": [1, 1, 1]})
    assert converted(folder, "4bit") == model
    new = converted_projector(folder, "4bit")
    assert new != old
    assert stored_files() == sorted([model, new])
    assert f"-{source_key(folder)}." in new.name


def test_a_tower_keeps_eight_bits(folder):
    path = converted_projector(folder, "4bit")
    assert path == converted_projector(folder, "8bit")
    assert {tensor.tensor_type.name for tensor in gguf.GGUFReader(path).tensors} == {"Q8_0", "F32"}


@pytest.mark.parametrize("as_gguf", [False, True])
def test_a_draft_model_is_loaded_without_its_projector(folder, as_gguf):
    source, drafts = ModelSource("seer", folder), []
    if as_gguf:
        source = ModelSource("seer", converted(folder, "8bit"), converted_projector(folder, "8bit"))

    def opener(*arguments):
        drafts.append(open_model(*arguments))
        return drafts[-1]

    options = ModelOptions(context=256, threads=1)
    with closing(open_model(source, options, Unbounded())) as target:
        DraftModels(target, options, opener, Unbounded(), {}).ensure(source)
        with closing(drafts[0]) as draft:
            assert target.vision and not draft.vision


def in_tower(**keys):
    return lambda config: config["vision_config"].update(keys)


@pytest.mark.parametrize(
    ("file", "change", "words"),
    [
        ("config.json", in_tower(hidden_act="relu"), "vision tower whose hidden_act is 'relu'"),
        ("config.json", in_tower(num_hidden_layers=3), "lacks the tensor 'encoder.layers.2."),
        ("config.json", in_tower(num_attention_heads=5), "do not fit together"),
        ("config.json", in_tower(intermediate_size=32), "intermediate_size is its hidden_size"),
        ("config.json", {"scale_factor": 3}, "do not divide"),
        ("config.json", {"model_type": "llava"}, "the architecture 'llava'"),
        ("preprocessor_config.json", {"do_normalize": False}, "do_normalize is False"),
        ("preprocessor_config.json", {"max_image_size": {"longest_edge": 16}}, "tiles"),
        ("preprocessor_config.json", {"image_mean": [0.5]}, "image_mean"),
    ],
)
def test_a_tower_that_is_refused_takes_the_text_model_with_it(folder, file, change, words):
    edit_json(folder / file, change)
    assert words in refusal(folder)
