"""Layout and markup come back untouched, and the words get the marks of a clean paragraph.

Each case is the expected output. The input is that without its marks.
"""

import random
import re
from itertools import pairwise

import pytest
from conftest import PASSAGE, bare
from oracle import EDITION

import pyseg
from pyseg.documents import reader
from pyseg.inference.segmenter import Options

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
    "wrapped and indented": "".join(f"\t{line}\n" for line in WRAPPED.splitlines()),
    "indented": "　　道者，令民與上同意，可與之死，可\n與之生，而不畏危也。天者，陰陽、寒\n暑、",
    "ragged": "道者，令民與上同意，可與之\n死，可與之生，而不畏危\n也。天者，陰陽、寒暑、時制\n也。",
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


def test_a_column_that_is_known_explains_a_doubtful_line_end(oracle):
    oracle.punctuate(
        bare(WRAPPED) + "\n" + (doubtful := "欲窮千里目更上一層樓白日依山盡黃河入海流\n始計第一")
    )
    assert oracle.labeller.seen[-1] == doubtful.replace("\n", "")
    oracle.punctuate(doubtful)
    assert oracle.labeller.seen[-1] == "始計第一"


def test_either_reading_can_be_forced(oracle):
    oracle.punctuate(bare(WRAPPED), lines="paragraphs")
    assert oracle.labeller.seen == bare(WRAPPED).split()
    oracle.labeller.seen.clear()
    oracle.punctuate("白日依山盡\n黃河\n入海流\n\n始計第一", lines="wrapped")
    assert oracle.labeller.seen == ["白日依山盡黃河入海流", "始計第一"]


def test_reflow_puts_a_paragraph_on_a_line(oracle):
    first, second = EDITION.splitlines()[:2]
    assert oracle.punctuate(bare(WRAPPED), reflow=True) == f"始計第一\n{first}\n{second}\n"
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


def test_the_shipped_model_tells_columns_from_verse():
    clean = pyseg.punctuate(bare(EDITION.splitlines()[0]))
    for width in (10, 17, 20, 21):
        wrapped = re.sub(f"(.{{{width}}})", "\\1\n", bare(clean))
        assert pyseg.punctuate(wrapped).replace("\n", "") == clean
    verse = bare(EDITION).splitlines()[3:5]
    assert pyseg.punctuate("\n".join(verse)).split() == [pyseg.punctuate(line) for line in verse]


@pytest.mark.parametrize("seed", range(3))
def test_where_the_chunks_end_makes_no_difference(oracle, seed):
    rng = random.Random(seed)
    expected = WRAPPED * 150 + "\n" + "\r\n".join(rng.choices([WRAPPED, KANRIPO, EDITION], k=30))
    text = bare(expected)
    edges = [0, *sorted(rng.sample(range(len(text)), 40)), len(text)]
    chunks = [text[start:stop] for start, stop in pairwise(edges)]
    assert "".join(part.text() for part in oracle.stream(chunks, Options())) == expected


@pytest.mark.parametrize("line_end", ["", "\n"])
def test_an_endless_paragraph_is_cut_at_a_break(oracle, monkeypatch, line_end):
    monkeypatch.setattr(reader, "LONGEST_PARAGRAPH", 2 * reader.WINDOW)
    text = re.sub("(.{21})", f"\\1{line_end}", bare(EDITION.splitlines()[1]) * 1200)
    pieces = [document.text for document in oracle.read([text], Options())]
    assert "".join(pieces) == text
    assert max(map(len, pieces)) <= 2 * reader.WINDOW < len(text)
    assert all(
        piece.rstrip()[-1] + "，" in EDITION.replace("。", "，").replace("、", "，")
        for piece in pieces
    )


def test_a_stream_gives_its_results_before_it_ends(oracle):
    def endless():
        while True:
            yield PASSAGE + "\n"

    assert next(oracle.stream(endless(), Options())).document.text.startswith(PASSAGE)


def test_half_couplets_are_read_together_and_titles_are_not():
    poem = "床前明月光，\n疑是地上霜。\n舉頭望明月，\n低頭思故鄉。\n"
    for text in (
        f"靜夜思\n李白\n{poem}",
        f"{poem}送元二使君\n{poem}",
        "桃花源記\n岳陽樓記\n前赤壁賦\n蘭亭集序",
    ):
        assert pyseg.punctuate(bare(text)) == pyseg.punctuate(text) == text
