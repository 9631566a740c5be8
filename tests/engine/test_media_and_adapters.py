import pytest

from ingle.engine.kv_cache.namespace import CacheNamespace
from ingle.errors import InvalidRequest
from ingle.types import Sampling
from tests.support.engine.driver import Engine, expected, sequence
from tests.support.engine.scripted_runner import (
    ScriptedAdapter,
    ScriptedMedia,
    ScriptedRunner,
    hashed_logits,
)

SCRIPT = hashed_logits(12)
WORDS = [n % 12 for n in range(200)]
A, B = ScriptedAdapter("a"), ScriptedAdapter("b")


@pytest.fixture(params=[False, True], ids=["attention", "checkpoints"])
def running(request, tmp_path):
    return Engine(ScriptedRunner(SCRIPT, needs_checkpoints=request.param), disk=tmp_path)


def assert_right(running, *sequences):
    for each in sequences:
        assert running.reply(each) == expected(SCRIPT, each.job)


def about(image, *question, **job):
    return sequence([*WORDS, image, *WORDS[:20], *question], **job)


def test_a_follow_up_neither_encodes_nor_computes_its_image_again(running):
    running.run(about(ScriptedMedia(b"orange", 300), max_tokens=1))
    again = ScriptedMedia(b"orange", 300)
    follow_up = about(again, 3, 4, max_tokens=1)
    running.run(follow_up)
    assert_right(running, follow_up)
    assert not again.started
    assert running.runner.computed == 520 + 2


def test_another_image_of_the_same_size_never_hits(running):
    orange, blue = (about(ScriptedMedia(colour, 64)) for colour in (b"orange", b"blue"))
    running.run(orange)
    running.run(blue)
    assert_right(running, orange, blue)
    assert blue.reuse.known == len(WORDS)


def test_requests_with_one_image_encode_it_once(running):
    images = [ScriptedMedia(b"orange", 64) for _ in range(3)]
    questions = [about(image, n) for n, image in enumerate(images)]
    running.run(*questions)
    assert_right(running, *questions)
    assert [image.started for image in images] == [True, False, False]


def test_half_an_image_in_the_cache_is_not_used():
    running = Engine(ScriptedRunner(SCRIPT))
    first, second = (about(ScriptedMedia(b"orange", 300)) for _ in range(2))
    running.run(first)
    running.ram.remove(running.cache.find(CacheNamespace(), first.job.prompt).links[1].name)
    running.run(second)
    assert_right(running, second)
    assert second.reuse.reused == len(WORDS)


def test_streams_go_on_while_an_image_is_encoded(running):
    image = ScriptedMedia(b"orange", 64, held=True)
    stream, looking = sequence([1, 2], 60), about(image)
    running.add(stream, looking)
    running.step_until(lambda: stream.ended)
    assert image.started and not running.reply(looking)
    image.future.set_result(None)
    running.run()
    assert_right(running, stream, looking)


def test_a_stream_gets_a_turn_between_the_parts_of_an_image(running):
    stream = sequence([1, 2], 100)
    running.run(stream, sequence([3, *(ScriptedMedia(bytes([n]), 40) for n in range(4)), 3]))
    kinds = "".join("i" if step[0].media else "t" for step in running.runner.steps)
    assert kinds.count("i") == 4 and "ii" not in kinds


def test_a_failed_encoder_fails_its_request_alone(running):
    image, error = ScriptedMedia(b"orange", 64, held=True), InvalidRequest("Too odd a shape.")
    image.future.set_exception(error)
    other, looking = sequence([1, 2], 30), about(image)
    running.run(other, looking)
    assert running.end(looking) is error
    assert_right(running, other)


def test_penalties_and_drafts_pass_over_images(running):
    sampling = Sampling(temperature=0, repetition_penalty=1.5, repetition_context_size=0)
    looking = about(ScriptedMedia(b"orange", 8), max_tokens=20, sampling=sampling, draft_tokens=8)
    running.run(looking)
    assert running.end(looking) == "length"
    assert_right(running, looking)


def test_adapters_share_no_state_with_each_other_or_the_base(running):
    together = [sequence(WORDS, adapter=adapter) for adapter in (A, B, None)]
    replies = running.run(*together)
    again = sequence(WORDS, adapter=ScriptedAdapter("a"))
    running.run(again)
    assert_right(running, *together, again)
    assert len(set(map(tuple, replies))) == 3
    assert [each.reuse.known for each in (*together, again)] == [0, 0, 0, len(WORDS) - 1]


def test_adapters_take_turns_of_several_steps(running):
    streams = [sequence([n], 40, adapter=adapter) for n, adapter in enumerate((A, B, A, None))]
    running.run(*streams)
    assert_right(running, *streams)
    groups = [tuple(chunk.slot for chunk in step) for step in running.runner.steps]
    assert groups[3:28] == [(0, 2)] * 8 + [(1,)] * 8 + [(3,)] * 8 + [(0, 2)]
