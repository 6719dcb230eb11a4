"""Layout and markup come back untouched, and the words get the marks of a clean paragraph.

Each case is the expected output. The input is that without its marks.
"""

import random
import re
from itertools import pairwise

import numpy as np
import pytest
from conftest import PASSAGE, bare
from oracle import EDITION, knowing

from pyseg.documents import cutter, passages
from pyseg.inference.segmenter import Options
from pyseg.text import hints as hint

WRAPPED = """\
始計第一
孫子曰：「兵者，國之大事，死生之地，存亡之道，不可不
察也。」故經之以五事，校之以計，而索其情：一曰道，二
曰天，三曰地，四曰將，五曰法。
道者，令民與上同意，可與之死，可與之生，而不畏危
也。天者，陰陽、寒暑、時制也。
"""
KANRIPO = """\
# -*- mode: mandoku-view; -*-
#+TITLE: 道者令民與上同意
<pb:KR3b0003_WYG_001-1a>¶
　始計第一¶
孫子曰：「兵者，國之大事，死生之地，存¶亡之道，不可不¶
<pb:KR3b0003_WYG_001-1b>¶
@fw孫子卷上¶
　察也。」故經之以<md:KR3b0003_X_001-2a>¶五事，校之以計，而索其情：一曰道，¶
　二曰天，三曰地，四曰將，五曰法。¶
"""
COLUMNS = """\
孫子曰：「兵者，國之大事，死生之地，存亡之道，不可不¶
察也。」故經之以五事，校之以計，而索其(道者，令民與/上同意，可與)¶
<pb:KR3b0003_WYG_001-1b>¶
(之死，可與之生，而不畏危也。/天者，陰陽、寒暑、時制也。)情：一曰道，二曰天，三曰地，¶
四曰將，五曰法。¶
"""
CASES = {
    "paragraphs, verse and a heading": EDITION,
    "wrapped": WRAPPED,
    "wrapped, as Windows saves it": "\ufeff" + WRAPPED.replace("\n", " \r\n") + "\r\n",
    "wrapped, with blank lines": WRAPPED.replace("\n道者", "\n\n\n道者"),
    "double spaced": WRAPPED.replace("\n", "\n\n"),
    "wrapped and indented": "".join(f"\t{line}\n" for line in WRAPPED.splitlines()),
    "indented": "　　道者，令民與上同意，可與之死，可\n與之生，而不畏危也。天者，陰陽、寒\n暑、",
    "ragged": (
        "道者，令民與上同意，可與之\n死，可與之生，而不畏危\n也。天者，陰陽、寒暑、時制\n也。"
    ),
    "wrapped, with a page break": WRAPPED.replace("\n察", "\n\f察").replace("\n", "\r\r\n"),
    "wrapped, in a wide margin": "".join(f"{' ' * 12}{line}\n" for line in WRAPPED.splitlines()),
    "neighbouring notes": "白日依山盡，(始計第一)(一作邪，非是。)黃河入海流。",
    "Kanripo": KANRIPO,
    "a Kanripo heading": "** 白日依山盡¶<md:1>¶\n一作邪，非是。¶\n* 一作邪，非是。",
    "double columns": COLUMNS,
    "notes": "白日依山【一作邪，非是。】盡，（一作邪，【始計第一】非是。）黃河入海流。",
    "a bracket without a partner": "白日依（山盡，黃河入】海流。",
}


@pytest.mark.parametrize("expected", CASES.values(), ids=CASES)
def test_an_edition_is_punctuated_in_its_layout(oracle, expected):
    assert oracle.punctuate(bare(expected)) == expected
    assert oracle.punctuate(expected) == expected
    assert oracle.punctuate(expected.replace("，", "。"), existing="replace") == expected
    assert "".join(oracle.segment(bare(expected))) == bare(expected)


def test_an_entity_or_a_formula_is_one_character(oracle):
    oracle.punctuate("白日&KR0001;山[孑*(焉-正+?)]黃河[山弇]")
    assert oracle.labeller.seen == ["白日\ufffd山\ufffd黃河山弇"]


def hinted(oracle, text, column):
    """Each character that gets a hint of this kind, with its value."""
    oracle.labeller.seen.clear()
    oracle.punctuate(text)
    values = oracle.labeller.hints[:, column]
    characters = "".join(oracle.labeller.seen)
    return " ".join(f"{characters[n]}{values[n]}" for n in np.flatnonzero(values))


def test_the_page_reaches_the_network_as_hints(oracle):
    text = "　　始計第一¶\n孫子曰　兵者(一作/邪)國之¶\n事死生之地存亡之道不¶\n"
    text += "可不察也故經之以五事¶\n　校之　　以計 "
    assert hinted(oracle, text, hint.FILL) == "一2 之4 不4 事4"
    assert hinted(oracle, text, hint.MATCH) == "之3 不3 事3"
    assert hinted(oracle, text, hint.INDENT) == "一4 事1"
    assert hinted(oracle, text, hint.SPACE) == "曰1 之2"
    assert hinted(oracle, text, hint.NOTE) == "者1"
    xml = "<TEI><body><head>始計</head><p><name>孫子</name>曰\n 兵者</p></body></TEI>"
    assert hinted(oracle, xml, hint.EDGE) == "計2 子1"
    assert hinted(oracle, xml, hint.SPACE) == ""


