"""The proofreading page, in headless Chromium and Firefox."""

import json
import re
import threading
import zlib
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from conftest import bare
from oracle import EDITION
from test_page_browsers import chromium, eventually, firefox

from pyseg.cli.page import proofreading_page
from pyseg.cli.page.book import digest
from pyseg.inference.segmenter import Options

VERSE = "\ufeff　白日依山盡，黃河𠀀【一作邪，非是。】入海流。\r\n\r\n欲窮千里目，更上一層樓。\r\n"
COUPLET = "白日依山盡，黃河入海流。"
SPEECH = "子曰：「《詩》三百，一言以蔽之，曰『思無邪』。」"
PROSE = EDITION.splitlines()[0]
# Two pages, of which the second starts at cell 3,000 with a heading.
LONG_BOOK = f"{COUPLET * 10}\n\n" * 30 + f"始計第一\n\n{PROSE}\n\n{VERSE[1:]}"

# Firefox is slow to drive, so it gets only the tests of what browsers do differently.
only_chromium = pytest.mark.parametrize("browser", ["chromium"], indirect=True)


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("profile")
    with firefox(folder) if request.param == "firefox" else chromium() as started:
        yield started


@pytest.fixture
def open_tab(browser):
    with browser.session() as open_tab:
        yield open_tab


@pytest.fixture
def make(oracle, tmp_path):
    """Writes a text's page, and gives its address. `change` alters what the model found."""

    def make(text, name="book.txt", file="page.html", change=lambda part: part, **options):
        parts = map(change, oracle.stream([text], Options(**options)))
        (tmp_path / file).write_bytes(proofreading_page(parts, name).encode())
        return (tmp_path / file).as_uri()

    return make


@pytest.fixture
def visit(open_tab, make):
    return lambda text, **options: open_tab(make(text, **options))


@pytest.fixture
def server(tmp_path):
    """The address of the test's folder. Chromium keeps no file: page in its back-forward cache."""
    (tmp_path / "favicon.ico").touch()
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as running:
        threading.Thread(target=running.serve_forever, args=[0.05]).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


def doubting(*characters):
    def change(part):
        breaks = part.choices.breaks.copy()
        breaks[list(characters)] = 0.5
        return replace(part, choices=part.choices._replace(breaks=breaks))

    return change


def shown(tab):
    return "\n".join(tab.texts("main p"))


def sheet_count(pdf):
    """The count may be in a compressed stream of objects."""
    streams = re.findall(rb"/ObjStm.*?stream\r?\n(.*?)endstream", pdf, re.DOTALL)
    objects = pdf + b"".join(map(zlib.decompress, streams))
    return max(map(int, re.findall(rb"/Count (\d+)", objects)))


# Editing


def test_edits_and_their_history_survive_a_reload_and_download_in_the_layout(visit):
    tab = visit(bare(VERSE))
    assert tab.corrected() == VERSE
    tab.click("[data-cell='4'] .tail")
    tab.press("ArrowRight", "<", "ArrowRight", ">", "!", "ArrowRight", "?", "u")
    tab.reload()
    edited = VERSE.replace("盡，黃河", "盡。《黃河》！")
    assert tab.current == 7
    assert tab.corrected() == edited
    assert tab.texts("main .by-editor") == list("。《》！")
    tab.press("u", "u", "u", "Control+z")
    assert tab.corrected() == VERSE
    tab.press("r", "r", "Control+y", "Control+Shift+z")
    assert tab.corrected() == edited


@only_chromium
def test_accepting_each_doubt_finishes_the_book(visit):
    tab = visit(bare(LONG_BOOK), change=doubting(2, 4, 3005))
    assert tab.cells("main .doubt") == [2, 4]
    tab.press("p")
    assert tab.current == 3005
    tab.press("a")
    assert tab.current == 2
    assert "2 of 3 doubts left" in tab.text("#status")
    tab.press("a", ".")
    assert tab.cells("main .doubt") == []
    assert "Nothing left to check" in tab.text("#status")
    assert "1 changed" in tab.text("#status")
    tab.press("n")
    assert tab.current == 4
    tab.press("u")
    assert tab.cells("main .doubt") == [4]


