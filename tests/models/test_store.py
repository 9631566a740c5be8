import json

import pytest

from ingle.errors import LoadError
from ingle.models.names import HubName
from ingle.models.store import cached_models, find_cached, find_configured
from tests.support.hub import put_in_cache

SHARDS = ["model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"]
SHARDED = {
    "config.json": json.dumps({"architectures": ["LlamaForCausalLM"]}),
    "tokenizer.json": "{}",
    "model.safetensors.index.json": json.dumps({"weight_map": dict(enumerate(SHARDS))}),
} | dict.fromkeys(SHARDS, "")
PARTS = ["t-Q4_K_M-00001-of-00002.gguf", "t-Q4_K_M-00002-of-00002.gguf"]


def folder_with(folder, names):
    for name in names:
        (folder / name).touch()
    return folder


def test_local_files_and_folders(tmp_path):
    folder = folder_with(tmp_path, PARTS)
    for name in (folder, folder / PARTS[0], folder / PARTS[1]):
        assert find_configured(str(name)).path == folder / PARTS[0]
    assert find_configured(str(folder_with(folder, SHARDED))).path == folder


def test_a_path_that_looks_like_a_repo_is_a_path(tmp_path, monkeypatch):
    (tmp_path / "my/tiny").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    folder = folder_with(tmp_path / "my/tiny", SHARDED)
    assert find_configured("my/tiny").path == folder
    assert find_configured("my/other") is None


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("absent.gguf", "no file or folder"),
        (PARTS[0], "00002-of-00002.gguf is missing"),
        ("model.safetensors", "Give its folder"),
        ("x" * 300, "Cannot read"),
    ],
)
def test_unusable_paths(tmp_path, name, message):
    folder_with(tmp_path, [PARTS[0], "model.safetensors"])
    with pytest.raises(LoadError, match=message):
        find_configured(str(tmp_path / name))


@pytest.mark.parametrize("listed", [True, False])
@pytest.mark.parametrize(
    ("files", "lost"),
    [(SHARDED, name) for name in SHARDED] + [(dict.fromkeys(PARTS, ""), name) for name in PARTS],
)
def test_a_model_that_lacks_any_file_is_not_held(cache, files, lost, listed):
    snapshot = put_in_cache(cache, "a/b", files, listing=listed and files)
    assert find_cached(HubName("a/b"))
    (snapshot / lost).unlink()
    assert find_cached(HubName("a/b")) is None
    assert cached_models() == []


def test_a_template_that_has_not_arrived_counts(cache):
    put_in_cache(cache, "a/b", SHARDED, listing=[*SHARDED, "chat_template.jinja"])
    assert find_cached(HubName("a/b")) is None


@pytest.mark.parametrize("listing", [None, ["t-Q8_0.gguf", "t-Q4_K_M.gguf"]])
def test_another_quantisation_does_not_stand_in_for_the_usual_one(cache, listing):
    put_in_cache(cache, "a/b", {"t-Q8_0.gguf": ""}, listing=listing)
    assert find_cached(HubName("a/b")) is None
    assert find_cached(HubName("a/b", "Q8_0"))


def test_a_newer_commit_does_not_hide_what_is_held(cache):
    old = put_in_cache(cache, "a/b", {"t-Q8_0.gguf": "", "t-F16.gguf": ""}, commit="0" * 40)
    new = put_in_cache(cache, "a/b", {"t-F16.gguf": ""}, commit="1" * 40)
    assert find_cached(HubName("a/b", "Q8_0")).path.parent == old
    assert find_cached(HubName("a/b", "F16")).path.parent == new
    assert find_cached(HubName("a/b", "F16", "0" * 40)).path.parent == old


def test_the_listing_has_language_models_only(cache):
    assert cached_models() == []
    put_in_cache(cache, "a/chat", SHARDED)
    put_in_cache(cache, "a/bert", SHARDED | {"config.json": '{"architectures": ["BertModel"]}'})
    put_in_cache(cache, "a/damaged", SHARDED | {"config.json": "["})
    put_in_cache(cache, "a/gguf", dict.fromkeys([*PARTS, "t-F16.gguf", "mmproj-F32.gguf"], ""))
    assert [model.name for model in cached_models()] == ["a/chat", "a/gguf:F16", "a/gguf:Q4_K_M"]
