import json

import pytest

from tests.support.server.browser import expect
from tests.support.server.process import ROOT, wait_until
from tests.support.worker.scripted_worker import script

pytestmark = pytest.mark.browser

STORED = """async () => {
    const store = await import("./web/chat/store.js");
    const records = await Promise.all((await store.summaries()).map(({ id }) => store.read(id)));
    const replies = ({ messages }) => messages.filter(({ role }) => role === "assistant");
    return records.map((record) => replies(record).map(({ content }) => content)).sort();
}"""
FILL_UP = """
    const put = IDBObjectStore.prototype.put;
    IDBObjectStore.prototype.put = function (value) {
        if (!window.hasRoom) throw new DOMException("", "QuotaExceededError");
        return put.call(this, value);
    };
"""
UPGRADE = """new Promise((resolve) => {
    indexedDB.open("ingle", 2).onsuccess = ({ target }) => resolve(target.result.close());
})"""


def test_conversations_are_exported_and_deleted(tab):
    tab.ask(first := "First\n" + script(say="One."))
    tab.button("Export").click()
    markdown = tab.download("Export as Markdown").decode()
    assert markdown == f"# First\n\n## You\n\n{first}\n\n## able.gguf\n\nOne.\n"
    tab.go("New chat")
    expect(tab.replies).to_have_count(0)
    tab.ask("Second\n" + script(say="Two."))
    expect(tab.history).to_have_text(["Second", "First"])
    export = json.loads(tab.download("Export all"))
    assert (export["format"], export["version"]) == ("ingle-conversations", 1)
    assert [one["messages"][1]["content"] for one in export["conversations"]] == ["Two.", "One."]

    tab.history.first.hover()
    tab.button("Delete Second").click()
    tab.button("Delete").click()
    expect(tab.history).to_have_text(["First"])
    expect(tab.replies).to_have_count(0)
    assert tab.page.evaluate(STORED) == [["One."]]


def test_a_second_tab_follows_the_first(visit, studio):
    profile = visit(studio)
    one = profile.tab()
    one.ask(script(say="One."))
    two = profile.tab(one.page.url.removeprefix(f"{studio.url}/"))
    expect(two.text).to_have_text("One.")
    two.ask(script(say="Two."))
    expect(one.text).to_have_text("Two.")
    one.ask(script(say="Three."))
    wait_until(lambda: one.page.evaluate(STORED) == [["One.", "Two.", "Three."]])


def test_a_tab_that_missed_a_change_goes_on_in_a_copy(visit, studio):
    profile = visit(studio)
    profile.context.add_init_script("BroadcastChannel.prototype.postMessage = () => {}")
    one = profile.tab()
    one.ask("Fire\n" + script(say="One."))
    wait_until(lambda: one.page.evaluate(STORED) == [["One."]])
    two = profile.tab(one.page.url.removeprefix(f"{studio.url}/"))
    expect(two.text).to_have_text("One.")
    two.ask(script(say="Two."))
    one.ask(script(say="Other."))
    expect(one.notices).to_contain_text("this tab goes on in a copy")
    expect(one.history).to_have_text(["Fire (copy)", "Fire"])
    wait_until(lambda: one.page.evaluate(STORED) == [["One.", "Other."], ["One.", "Two."]])
    assert one.page.url != two.page.url


def test_a_reply_that_a_reload_cuts_off_is_kept_and_marked(tab):
    tab.send(script(say="So far" + "." * 1000, step_seconds=0.05))
    wait_until(lambda: "So far" in str(tab.page.evaluate(STORED)))
    tab.page.reload()
    expect(tab.text).to_contain_text("So far")
    expect(tab.reply).to_contain_text("This reply is unfinished.")


def test_a_full_store_is_reported_and_loses_nothing(visit, studio):
    profile = visit(studio)
    profile.context.add_init_script(FILL_UP)
    tab = profile.tab()
    tab.ask(script(say="One."))
    expect(tab.notices).to_contain_text("The browser's storage is full.")
    with tab.page.expect_download() as caught:
        tab.notices.get_by_role("button", name="Export").click()
    assert b'"One."' in caught.value.path().read_bytes()
    tab.go("New chat")
    tab.history.click()
    expect(tab.text).to_have_text("One.")

    tab.page.evaluate("window.hasRoom = true")
    tab.ask(script(say="Two."))
    expect(tab.notices).to_be_empty()
    wait_until(lambda: tab.page.evaluate(STORED) == [["One.", "Two."]])


def test_the_page_works_where_the_browser_stores_nothing(visit, studio):
    profile = visit(studio)
    profile.context.add_init_script("""
        for (const name of ["indexedDB", "localStorage", "sessionStorage"]) {
            const get = () => { throw new DOMException("", "SecurityError"); };
            Object.defineProperty(window, name, { get });
        }
    """)
    tab = profile.tab()
    expect(tab.notices).to_contain_text("The browser's storage is not available.")
    tab.ask(script(say="One."))
    expect(tab.text).to_have_text("One.")
    expect(tab.history).to_have_count(1)


def test_a_newer_format_is_left_alone(tab):
    tab.page.evaluate(UPGRADE)
    tab.page.reload()
    expect(tab.notices).to_contain_text("A newer Ingle has stored conversations here.")


def test_what_the_last_release_stored_is_shown_and_gives_the_export_that_it_gave(visit, studio):
    state = ROOT / "tests" / "released" / "state"
    stored = json.loads((state / "page-storage.json").read_bytes()) | {"origin": studio.url}
    tab = visit(studio, storage_state={"origins": [stored]}).tab()
    expect(tab.history).to_have_text(["Hearths"])
    assert tab.download("Export all") == (state / "page-export.json").read_bytes()
    tab.history.click()
    expect(tab.replies.locator("> .prose")).to_have_text(["One.", "Two."])
