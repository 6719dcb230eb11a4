"""Gaps, folding and windows."""

import numpy as np
import pytest

from pyseg.decode.windows import overlapping_windows, random_windows
from pyseg.text.characters import MARKS, to_codes
from pyseg.text.edits import splice
from pyseg.text.gaps import Gaps
from pyseg.text.vocabulary import Vocabulary, folding_groups
from pyseg_kernels.reference.sequences import split_evenly


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("天地", "天，地，"),
        ("\ufeff\u3000天\r\n\r\n地 人", "\ufeff\u3000天，\r\n\r\n地， 人，"),
        ("天。地,人？」和……也", "天。地,人？」和……也，"),
        ("天」。地 ，人", "天」。地 ，人，"),
        ("讀《易》曰「善」", "讀，《易》，曰，「善，」"),
        ("用Python寫3.14章", "用Python寫3.14章，"),
        ("見 https://example.org/論語?卷=一 也", "見 https://example.org/論語?卷=一 也，"),
        ("葛\U000e0100城\u0301也", "葛\U000e0100，城\u0301，也，"),
        ("有⿰木⿱日月者", "有，⿰木⿱日月，者，"),
        ("⿱㇒木見https://a.org也", "⿱㇒木，見https://a.org也，"),
        ("□\ue000𠀀〇", "□，\ue000，𠀀，〇，"),
        ("No Chinese here.", "No Chinese here."),
        ("", ""),
    ],
)
def test_where_a_mark_may_go(text, expected):
    gaps = Gaps(text)
    offsets = gaps.offsets[gaps.free]
    assert splice(text, [(offset, offset, "，") for offset in offsets]) == expected


def test_existing_marks_become_labels():
    gaps = Gaps("子曰: “學而”，不亦說乎？！\n\n。《易》、也")
    assert [MARKS[label] for label in gaps.labels] == [
        "",
        "：",
        "",
        "，",
        "",
        "",
        "",
        "？",
        "、",
        "",
    ]
    assert gaps.lengths.tolist() == [8, 2]


def test_every_form_of_a_character_has_its_id():
    vocabulary = Vocabulary.from_counts(
        np.bincount(to_codes("高會远远德德之"), minlength=0x110000), 1
    )
    simplified, traditional, woodblock = (
        vocabulary.encode(text).tolist() for text in ("高会远德", "高會遠德", "髙㑹逺徳")
    )
    assert simplified == traditional == woodblock
    assert len({*simplified, vocabulary.unknown}) == 5
    assert vocabulary.encode("龘") == vocabulary.unknown


def test_no_character_is_in_two_folding_groups():
    forms = "".join(folding_groups())
    assert len(forms) == len(set(forms))


def test_frames_tell_true_edges_from_cuts():
    vocabulary = Vocabulary([""] * 5 + ["天", "地"])
    ids, inside = vocabulary.frame(
        to_codes("天地地"), np.array([2, 1]), np.array([True, False]), np.array([False, True])
    )
    assert ids.tolist() == [
        vocabulary.start,
        5,
        6,
        vocabulary.cut_end,
        vocabulary.cut_start,
        6,
        vocabulary.end,
    ]
    assert ids[inside].tolist() == [5, 6, 6]


@pytest.mark.parametrize(("size", "margin"), [(1, 0), (7, 1), (24, 3), (126, 15)])
def test_overlapping_windows_answer_for_every_position_with_context(size, margin):
    lengths = np.arange(1, 400)
    windows, bounds = overlapping_windows(lengths, size, margin)
    stops = windows.starts + windows.lengths
    assert windows.lengths.max() <= size
    assert (bounds[0], bounds[-1]) == (0, lengths.sum())
    assert (np.diff(bounds) > 0).all()
    assert (bounds[:-1] - windows.starts == margin * ~windows.opens).all()
    assert (stops - bounds[1:] == margin * ~windows.closes).all()
    assert stops[windows.closes].tolist() == lengths.cumsum().tolist()


@pytest.mark.parametrize("size", [2, 7, 126])
def test_random_windows_hold_each_character_once(size, rng):
    lengths = np.arange(1, 400)
    windows = random_windows(lengths.cumsum() - lengths, lengths, size, rng)
    assert 1 <= windows.lengths.min() <= windows.lengths.max() <= size
    assert sorted(windows.indices()) == list(range(lengths.sum()))
    assert windows.opens.sum() == windows.closes.sum() == len(lengths)


def test_split_evenly():
    assert split_evenly(np.full(8, 100), 512, 4) == [
        slice(0, 2),
        slice(2, 4),
        slice(4, 6),
        slice(6, 8),
    ]
    assert split_evenly(np.array([900]), 512, 2) == [slice(0, 1)]
    assert split_evenly(np.array([], int), 512) == []
