"""Works out what a GGUF file will hold, from a folder's JSON files and tensor headers alone."""

from pathlib import Path

from ingle.backends.ggml.convert.network import read_network
from ingle.backends.ggml.convert.projector import plan_tower, split_tower
from ingle.backends.ggml.convert.tensors import Plan, plan_tensors
from ingle.backends.ggml.convert.tokenizer import text_keys
from ingle.backends.ggml.convert.weights import read_weights


def plan_model(folder: Path) -> Plan:
    network = read_network(folder)
    text, tower = split_tower(read_weights(folder))
    if tower:
        # A model converts with its sight or not at all.
        plan_tower(folder, tower, network.config.hidden_size)
    tensors = plan_tensors(network, text, folder)
    metadata = network.metadata | text_keys(folder, network.config)
    return Plan(network.architecture.name, metadata, tensors)


def plan_projector(folder: Path) -> Plan | None:
    width = read_network(folder).config.hidden_size
    _, tower = split_tower(read_weights(folder))
    return plan_tower(folder, tower, width) if tower else None
