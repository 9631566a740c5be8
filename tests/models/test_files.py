import pytest

from ingle.errors import LoadError
from ingle.models.files import model_files

QUANTISED = [
    "config.json",
    "mmproj-F16.gguf",
    "Tiny-F16.gguf",
    "Tiny-BF16.gguf",
    "Tiny-Q4_K_M.gguf",
    "Tiny-UD-Q4_K_M.gguf",
    "Tiny-IQ4_XS.gguf",
    "tiny.q2_k.gguf",
    "Tiny-Q2_K_L.gguf",
    "Q8_0/Tiny-Q8_0-00002-of-00002.gguf",
    "Q8_0/Tiny-Q8_0-00001-of-00002.gguf",
]


@pytest.mark.parametrize(
    ("tag", "chosen"),
    [
        (None, ["Tiny-Q4_K_M.gguf"]),
        ("UD-Q4_K_M", ["Tiny-UD-Q4_K_M.gguf"]),
        ("F16", ["Tiny-F16.gguf"]),
        ("IQ4_XS", ["Tiny-IQ4_XS.gguf"]),
        ("Q2_K", ["tiny.q2_k.gguf"]),
        ("Q8_0", ["Q8_0/Tiny-Q8_0-00001-of-00002.gguf", "Q8_0/Tiny-Q8_0-00002-of-00002.gguf"]),
    ],
)
def test_a_tag_picks_one_quantisation(tag, chosen):
    assert model_files("a/b", QUANTISED, tag) == chosen


def test_a_lone_gguf_needs_no_tag():
    assert model_files("a/b", ["README.md", "tiny-Q8_0.gguf"], None) == ["tiny-Q8_0.gguf"]


@pytest.mark.parametrize(
    ("files", "tag", "message"),
    [
        (["t-Q8_0.gguf", "t-F16.gguf"], None, "no Q4_K_M file. Name one of F16, Q8_0"),
        (["t-Q8_0.gguf"], "Q4_0", "no Q4_0 file"),
        (["config.json", "model.safetensors"], "Q4_0", "--quantize"),
        (["config.json", "pytorch_model.bin"], None, "only pickled weights"),
        (["config.json", "training_args.bin"], None, "neither GGUF files nor safetensors"),
        (["config.json", "onnx/model.safetensors"], None, "neither"),
    ],
)
def test_no_usable_weights(files, tag, message):
    with pytest.raises(LoadError, match=message):
        model_files("a/b", files, tag)
