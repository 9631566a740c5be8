"""Embedders and rerankers that do not convert, run by the sentence-transformers library."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import sentence_transformers
import torch
import transformers
from numpy.typing import NDArray

from ingle.backends.contract import EmbeddingBackend, MemoryBudget
from ingle.backends.huggingface.failures import loaded_by
from ingle.backends.huggingface.folder import state_key
from ingle.backends.huggingface.tokenizer import parsed
from ingle.backends.huggingface.vocabulary import LibraryVocabulary
from ingle.backends.transformers import loading
from ingle.chat.passages import Passage, Passages
from ingle.errors import LoadError
from ingle.fileformats.model_folder import is_reranker, read_json
from ingle.fileformats.sentence_modules import default_prompt, longest_input, read_modules
from ingle.settings import ModelOptions
from ingle.types import Embed, ModelSource, Placement, Rerank

_DEFAULT_LONGEST, _UNSTATED_POSITIONS = 8192, 512
_ACTIVATIONS = 24  # as many vectors of the model's width, for each token of a step
_DENSE_KINDS = ("SentenceTransformer", "CrossEncoder")
_QUERY, _DOCUMENT = "Which birds wade?", "Grey herons do."


class LibraryEmbedder:
    """`sample` is what the library makes of a text, or of a pair if the model `ranks`."""

    def __init__(
        self, model: Any, sample: dict[str, Any], longest: int, options: ModelOptions
    ) -> None:
        self._model, self._sample, self.longest = model, sample, longest
        self.ranks = isinstance(model, sentence_transformers.CrossEncoder)
        self.step_tokens, self.step_passages = options.step_tokens, options.decode_concurrency
        self.width: int = self._rows([Passage(tuple(sample["input_ids"][0].tolist()))]).shape[1]

    def forward(
        self, passages: Sequence[Passage], pause: Callable[[], None]
    ) -> NDArray[np.float32]:
        rows = np.empty((len(passages), self.width), np.float32)
        for number, batch in enumerate(self._batches(passages)):
            if number:
                pause()
            rows[batch] = self._rows([passages[index] for index in batch])
        return rows

    def _batches(self, passages: Sequence[Passage]) -> Iterator[list[int]]:
        """A batch is padded to its longest passage, and must fit a step even so."""
        waiting = sorted(range(len(passages)), key=lambda index: -len(passages[index].tokens))
        while waiting:
            count = max(self.step_tokens // len(passages[waiting[0]].tokens), 1)
            yield waiting[:count]
            del waiting[:count]

    @torch.inference_mode()
    def _rows(self, passages: Sequence[Passage]) -> NDArray[np.float32]:
        shape = len(passages), max(len(passage.tokens) for passage in passages)
        tokens = torch.full(shape, self._model.tokenizer.pad_token_id or 0)
        mask, types = torch.zeros_like(tokens), torch.zeros_like(tokens)
        for row, passage in enumerate(passages):
            length = len(passage.tokens)
            tokens[row, :length], mask[row, :length] = torch.tensor(passage.tokens), 1
            types[row, length - passage.document_tokens : length] = 1
        inputs = {"input_ids": tokens, "attention_mask": mask}
        if (sampled := self._sample.get("token_type_ids")) is not None:
            inputs["token_type_ids"] = types * sampled.max()  # RoBERTa has only one type
        device = self._model.device
        outputs = self._model(self._sample | {key: one.to(device) for key, one in inputs.items()})
        if self.ranks:
            values = outputs["scores"].float().reshape(len(passages), 1).sigmoid()
        else:
            values = outputs["sentence_embedding"].float()
        return np.asarray(values.cpu().numpy())


def open_model(
    source: ModelSource, options: ModelOptions, budget: MemoryBudget
) -> EmbeddingBackend:
    loading.set_up_libraries(options)
    with loaded_by("sentence-transformers", source):
        return _open(source.path, options, budget)


def _open(folder: Path, options: ModelOptions, budget: MemoryBudget) -> EmbeddingBackend:
    device, network = loading.choose_device(options.gpu_layers), _network_folder(folder, options)
    config = loading.trusted_config(network, trust_remote_code=options.trust_remote_code)
    config = config.get_text_config()
    positions = getattr(config, "max_position_embeddings", None) or _UNSTATED_POSITIONS
    longest = min(longest_input(network, positions), options.context or _DEFAULT_LONGEST)
    needed = _memory(network, config, max(longest, options.step_tokens), device)
    device.claim(budget, needed, needed)

    model = _load(folder, network, device, options)
    # RoBERTa and MPNet count their positions from after the id of the padding token.
    embeddings = getattr(model.transformers_model, "embeddings", None)
    padding = getattr(getattr(embeddings, "position_embeddings", None), "padding_idx", None)
    longest = longest if padding is None else min(longest, positions - padding - 1)

    tokenizer = parsed(model.tokenizer.backend_tokenizer.to_str(), network)
    vocabulary = LibraryVocabulary(tokenizer, tokenizer.get_vocab_size())
    framing = replace(vocabulary.framing(), text_prefix=default_prompt(folder) or "")
    sample = _sample(model, Passages(vocabulary, framing, _DEFAULT_LONGEST), framing.text_prefix)
    embedder = LibraryEmbedder(model, sample, longest, options)

    layers, on_gpu = getattr(config, "num_hidden_layers", 0), device.name != "cpu"
    placement = Placement("sentence_transformers", device.memory(needed), layers, layers * on_gpu)
    versions = torch.__version__, transformers.__version__, sentence_transformers.__version__
    key = state_key(network, versions, device.name)
    return EmbeddingBackend(embedder, vocabulary, framing, key, placement, lambda: None)


def _network_folder(folder: Path, options: ModelOptions) -> Path:
    """That of the first module. Refuses what is no dense encoder of text, or is not trusted."""
    modules = read_modules(folder) or [("Transformer", "")]
    first, place = modules[0]
    settings = read_json(folder / "config_sentence_transformers.json", optional=True)
    kind = settings.get("model_type", _DENSE_KINDS[0])
    if kind not in _DENSE_KINDS or (first != "Transformer" and "." not in first):
        raise LoadError(
            f"{folder} is a {first if kind in _DENSE_KINDS else kind} model. Choose one that has "
            "a transformer, and gives one vector for a text or one score for a pair."
        )
    if Path(place).name != place or place == "..":
        raise LoadError(f"{folder} has its first module elsewhere, in {place!r}.")
    config = read_json(folder / place / "config.json")
    # The library would give any other cross-encoder a pooling, and call it an embedder.
    if kind == "CrossEncoder" and not is_reranker(config):
        raise LoadError(f"{folder} is no classifier with one label. Choose another reranker.")
    # Unlike a chat model's, an encoder's own code often changes what a known architecture computes.
    own_code = "auto_map" in config
    if not options.trust_remote_code and (own_code or any("." in name for name, _ in modules)):
        raise loading.untrusted(folder, "its own Python code")
    return folder / place


def _memory(network: Path, config: Any, tokens: int, device: loading.Device) -> int:
    weights = sum(file.stat().st_size for file in loading.stored_weights(network))
    if device.name == "cpu" and config.dtype in (torch.float16, torch.bfloat16):
        weights *= 2
    heads: int = getattr(config, "num_attention_heads", 1)
    width: int = config.hidden_size
    # Attention that has a bias, as MPNet's does, holds that and the scores of every head.
    return weights + 4 * tokens * (_ACTIVATIONS * width + 2 * heads * min(tokens, 1024) + tokens)


def _load(folder: Path, network: Path, device: loading.Device, options: ModelOptions) -> Any:
    ranks = is_reranker(read_json(network / "config.json"))
    library = sentence_transformers
    local = {"local_files_only": True, "trust_remote_code": options.trust_remote_code}
    # Kernels would come from the hub.
    safe = {"use_safetensors": None if options.trust_remote_code else True, "use_kernels": False}
    # Most CPUs multiply 16-bit numbers far more slowly.
    numbers = {"dtype": torch.float32 if device.name == "cpu" else "auto"}
    kind = library.CrossEncoder if ranks else library.SentenceTransformer
    model = kind(str(folder), device=device.name, model_kwargs=safe | numbers, **local)
    # The library puts random numbers in the place of missing weights, and does not tell.
    inner = model.transformers_model
    _, report = type(inner).from_pretrained(
        network, config=inner.config, device_map="meta", output_loading_info=True, **local, **safe
    )
    if missing := [name for name in report["missing_keys"] if ranks or "pooler." not in name]:
        raise LoadError(f"{folder} lacks the weight {min(missing)!r}. Download it again.")
    return model.eval()


def _sample(model: Any, passages: Passages, prompt: str) -> dict[str, Any]:
    """The library's input for one text or pair, which must have the tokens that Ingle gives it."""
    ranks = isinstance(model, sentence_transformers.CrossEncoder)
    (ours,) = passages.of(Rerank(_QUERY, (_DOCUMENT,)) if ranks else Embed((_QUERY,), "input"))
    given = (_QUERY, _DOCUMENT) if ranks else _QUERY
    sample = dict(model.preprocess([given], prompt=prompt or None))
    if tuple(sample["input_ids"][0].tolist()) != ours.tokens:
        raise LoadError(
            "This model prepares its texts in a way of its own, which Ingle cannot follow. "
            "Choose another."
        )
    return sample
