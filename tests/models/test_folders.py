import json

import pytest

from ingle.errors import InvalidRequest, LoadError, ModelNotFound, SettingsError
from ingle.models.library import Library
from ingle.models.names import Names
from ingle.settings import Settings
from tests.support.models.stores import contents, put_in_folder

pytestmark = pytest.mark.anyio

PARTS = ["t-Q4_K_M-00001-of-00002.gguf", "t-Q4_K_M-00002-of-00002.gguf"]
CONFIG = json.dumps({"architectures": ["LlamaForCausalLM"]})
INDEX = json.dumps({"weight_map": {"a": "model-1.safetensors", "b": "model-2.safetensors"}})
FOLDER = {"config.json": CONFIG, "model.safetensors": ""}
STUDIO = [
    "acme/Otter-GGUF/Otter-Q4_K_M.gguf",
    "acme/Otter-GGUF/Otter-Q8_0.gguf",
    "acme/Otter-GGUF/._Otter-F16.gguf",
    "acme/Otter-GGUF/downloading_Otter-Q6_K.gguf.part",
    "acme/Otter-GGUF/mmproj-model-f16.gguf",
    *(f"acme/Heron-GGUF/Q4_K_M/{part}" for part in PARTS),
    "acme/Heron-GGUF/mmproj-F16.gguf",
    f"acme/Half-GGUF/{PARTS[0]}",
    "acme/Wren-MLX/model.safetensors",
    "acme/Half-MLX/model-1.safetensors",
    "loose model é.gguf",
    "phone.litertlm",
]


def library(**settings):
    return Library(Names(Settings(**settings)), lambda path: False)


async def at(path):
    return await library(model=str(path)).resolve("default_model", "model")


@pytest.fixture
def studio(tmp_path):
    texts = {
        "acme/Wren-MLX/config.json": CONFIG,
        "acme/Half-MLX/config.json": CONFIG,
        "acme/Half-MLX/model.safetensors.index.json": INDEX,
    }
    return put_in_folder(tmp_path / "studio", dict.fromkeys(STUDIO, "") | texts)


async def test_local_files_and_folders(tmp_path):
    folder = put_in_folder(tmp_path, [*PARTS, "mmproj-F16.gguf"])
    for name in (folder, folder / PARTS[0], folder / PARTS[1]):
        source = await at(name)
        assert (source.path, source.projector) == (folder / PARTS[0], folder / "mmproj-F16.gguf")
    assert (await at(put_in_folder(folder, FOLDER))).path == folder


async def test_a_path_that_looks_like_a_repo_is_a_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = put_in_folder(tmp_path / "my/tiny", FOLDER)
    assert (await at("my/tiny")).path == folder
    with pytest.raises(LoadError, match="ingle pull my/other"):
        await at("my/other")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("absent.gguf", "no file or folder"),
        ("smollm2-13m", "Did you mean smollm2-135m"),
        (PARTS[0], "00002-of-00002.gguf is missing"),
        ("model.safetensors", "Give its folder"),
        ("x" * 300, "Cannot read"),
    ],
)
async def test_unusable_paths(tmp_path, name, message):
    put_in_folder(tmp_path, [PARTS[0], "model.safetensors"])
    with pytest.raises(LoadError, match=message):
        await at(tmp_path / name)


async def test_whole_models_of_a_models_dir_are_listed_and_answer_to_those_names(studio):
    models = library(models_dir=(str(studio),))
    held = {source.name: source for source in await models.held()}
    assert {name: source.projector is not None for name, source in held.items()} == {
        "loose model é": False,
        "phone": False,
        "acme/Heron-GGUF:Q4_K_M": True,
        "acme/Otter-GGUF:Q4_K_M": True,
        "acme/Otter-GGUF:Q8_0": True,
        "acme/Wren-MLX": False,
    }
    assert [await models.resolve(name, "model") for name in held] == list(held.values())
    assert (await models.resolve("hf.co/ACME/otter-gguf:latest", "model")).name.endswith("Q4_K_M")
    for name in ("acme/Half-MLX", "../studio/phone", str(studio / "phone.litertlm")):
        with pytest.raises(ModelNotFound):
            await models.resolve(name, "model")


async def test_a_model_held_there_is_neither_downloaded_nor_deleted(studio, hub):
    before = contents(studio)
    models = library(models_dir=(str(studio),), model="acme/Otter-GGUF")
    await models.download_required()
    await (await models.pull("acme/Otter-GGUF:Q8_0")).wait()
    for name in ("acme/Otter-GGUF", "acme/Wren-MLX", "phone"):
        with pytest.raises(InvalidRequest, match="deletes nothing elsewhere"):
            await models.delete(name)
    assert not hub.requests
    assert contents(studio) == before


async def test_a_damaged_config_does_not_hide_a_model(tmp_path):
    put_in_folder(tmp_path / "own/edited", FOLDER | {"config.json": CONFIG + ","})
    [source] = await library(models_dir=(str(tmp_path / "own"),)).held()
    assert source.name == "edited"


def test_a_models_dir_must_exist(tmp_path):
    with pytest.raises(SettingsError, match=r"--models-dir cannot read .* No such file"):
        library(models_dir=(str(tmp_path / "absent"),))
