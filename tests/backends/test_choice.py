"""Which backend a model goes to, and what is said when none will do."""

import pytest

from ingle.backends import choice
from ingle.backends.contract import InsufficientMemory
from ingle.errors import LoadError, Unconvertible
from ingle.settings import ModelOptions
from ingle.types import Memory, ModelSource
from tests.support.backends.memory_budget import Unbounded
from tests.support.backends.models import tiny_folder, write_json


@pytest.fixture
def installed(monkeypatch):
    modules = {"torch", "transformers", "accelerate", "mlx", "mlx_lm", "litert_lm"}
    modules.add("sentence_transformers")
    monkeypatch.setattr(choice, "find_spec", modules.__contains__)
    return modules


@pytest.fixture
def failures(monkeypatch):
    """A backend answers with its name, unless it has an error here."""
    errors = {}

    def opener(name):
        if name in errors:
            raise errors[name]
        return lambda *_: name

    monkeypatch.setattr(choice, "opener", opener)
    return errors


@pytest.fixture
def models(tmp_path, installed, failures):
    (tmp_path / "blob").write_bytes(b"GGUF" + bytes(20))
    (tmp_path / "phone.litertlm").write_bytes(b"LITERTLM" + bytes(20))
    tiny_folder(tmp_path / "plain")
    tiny_folder(tmp_path / "mlx 4-bit", quantization={"bits": 4, "group_size": 64})
    weights = tiny_folder(tmp_path / "mlx") / "model.safetensors"
    weights.write_bytes(weights.read_bytes().replace(b'"format": "pt"', b'"format":"mlx"'))
    pickled = tiny_folder(tmp_path / "pickled")
    (pickled / "model.safetensors").rename(pickled / "pytorch_model.bin")
    write_json(tiny_folder(tmp_path / "embedder") / "modules.json", [])
    classifier = {"architectures": ["DebertaV2ForSequenceClassification"]}
    tiny_folder(tmp_path / "reranker", id2label={"0": "relevant"}, **classifier)

    def chosen(name, **options):
        source = ModelSource(name, tmp_path / name)
        try:
            return choice.open_model(source, ModelOptions(**options), Unbounded())
        except LoadError as error:
            return error.message

    return chosen


@pytest.mark.parametrize(
    ("name", "options", "backend"),
    [
        ("blob", {}, "ggml"),
        ("phone.litertlm", {}, "litert"),
        ("plain", {}, "ggml"),
        ("plain", {"backend": "transformers", "quantize": "4bit"}, "transformers"),
        ("plain", {"backend": "mlx"}, "mlx"),
        ("pickled", {}, "transformers"),
        ("mlx 4-bit", {}, "mlx"),
        ("mlx", {}, "mlx"),
        ("mlx", {"kv_type": "q8_0"}, "ggml"),
    ],
)
def test_the_files_or_the_flag_decide(models, name, options, backend):
    assert models(name, **options) == backend


def test_what_does_not_convert_goes_to_transformers_with_the_reason(models, failures, caplog):
    failures["ggml"] = Unconvertible("No such architecture.")
    with caplog.at_level("INFO"):
        assert models("plain") == "transformers"
    assert "No such architecture." in caplog.text
    assert models("plain", backend="ggml") == "No such architecture."
    assert models("embedder") == models("reranker") == "sentence_transformers"
    failures["transformers"] = LoadError("Nor here.")
    assert models("plain") == "No such architecture. Nor here."


def test_a_second_backends_lack_of_room_stays_one(models, failures, tmp_path):
    failures["ggml"] = Unconvertible("No such architecture.")
    failures["transformers"] = InsufficientMemory("Too large.", Memory(), "Quantise it.")
    with pytest.raises(
        InsufficientMemory, match=r"^No such architecture. Too large. Quantise it.$"
    ):
        choice.open_model(ModelSource("plain", tmp_path / "plain"), ModelOptions(), Unbounded())


def test_a_damaged_model_goes_nowhere_else(models, failures):
    failures["ggml"] = LoadError("Cut off.")
    assert models("plain") == "Cut off."
    assert "Cannot read" in models("absent")


def test_a_missing_extra_names_its_command(models, installed, failures):
    installed.clear()
    assert models("mlx") == "ggml"
    failures["ggml"] = Unconvertible("No such architecture.")
    extras = {"plain": "transformers", "mlx": "mlx", "phone.litertlm": "litert"}
    for name, extra in (extras | {"embedder": "embeddings", "reranker": "embeddings"}).items():
        assert f"pip install '.[{extra}]'" in models(name)


@pytest.mark.parametrize(
    "config",
    [
        {"model_type": "whisper", "is_encoder_decoder": True},
        {"model_type": "clip", "architectures": ["CLIPModel"]},
        {"model_type": "vit", "architectures": ["ViTForImageClassification"]},
    ],
)
def test_no_extra_is_named_for_a_model_that_it_would_refuse(
    models, installed, failures, tmp_path, config
):
    installed.clear()
    failures["ggml"] = Unconvertible("No such architecture.")
    write_json(tmp_path / "plain" / "config.json", config)
    assert models("plain").startswith(f"plain is a {config['model_type']} model, which no backend")


@pytest.mark.parametrize(
    ("backend", "options", "flag"),
    [
        ("transformers", {"kv_type": "q8_0"}, "--kv-type"),
        ("transformers", {"cpu_moe": True}, "--cpu-moe"),
        ("transformers", {"deterministic": True}, "--deterministic"),
        ("transformers", {"quantize": "Q5_K"}, "--quantize Q5_K"),
        ("mlx", {"kv_type": "q8_0"}, "--kv-type"),
    ],
)
def test_an_option_that_cannot_be_honoured_is_named(models, backend, options, flag):
    assert f"The {backend} backend cannot honour {flag}" in models(
        "plain", backend=backend, **options
    )


@pytest.mark.parametrize(
    ("name", "backend"),
    [
        ("blob", "transformers"),
        ("plain", "litert"),
        ("plain", "diffusers"),
        ("phone.litertlm", "ggml"),
        ("mlx 4-bit", "ggml"),
    ],
)
def test_a_backend_is_not_given_files_that_it_cannot_read(models, name, backend):
    assert f"The {backend} backend cannot read" in models(name, backend=backend)
