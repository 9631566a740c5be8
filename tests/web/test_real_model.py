"""The main path, with SmolLM2-135M."""

import re

import pytest

from tests.support.backends.models import smol_gguf
from tests.support.server.browser import expect
from tests.support.server.process import serving, text_of, user

pytestmark = pytest.mark.browser


def test_a_conversation_shows_what_the_api_gives_and_survives_a_reload(visit, tmp_path):
    flags = ("--model", smol_gguf(), "--deterministic", "--threads", 1, "--context", 1024)
    question = "What is the capital of France?"
    with serving(tmp_path, *flags) as server:
        tab = visit(server).tab()
        tab.configure({"Temperature": 0, "Max tokens": 16})
        tab.ask(question)
        first = server.reply(messages=user(question))
        assert "Paris" in text_of(first)
        expect(tab.text).to_have_text(text_of(first))
        size = first["usage"]["prompt_tokens"]
        figures = rf"m?s to first token.*\d tokens/s0 of {size} prompt tokens cached"
        expect(tab.reply.get_by_label("Timings")).to_have_text(re.compile(figures))

        tab.page.reload()
        expect(tab.text).to_have_text(text_of(first))
        tab.ask("And of Italy?")
        expect(tab.text).to_contain_text("Rome")
        cached = tab.reply.get_by_text("prompt tokens cached").inner_text().split()[0]
        assert int(cached) > size

        tab.go("Status")
        expect(tab.page.get_by_label("Nodes")).to_contain_text(re.compile(r"All 3\d layers"))
        tab.page.close()
