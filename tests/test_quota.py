"""Preparing a request has a deadline and a memory bound, and lets shorter work go first."""

import threading

import PIL.Image
import pytest

from ingle import machine, quota
from ingle.chat.media.pictures import decode
from ingle.chat.template.chat_template import ChatTemplate
from ingle.chat.tokenizer import Tokenizer
from ingle.errors import InvalidRequest
from ingle.types import Image, Placement
from ingle.worker.preparers import Preparers, takes_every_cpu
from tests.support.chat.vocabulary import ByteVocabulary
from tests.support.images import file_of
from tests.support.server.process import wait_until

MIB = 2**20
LOOP = "{% set r = range(9999) %}{% for a in r %}{% for b in r %}{% for c in r %}BODY"
LOOP += "{% endfor %}" * 3


class Spare:
    def __init__(self, most=2**40):
        self.most, self.lent = most, 0

    def take_spare(self, size, subject, held=0):
        if self.lent + size > self.most:
            raise InvalidRequest(f"{subject} has no room.")
        self.lent += size

    def give_back(self, size):
        self.lent -= size


def refusal(work, most=2**40):
    spare = Spare(most)
    with pytest.raises(InvalidRequest) as raised:
        quota.Quota(spare, lambda: None).run(work)
    assert spare.lent == 0
    return raised.value


@pytest.mark.parametrize(
    "source",
    [
        LOOP.replace("BODY", ""),
        "{% macro f(n) %}{% if n %}{% set a = f(n - 1) ~ f(n - 1) %}{% endif %}{% endmacro %}"
        "{{ f(60) }}",
    ],
)
def test_a_template_that_never_ends_is_refused(monkeypatch, source):
    monkeypatch.setattr(quota, "SECONDS", 0.05)
    error = refusal(lambda: ChatTemplate(source, {}).render([]))
    assert error.message == "The model's chat template takes more than 0.05 s to prepare."
    assert error.param == "messages"


@pytest.mark.parametrize(
    "body",
    [
        "{{ big }}",
        "{{ 'a' * 10**12 }}",
        "{% set ns.text = ns.text ~ ns.text %}",
        "{% set ns.text = ns.text.replace('a', 'aa') %}",
        "{% set ns.all = ns.all + [big ~ c] %}",
        "{% set _ = ns.all.append(big ~ c) %}",
    ],
)
def test_a_template_that_fills_memory_is_refused(body):
    source = "{% set ns = namespace(text='a', all=[]) %}" + LOOP.replace("BODY", body)
    error = refusal(lambda: ChatTemplate(source, {"big": "a" * MIB}).render([]), most=8 * MIB)
    assert error.message.startswith("The model's chat template")


def test_a_template_cannot_compute_a_huge_number():
    assert (
        "too large" in refusal(lambda: ChatTemplate("{{ 9 ** (9 ** 9) }}", {}).render([])).message
    )


def test_an_image_is_refused_by_its_header_if_there_is_no_room_to_decode_it():
    file = file_of(PIL.Image.new("1", (9000, 9000)))[:200]
    error = refusal(lambda: decode(Image(file, "photo"), 1024), most=100 * MIB)
    assert (error.message, error.param) == ("photo has no room.", "photo")


@pytest.mark.parametrize(
    "work",
    [
        lambda: decode(Image(file_of(PIL.Image.new("L", (64, 64))), "photo"), 1024),
        lambda: Tokenizer(ByteVocabulary()).encode(" " * 10_000),
    ],
)
def test_images_and_tokens_heed_the_deadline(monkeypatch, work):
    monkeypatch.setattr(quota, "TURN_SECONDS", 0)
    monkeypatch.setattr(quota, "SECONDS", 0)
    assert "takes more than" in refusal(work).message


def endless():
    quota.allocate(100 * MIB)
    while True:
        quota.check()


def test_short_work_passes_endless_work_which_stops_with_its_request_and_keeps_nothing():
    spare, alive = Spare(), threading.Event()
    preparers = Preparers(spare, lambda: False, alive.set)
    stuck = threading.Event()
    preparers.submit("native", "native", lambda: stuck.wait(60))
    hogs = [preparers.submit(number, number % 2, endless) for number in range(40)]
    assert preparers.run(lambda: "short") == "short"
    assert alive.wait(60)
    assert 200 * MIB <= spare.lent < 300 * MIB, "a caller prepares one request at a time"
    for number in range(40):
        preparers.end(number)
    stuck.set()
    assert all("no longer wanted" in hog.exception(60).message for hog in hogs)
    wait_until(lambda: spare.lent == 0)


def test_long_work_is_slowed_only_for_a_model_that_takes_every_cpu(monkeypatch):
    def slows(threads=None, cpus=4, **placement):
        monkeypatch.setattr(machine, "usable_cores", lambda: 4)
        monkeypatch.setattr(machine, "usable_cpus", lambda: cpus)
        return takes_every_cpu(Placement("ggml", layers=9, **placement), threads)

    assert slows() and slows(gpu_layers=8) and slows(gpu_layers=9, host_experts=1)
    assert not (slows(threads=3) or slows(cpus=8) or slows(gpu_layers=9))