@only_chromium
def test_one_key_removes_a_closer_and_the_download_then_warns(visit):
    tab = visit(bare(SPEECH))
    tab.choose(13, "Backspace")
    assert shown(tab) == SPEECH[:-1]
    assert tab.cells("main .stray") == [2]
    tab.press("]")
    assert shown(tab) == SPEECH
    tab.press("Delete")
    assert "2 unpaired" in tab.text("#status")
    tab.click("#download")
    assert "no partner: 2" in tab.text("dialog[open]")
    assert tab.download("#download-anyway") == SPEECH[:-3]
    tab.press("n", "a", "a")  # a speech may run on into the next paragraph
    assert tab.corrected() == SPEECH[:-3]


def test_a_span_is_marked_and_unmarked_and_quotations_alternate(visit):
    tab = visit(bare(SPEECH))
    tab.choose(5, "q")
    assert shown(tab) == "子曰：《詩》三百，一言以蔽之，曰「思無邪」。"
    tab.choose(2, "s")
    tab.choose(13, "q")
    assert shown(tab) == SPEECH
    tab.choose(2, "Shift+ArrowRight", "Shift+ArrowRight", "q")
    assert "「『《詩》三百』，一" in shown(tab)
    tab.choose(4, "x", "Shift+ArrowRight", "t")
    assert "cross" in tab.text("#detail")
    start = tab.box("[data-cell='5'] .body")
    stop = tab.box("[data-cell='6'] .body")
    middle = round(start["y"] + start["height"] / 2)
    tab.mouse((round(start["left"]) + 2, middle), (round(stop["right"]) - 2, middle))
    eventually(lambda: tab.cells(".selected") == [5, 6])
    tab.press("t")
    tab.choose(2, "t")
    assert tab.corrected() == "子曰：「『詩三百，』《一言》以蔽之，曰『思無邪』。」"


@only_chromium
def test_pairs_that_share_an_end_nest(visit):
    tab = visit(COUPLET)
    tab.press("q", "t")
    assert shown(tab).startswith("「《白》」日")
    tab.press("t", "Shift+ArrowRight", "t")
    assert shown(tab).startswith("《「白」日》依")
    tab.choose(1, "Shift+ArrowRight", "Shift+ArrowLeft", "t")
    assert shown(tab).startswith("《「白」〈日〉》依")


@only_chromium
def test_a_new_pair_has_the_style_of_its_paragraph(visit):
    tab = visit("學而時習之，曰：“說。”\n\n問曰：「諾。」\n\n学而时习之。\n\n黃河萬層樓。\n")
    for cell in (0, 7, 10, 15):
        tab.choose(cell, "q")
    assert [line[:3] for line in tab.texts("main p")] == ["“學”", "「問」", "“学”", "「黃」"]


@only_chromium
def test_an_edition_s_own_signs_can_be_changed_wherever_they_stand(visit):
    tab = visit("《白》日依山盡【始計】,黃河入海流")
    assert tab.texts("main .by-text") == list("《》,")
    tab.press("t")
    tab.choose(4, ";")
    assert tab.corrected() == "白日依山盡【始計】；黃河入海流。"


@only_chromium
def test_signs_from_another_edition_say_so(visit):
    def carried(part):
        return replace(part, sources=np.where(np.arange(10) < 5, "<b>宋本</b>", ""))

    tab = visit(bare(COUPLET), change=carried)
    assert tab.texts("main .by-edition") == ["，"]
    assert tab.texts("main .by-model") == ["。"]
    tab.choose(4)
    assert tab.text("#detail") == "from <b>宋本</b>"


