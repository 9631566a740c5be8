"""The keyboard, the phone and the themes."""

import re

import pytest

from tests.support.server.browser import PHONE, expect
from tests.support.worker.scripted_worker import script

pytestmark = pytest.mark.browser

FOCUSED = """() => {
    const element = document.activeElement;
    const name = element.ariaLabel ?? element.textContent;
    return [name, getComputedStyle(element).outlineStyle];
}"""
TOO_WIDE = """() => [document.documentElement, document.querySelector(".scroller")]
    .some((box) => box.scrollWidth > box.clientWidth)"""
UNNAMED = """() => [...document.querySelectorAll("button, a, input, select, textarea")]
    .filter((one) => !(one.ariaLabel ?? one.labels?.[0]?.textContent ?? one.textContent).trim())
    .map((one) => one.outerHTML)"""


def tab_to(page, name):
    """Tabs on to the control of that name, whose focus must show."""
    for _ in range(60):
        page.keyboard.press("Tab")
        found, outline = page.evaluate(FOCUSED)
        if found == name:
            assert outline == "solid"
            return
    raise AssertionError(f"Tab never reaches {name}")


def test_the_keyboard_alone_will_do(tab):
    page, keys = tab.page, tab.page.keyboard
    expect(tab.button("Send")).to_be_enabled()
    expect(tab.message).to_be_focused()
    keys.press("H")
    keys.press("Shift+Enter")
    keys.insert_text(text := script(say="Slow" + "." * 1500, step_seconds=0.05))
    expect(tab.message).to_have_value(f"H\n{text}")
    keys.press("Enter")
    expect(tab.text).to_contain_text("Slow")
    keys.press("Escape")
    expect(tab.reply).to_contain_text("You stopped this reply.")

    tab_to(page, "Edit")
    keys.press("Enter")
    keys.insert_text(script(say="Quick."))
    keys.press("Enter")
    expect(tab.text).to_have_text("Quick.")
    tab.finished()
    assert page.evaluate("document.activeElement.closest('.turn') !== null")

    tab_to(page, "Chat settings")
    keys.press("Enter")
    expect(tab.field("System prompt")).to_be_focused()
    keys.press("Escape")
    expect(tab.button("Chat settings")).to_be_focused()
    tab_to(page, "Models")
    keys.press("Enter")
    tab_to(page, "Unload able.gguf")
    with page.expect_response("**/v1/library"), page.expect_response("**/v1/status"):
        pass
    expect(tab.button("Unload able.gguf")).to_be_focused()


def test_every_view_fits_a_phone_and_names_its_controls(visit, studio):
    tab = visit(studio, **PHONE).tab()
    wide = f"{'w' * 90}\n\n```\n{'x' * 90}\n```\n\n{'|wide' * 12}|\n{'|-' * 12}|"
    tab.ask(script(say=wide))
    for view, sign in (("Models", "Catalogue"), ("Status", "This server"), ("Images", "Guidance")):
        assert not tab.page.evaluate(TOO_WIDE)
        assert tab.page.evaluate(UNNAMED) == []
        tab.button("Menu").click()
        tab.go(view)
        expect(tab.page.get_by_text(sign, exact=True)).to_be_visible()
        expect(tab.page.locator("#sidebar")).to_be_hidden()
    assert not tab.page.evaluate(TOO_WIDE)
    assert tab.page.evaluate(UNNAMED) == []


def test_the_theme_follows_the_system_until_one_is_chosen(visit, studio):
    tab = visit(studio, color_scheme="dark").tab()
    body = tab.page.locator("body")
    expect(body).to_have_css("background-color", re.compile(r"rgb\(\d\d, "))
    tab.button("Theme: system").click()
    tab.page.reload()
    expect(tab.button("Theme: light")).to_be_visible()
    expect(body).to_have_css("background-color", re.compile(r"rgb\(2\d\d, "))
