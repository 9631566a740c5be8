import base64
import json
import re

import pytest

from tests.support.images import file_of, plain
from tests.support.server.browser import expect
from tests.support.server.dialects import LAMP_FUNCTION, lamp_call
from tests.support.server.process import CHAT, serving, wait_until
from tests.support.worker.scripted_worker import script, scripted_model

pytestmark = pytest.mark.browser

RED = file_of(plain("red"))
GIVE_FILE = """(target, [kind, name, type, encoded]) => {
    const data = new DataTransfer();
    data.items.add(new File([Uint8Array.fromBase64(encoded)], name, { type }));
    const common = { bubbles: true, cancelable: true };
    target.dispatchEvent(kind === "paste"
        ? new ClipboardEvent(kind, { clipboardData: data, ...common })
        : new DragEvent(kind, { dataTransfer: data, ...common }));
}"""


def give(tab, kind, name, content, media_type="image/png"):
    tab.message.evaluate(GIVE_FILE, [kind, name, media_type, base64.b64encode(content).decode()])


def sent_by(tab, act):
    with tab.page.expect_request(f"**{CHAT}") as caught:
        act()
    return caught.value.post_data_json


def test_only_the_settings_that_were_given_are_sent(tab):
    tab.configure({"System prompt": "Be brief.", "Top p": 0.5, "Seed": 0, "Max tokens": 3})
    assert sent_by(tab, lambda: tab.ask("Hi")) == {
        "model": "able.gguf",
        "messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}],
        "top_p": 0.5,
        "seed": 0,
        "max_tokens": 3,
        "stream": True,
    }
    expect(tab.reply).to_contain_text("reached its token limit")


def test_reasoning_is_folded(tab):
    tab.field("Model").select_option("thinker")
    tab.ask(script(say="It is *dark*.</think>\n\nLight it."))
    expect(tab.text).to_have_text("Light it.")
    expect(tab.reply.get_by_text("dark")).to_be_hidden()
    tab.reply.get_by_text("Reasoning").click()
    expect(tab.reply.locator("details em")).to_have_text("dark")


def test_the_user_answers_tool_calls(tab):
    tab.configure({"Tools, as JSON": json.dumps([LAMP_FUNCTION])})
    tab.ask(script(say=lamp_call("on")))
    expect(tab.reply).to_contain_text(re.compile(r'Call of set_lamp\{"state": ?"on"\}'))
    tab.field("Result of set_lamp").fill(script(say="It is lit."))
    *_, call, result = sent_by(tab, tab.button("Send results").click)["messages"]
    assert result["tool_call_id"] == call["tool_calls"][0]["id"]
    expect(tab.text).to_have_text("It is lit.")


def test_images_are_pasted_dropped_and_kept(tab):
    give(tab, "paste", "pasted.png", RED)
    give(tab, "drop", "dropped.png", RED)
    give(tab, "drop", "unwanted.png", RED)
    tab.button("Remove unwanted.png").click()
    for name, media_type, cause in (
        ("cut.png", "image/png", "It is damaged"),
        ("notes.txt", "text/plain", "Models read PNG"),
    ):
        give(tab, "drop", name, b"words", media_type)
        expect(tab.notices).to_contain_text(f"{name} was not attached. {cause}")
    [message] = sent_by(tab, lambda: tab.ask(script(say="Red.")))["messages"]
    url = f"data:image/png;base64,{base64.b64encode(RED).decode()}"
    assert message["content"][:-1] == [{"type": "image_url", "image_url": {"url": url}}] * 2
    tab.page.reload()
    expect(tab.page.get_by_alt_text("dropped.png")).to_have_attribute("src", url)


def test_a_prompt_shows_progress_and_stopping_ends_the_request(tab, studio):
    tab.send(script(step_seconds=2) + "word " * 1400)
    expect(tab.reply.get_by_role("progressbar")).to_have_attribute("value", re.compile("^[1-9]"))
    expect(tab.reply).to_contain_text(re.compile(r"Reading the prompt: [\d,]+ of 7,\d+ tokens"))
    tab.button("Stop").click()
    expect(tab.reply).to_contain_text("You stopped this reply.")
    wait_until(lambda: studio.metric("ingle_running") == 0)


def test_editing_and_regenerating_keep_the_earlier_versions(tab):
    tab.ask(script(say="One."))
    tab.ask(script(say="Two."))
    question = tab.page.get_by_role("article", name="You").first
    question.get_by_label("Edit").click()
    tab.field("Edit message").fill(edited := script(say="Other."))
    body = sent_by(tab, tab.button("Send again").click)
    assert body["messages"] == [{"role": "user", "content": edited}]
    expect(tab.replies.locator("> .prose")).to_have_text(["Other."])

    assert sent_by(tab, tab.button("Regenerate").click) == body
    expect(tab.reply).to_contain_text("2 / 2")
    question.get_by_label("Earlier version").click()
    expect(tab.replies.locator("> .prose")).to_have_text(["One.", "Two."])


def test_a_failure_in_mid_stream_keeps_what_had_arrived(tab):
    tab.ask(script(say="Half of it, and no more", fail_after=10))
    expect(tab.text).to_have_text("Half of it")
    expect(tab.reply.get_by_role("alert")).to_contain_text("the script says to fail here")
    expect(tab.reply.get_by_label("Timings")).to_have_text(re.compile("to first token$"))


def test_a_prompt_that_is_too_long_can_be_edited(visit, studio):
    tab = visit(studio, "400").tab()
    tab.ask(long := "word " * 2000)
    expect(tab.reply.get_by_role("alert")).to_contain_text(re.compile("8,?192"))
    tab.button("Edit").click()
    expect(tab.field("Edit message")).to_have_value(long)


def test_nothing_is_lost_while_the_server_is_gone(visit, tmp_path):
    flags = ("--model", scripted_model(tmp_path / "a.gguf"), "--num-draft-tokens", 0)
    with serving(tmp_path, *flags, scripted=True) as server:
        tab = visit(server, "net::ERR").tab()
        tab.send(script(say="So far" + "." * 2000, step_seconds=0.03))
        expect(tab.text).to_contain_text("So far")
        server.process.kill()
    expect(tab.reply.get_by_role("alert")).to_contain_text("connection to the server was lost")
    expect(tab.text).to_contain_text("So far")
    expect(tab.notices).to_contain_text("The server cannot be reached.")
    tab.ask(script(say="Back again."))
    expect(tab.reply.get_by_role("alert")).to_contain_text("The server cannot be reached.")
    tab.message.fill("A draft")

    with serving(tmp_path, *flags, "--port", server.url.rpartition(":")[2], scripted=True):
        expect(tab.notices).to_be_empty()
        tab.button("Try again").click()
        expect(tab.text).to_have_text("Back again.")
        tab.finished()
        tab.page.reload()
        expect(tab.message).to_have_value("A draft")
        tab.page.close()
