"""Scores, on examples worked out by hand."""

import numpy as np
import pytest
from oracle import knowing

from pyseg.inference.evaluate import Confusion, compare, confidence, confusion, differences, scores


def test_scores_of_marks(erratic_model):
    result = scores(
        confusion(knowing(erratic_model, "甲，乙，丙丁戊，己。"), ["甲乙：「丙丁。」戊己。"])
    )
    assert result["break"] == pytest.approx(
        {"precision": 50, "recall": 200 / 3, "f1": 400 / 7, "gold": 3}
    )
    assert result["mark"]["f1"] == pytest.approx(200 / 7)
    assert result["。"] == pytest.approx({"precision": 100, "recall": 50, "f1": 200 / 3, "gold": 2})


def test_pairs_count_as_exact_innermost_spans(erratic_model):
    model = knowing(erratic_model, "甲“乙丙”丁“戊”《己庚》辛。")
    result = scores(confusion(model, ["「甲『乙丙』丁」戊《己》庚辛。"]))
    assert result["quotation"] == pytest.approx(
        {"precision": 50, "recall": 100, "f1": 200 / 3, "gold": 1}
    )
    assert result["title"] == {"precision": 0, "recall": 0, "f1": 0, "gold": 1}


def test_confidence():
    breaks, gold = (
        np.array([0.05] * 16 + [0.85] * 2 + [0.45] * 2),
        np.array([1] + [0] * 15 + [1, 1, 1, 0]),
    )
    result = confidence(Confusion(None, {}, breaks, gold, gold != (breaks > 0.5)))
    assert result == pytest.approx(
        {"calibration_error": 0.6 / 20, "errors_in_least_certain_tenth": 50}
    )


def test_differences_give_the_line_and_the_words(oracle):
    found = differences(compare(oracle, "始計第一\r\n\r\n白日，依山盡。黃河入海流。"))
    assert list(found) == [
        (3, "白日[，→∅]依山盡。黃河入海流。"),
        (3, "白日，依山盡[。→，]黃河入海流。"),
    ]
