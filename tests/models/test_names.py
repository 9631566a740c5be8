import pytest

from ingle.errors import SettingsError
from ingle.models.names import HubName, Names, hub_name
from ingle.settings import Settings


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("org/tiny-1.5B", HubName("org/tiny-1.5B")),
        ("hf.co/org/tiny:q8_0", HubName("org/tiny", "Q8_0")),
        ("org/tiny:UD-Q4_K_M@v2", HubName("org/tiny", "UD-Q4_K_M", "v2")),
        ("org/tiny@refs/pr/7", HubName("org/tiny", None, "refs/pr/7")),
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
