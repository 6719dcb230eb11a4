"""Getting about the proofreading page, by key, mouse and touch."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from browsers import eventually
from conftest import bare
from pages import (  # noqa: F401
    COUPLET,
    LONG_BOOK,
    browser,
    make,
    only_chromium,
    open_tab,
    sheet_count,
    shown,
    visit,
)

# ruff: noqa: F811


def test_search_and_headings_reach_the_whole_book(visit):
    def with_heading(part):
        return replace(part, headings=np.isin(np.arange(len(part.places)), range(3000, 3004)) * 1.0)

    tab = visit(bare(LONG_BOOK), change=with_heading)

    def find(phrase):
        script = """phrase => {
            document.activeElement.value = phrase;
            document.activeElement.dispatchEvent(new InputEvent("input"));
        }"""
        tab.js(script, phrase)
        return "".join(tab.texts(".selected .body")), tab.text("#matches")

    tab.press("Control+f")
    assert find("兵者国之, 大事") == ("兵者國之大事", "1 / 1")
    assert find("𠀀入海") == ("𠀀一作邪非是入海", "1 / 1")  # across a note
    assert find("黄河") == ("黃河", "1 / 301")
    tab.press("Enter")
    assert tab.cells(".selected") == [15, 16]
    assert find("長江")[1] == "0"
    assert tab.texts("#headings option")[1:] == ["始計第一"]
    tab.js("() => document.querySelector('#headings').focus()")
    tab.press("ArrowDown")
    assert tab.current == 3000


def test_keys_and_the_wheel_follow_the_columns_and_the_place_is_kept(visit):
    tab = visit(bare(LONG_BOOK))
    tab.click("#direction")

    def scrolled():
        return -tab.js("() => document.querySelector('main').scrollLeft")

    tab.press("ArrowDown", "ArrowDown", "ArrowDown", "ArrowUp")
    assert tab.current == 2
    x, y = tab.centre(".current .body")
    tab.press("ArrowLeft")
    next_x, next_y = tab.centre(".current .body")
    assert 30 < x - next_x < 60
    assert abs(y - next_y) < 30
    tab.press("ArrowRight")
    assert tab.current == 2
    tab.press("PageDown")
    window = scrolled()
    assert window > 500
    tab.wheel(600)
    eventually(lambda: scrolled() > window + 500)
    place = scrolled()
    stored = "() => Object.keys(localStorage).find(key => key.endsWith('place'))"
    eventually(
        lambda: json.loads(tab.js(f"() => localStorage[({stored})()]"))["cell"] > tab.current
    )
    tab.reload()
    assert abs(scrolled() - place) < 100  # two columns
    tab.press(*["PageDown"] * 8)
    assert tab.current >= 3000


@only_chromium
@pytest.mark.parametrize("is_vertical", [False, True])
def test_printing_gives_the_whole_book(visit, is_vertical):
    tab = visit(bare(LONG_BOOK))
    if is_vertical:
        tab.click("#direction")
    tab.press("!")
    record = "document.body.dataset.printed = document.querySelector('#print').textContent"
    tab.js(f"() => addEventListener('beforeprint', () => {{ {record} }})")
    assert 3 <= sheet_count(tab.print()) <= 12
    printed = tab.js("() => document.body.dataset.printed")
    assert printed == re.sub(r"[\s【】]", "", LONG_BOOK.replace("白", "白！", 1))


@only_chromium
def test_a_finger_chooses_characters_and_spans(browser, make):
    text = COUPLET * 4
    tablet = {"has_touch": True, "is_mobile": True, "viewport": {"width": 820, "height": 1100}}
    with browser.session(**tablet) as open_tab:
        tab = open_tab(make(text))
        touches = tab.page.context.new_cdp_session(tab.page)

        def tap(selector):
            x, y = tab.centre(selector)
            finger = {"x": x, "y": y, "radiusX": 20, "radiusY": 20}
            touches.send(
                "Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [finger]}
            )
            touches.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

        for cell in range(1, 40, 3):
            tap(f"[data-cell='{cell}'] .body")
            eventually(lambda cell=cell: tab.current == cell)
        tap("[data-cell='4'] .tail")
        eventually(lambda: tab.current == 4)
        assert shown(tab) == text
        for selector in ("#select", "[data-cell='0'] .body", "#signs :nth-child(15)"):
            tap(selector)
        eventually(lambda: shown(tab).startswith("《白日依山盡》，"))


@only_chromium
def test_an_input_method_composes_a_search_in_peace(visit):
    tab = visit(COUPLET)
    method = tab.page.context.new_cdp_session(tab.page)
    tab.press("/")
    method.send(
        "Input.imeSetComposition", {"text": "huang", "selectionStart": 5, "selectionEnd": 5}
    )
    assert tab.text("#matches") == ""
    method.send("Input.insertText", {"text": "黄河"})
    assert tab.cells(".selected") == [5, 6]
    tab.press("Escape", "t")
    assert shown(tab) == COUPLET.replace("黃河", "《黃河》")


@only_chromium
def test_keys_work_with_an_input_method_switched_on(visit):
    tab = visit(COUPLET)
    script = """init => {
        const event = new KeyboardEvent("keydown", {...init, bubbles: true});
        document.activeElement.dispatchEvent(event);
    }"""
    tab.js(script, {"key": "Process", "code": "Slash", "shiftKey": True})
    tab.press("ArrowRight")
    tab.js(script, {"key": "、", "code": "Backslash"})
    tab.js(script, {"key": "Process", "code": "Period", "isComposing": True})
    assert shown(tab).startswith("白？日、依")
