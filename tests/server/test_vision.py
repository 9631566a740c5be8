"""Images over HTTP on real kernels: a tiny random model for equalities, SmolVLM for sense."""

import io
import uuid

import PIL.Image
import pytest
from PIL import ImageOps

from tests.support.backends.models import smolvlm_folder, tiny_vision_folder
from tests.support.images import disc, file_of, plain, quarters, showing, sign
from tests.support.server.process import error_of, serving, text_of, user


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vision")
    model = tiny_vision_folder(folder / "model")
    with serving(folder, "--model", model, "--threads", 1, "--deterministic") as server:
        yield server


def fed(server, *messages, **fields):
    """Tells prompts apart without the model's being clever."""
    reply = server.reply(messages=messages, max_tokens=1, top_logprobs=5, **fields)
    [first] = reply["choices"][0]["logprobs"]["content"]
    return {"tokens": reply["usage"]["prompt_tokens"]} | {
        each["id"]: each["logprob"] for each in first["top_logprobs"]
    }


def cold(server, *messages):
    return pytest.approx(fed(server, *messages, cache_salt=uuid.uuid4().hex), abs=1e-3)


def test_another_image_of_the_same_size_does_not_hit_the_cache(tiny):
    orange, blue = (showing("Describe it.", plain(colour)) for colour in ("orange", "blue"))
    assert fed(tiny, orange) != cold(tiny, blue)
    assert fed(tiny, blue) == cold(tiny, blue)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_turned_photo_is_its_upright_pixels(tiny, orientation):
    exif = PIL.Image.Exif()
    exif[0x0112] = orientation
    photo = file_of(quarters(), "JPEG", exif=exif)
    upright = ImageOps.exif_transpose(PIL.Image.open(io.BytesIO(photo)))
    assert fed(tiny, showing("Describe it.", photo)) == cold(tiny, showing("Describe it.", upright))


def test_a_mislabelled_webp_is_its_pixels_and_other_bytes_are_refused(tiny):
    webp = file_of(quarters((64, 64)), "WEBP", lossless=True)
    assert fed(tiny, showing(webp, "What?")) == cold(tiny, showing(quarters((64, 64)), "What?"))
    assert error_of(tiny.post(messages=[showing(b"words")]))["param"] == "messages[0].content[0]"


@pytest.mark.parametrize("in_two_turns", [False, True])
def test_each_of_several_images_counts(tiny, in_two_turns):
    def talk(one, other):
        if in_two_turns:
            return showing(one), {"role": "assistant", "content": "Seen."}, showing(other)
        return (showing(one, "versus", other),)

    a, b, c = disc("red", 32), quarters((32, 32)), plain("black", (32, 32))
    both = fed(tiny, *talk(a, b))
    assert both["tokens"] > fed(tiny, *talk(a, ""))["tokens"]
    for changed in (talk(c, b), talk(a, c), talk(b, a)):
        assert both != cold(tiny, *changed)


def test_a_typed_placeholder_is_no_image(tiny):
    def images_and_markers(text):
        tokens = tiny.encode(messages=[showing(text, plain("red"))])["encoded_tokens"]
        return [token for token in tokens if not 3 <= token < 272]

    assert images_and_markers("<image> <global-img> <__media__>") == images_and_markers("a")


@pytest.mark.slow
def test_smolvlm_names_a_colour_reads_a_word_and_remembers_the_image(tmp_path):
    with serving(tmp_path, "--model", smolvlm_folder(), "--threads", 1) as server:
        talk = [showing(disc("green"), "What colour is the circle?")]
        first = server.reply(messages=talk)
        assert "green" in text_of(first).lower()
        assert first["usage"]["prompt_tokens"] < 100

        talk += [first["choices"][0]["message"], *user("What shape is it?")]
        second = server.reply(messages=talk)
        assert "circle" in text_of(second).lower()
        reused = second["usage"]["prompt_tokens_details"]["cached_tokens"]
        assert reused >= first["usage"]["total_tokens"] - 1  # the answer too, but for its end

        word = server.reply(messages=[showing(sign("LANTERN"), "What word is written here?")])
        assert "lantern" in text_of(word).lower()
