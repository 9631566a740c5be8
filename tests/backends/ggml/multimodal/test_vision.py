"""Images on real kernels: in tiles, non-causal with a window, and M-RoPE, also on a hybrid."""

import ctypes
import logging
import threading
from contextlib import closing, contextmanager
from dataclasses import replace

import numpy as np
import PIL.Image
import pytest

from ingle import builds
from ingle.backends.ggml.binding import libllama, shared_libraries, structs
from ingle.backends.ggml.model import GgmlModel
from ingle.backends.ggml.multimodal import mtmd
from ingle.backends.ggml.multimodal.parts import ImagePart
from ingle.backends.ggml.multimodal.vision import memory_for
from ingle.backends.ggml.opening import open_model
from ingle.chat.media.pictures import decode
from ingle.errors import EngineError, InvalidRequest
from ingle.settings import ModelOptions
from ingle.types import Image, Memory, ModelSource
from tests.support.backends.memory_budget import Limited, Unbounded
from tests.support.backends.models import tiny_vision_gguf
from tests.support.backends.mrope_models import tiny_mrope_gguf
from tests.support.backends.runner_contract import asked, guess_with_slips, text
from tests.support.engine.driver import Engine
from tests.support.images import file_of

MROPE = ["qwen2vl", "qwen35"]
KINDS = ["idefics3", "gemma3", *MROPE]


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    def source(kind):
        write = tiny_mrope_gguf if kind in MROPE else tiny_vision_gguf
        return ModelSource(kind, *write(tmp_path_factory.mktemp(kind), kind))

    return {kind: source(kind) for kind in KINDS}


@pytest.fixture(params=KINDS)
def source(request, sources):
    return sources[request.param]


@pytest.fixture
def encodings(monkeypatch):
    """The pixels of each cut that has been encoded."""
    seen, encode = [], mtmd.Projector.encode
    monkeypatch.setattr(
        mtmd.Projector, "encode", lambda *call: seen.append(call[1]) or encode(*call)
    )
    return seen


