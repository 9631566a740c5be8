"""Tiny random models as the transformers library makes them, and what it computes with them."""

from contextlib import contextmanager

from ingle.settings import ModelOptions
from ingle.types import ModelSource
from tests.support.backends.memory_budget import Unbounded
from tests.support.backends.models import tiny_folder
from tests.support.backends.runner_contract import VOCABULARY, Subject

SIZES = {
    "vocab_size": VOCABULARY,
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 2048,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": 0,
}


def save_random(folder, config, kind=None):
    """With the tokenizer of `tiny_folder`, and weights so large that every mistake shows."""
    import torch
    from transformers import AutoModelForCausalLM

    torch.set_num_threads(1)
    torch.manual_seed(0)
    model = (kind or AutoModelForCausalLM).from_config(config).eval()
    with torch.no_grad():
        for weight in model.parameters():
            if weight.ndim > 1:
                weight.normal_(std=weight[0].numel() ** -0.5)
    model.save_pretrained(tiny_folder(folder))
    return model


def random_model(folder, model_type, **config):
    from transformers import AutoConfig

    return save_random(folder, AutoConfig.for_model(model_type, **SIZES | config))


def open_backend(folder, budget=None, **options):
    return _open(folder, ModelOptions(**{"threads": 1} | options), budget)


def _open(folder, options, budget=None):
    from ingle.backends.transformers.opening import open_model

    return open_model(ModelSource("tiny", folder), options, budget or Unbounded())


def plain_logits(model, tokens, **inputs):
    import torch

    with torch.inference_mode():
        return model(input_ids=torch.tensor([list(tokens)]), **inputs).logits[0].float().numpy()


def subject_of(folder, model):
    @contextmanager
    def opened(options):
        backend = _open(folder, options)
        yield backend
        backend.close()

    return Subject(opened, lambda tokens: plain_logits(model, tokens), tolerance=1e-3)
