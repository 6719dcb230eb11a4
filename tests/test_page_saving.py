"""Keeping the work that is done on the proofreading page."""

import json

from browsers import eventually
from conftest import bare
from oracle import EDITION
from pages import (  # noqa: F401
    COUPLET,
    PROSE,
    SPEECH,
    browser,
    doubting,
    make,
    only_chromium,
    open_tab,
    server,
    shown,
    visit,
)

from pyseg.cli.page.book import digest

# ruff: noqa: F811


def test_going_back_to_a_cached_page_loses_nothing_of_another_tab(open_tab, make, server):
    make(bare(COUPLET))
    make("", file="elsewhere.html")
    first = open_tab(f"{server}/page.html")
    first.press("!")
    first.js("() => { document.body.dataset.cached = 'yes' }")
    first.goto(f"{server}/elsewhere.html")
    second = open_tab(f"{server}/page.html")
    second.press(*["ArrowRight", "?"] * 9)
    first.back()
    assert first.js("() => document.body.dataset.cached") == "yes"
    first.press("ArrowRight")
    expected = "白！日？依？山？盡？黃？河？入？海？流？"
    eventually(lambda: shown(first) == expected)
    second.reload()
    assert second.corrected() == expected


def test_two_tabs_that_hear_nothing_of_each_other_both_keep_their_edits(open_tab, make):
    url = make(bare(COUPLET))
    tabs = [open_tab(url), open_tab(url)]
    for tab in tabs:  # as when both save in the same instant, each reads a stale storage
        tab.js("() => { Storage.prototype.getItem = () => null }")
    tabs[0].choose(0, "!")
    tabs[1].choose(1, "?")
    tabs[0].choose(2, ";")
    assert shown(tabs[0]).startswith("白！日依；")
    assert shown(open_tab(url)).startswith("白！日？依；")


@only_chromium
def test_undo_leaves_another_tab_s_later_edit(open_tab, make):
    url = make(bare(COUPLET))
    first = open_tab(url)
    first.press("!")
    open_tab(url).press("?")
    eventually(lambda: shown(first).startswith("白？"))
    first.press("u")
    assert shown(first).startswith("白？")


@only_chromium
def test_edits_follow_a_corrected_text_and_those_that_cannot_are_listed(visit):
    text = f"{PROSE}\n\n{EDITION.splitlines()[1]}\n\n{COUPLET}\n"
    tab = visit(text)
    tab.choose(4, "!")
    tab.choose(44, "?")
    tab.choose(tab.cells(".cell")[-1], "!")
    tab.choose(30)
    expected = tab.corrected()

    def corrected(text):
        return "序。\n\n" + text.replace("國之", "邦國之").replace("曰道", "曰導").split("白")[0]

    tab = visit(corrected(text))
    assert tab.corrected() == corrected(expected) != corrected(text)
    assert "taken up: 2" in tab.text("#notice")
    assert "入海流[！]" in tab.text("#notice")
    assert tab.current == 32
    assert visit(SPEECH).texts("main .by-editor") == []  # another book of the same name


def test_a_work_file_takes_the_edits_to_another_page(visit, tmp_path):
    tab = visit(bare(PROSE), change=doubting(7))
    tab.choose(4, "!", "n", "a")
    assert tab.texts("#save.pending")
    work = tab.download("#save")
    assert not tab.texts("#save.pending")

    text = "序。\n\n" + bare(PROSE).replace("孫", "吳")
    tab = visit(text, name="renamed.txt", file="moved.html", change=doubting(8))
    before = shown(tab)
    forged = json.loads(work)
    forged["decisions"][0]["value"] = "<b>"
    for name, content in (("a.json", "{"), ("b.json", json.dumps(forged)), ("c.json", work)):
        assert shown(tab) == before
        (tmp_path / name).write_text(content, encoding="utf-8")
        tab.upload(tmp_path / name)
        message = "taken up: 2" if content == work else f"{name} is not"
        eventually(lambda message=message: message in tab.text("#notice"))
    tab.reload()
    assert "兵者！" in shown(tab)
    assert "Nothing left" in tab.text("#status")


@only_chromium
def test_the_edit_list_of_an_earlier_page_is_taken_up(visit):
    text = f"Tang {COUPLET}"
    tab = visit(text)
    state = {"edits": [[0, "", "？"], [0, "《", "》"], [4, "", "！"]], "current": 4}
    store = "([key, value]) => localStorage.setItem(key, value)"
    tab.js(store, [f"pyseg:{digest(text)}", json.dumps(state)])
    tab.reload()
    assert shown(tab) == "Tang 《白》日依山盡！黃河入海流。"
    tab.choose(5, ";")
    tab.reload()
    assert shown(tab) == "Tang 《白》日依山盡；黃河入海流。"


@only_chromium
def test_a_full_storage_is_reported_and_the_work_can_still_be_saved(visit):
    tab = visit(bare(COUPLET))
    tab.js("() => { Storage.prototype.setItem = () => { throw new Error('full') } }")
    tab.press("!")
    assert tab.js("() => !document.querySelector('#unsaved').hidden")
    assert json.loads(tab.download("#save"))["decisions"][0]["value"] == "！"


@only_chromium
def test_a_full_storage_gives_up_the_copies_on_an_earlier_text(visit):
    tab = visit(PROSE)
    tab.press(*["!", "ArrowRight"] * 20)
    fill = """() => {
        localStorage.spare = "x".repeat(1200);  // room for only some of the edits
        for (let size = 2 ** 22; size >= 1; size /= 2) {
            try {
                localStorage[size] = "x".repeat(size);
            } catch {}
        }
        localStorage.removeItem("spare");
    }"""
    tab.js(fill)
    tab = visit(PROSE.replace("法", "灋"))
    assert tab.js("() => document.querySelector('#unsaved').hidden")
    tab.reload()
    assert shown(tab).count("！") == 20
