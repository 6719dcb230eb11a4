"""Scoring a model against an edition's own marks."""

from collections.abc import Iterable
from typing import TypedDict

import numpy as np

from pyseg_kernels import Array

from .errors import PysegError
from .segmenter import Segmenter
from .text.characters import MARKS
from .text.gaps import Gaps


class Score(TypedDict):
    """Percentages, and the number of gold marks that they rest on."""

    precision: float
    recall: float
    f1: float
    gold: int


def confusion(segmenter: Segmenter, texts: Iterable[str]) -> Array:
    """counts[g, p] of the gaps with gold label g that get label p once the marks are stripped."""
    counts = np.zeros(len(MARKS) ** 2, np.int64)
    for text in texts:
        gold = Gaps(text)
        predicted = Gaps(segmenter.punctuate(gold.without_marks()))
        if len(predicted.codes) != len(gold.codes):
            raise PysegError("a mark in the gold text cuts a description such as ⿰木目 short; complete it")
        counts += np.bincount(gold.labels * len(MARKS) + predicted.labels, minlength=len(counts))
    return counts.reshape(len(MARKS), len(MARKS))


def _score(right: int, predicted: int, gold: int) -> Score:
    def percent(part: int, whole: int) -> float:
        return float(100 * part / whole) if whole else 0.0

    return Score(
        precision=percent(right, predicted),
        recall=percent(right, gold),
        f1=percent(2 * right, predicted + gold),
        gold=int(gold),
    )


def scores(counts: Array) -> dict[str, Score]:
    """For "break" any mark will do; for "mark" it must be the same one. Then each mark by itself."""
    predicted, gold = counts[:, 1:].sum(), counts[1:].sum()
    return {
        "break": _score(counts[1:, 1:].sum(), predicted, gold),
        "mark": _score(counts[1:, 1:].trace(), predicted, gold),
    } | {
        mark: _score(counts[k, k], counts[:, k].sum(), counts[k].sum())
        for k, mark in enumerate(MARKS)
        if mark
    }
