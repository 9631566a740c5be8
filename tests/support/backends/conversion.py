"""Ways to spoil a model's folder, and to see what the converter made of it."""

import json

import gguf
import pytest

from ingle.backends.ggml.convert import converted
from ingle.errors import LoadError, Unconvertible
from ingle.home import state_path
from tests.support.backends.models import tiny_weights, write_json, write_safetensors


def edit_json(file, change):
    """`change` is a function that alters the file's value, or keys to set in it."""
    value = json.loads(file.read_text()) if file.exists() else {}
    change(value) if callable(change) else value.update(change)
    write_json(file, value)


def weights_of(folder):
    return tiny_weights(json.loads((folder / "config.json").read_text()))


def edit_weights(folder, change):
    weights = weights_of(folder)
    change(weights)
    write_safetensors(folder / "model.safetensors", weights)


def keys_of(folder):
    fields = gguf.GGUFReader(converted(folder, "none")).fields
    return {name: field.contents() for name, field in fields.items()}


def stored_files():
    return sorted(file for file in state_path("converted").glob("*") if file.name != "lock")


def refusal(folder, quantize="8bit"):
    """The message of a conversion that must fail in one line and leave nothing behind."""
    with pytest.raises(LoadError) as failure:
        converted(folder, quantize)
    assert "\n" not in failure.value.message
    assert stored_files() == []
    # Another backend is tried after Unconvertible, which would only hide damage.
    sound = failure.value.message.startswith(("Ingle cannot convert", "This model is already"))
    assert isinstance(failure.value, Unconvertible) == sound
    return failure.value.message
