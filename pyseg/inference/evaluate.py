"""Scoring a model against an edition's own marks."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypedDict

import numpy as np
import regex

from pyseg_kernels import Array

from ..errors import PysegError
from ..text.characters import MARKS
from ..text.edits import AFTER, splice
from ..text.gaps import Gaps
from ..text.pairs import PAIRS, Pairs
from .punctuated import Punctuated
from .segmenter import Options, Segmenter

CALIBRATION_BINS = 10
CONTEXT = 12  # characters on each side of a difference


class Score(TypedDict):
    """Percentages, and the number of gold marks that they rest on."""

    precision: float
    recall: float
    f1: float
    gold: int


class Comparison(NamedTuple):
    """A part of an edition, and what the model made of it with the marks stripped."""

    gold: Gaps
    ours: Punctuated


@dataclass(frozen=True)
class Confusion:
    marks: Array  # [g, p]: how many gaps with gold label g got label p
    pairs: dict[str, Array]  # for each kind, how many spans were right, predicted and gold
    breaks: Array  # [N], the probability that each gap was given
    gold: Array  # [N], whether the edition breaks there
    wrong: Array  # [N], whether the model disagreed


def compare(
    segmenter: Segmenter, text: str, threshold: float | None = None, lines: str = "auto"
) -> Iterator[Comparison]:
    """This is the path of `punctuate(text, existing="replace")`."""
    options = Options(threshold, "curly", lines, "replace")
    for document, ours in segmenter.run(((d, d) for d in segmenter.read([text], options)), options):
        gold = Gaps(document.clean)
        if len(gold.codes) != len(ours.places):
            raise PysegError(
                "a mark in the gold text cuts a description such as ⿰木目 short; complete it"
            )
        yield Comparison(gold, ours)


def _innermost(gaps: Gaps, pairs: Pairs) -> set[tuple[int, int]]:
    """The pairs with none of their kind inside, as ranges of Han characters."""
    pattern = f"[{pairs.openers}][^{pairs.openers}{pairs.closers}\n]+[{pairs.closers}]"
    edges = np.searchsorted(
        gaps.places, [found.span() for found in regex.finditer(pattern, gaps.text)]
    )
    return {(first, stop) for first, stop in edges.tolist() if first < stop}


def tally(comparisons: Iterable[Comparison], with_pairs: bool) -> Confusion:
    marks = np.zeros((len(MARKS),) * 2, int)
    spans = {pairs: np.zeros(3, int) for pairs in PAIRS if with_pairs}
    columns = [np.zeros((3, 0))]
    for gold, ours in comparisons:
        labels, breaks, is_open = ours.choices
        np.add.at(marks, (gold.labels, labels), 1)
        columns.append(
            np.stack([breaks, gold.labels > 0, (gold.labels > 0) != (labels > 0)])[:, is_open]
        )
        places, sides, signs = ours.edits
        written = Gaps(
            splice(ours.document.clean, places + (sides == AFTER), signs, np.zeros((0, 2)))
        )
        for pairs, counts in spans.items():
            wanted, found = _innermost(gold, pairs), _innermost(written, pairs)
            counts += len(wanted & found), len(found), len(wanted)
    return Confusion(
        marks, {pairs.name: counts for pairs, counts in spans.items()}, *np.hstack(columns)
    )


def confusion(segmenter: Segmenter, texts: Iterable[str], lines: str = "auto") -> Confusion:
    return tally(
        (part for text in texts for part in compare(segmenter, text, lines=lines)),
        segmenter.model.pairs,
    )


def _score(right: int, predicted: int, gold: int) -> Score:
    def percent(part: int, whole: int) -> float:
        return float(100 * part / whole) if whole else 0.0

    return Score(
        precision=percent(right, predicted),
        recall=percent(right, gold),
        f1=percent(2 * right, predicted + gold),
        gold=int(gold),
    )


def scores(found: Confusion) -> dict[str, Score]:
    """For "break" any mark will do; for "mark" it must be the same one. Then each mark and pair by itself."""
    counts = found.marks
    predicted, gold = counts[:, 1:].sum(), counts[1:].sum()
    return {
        "break": _score(counts[1:, 1:].sum(), predicted, gold),
        "mark": _score(counts[1:, 1:].trace(), predicted, gold),
        **{
            mark: _score(counts[k, k], counts[:, k].sum(), counts[k].sum())
            for k, mark in enumerate(MARKS)
            if k
        },
        **{name: _score(*spans) for name, spans in found.pairs.items()},
    }


def confidence(found: Confusion) -> dict[str, float]:
    """How far the probabilities can be trusted.

    The calibration error is the mean distance between the probability and the real share of breaks, over
    gaps grouped by probability. The other figure is the percentage of the break errors that a reader meets
    by checking the tenth of the gaps whose probability is nearest to a half.
    """
    bins = np.minimum(found.breaks * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    doubtful = np.abs(found.breaks - 0.5).argsort(kind="stable")[: len(bins) // 10]
    return {
        "calibration_error": float(
            np.abs(np.bincount(bins, found.breaks - found.gold)).sum() / max(len(bins), 1)
        ),
        "errors_in_least_certain_tenth": float(
            100 * found.wrong[doubtful].sum() / max(found.wrong.sum(), 1)
        ),
    }


def table(result: dict[str, Score], trust: dict[str, float]) -> str:
    lines = [f"{'':10}{'precision':>10}{'recall':>10}{'F1':>10}{'gold':>10}"]
    for name, score in result.items():
        padding = " " * (10 - len(name) if name.isascii() else 8)  # a mark is two columns wide
        figures = f"{score['precision']:10.2f}{score['recall']:10.2f}{score['f1']:10.2f}"
        figures = figures if score["gold"] else f"{'-':>10}" * 3
        lines.append(f"{name}{padding}{figures}{score['gold']:10}")
    lines.append(f"calibration error of the breaks: {trust['calibration_error']:.4f}")
    lines.append(
        f"break errors in the least certain tenth of gaps: {trust['errors_in_least_certain_tenth']:.1f}%"
    )
    return "\n".join(lines)


def differences(comparisons: Iterable[Comparison]) -> Iterator[tuple[int, str]]:
    """For each gap of one text where the marks differ, its line and the edition's words with [gold→ours]."""
    first_line = 1
    for gold, ours in comparisons:
        ends = [end.start() for end in regex.finditer(r"\r\n?|\n", ours.document.text)]
        labels, offsets = ours.choices.marks, ours.offsets
        for n in sorted(np.flatnonzero(gold.labels != labels), key=offsets.__getitem__):
            place = gold.marked[n] if gold.labels[n] else gold.offsets[n]
            before = gold.text[max(0, place - CONTEXT) : place].rpartition("\n")[2]
            after = gold.text[place + (gold.labels[n] > 0) : place + CONTEXT].partition("\n")[0]
            change = f"[{MARKS[gold.labels[n]] or '∅'}→{MARKS[labels[n]] or '∅'}]"
            yield first_line + bisect_left(ends, offsets[n]), before + change + after
        first_line += len(ends)
