"""What the proofreading page is told of a text. These tests need no browser."""

import json
from dataclasses import replace

import numpy as np
import pytest
from conftest import bare
from oracle import EDITION

import pyseg
from pyseg.cli.page import book as books
from pyseg.cli.page.book import describe_book
from pyseg.cli.page.doubts import Doubt, find_doubts
from pyseg.inference.segmenter import Options
from pyseg.text.pairs import TITLES

PIECES = [
    *"白日依山盡黃河入海流𠀀" * 3,
    *'，。,.「」《》“”"·…—　 〔〕【】（）/\ufe00',
    *("\n", "\r\n", "\n\n", "¶\n", "<pb:1a>", "[山*弇]", "⿰木目", "Ch‘an", "3.14"),
]


@pytest.mark.parametrize("existing", ["keep", "retype", "replace"])
def test_every_cell_and_sign_is_where_the_page_is_told(erratic_layout_model, rng, existing):
    model = pyseg.Segmenter(erratic_layout_model)
    for _ in range(30):
        text = "".join(rng.choice(PIECES, 80))
        parts = list(model.stream([text[:60], text[60:]], Options(existing=existing)))
        book = json.loads(json.dumps(describe_book(parts, "book.txt")))
        units = book["text"].encode("utf-16-le")
        spans = []
        stop = 0
        for cell, shown in enumerate(book["texts"].split("\n")):
            start = stop + book["skips"][cell]
            stop = start + book["sizes"][cell]
            spans.append((start, stop, shown))
            for side in ("head", "tail"):
                for sign, offset, size, _ in book[side].get(str(cell), []):
                    spans.append((start + offset, start + offset + size, sign))

        done = 0
        unshown = ""
        for start, stop, shown in sorted(spans):
            assert start >= done
            # Only the slash between a note's columns can lie inside a cell and not be shown.
            spelling = units[2 * start : 2 * stop].decode("utf-16-le").replace("<pb:1a>", "")
            assert spelling.replace("/", "") == shown.replace("/", "")
            unshown += units[2 * done : 2 * start].decode("utf-16-le")
            done = stop
        unshown += units[2 * done :].decode("utf-16-le")
        assert set(unshown) <= set("\r\n 　¶<pb:1a>【】（）/")


def test_cells_survive_a_mark_that_replaces_an_element(oracle):
    text = '<TEI><body><p>白日依山盡<c n="。"/>黃河入海流&#x3002;有朋</p></body></TEI>'
    book = describe_book(oracle.stream([text], Options(existing="retype")), "book.xml")
    assert "盡，黃" in book["text"]
    stops = np.add(book["skips"], book["sizes"]).cumsum()
    assert "".join(book["text"][stop - 1] for stop in stops) == "白日依山盡黃河入海流有朋"


def test_each_output_has_its_doubts(oracle):
    [part] = oracle.stream(["白日依山盡\n黃河入海流\n"], Options())
    marks = np.eye(8)[part.choices.marks]
    marks[4] = [0, 0.55, 0.45, 0, 0, 0, 0, 0]
    title = part.probabilities["title"].copy()
    title[5] = 0
    title[5, 0] = 0.6
    title[5, TITLES.depths.tolist().index([0, 1, 1])] = 0.4
    ends = np.full((10, 2), 0.5)  # which means something only at the open line end
    breaks = part.choices.breaks.copy()
    breaks[:3] = 0.19, 0.2, 0.81
    part = replace(
        part,
        choices=part.choices._replace(breaks=breaks),
        probabilities=part.probabilities | {"mark": marks, "title": title, "paragraph_end": ends},
    )
    paragraph = Doubt(4, "ends", "paragraph", 50)
    assert find_doubts(part) == [
        Doubt(1, "tail", "break", 20),
        Doubt(4, "tail", "mark", 45, "。"),
        Doubt(5, "head", "title opens", 40),
        paragraph,
    ]
    assert find_doubts(replace(part, sources=np.full(10, "other.txt"))) == [paragraph]
    assert find_doubts(replace(part, probabilities={})) == [Doubt(1, "tail", "break", 20)]


def test_a_book_s_id_does_not_depend_on_its_signs(oracle):
    def book_id(text, **options):
        return describe_book(oracle.stream([text], Options(**options)), "book.txt")["id"]

    assert book_id(EDITION) == book_id(bare(EDITION), pairs="none")
    assert book_id(EDITION) != book_id(EDITION.replace("兵", "丘"))


def test_a_text_too_long_for_a_page_is_refused(oracle, monkeypatch):
    monkeypatch.setattr(books, "LARGEST", 20)
    with pytest.raises(pyseg.PysegError, match="20 characters at most"):
        describe_book(oracle.stream([EDITION], Options()), "book.txt")
