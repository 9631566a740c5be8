"""Tiny image-text models against the library's own pass over a whole prompt."""

import json
import threading

import numpy as np
import pytest

from ingle.chat.media.vision import Picture
from ingle.errors import InvalidRequest
from ingle.types import Sampling
from tests.support.backends.models import (
    VISION_CHATML,
    added_token,
    smolvlm_folder,
    tiny_tokenizer,
    write_json,
)
from tests.support.backends.runner_contract import VOCABULARY, asked, text
from tests.support.backends.torch_models import SIZES, open_backend, plain_logits, save_random
from tests.support.engine.driver import Engine
from tests.support.images import disc, plain, quarters, showing
from tests.support.server.process import serving, text_of

pytestmark = pytest.mark.reference

MARKERS = {"boi_token": "<begin>", "image_token": "<image>", "eoi_token": "<end>"}
SOUND = dict.fromkeys(("audio_token", "boa_token", "eoa_token"), "<|endoftext|>")
BEGIN, IMAGE, END, VIDEO = range(VOCABULARY, VOCABULARY + 4)
NEWLINE = 3 + ord("\n")
TEXT = SIZES | {"vocab_size": VIDEO + 1, "head_dim": 8}
WINDOW = {"sliding_window": 12, "layer_types": ["sliding_attention", "full_attention"]}
TOWER = {"hidden_size": 16, "intermediate_size": 16, "patch_size": 8}
LAYERS = TOWER | {"num_hidden_layers": 1, "num_attention_heads": 2}
MERGING = TOWER | {"depth": 2, "num_heads": 2, "out_hidden_size": 32, "image_size": 32}
MROPE = {"rope_parameters": {"rope_type": "default", "rope_theta": 50, "mrope_section": [2, 1, 1]}}
PATCHES = {"patch_size": 8, "size": {"shortest_edge": 32 * 32, "longest_edge": 96 * 96}}
IDS = {"image_token_id": IMAGE, "video_token_id": VIDEO}

# The config, the image processor and its settings, and what the template prints for an image.
KINDS = {
    "glm4v": (
        IDS | {"text_config": TEXT | MROPE, "vision_config": MERGING},
        ("Glm4vImageProcessor", PATCHES),
        "<begin><image><end>",
    ),
    "qwen3_vl": (
        IDS
        | {
            "text_config": TEXT | MROPE,
            "vision_config": MERGING | {"deepstack_visual_indexes": [0]},
        },
        ("Qwen2VLImageProcessor", PATCHES),
        "<begin><image><end>",
    ),
    "gemma3": (
        {
            "text_config": TEXT | WINDOW,
            "vision_config": LAYERS | {"image_size": 32},
            "image_token_index": IMAGE,
            "mm_tokens_per_image": 4,
        },
        ("Gemma3ImageProcessor", {"size": {"height": 32, "width": 32}}),
        "<begin>",
    ),
    "gemma4": (
        IDS
        | {
            "text_config": TEXT
            | WINDOW
            | {
                "global_head_dim": 8,
                "vocab_size_per_layer_input": VIDEO + 1,
                "hidden_size_per_layer_input": 8,
                "use_bidirectional_attention": "vision",
            },
            "vision_config": LAYERS | {"num_key_value_heads": 2, "head_dim": 8},
        },
        ("Gemma4ImageProcessor", {"patch_size": 8, "max_soft_tokens": 70}),
        "<image>",
    ),
}


def write_model(folder, kind):
    import transformers

    settings, (processor, pixels), printed = KINDS[kind]
    config = transformers.AutoConfig.for_model(kind, **json.loads(json.dumps(settings)))
    model = save_random(folder, config, transformers.AutoModelForImageTextToText)
    tokenizer = tiny_tokenizer()
    tokenizer["added_tokens"] += [added_token(*one) for one in enumerate(MARKERS.values(), BEGIN)]
    write_json(folder / "tokenizer.json", tokenizer)
    roles = {"pad_token": "<|endoftext|>", "tokenizer_class": "TokenizersBackend"}
    write_json(folder / "tokenizer_config.json", roles | {"extra_special_tokens": MARKERS | SOUND})
    write_json(folder / "preprocessor_config.json", {"image_processor_type": processor, **pixels})
    if kind == "gemma3":
        write_json(folder / "processor_config.json", {"image_seq_length": 4})
    (folder / "chat_template.jinja").write_text(VISION_CHATML.replace("<image>", printed))
    return model, getattr(transformers, f"{processor}Pil")(**pixels)


def picture(image, detail="auto"):
    return Picture(np.asarray(image), detail, repr((image.tobytes(), detail)).encode())


class Seeing:
    def __init__(self, folder, kind):
        self.folder, self.kind = folder, kind
        self.model, self.processor = write_model(folder, kind)

    def engine(self, **options):
        self.backend = open_backend(self.folder, context=1024)
        return Engine(self.backend.runner, key=self.backend.state_key, **options)

    def read(self, image):
        return self.backend.vision.read(picture(image))

    def assert_fresh(self, engine, each, *images, model=None):
        import torch

        tokens = [IMAGE if token < 0 else token for token in each.tokens]
        inputs = dict(self.processor(images=list(images), return_tensors="pt"))
        for count in ("num_crops", "num_soft_tokens_per_image"):
            inputs.pop(count, None)
        types = "token_type_ids" if self.kind == "gemma3" else "mm_token_type_ids"
        inputs[types] = (torch.tensor([tokens]) == IMAGE).long()
        logits = plain_logits(model or self.model, tokens, **inputs)[len(each.job.prompt) - 1 : -1]
        logprobs = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
        for score, row in zip(engine.scores(each), logprobs, strict=True):
            chosen, values = zip(*score.top, strict=True)
            assert values == pytest.approx(row[list(chosen)], abs=1e-3)


