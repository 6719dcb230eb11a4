"""Changing signs and paragraphs on the proofreading page."""

import json
from dataclasses import replace

import numpy as np
from browsers import eventually
from conftest import bare
from pages import (  # noqa: F401
    COUPLET,
    LONG_BOOK,
    SPEECH,
    VERSE,
    browser,
    doubting,
    make,
    only_chromium,
    open_tab,
    shown,
    visit,
)

# ruff: noqa: F811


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
