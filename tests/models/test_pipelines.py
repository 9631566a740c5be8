"""Which of a pipeline's many files are fetched."""

import json

from ingle.models import pipelines

SHARDS = [f"text_encoder/model-0000{n}-of-00002.safetensors" for n in (1, 2)]
FULL, HALF = (f"unet/diffusion_pytorch_model{kind}.safetensors" for kind in ("", ".fp16"))
PICKLED = "unet/diffusion_pytorch_model.fp16.bin"
FILES = [
    *("model_index.json", "whole.safetensors", "sample.png", *SHARDS, FULL, HALF, PICKLED),
    *("text_encoder/config.json", "text_encoder/model.safetensors.index.json"),
    *("text_encoder/pytorch_model.bin.index.json", "tokenizer/merges.txt", "unet/config.json"),
]


def test_each_component_gives_one_copy_and_its_descriptions():
    weights = pipelines.weights(FILES)
    assert weights == (*SHARDS, HALF)
    assert pipelines.descriptions(FILES, weights) == (
        "model_index.json",
        "text_encoder/config.json",
        "text_encoder/model.safetensors.index.json",
        "tokenizer/merges.txt",
        "unet/config.json",
    )


def test_a_copy_that_is_here_wins_unless_it_is_pickled():
    assert pipelines.weights(FILES, present=[FULL])[-1] == FULL
    assert pipelines.weights(FILES, present=[PICKLED])[-1] == HALF


def test_a_network_without_weights_is_noticed():
    assert pipelines.lacks_weights(FILES, SHARDS)
    assert not pipelines.lacks_weights(FILES, [*SHARDS, HALF])


def test_a_folder_that_the_index_does_not_name_is_left_out(tmp_path):
    index = {"unet": ["diffusers", "UNet2DConditionModel"], "safety_checker": [None, None]}
    (tmp_path / "model_index.json").write_text(json.dumps(index))
    files = ["model_index.json", HALF, "vae_1_0/config.json", "safety_checker/config.json"]
    assert pipelines.without_spares(files, tmp_path) == files[:2]
