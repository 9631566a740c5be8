from pathlib import Path

import pytest

from ingle.errors import SettingsError
from ingle.models.catalogue import catalogue
from ingle.models.names import HubName, Names, hub_name
from ingle.settings import Settings


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("org/tiny-1.5B", HubName("org/tiny-1.5B")),
        ("hf.co/org/tiny:q8_0", HubName("org/tiny", "Q8_0")),
        ("org/tiny:UD-Q4_K_M@v2", HubName("org/tiny", "UD-Q4_K_M", "v2")),
        ("org/tiny@refs/pr/7", HubName("org/tiny", None, "refs/pr/7")),
        ("org/tiny:latest", HubName("org/tiny")),
        ("hf.co/org/tiny:Q8_0:latest", HubName("org/tiny", "Q8_0")),
        ("Llama-3.2-1B:latest", HubName("unsloth/Llama-3.2-1B-Instruct-GGUF", "Q4_K_M")),
        ("llama-3.2-1b:q8_0@v2", HubName("unsloth/Llama-3.2-1B-Instruct-GGUF", "Q8_0", "v2")),
        ("gemma-4-e2b", HubName("litert-community/gemma-4-E2B-it-litert-lm")),
        ("https://huggingface.co/org/tiny", HubName("org/tiny")),
        ("http://www.hf.co/org/tiny/?library=x#usage", HubName("org/tiny")),
        ("https://huggingface.co/org/tiny.git", HubName("org/tiny")),
        ("https://hf.co/org/tiny:q8_0@refs/pr/7", HubName("org/tiny", "Q8_0", "refs/pr/7")),
        ("https://hf.co/org/tiny/tree/refs%2Fpr%2F7", HubName("org/tiny", None, "refs/pr/7")),
        ("https://hf.co/org/tiny/tree/v2/UD-Q4_K_XL", HubName("org/tiny", "UD-Q4_K_XL", "v2")),
        ("https://hf.co/org/tiny/blob/main/model.fp16.safetensors", HubName("org/tiny")),
        ("hf.co/org/tiny/resolve/main/a%20b/t.gguf?download=true", HubName("org/tiny", "A_B_T")),
        ("https://hf.co/org/tiny?show_file_info=t-Q8_0.gguf", HubName("org/tiny", "T-Q8_0")),
        ("autoglm-phone-9b", HubName("zai-org/AutoGLM-Phone-9B")),
    ],
)
def test_hub_names(name, parts):
    assert hub_name(name) == parts
    assert hub_name(str(parts)) == parts


@pytest.mark.parametrize(
    "name",
    ["tiny", "/a/b", "./a", "../a", "~/a", "a/b/c", "a/b.gguf", "a/b@x/../../y", "a/b:", "a/b\n"],
)
def test_paths_are_not_hub_names(name):
    assert hub_name(name) is None


@pytest.mark.parametrize(
    "url", ["https://example.com/a/b", "https://hf.co/datasets/a/b", "hf.co/a/b/tree/..%2F..%2Fx"]
)
def test_other_addresses_are_not_hub_names(url):
    assert hub_name(url) is None


@pytest.mark.parametrize("alias", ["fast", "=a/b", "fast="])
def test_a_malformed_alias_is_refused(alias):
    with pytest.raises(SettingsError, match="PATTERN=MODEL"):
        Names(Settings(alias=(alias,)))


def test_only_default_alias_and_draft_models_are_required():
    sections = {"a/other": {"draft_model": "a/other-draft"}}
    settings = Settings(
        model="hf.co/a/main", alias=("x=a/x", "y=a/main"), draft_model="a/draft", models=sections
    )
    assert Names(settings).required == ["a/main", "a/x", "a/draft", "a/other-draft"]


def test_options_follow_a_model_under_any_spelling():
    names = Names(Settings(context=64, models={"hf.co/a/b:q8_0": {"context": 32}}))
    assert names.options("a/b:Q8_0").context == 32
    assert names.options("a/c").context == 64


def test_the_shared_draft_model_is_for_the_default_model_alone():
    sections = {"a/own": {"draft_model": "a/own-draft"}}
    names = Names(Settings(model="a/main", draft_model="a/draft", models=sections))
    drafts = [names.options(name).draft_model for name in ("a/main", "a/own", "a/other")]
    assert drafts == ["a/draft", "a/own-draft", None]


def test_the_shared_adapters_are_for_the_default_model_alone():
    sections = {"a/own": {"adapter_path": "own"}}
    names = Names(Settings(model="a/main", adapter_path="p", adapter=("x=q",), models=sections))
    options = map(names.options, ("a/main", "a/own", "a/other"))
    adapters = [(one.adapter_path, one.adapter) for one in options]
    assert adapters == [("p", ("x=q",)), ("own", ()), (None, ())]


def test_options_under_a_catalogue_name_are_those_of_its_repo():
    names = Names(Settings(models={"gemma-4-e2b": {"context": 32}}))
    assert names.options("litert-community/gemma-4-E2B-it-litert-lm").context == 32


def test_a_catalogue_name_finds_a_default_model_that_is_a_copy_of_it():
    names = Names(Settings(model="/data/gemma-4-E2B-it.litertlm"))
    assert names.substitute("gemma-4-e2b") == names.default
    assert names.substitute("gemma-4-e4b") is None


def test_each_catalogue_entry_is_a_hub_name_and_is_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs/models.md").read_text()
    for name, entry in catalogue().items():
        assert str(hub_name(name)) == entry.model
        assert f"| `{name}` | `{entry.model}` | {entry.size / 1e9:g} | {entry.use} |" in manual