def noise(seed=0, size=(160, 128)):
    """320 cells with M-RoPE, which is more than a block."""
    pixels = np.random.default_rng(seed).integers(0, 256, (size[1] // 8 + 1, size[0] // 8 + 1, 3))
    return PIL.Image.fromarray(pixels.astype(np.uint8)).resize(size)


class Eyes(Engine):
    def __init__(self, backend, **cache):
        super().__init__(backend.runner, key=backend.state_key, **cache)
        self.backend = backend

    def read(self, image, detail="auto"):
        return self.backend.vision.read(decode(Image(file_of(image), "", detail), 1024))

    def asked(self, *parts, tokens=4, **job):
        """Each part is tokens or an image."""
        pieces = (part if isinstance(part, list) else self.read(part) for part in parts)
        return asked([piece for some in pieces for piece in some], tokens, **job)

    def logprobs(self, sequence):
        return [logprob for score in self.scores(sequence) for _, logprob in score.top]

    def answer(self, *parts, **job):
        self.run(sequence := self.asked(*parts, **job))
        assert self.end(sequence) == "length"
        return self.logprobs(sequence)

    def fresh(self, *parts, **job):
        return pytest.approx(self.answer(*parts, salt="other", keep=False, **job), abs=0.02)


@contextmanager
def seeing(source, ram=2**30, disk=None, **options):
    options = ModelOptions(**{"threads": 1, "context": 2048} | options)
    with closing(open_model(source, options, Unbounded())) as backend:
        yield Eyes(backend, ram=ram, disk=disk)


@pytest.fixture
def eyes(source):
    with seeing(source) as engine:
        yield engine


def by_mtmds_own_helper(source, parts):
    """The best three logprobs after a prompt, with no code of Ingle's between."""
    lib = libllama.library()
    handles = [ctypes.CDLL(file) for file in shared_libraries.files(builds.chosen())]
    evaluate, pointer = handles[-1].mtmd_helper_eval_chunks, ctypes.c_void_p
    evaluate.argtypes = [*[pointer] * 3, *[ctypes.c_int32] * 3, ctypes.c_bool, pointer]
    model, params = GgmlModel(source.path), lib.llama_context_default_params()
    params.n_ctx, params.n_threads, params.n_threads_batch = 2048, 1, 1
    context, own = (
        lib.llama_init_from_model(model.handle, params),
        lib.mtmd_context_params_default(),
    )
    own.n_threads, own.warmup = 1, False
    projector = lib.mtmd_init_from_file(bytes(source.projector), model.handle, own)
    past = ctypes.c_int32()
    for part in parts:
        if isinstance(part, list):
            ids, places = np.int32(part), np.arange(len(part), dtype=np.int32) + past.value
            batch = structs.Batch(len(part), token=ids.ctypes.data, pos=places.ctypes.data)
            assert lib.llama_decode(context, batch) == 0
            past.value += len(part)
            continue
        bitmap, chunks = (
            lib.mtmd_bitmap_init(*part.size, part.tobytes()),
            lib.mtmd_input_chunks_init(),
        )
        inputs = ctypes.pointer(ctypes.pointer(structs.InputPart(bitmap=bitmap)))
        assert lib.mtmd_tokenize_from_parts(projector, chunks, inputs, 1, False) == 0
        assert evaluate(projector, context, chunks, past, 0, 512, False, ctypes.byref(past)) == 0
    size = lib.llama_vocab_n_tokens(lib.llama_model_get_vocab(model.handle))
    logits = np.frombuffer(ctypes.string_at(lib.llama_get_logits(context), 4 * size), np.float32)
    lib.mtmd_free(projector)
    lib.llama_free(context)
    model.close()
    return sorted(logits - np.logaddexp.reduce(logits), reverse=True)[:3]


@pytest.mark.parametrize("kind", ["gemma3", *MROPE])
@pytest.mark.parametrize("step", [2, 512])
def test_parts_give_what_mtmds_own_helper_does(sources, kind, step):
    parts = text(5), noise(), text(3, 1), noise(1, (8, 80)), text(2, 2)
    expected = by_mtmds_own_helper(sources[kind], parts)
    with seeing(sources[kind], prefill_step_size=step, decode_concurrency=1) as eyes:
        assert eyes.answer(*parts, tokens=1) == pytest.approx(expected, abs=0.02)


def test_a_follow_up_neither_encodes_nor_computes_the_image_again(eyes, encodings):
    opening = text(20), noise(), text(40, 1)
    first = eyes.asked(*opening)
    [reply] = eyes.run(first)
    assert encodings
    encodings.clear()
    second = eyes.asked(*opening, reply, text(9, 2))
    eyes.run(second)
    assert second.reuse.ram == len(first.tokens) - 1
    assert not encodings
    assert eyes.logprobs(second) == eyes.fresh(*opening, reply, text(9, 2))


def test_each_image_and_its_place_count_and_another_never_hits(eyes):
    a, b, c = (noise(seed, (64, 64)) for seed in range(3))
    answers = []
    for one, other in [(a, b), (c, b), (a, c), (b, a)]:
        parts = text(9), one, text(2, 1), other, text(2, 2)
        answer = eyes.answer(*parts)
        assert answer == eyes.fresh(*parts)
        assert all(answer != pytest.approx(earlier, abs=0.005) for earlier in answers)
        answers.append(answer)


def test_an_image_comes_back_from_the_disk(source, tmp_path, encodings):
    parts = text(200), noise(), text(3, 1), noise(1), text(30, 2)
    with seeing(source, disk=tmp_path) as eyes:
        expected = eyes.answer(*parts)
    encodings.clear()
    with seeing(source, disk=tmp_path) as eyes:
        eyes.run(again := eyes.asked(*parts))
        assert again.reuse.disk == len(again.job.prompt) - 1
        assert eyes.logprobs(again) == pytest.approx(expected, abs=0.02)
    assert not encodings


def test_questions_at_once_share_their_image(eyes):
    prompts = [(text(9), noise(), text(60, 1), text(5, seed)) for seed in range(2, 5)]
    sequences = [eyes.asked(*parts) for parts in prompts]
    eyes.run(*sequences)
    assert eyes.scheduler.stats().prompt_tokens_computed == len(sequences[0].job.prompt) + 10
    for parts, sequence in zip(prompts, sequences, strict=True):
        assert eyes.logprobs(sequence) == eyes.fresh(*parts)


@pytest.mark.parametrize("kind", MROPE)
@pytest.mark.parametrize("cancelled", [False, True])
def test_nothing_resumes_between_the_parts_of_an_mrope_image(sources, kind, cancelled):
    parts = text(9), noise(size=(80, 64)), text(3, 1)
    with seeing(sources[kind]) as eyes:
        eyes.add(first := eyes.asked(*parts))
        eyes.step_until(lambda: first.computed == first.job.spans[0].end)
        if cancelled:
            eyes.scheduler.cancel(first)
        assert eyes.answer(*parts) == eyes.fresh(*parts)


def test_wrong_drafts_after_an_image_are_taken_back(eyes, monkeypatch):
    parts = text(9), noise(), text(3, 1)
    plain, drafted = eyes.asked(*parts, tokens=20), eyes.asked(*parts, tokens=20, draft_tokens=5)
    eyes.run(plain)
    guess_with_slips(monkeypatch, lambda _: plain.tokens)
    eyes.run(drafted)
    assert 0 < eyes.scheduler.stats().accepted_draft_tokens < eyes.scheduler.stats().drafted_tokens
    assert eyes.logprobs(drafted) == pytest.approx(eyes.logprobs(plain), abs=0.02)


def test_a_stream_goes_on_in_the_middle_of_an_encoding(sources, monkeypatch):
    """The encoder stays between its first two nodes, offering its turn, until tokens have come."""
    begun, enough, make_way = threading.Event(), threading.Event(), mtmd.CORES.make_way

    def linger():
        begun.set()
        while not enough.wait(0.001):
            make_way()

    monkeypatch.setattr(mtmd.CORES, "make_way", linger)
    with seeing(sources["gemma3"]) as eyes:
        stream, looker = eyes.asked(text(5), tokens=1000), eyes.asked(noise(), text(3, 1))
        eyes.add(looker)
        try:
            eyes.step_until(begun.is_set)
            eyes.add(stream)
            eyes.step_until(lambda: len(eyes.reply(stream)) == 5)
            assert not looker.media.encoding().done()
        finally:
            enough.set()
        eyes.scheduler.cancel(stream)
        eyes.run()
        assert eyes.logprobs(looker) == eyes.fresh(noise(), text(3, 1))


def test_a_failed_encoding_fails_one_request_and_is_tried_again(sources, monkeypatch):
    with seeing(sources["gemma3"]) as eyes:
        pieces = [*eyes.read(noise()), 5]
        with monkeypatch.context() as patch:
            patch.setattr(libllama.library(), "mtmd_encode_chunk", lambda *_: 1)
            eyes.run(failed := eyes.asked(pieces))
        assert isinstance(eyes.end(failed), EngineError)
        assert eyes.answer(pieces) == eyes.fresh(noise(), [5])


@pytest.mark.parametrize(
    ("kind", "size", "detail", "cells"),
    [
        ("idefics3", (8, 8), "auto", [4]),
        ("idefics3", (47, 40), "auto", [4]),
        ("idefics3", (60, 30), "auto", [4] * 3),
        ("idefics3", (900, 900), "auto", [4] * 5),
        ("idefics3", (900, 900), "low", [4]),
        ("idefics3", (8, 8), "high", [4] * 5),
        ("idefics3", (1, 1000), "high", [4] * 3),
        ("gemma3", (1000, 1), "high", [4]),
        ("qwen2vl", (80, 64), "auto", [64, 16]),
        ("qwen2vl", (1024, 16), "auto", [64] * 4),
        ("qwen2vl", (1024, 16), "low", [64]),
    ],
)
def test_an_image_costs_what_its_pixels_and_detail_warrant(sources, kind, size, detail, cells):
    with seeing(sources[kind]) as eyes:
        pieces = eyes.read(noise(size=size), detail)
        assert [piece.cells for piece in pieces if isinstance(piece, ImagePart)] == cells
        eyes.answer([*pieces, 5], tokens=1)


def test_another_projector_gives_other_digests(sources, tmp_path):
    source, digests = sources["gemma3"], set()
    for projector in (source.projector, tiny_vision_gguf(tmp_path, "gemma3", seed=1)[1]):
        with seeing(ModelSource("", source.path, projector)) as eyes:
            digests |= {
                piece.digest for piece in eyes.read(noise()) if isinstance(piece, ImagePart)
            }
    assert len(digests) == 2


def test_the_projector_is_in_the_claim_for_memory(sources):
    source, claims = sources["gemma3"], []
    for projector in (source.projector, None):
        budget = Unbounded()
        open_model(ModelSource("", source.path, projector), ModelOptions(threads=1), budget).close()
        claims.append(budget.claims[-1][0])
    seeing_claim, blind_claim = claims
    assert seeing_claim.host - blind_claim.host > source.projector.stat().st_size


def test_the_first_image_claims_a_projector_that_had_no_room_or_is_refused(source, eyes, caplog):
    wanted = eyes.answer(text(5), noise(), text(3))
    options = ModelOptions(threads=1, context=2048, decode_concurrency=1)
    with closing(open_model(replace(source, projector=None), options, Unbounded())) as blind:
        budget = Limited(blind.placement.memory)
    with closing(open_model(source, options, budget)) as backend:
        assert "The first image will load it" in caplog.text
        budget.most = Memory()
        with pytest.raises(InvalidRequest, match=r"no room for the projector.*--context"):
            Eyes(backend).answer(text(5), noise(), text(3))
        budget.most = Memory(memory_for(source.projector))
        assert Eyes(backend).answer(text(5), noise(), text(3)) == wanted
        budget.most = Memory()
        assert Eyes(backend).answer(text(5), noise(), text(3)) == wanted


@pytest.mark.parametrize("fault", ["cut off", "mismatch"])
def test_an_unusable_projector_leaves_a_text_model(sources, tmp_path, caplog, fault):
    _, projector = tiny_vision_gguf(tmp_path, hidden_size=96)
    if fault == "cut off":
        projector.write_bytes(projector.read_bytes()[:5000])
    with seeing(ModelSource("", sources["idefics3"].path, projector)) as eyes:
        assert eyes.backend.vision is None
    [warning] = (record for record in caplog.records if record.levelno == logging.WARNING)
    assert fault in warning.getMessage()
