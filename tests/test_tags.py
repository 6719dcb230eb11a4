"""The tag schemes, on Yu et al.'s worked examples."""

from itertools import product

import numpy as np
import pytest

from pyseg.text.gaps import Gaps
from pyseg.text.tags import FULL_STOP, SCHEMES

YAO = "尧让天下于许由，曰：“日月出矣，而爝火不息；”"


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("six", YAO, "B M M M E3 E2 E S B E3 E2 E B M E3 E2 E"),
        ("bi", YAO, "B I I I I I I B B I I I B I I I I"),
        ("punctuation", "天之苍苍，其正色邪？", "B_， I_， I_， I_， B_？ I_？ I_？ I_？"),
        ("six", "子曰：學而\n不亦樂", "B E B E B E2 E"),
    ],
)
def test_worked_examples(name, text, expected):
    gaps, scheme = Gaps(text), SCHEMES[name]
    assert [scheme.tags[k] for k in scheme.encode(gaps.labels, gaps.lengths)] == expected.split()


@pytest.mark.parametrize("name", SCHEMES)
def test_tags_give_the_labels_back(name, rng):
    labels, lengths = rng.integers(1, 8, 300) * (rng.random(300) < 0.3), np.array([1, 199, 100])
    labels[lengths.cumsum() - 1] = 3
    decoded = SCHEMES[name].decode(SCHEMES[name].encode(labels, lengths), lengths)
    np.testing.assert_array_equal(
        decoded, labels if name == "punctuation" else FULL_STOP * (labels > 0)
    )


@pytest.mark.parametrize(("name", "length"), [("bi", 5), ("six", 6), ("punctuation", 3)])
def test_the_legal_runs_are_just_those_that_some_text_has(name, length):
    scheme, lengths = SCHEMES[name], np.array([length])
    for run in map(np.array, product(range(len(scheme.tags)), repeat=length)):
        if (
            scheme.opens[run[0]]
            and scheme.closes[run[-1]]
            and scheme.allowed[run[:-1], run[1:]].all()
        ):
            np.testing.assert_array_equal(scheme.encode(scheme.decode(run, lengths), lengths), run)
    assert scheme.allowed.sum() == {"bi": 4, "six": 12, "punctuation": 14 * 8}[name]