@only_chromium
def test_paragraphs_are_split_and_joined(visit):
    tab = visit(bare(VERSE))
    tab.choose(7, "Enter")  # the new paragraph starts after the note
    tab.choose(15, "Enter")
    assert len(tab.texts("main p")) == 2
    assert tab.corrected() == VERSE.replace("\r\n\r\n", "").replace("】", "】\r\n\r\n　")


@only_chromium
def test_wrapped_lines_are_split_by_a_blank_line_and_a_header_keeps_its_own(visit):
    text = (
        "白日依山盡，¶\n<pb:1a>¶\n黃河入海流。¶\n\n#+PROPERTY: JUAN 2\n欲窮千里目，更上一層樓。¶\n"
    )
    tab = visit(bare(text).replace("PROPERTY JUAN", "PROPERTY: JUAN"))
    assert shown(tab) == f"{COUPLET}\n欲窮千里目，更上一層樓。"
    tab.choose(4, "Enter")
    tab.choose(9, "Enter")
    assert "header" in tab.text("#detail")
    assert tab.corrected() == text.replace("黃", "\n黃")


@only_chromium
def test_markup_shows_what_the_model_read_and_every_sign_can_be_changed(visit):
    text = (
        "<TEI><teiHeader>孫子</teiHeader><body><p>白日<lb/>\n"
        "<choice><sic>衣</sic><corr>依</corr></choice>"
        '山<hi>盡</hi><c n="。"/>黃<app><lem>河</lem><rdg>何</rdg></app>入海&#x6D41;<c n="。"/></p>'
        "<p>Wang  Zhihuan, <hi>Poems</hi> &amp; <g/>。</p></body></TEI>"
    )
    tab = visit(text)
    assert shown(tab) == "白日依山盡。黃河入海流。\nWang Zhihuan, Poems & 〓。"
    assert tab.corrected() == text
    tab.choose(4, ",", "Enter")
    assert "markup" in tab.text("#detail")
    tab.choose(9, "]")
    assert "流。」" in shown(tab)
    tab.press("]", "Space")
    tab.choose(2, "t")
    tab.choose(11, "Delete")
    expected = (
        text.replace('</hi><c n="。"/>', '</hi><c n="，"/>')
        .replace('<c n="。"/>', "")
        .replace("<choice>", "《<choice>")
        .replace("</choice>", "</choice>》")
        .replace("Zhihuan,", "Zhihuan")
    )
    assert tab.corrected() == expected


@only_chromium
def test_no_sign_goes_inside_a_link(visit):
    text = "白日[依山盡](a.md)，**黃河**入海[留>流水]。\n"
    tab = visit(text, as_="markdown")
    assert tab.texts(".body") == ["白", "日", "依山盡", *"黃河入海", "流水"]
    tab.choose(2, "t")
    tab.choose(7, "t")
    assert tab.corrected() == "白日《[依山盡](a.md)》，**黃河**入海《[留>流水]》。\n"


@only_chromium
def test_edits_leave_json_valid_and_in_ascii(visit):
    tab = visit(json.dumps({"text": '白日"依山盡"。黃河"入海流。'}), as_="jsonl", column="text")
    tab.choose(4, "x")
    tab.choose(9, "]")
    assert tab.corrected() == json.dumps({"text": '白日"依山盡。"黃河"入海流＂。'})


@only_chromium
def test_the_user_s_text_stays_text(visit):
    markup = "</script><img src=x onerror=alert><b>$style</b><!--<script>"
    tab = visit(f"白日&lt依山{markup}", name=markup, as_="text")
    assert tab.texts("img") == []
    assert shown(tab) == "白日&lt依山$style<!--"  # the model reads across stray tags
    assert markup in tab.corrected()
    assert tab.text("h1") == markup


@only_chromium
def test_a_file_with_no_text_says_so(visit):
    tab = visit("\n")
    assert "no text" in tab.text("#detail")
    assert tab.corrected() == "\n"


# Keeping the work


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


# Getting about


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
