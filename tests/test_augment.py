"""What training makes up."""

import numpy as np
from oracle import EDITION

from pyseg.text.characters import from_codes
from pyseg.train.augment import Passages, augment, run_together
from pyseg.train.corpus import open_corpus


def corpus_of(text, folder):
    (folder / "book.txt").write_bytes(text.encode())
    return open_corpus([folder / "book.txt"], "utf-8", folder / "cache")


def test_pairs_are_unknown_in_a_book_that_prints_none(tmp_path):
    assert (corpus_of(EDITION, tmp_path).tokens["labels"] >= 0).all()
    assert (corpus_of("子曰：學而時習之。", tmp_path).tokens["labels"][:, 1:] == -1).all()


def test_a_proofread_edition_is_read_across_its_layout(tmp_path):
    corpus = corpus_of(
        "<pb:1>¶\n道者，令民與上同意，可與【一作邪，非是。】¶\n\n道者，令民與上同意，可與¶\n之死。¶\n",
        tmp_path,
    )
    assert corpus.lengths.tolist() == [10, 5, 12]


def test_only_neighbours_are_run_together(rng):
    starts, lengths = run_together(np.r_[0:500:5, 505:1000:5], np.full(199, 5), rng)
    assert len(starts) < 100
    assert lengths.sum() == 995
    assert not ((starts <= 500) & (starts + lengths > 500)).any()


def test_headings_have_no_mark_and_lone_sentences_keep_theirs(tmp_path, rng):
    corpus = corpus_of(EDITION * 60, tmp_path)
    count, cut = len(corpus.lengths), np.zeros(len(corpus.lengths), bool)
    given = Passages(*corpus.read(np.arange(len(corpus.tokens))), corpus.lengths, cut, cut)
    codes, labels, lengths, opens, _ = augment(given, rng)
    np.testing.assert_array_equal(labels[: len(given.codes)], given.labels)
    assert set(
        from_codes(codes[: len(given.codes)][codes[: len(given.codes)] != given.codes])
    ) == set("□\ufffd")
    assert 0 < opens[:count].sum() < count / 5
    last_marks = labels[lengths.cumsum()[count:] - 1, 0]
    assert len(last_marks) > 10
    assert not last_marks[::2].any()
    assert last_marks[1::2].all()