def about(*pieces, **job):
    """The reply is kept from the image's own tokens, which the plain pass would miscount."""
    barred = Sampling(temperature=0, logit_bias={IMAGE: -100, VIDEO: -100})
    return asked([piece for part in pieces for piece in part], sampling=barred, **job)


@pytest.fixture(scope="module", params=KINDS)
def seeing(request, tmp_path_factory):
    return Seeing(tmp_path_factory.mktemp(request.param), request.param)


WIDE, ROUND = quarters(), disc("red", 64)


def test_an_image_comes_with_its_markers(seeing):
    seeing.engine()
    around = [NEWLINE] * 2 * (seeing.kind == "gemma3")
    markers = [piece if isinstance(piece, int) else None for piece in seeing.read(WIDE)]
    assert markers == [*around, BEGIN, None, END, *around]


def test_several_images_beside_other_streams(seeing):
    engine = seeing.engine()
    both = about(text(20), seeing.read(WIDE), text(7, 1), seeing.read(ROUND), text(5, 2))
    one = about(text(3, 4), seeing.read(ROUND), text(9, 1))
    engine.run(both, one, about(text(30, 5)))
    seeing.assert_fresh(engine, both, WIDE, ROUND)
    seeing.assert_fresh(engine, one, ROUND)


def test_a_follow_up_after_a_restart_neither_encodes_nor_computes_the_image(seeing, tmp_path):
    engine = seeing.engine(disk=tmp_path / "cache")
    first = about(text(20), seeing.read(WIDE), text(7, 1))
    engine.run(first)
    engine = seeing.engine(disk=tmp_path / "cache")
    again = about(text(20), seeing.read(WIDE), text(7, 1), text(4, 2))
    other = about(text(20), seeing.read(ROUND), text(7, 1))
    engine.run(again)
    engine.run(other)
    assert again.reuse.disk == len(first.job.prompt)
    assert again.job.spans[0].media._encoding is None
    assert other.reuse.reused == other.job.spans[0].start
    seeing.assert_fresh(engine, again, WIDE)
    seeing.assert_fresh(engine, other, ROUND)


def test_a_stream_goes_on_while_an_image_is_encoded(seeing):
    engine, release = seeing.engine(), threading.Event()
    inner = engine.runner._network.model.base_model
    encode = inner.visual if hasattr(inner, "visual") else inner.vision_tower
    encode.register_forward_pre_hook(lambda *_: release.wait(60) and None)
    shown, stream = about(text(3), seeing.read(WIDE), text(3)), about(text(9, 1))
    engine.add(shown, stream)
    engine.step_until(lambda: stream.ended)
    assert not engine.reply(shown)
    release.set()
    engine.run()
    seeing.assert_fresh(engine, shown, WIDE)


def test_an_adapter_that_also_changes_the_vision_tower(tmp_path):
    import peft

    seeing = Seeing(tmp_path / "model", "gemma3")
    engine = seeing.engine()
    config = peft.LoraConfig(target_modules=["v_proj"], init_lora_weights=False, lora_alpha=32)
    adapted = peft.get_peft_model(seeing.model, config).eval()
    adapted.save_pretrained(tmp_path / "adapter")
    adapter = seeing.backend.read_adapter(tmp_path / "adapter")
    shown = about(text(3), seeing.read(WIDE), text(3), adapter=adapter)
    engine.run(shown)
    seeing.assert_fresh(engine, shown, WIDE, model=adapted)


def test_an_image_that_the_processor_refuses(tmp_path):
    seeing = Seeing(tmp_path, "glm4v")
    seeing.engine()
    with pytest.raises(InvalidRequest, match="aspect ratio"):
        seeing.read(plain("red", (4000, 16)))


def test_smolvlm_cuts_no_more_tiles_than_the_detail_asks_for():
    vision = open_backend(smolvlm_folder(), context=64).vision

    def tiles(size, detail):
        pieces = vision.read(picture(plain("red", size), detail))
        return sum(piece.cells for piece in pieces if not isinstance(piece, int)) // 64

    assert tiles((96, 96), "auto") == tiles((1024, 1024), "low") == 1
    assert tiles((1024, 500), "auto") == 3
    assert tiles((96, 96), "high") == 17


def test_smolvlm_names_a_colour_and_remembers_the_image(tmp_path):
    flags = ("--model", smolvlm_folder(), "--backend", "transformers", "--threads", 1)
    with serving(tmp_path, *flags, "--context", 512) as server:
        question = showing(disc("red"), "What colour is the circle?")
        assert "red" in text_of(server.reply(messages=[question], max_tokens=8)).lower()
        again = server.reply(messages=[showing(disc("red"), "What shape?")], max_tokens=1)
        assert again["usage"]["prompt_tokens_details"]["cached_tokens"] > 64
