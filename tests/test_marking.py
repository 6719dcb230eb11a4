"""PairKind, and the marks that a text has already."""

import itertools

import numpy as np
import pytest
from conftest import bare
from oracle import EDITION, knowing

from pyseg.decode.pairs import PairDecoder
from pyseg.models.shared.decoder import Predictions
from pyseg.text.gaps import Gaps
from pyseg.text.hints import ANY_MARK, MARK
from pyseg.text.pairs import QUOTES, TITLES


def test_tags_are_the_depths_around_each_character():
    tags = Gaps("曰“‘學’而。”時\n“不閉\n不開”\n“‘“深”’”\n也").tags(QUOTES)
    assert QUOTES.depths[tags[:4]].tolist() == [[0, 0, 0], [0, 2, 1], [1, 1, 0], [0, 0, 0]]
    assert tags[4:].tolist() == [-1] * 5 + [0]


@pytest.mark.parametrize(("pairs", "length"), [(TITLES, 5), (QUOTES, 3)])
@pytest.mark.parametrize("seed", range(4))
def test_the_best_balanced_tags_are_found(pairs, length, seed):
    rng, (before, at, after) = np.random.default_rng(seed), pairs.depths.T
    p = rng.dirichlet(np.full(len(at), 0.5), length).astype("f")
    outside, level = rng.random((2, length)) < 0.2

    def score(tags):
        tags = np.array(tags)
        if [*before[tags], 0] != [0, *after[tags]] or after[tags][outside].any():
            return -np.inf
        if (at > after)[tags][level].any() or (at > before)[tags][np.r_[False, level[:-1]]].any():
            return -np.inf
        return sum(
            np.log(row[k] / row[before == before[k]].sum()) + at[k] - before[k]
            for row, k in zip(p, tags, strict=True)
        )

    best = max(itertools.product(range(len(at)), repeat=length), key=score)
    found = PairDecoder(pairs.depths, bonus=1.0).decode(p, np.array([length]), outside, level)
    assert found.tolist() == list(best)


def test_a_passage_s_pairs_do_not_depend_on_the_one_before():
    whole_title = TITLES.tags_of([(0, 0)], 2)[0]
    p = np.eye(len(TITLES.depths), dtype="f")[[whole_title, 0, whole_title]]
    no_edge = np.array([False, True, False])
    decoder = PairDecoder(TITLES.depths, bonus=0.0)
    tags = decoder.decode(p, np.array([2, 1]), np.zeros(3, bool), no_edge)
    assert tags.tolist() == [whole_title, 0, whole_title]


@pytest.mark.parametrize(
    ("pairs", "expected"),
    [
        ("curly", "子曰：“《詩》三百，一言以蔽之，曰‘思無邪’。”"),
        ("corner", "问曰：「何谓也？」所谓「君子」，如此。"),
        ("none", "子曰：詩三百，一言以蔽之，曰思無邪。"),
    ],
)
def test_the_style_of_pairs_can_be_chosen(oracle, pairs, expected):
    assert oracle.punctuate(bare(expected), pairs=pairs) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("白日依山盡; 黃河入海流", "白日依山盡; 黃河入海流。"),
        ("问曰何谓也!所谓君子如此", "问曰：“何谓也!”所谓“君子”，如此。"),
        ("子曰《詩》三百一言以蔽之曰思無邪", EDITION.splitlines()[2]),
        ("子曰詩三百一言以蔽之曰“思無邪”", "子曰：《詩》三百，一言以蔽之，曰“思無邪。”"),
        ('子曰"〈詩〉三百一言以蔽之曰思無邪"', '子曰："〈詩〉三百，一言以蔽之，曰思無邪。"'),
        ("《白日依山盡黃河》入海流", "《白日依山盡黃河》入海流。"),
    ],
)
def test_existing_marks_stay(oracle, text, expected):
    assert oracle.punctuate(text) == expected


class Wavering:
    """Reads 甲乙，丙，丁戊。 But told of a break after 甲, it doubts the one after 乙."""

    search_backend = "numpy"

    def __init__(self, model):
        self.model = model

    def label(self, codes, lengths, hints, closes=None):
        breaks = np.array([0.1, 0.8, 0.7, 0.1, 0.9], "f")
        if hints[0, MARK]:
            breaks[[1, 3]] = 0.2, 0.9
        return Predictions(np.array([1, 1, 1, 1, 2]), breaks, breaks > 0.5, {})


def test_a_new_break_must_be_found_both_without_the_old_marks_and_with_them(oracle):
    oracle.labeller = Wavering(oracle.model)
    assert oracle.punctuate("甲乙丙丁戊", pairs="none") == "甲乙，丙，丁戊。"
    assert oracle.punctuate("甲、乙丙丁戊", pairs="none") == "甲、乙丙，丁戊。"
    assert oracle.predict("甲、乙丙丁戊", pairs="none")[0].probability == pytest.approx(0.2)


@pytest.mark.parametrize(
    ("text", "options", "shown"),
    [
        ("白日依山盡；黃河。入海流", {}, [7, 2]),
        ("白日依山盡。黃河。入海流", {}, [ANY_MARK, ANY_MARK]),
        ("白日依山盡；黃河。入海流", {"existing": "retype"}, [7, ANY_MARK]),
    ],
)
def test_the_network_is_shown_the_marks_that_are_there(oracle, text, options, shown):
    oracle.punctuate(text, **options)
    hints = oracle.labeller.hints[:, MARK]
    assert hints[hints > 0].tolist() == shown


def test_one_title_that_is_there_does_not_stop_the_others(erratic_model):
    expected = "見《史記》及《漢書》、〈禮運〉。"
    model = knowing(erratic_model, "見《史記》及《漢書》、《禮運》。")
    assert model.punctuate("見《史記》及漢書〈禮運〉") == expected


def test_speech_after_a_comma_keeps_its_last_mark_inside(oracle):
    assert oracle.punctuate("问曰，何谓也？") == "问曰，“何谓也？”"


def test_retype_keeps_the_old_breaks_and_adds_none(oracle):
    text = "孫子曰。兵者國之大事。死生之地、存亡之道。\n白日依山盡黃河入海流"
    expected = "孫子曰：兵者國之大事，死生之地、存亡之道，\n白日依山盡，黃河入海流。"
    assert oracle.punctuate(text, existing="retype", pairs="none") == expected


def test_replace_spares_words_numbers_and_urls(oracle):
    latin = " Ch’an (Legge, 1861), “the Way”. Wait... 0.5, .25 “https://a.org/論語?a”"
    assert (
        oracle.punctuate("白日，“依山”盡黃河入海流" + latin, existing="replace")
        == "白日依山盡，黃河入海流" + latin
    )


def test_a_note_has_its_paragraph_s_style_of_pairs(oracle):
    note = "子曰：“《詩》三百，一言以蔽之，曰‘思無邪’。”"
    expected = f"学而时习之，【{note}】不亦说乎？问曰：“何谓也？”所谓“君子”，如此。"
    assert oracle.punctuate(bare(expected)) == expected


def test_an_old_full_stop_is_not_followed_by_a_quotation(oracle):
    assert oracle.punctuate("问曰。何谓也。") == "问曰。何谓也。"
    assert oracle.punctuate("问曰。何谓也。", existing="retype") == "问曰：“何谓也？”"
