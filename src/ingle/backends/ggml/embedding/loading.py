"""From a GGUF file that pools its tokens to an embedder that suits this machine."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from ingle.backends.contract import EmbeddingBackend, MemoryBudget
from ingle.backends.ggml import kernels
from ingle.backends.ggml.embedding.embedder import POOLINGS, RANK, EmbedderLayout, GgmlEmbedder
from ingle.backends.ggml.embedding.sizing import fit, is_causal
from ingle.backends.ggml.embedding.token_types import TypedTokens
from ingle.backends.ggml.model import GgmlModel, without_vocabulary
from ingle.backends.ggml.vocabulary import GgmlVocabulary, vocabulary_of
from ingle.backends.huggingface.vocabulary import LibraryVocabulary
from ingle.chat.passages import Framing
from ingle.chat.vocabulary import Vocabulary
from ingle.errors import LoadError
from ingle.fileformats import gguf_files
from ingle.fileformats.gguf_header import GgufHeader, read_header
from ingle.settings import ModelOptions
from ingle.types import Placement

_HEADS = {"cls.weight", "cls.output.weight"}


def open_embedder(
    path: Path, options: ModelOptions, budget: MemoryBudget
) -> EmbeddingBackend | None:
    """None if the file is neither an embedder nor a reranker."""
    if (plan := _plan(path, options, budget)) is None:
        return None
    header, layout, placement = plan
    on_gpu = placement.gpu_layers
    model = GgmlModel(
        path,
        gpu_layers=on_gpu,
        copy=not on_gpu,
        host_experts=placement.host_experts,
        overrides=without_vocabulary(header) if header.numbers.get("ingle.own_tokenizer") else None,
    )
    if model.recurrent:
        # Each sequence would need a state of its own, and they would be computed one by one.
        layout = replace(layout, step_passages=1)
    with ExitStack() as undo:
        undo.callback(model.close)
        vocabulary = vocabulary_of(model)
        embedder = GgmlEmbedder(model, layout, _typed_tokens(header, layout.pooling, vocabulary))
        undo.callback(embedder.close)
        close = undo.pop_all().close
    framing = replace(
        _framing(model, vocabulary),
        pair_template=model.metadata.get("tokenizer.chat_template.rerank"),
        text_prefix=model.metadata.get("ingle.text_prefix", ""),
        lowercase=model.metadata.get("ingle.lowercase") == "true",
    )
    engine = model.library.build, kernels.in_use().name
    key = repr((gguf_files.identity(model.path), engine, placement.gpu_layers))
    return EmbeddingBackend(embedder, vocabulary, framing, key, placement, close)


def plan_embedder(path: Path, options: ModelOptions, budget: MemoryBudget) -> int | None:
    """The most tokens in a passage, after the checks and the claim of `open_embedder`."""
    plan = _plan(path, options, budget)
    return plan[1].longest if plan else None


def _plan(
    path: Path, options: ModelOptions, budget: MemoryBudget
) -> tuple[GgufHeader, EmbedderLayout, Placement] | None:
    header = read_header(path)
    if not (pooling := _pooling(header)):
        return None
    if options.adapter_path or options.adapter:
        raise LoadError(
            f"{path} embeds or ranks, and such a model takes no adapter. "
            "Set the adapter for the chat model alone, in the settings file."
        )
    if pooling == RANK:
        _require_head(header, path)
    kernels.use(options.kernels)
    return header, *fit(header, pooling, options, budget)


def _pooling(header: GgufHeader) -> int | None:
    if (pooling := header.numbers.get("pooling_type")) in POOLINGS:
        return pooling
    # llama.cpp's converter names no pooling for a cross-encoder.
    return RANK if _HEADS & header.tensors.keys() and not is_causal(header) else None


def _require_head(header: GgufHeader, path: Path) -> None:
    """llama.cpp skips the layers that a file lacks, and gives a score all the same."""
    present = _HEADS & header.tensors.keys()
    if not present:
        raise LoadError(f"{path} is a reranker that lacks its classifier. Choose another file.")
    # An encoder has a dense layer before its classifier. llama.cpp's converter drops BERT's, and
    # for Jina's puts the classifier in its place.
    if present != _HEADS and not is_causal(header):
        raise LoadError(
            f"{path} is a reranker that lost its pooler in conversion, so its scores would be "
            "wrong. Use the original model, with safetensors weights."
        )


def _typed_tokens(header: GgufHeader, pooling: int, vocabulary: Vocabulary) -> TypedTokens | None:
    types = header.tensors.get("token_types.weight")
    types_pairs = isinstance(vocabulary, LibraryVocabulary) and vocabulary.types_pairs()
    if not (pooling == RANK and types_pairs and types and types.rows > 1):
        return None
    return TypedTokens(header.tensors["token_embd.weight"], types)


def _framing(model: GgmlModel, vocabulary: GgmlVocabulary | LibraryVocabulary) -> Framing:
    if isinstance(vocabulary, LibraryVocabulary):
        return vocabulary.framing()
    lib, handle = model.library, model.vocabulary_handle

    def wanted(token: int | None, is_wanted: bool) -> tuple[int, ...]:
        return (token,) if is_wanted and token is not None else ()

    start = wanted(vocabulary.bos, vocabulary.adds_bos)
    end = wanted(vocabulary.eos, lib.llama_vocab_get_add_eos(handle))
    separator = wanted(vocabulary.separator, lib.llama_vocab_get_add_sep(handle))
    return Framing(start, end + separator, end)