def test_lines_that_surely_end_paragraphs_are_read_apart(oracle):
    long = bare(EDITION.splitlines()[0])
    oracle.punctuate(f"{long}\n始計第一\n白日依山盡\n\n黃河入海流")
    assert oracle.labeller.seen == [long, "始計第一白日依山盡", "黃河入海流"]


def test_a_wide_line_goes_on_where_a_note_runs_over_it(oracle):
    note = bare(EDITION.splitlines()[0])
    oracle.punctuate(f"白日({note[:45]}\n{note[45:]})依山盡")
    assert oracle.labeller.seen == ["白日依山盡", note]
    oracle.labeller.seen.clear()
    oracle.punctuate(f"白日({note[:4]}\n{note[4:]})依\n山盡")
    assert oracle.labeller.seen == ["白日依山盡", note]


def test_stray_brackets_join_no_long_paragraphs(oracle):
    paragraphs = [bare(EDITION.splitlines()[0]) * times for times in (2, 3, 4)]
    oracle.punctuate("（" + "\n".join(paragraphs) + "）")
    assert oracle.labeller.seen == paragraphs


def test_a_model_without_hints_goes_by_the_shapes_of_the_lines(erratic_model):
    model = knowing(erratic_model, layout=False)
    assert model.punctuate(bare(WRAPPED)) == WRAPPED
    assert model.labeller.seen == ["始計第一", *bare(EDITION).split()[:2]]
    assert model.punctuate(bare(EDITION)) == EDITION


def test_either_reading_can_be_forced(oracle):
    oracle.punctuate(bare(WRAPPED), lines="paragraphs")
    assert oracle.labeller.seen == bare(WRAPPED).split()
    oracle.labeller.seen.clear()
    oracle.punctuate("白日依山盡\n黃河\n入海流\n\n始計第一", lines="wrapped")
    assert oracle.labeller.seen == ["白日依山盡黃河入海流", "始計第一"]


def test_reflow_puts_a_paragraph_on_a_line(oracle):
    first, second = EDITION.splitlines()[:2]
    assert oracle.punctuate(bare(WRAPPED), reflow=True) == f"始計第一\n{first}\n{second}\n"
    spaced = bare(WRAPPED).replace("\n", "\n \n")
    assert oracle.punctuate(spaced, reflow=True) == f"始計第一\n \n{first}\n \n{second}\n \n"
    kanripo = "\ufeff#+A: b\n白日¶\n<pb:1>¶\n依山¶\n@fw孫子¶\n盡，黃河入海流 the art\nof war"
    reflowed = oracle.punctuate(bare(kanripo), lines="wrapped", reflow=True)
    assert reflowed == kanripo.replace("¶\n<pb:1>¶\n", "<pb:1>")


def test_clauses_keep_what_closes_them(oracle):
    clauses = oracle.segment("白日依山盡「黃河入海流」\r\n\r\n\u3000始計第一\n一作邪。 非是")
    assert clauses == [
        "白日依山盡",
        "「黃河入海流」\r\n\r\n",
        "\u3000始計第一\n",
        "一作邪。 ",
        "非是",
    ]


@pytest.mark.parametrize("seed", range(3))
def test_where_the_chunks_end_makes_no_difference(oracle, seed):
    rng = random.Random(seed)
    expected = WRAPPED * 150 + "\n" + "\r\n".join(rng.choices([WRAPPED, KANRIPO, EDITION], k=30))
    text = bare(expected)
    edges = [0, *sorted(rng.sample(range(len(text)), 40)), len(text)]
    chunks = [text[start:stop] for start, stop in pairwise(edges)]
    assert "".join(part.text() for part in oracle.stream(chunks, Options())) == expected


@pytest.mark.parametrize("line_end", ["", "\n"])
def test_an_endless_paragraph_is_cut_where_its_marks_make_no_difference(
    oracle, monkeypatch, line_end
):
    monkeypatch.setattr(cutter, "LOOKAHEAD", 8000)
    monkeypatch.setattr(cutter, "LONGEST_LINE", 2 * cutter.LOOKAHEAD)
    monkeypatch.setattr(passages, "LONGEST_PASSAGE", cutter.LOOKAHEAD)
    text = re.sub("(.{21})", f"\\1{line_end}", bare(EDITION.splitlines()[1]) * 1200)
    documents = list(oracle.read([text], Options()))
    assert "".join(document.text for document in documents) == text
    assert max(len(document.text) for document in documents) <= 2 * cutter.LOOKAHEAD < len(text)
    assert documents[0].is_cut_off[0] and not documents[-1].is_cut_off[-1]

    marked = oracle.punctuate(text)
    first_pass = oracle.labeller.seen.copy()
    oracle.labeller.seen.clear()
    assert oracle.punctuate(marked) == marked != text
    assert oracle.labeller.seen == first_pass


def test_a_pause_in_double_spaced_text_does_not_end_its_paragraph(oracle):
    expected = WRAPPED.replace("\n", "\n\n").replace("二\n\n曰天", "二\n\n|曰天")
    before = "欲窮千里目，更上一層樓。白日依山盡，黃河入海流。\n\n"
    chunks = bare(before + expected.removeprefix("始計第一\n\n")).split("|")
    list(oracle.stream(chunks, Options()))
    assert any("二曰天" in passage for passage in oracle.labeller.seen)


def test_a_stream_gives_its_results_before_it_ends(oracle):
    def endless():
        while True:
            yield PASSAGE + "\n"

    assert next(oracle.stream(endless(), Options())).document.text.startswith(PASSAGE)
