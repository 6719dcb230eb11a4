"""What training reads in a book, and what it makes up."""

from dataclasses import replace

import numpy as np
import pytest
from oracle import EDITION

from pyseg.arrays import spans
from pyseg.models.registry import RECIPES
from pyseg.text import hints as hint
from pyseg.text.characters import from_codes
from pyseg.train.augment import TokenWindows, run_together
from pyseg.train.batches import Batches
from pyseg.train.corpus import open_corpus
from pyseg.train.layouts import lay_out
from pyseg.train.short_lines import ShortLines
from pyseg.train.tokens import tokenize

FILLER = "道者，令民與上同意。\n" * 200


@pytest.fixture
def corpus(tmp_path):
    (tmp_path / "book.txt").write_bytes(EDITION.encode() * 150)
    return open_corpus([tmp_path / "book.txt"], "utf-8", tmp_path / "cache")


def test_pairs_are_unknown_in_a_book_that_prints_none():
    printed = tokenize("子曰：「《詩》三百。」").tokens
    assert (printed["quotation"] >= 0).all() and (printed["title"] >= 0).all()
    bare = tokenize("子曰：學而時習之。").tokens
    assert (bare["quotation"] == -1).all() and (bare["title"] == -1).all()


@pytest.mark.parametrize(
    ("name", "printed", "bare"),
    [("quotation", "子曰：「諾。」\n", "子曰：諾。\n"), ("title", "見《史記》。\n", "見史記。\n")],
)
def test_pairs_are_unknown_in_a_stretch_that_leaves_them_out(name, printed, bare):
    labels = tokenize(printed * 9 + FILLER + bare).tokens[name]
    assert (labels[:27] >= 0).all()
    assert (labels[-3:] == -1).all()


def test_a_separator_is_learnt_inside_titles_where_the_book_prints_any():
    tokens = tokenize("見《漢書·藝文志》、《禮記．禮運》。").tokens
    assert tokens["separator"].tolist() == [-1, 0, 1, 0, 0, -1, 0, 1, 0, -1]
    assert np.flatnonzero(tokens["mark"]).tolist() == [5, 9]
    assert (tokenize("見《漢書藝文志》。").tokens["separator"] == -1).all()


def test_a_heading_is_a_short_line_without_marks_above_a_paragraph():
    book = tokenize("始計第一\n兵者，國之大事。(一作邪)\n卷終")
    assert from_codes(book.tokens["code"][book.tokens["heading"] > 0]) == "始計第一"
    assert (book.lengths.tolist(), book.left_out) == ([4, 6], 2)


def test_a_proofread_edition_is_read_across_its_layout():
    book = tokenize(
        "<pb:1>¶\n道者，令民與上同意，可與【一作邪，非是。】¶\n\n道者，令民與上同意，可與¶\n之死。¶\n"
    )
    assert book.lengths.tolist() == [10, 5, 12]


def test_only_neighbours_are_run_together(corpus, rng):
    gapped = corpus.select(np.arange(len(corpus.lengths)) % 10 > 0)
    starts, lengths = run_together(gapped, True, rng)
    assert len(starts) < 0.6 * len(gapped.starts)
    assert lengths.sum() == gapped.size
    assert set(starts + lengths) <= set(gapped.starts + gapped.lengths)


def test_headings_have_no_mark_and_lone_sentences_keep_theirs(corpus, rng):
    lines = ShortLines(corpus, rng)
    assert len(lines.headings.lengths) > 100 and not lines.headings.tokens["mark"].any()
    assert "始計第一" in from_codes(lines.headings.tokens["code"])
    assert lines.sentences.tokens["mark"][lines.sentences.lengths.cumsum() - 1].all()


def test_a_list_is_made_of_whole_neighbouring_lines(corpus, rng):
    sentences = ShortLines(corpus, rng).sentences
    lists = sentences.draw_lists(50, 40, rng)
    assert 20 < lists.lengths.max() <= 40 and lists.lengths.min() > 0
    assert lists.tokens["paragraph_end"][lists.lengths.cumsum() - 1].all()
    stock = from_codes(sentences.tokens["code"])
    assert all(from_codes(lists.tokens["code"][rows]) in stock for rows in spans(lists.lengths))


def test_a_title_with_a_chapter_is_a_citation_and_no_heading(tmp_path, rng):
    (tmp_path / "book.txt").write_bytes("見《漢書·藝文志》，又見《史記》。\n".encode() * 100)
    lines = ShortLines(open_corpus([tmp_path / "book.txt"], "utf-8", tmp_path / "cache"), rng)
    citation = lines.citations.draw(1, rng).tokens
    assert from_codes(citation["code"]) == "漢書藝文志"
    assert citation["separator"].tolist() == [0, 1, 0, 0, -1]
    assert citation["title"].all() and not citation["mark"].any()
    assert "藝文志" not in from_codes(lines.headings.tokens["code"])


def test_hints_never_contradict_the_text(corpus, rng):
    tokens = corpus.read()[:12_000]
    cut = np.zeros(120, bool)
    hints, ends = lay_out(TokenWindows(tokens, np.full(120, 100), cut, cut), rng)
    assert (hints < hint.SIZES).all() and hints.any(0).all()
    shown = hints[:, hint.MARK]
    assert ((shown == 0) | (shown == tokens["mark"]) | (shown == hint.ANY_MARK)).all()
    assert tokens["mark"][shown > 0].all()
    assert (ends[ends >= 0] == tokens["paragraph_end"][ends >= 0]).all()
    at_line_ends = ends[hints[:, hint.FILL] > 0]
    assert 0.2 < (at_line_ends == 1).mean() < 0.9


@pytest.mark.parametrize("layout", [False, True])
@pytest.mark.parametrize("window", [9, 40])
def test_no_window_outgrows_the_model(erratic_model, corpus, window, layout):
    model = replace(erratic_model, window=window, layout=layout)
    batches = Batches(corpus, model, RECIPES["default"].settings, seed=0)
    for step in range(6):
        batch = batches[step]
        assert batch.lengths.max() <= window + 2
        assert batch.lengths.sum() == len(batch.ids) == len(batch.targets["mark"])
        assert (batch.hints is not None) == layout
