"""Scoring a model against an edition's own marks."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypedDict

import numpy as np
import regex

from ..arrays import Array
from ..documents.by_marks import divided_by_marks
from ..documents.runs import JOIN
from ..errors import PysegError
from ..text.characters import MARKS, from_codes
from ..text.edits import AFTER, splice
from ..text.gaps import Gaps
from ..text.pairs import PAIRS, PairKind
from .punctuated import Punctuated
from .segmenter import Options, Segmenter

CALIBRATION_BINS = 10
CONTEXT = 12  # characters that are shown on each side of a difference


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
    marks: Array  # [g, p]: how many gaps with the gold label g got the label p
    pairs: dict[str, Array]  # for each kind, how many spans were right, predicted and gold
    breaks: Array  # [N], the probability that each gap was given
    gold: Array  # [N], whether the edition breaks there
    wrong: Array  # [N], whether the model disagreed


def compare(segmenter: Segmenter, text: str, **options: Any) -> Iterator[Comparison]:
    """This takes the same path as `punctuate(text, existing="replace")`."""
    chosen = Options.of(pairs="curly", existing="replace", **options)
    # Each document is its own key, so that it comes back beside its result.
    documents = ((document, document) for document in segmenter.read([text], chosen))
    for document, ours in segmenter.run(documents, chosen):
        gold = Gaps(divided_by_marks(document).clean)
        if len(gold.codes) != len(ours.places):
            raise PysegError(
                "a mark in the gold text cuts a description such as ⿰木目 short; complete it"
            )
        yield Comparison(gold, ours)


def innermost(gaps: Gaps, pairs: PairKind) -> set[tuple[int, int]]:
    """The pairs with none of their kind inside, as ranges of Han characters."""
    pattern = f"[{pairs.openers}][^{pairs.openers}{pairs.closers}\n]+[{pairs.closers}]"
    spans = [found.span() for found in regex.finditer(pattern, gaps.text)]
    ranges = np.searchsorted(gaps.places, spans).tolist()
    return {(first, stop) for first, stop in ranges if first < stop}


def _as_written(ours: Punctuated) -> Gaps:
    """The clean text with our signs in it."""
    places, sides, signs = ours.edits
    offsets = np.where(sides == AFTER, places + 1, places)
    insertions = zip(offsets.tolist(), offsets.tolist(), from_codes(signs), strict=True)
    return Gaps(splice(ours.document.clean, insertions))


def tally(comparisons: Iterable[Comparison], with_pairs: bool) -> Confusion:
    marks = np.zeros((len(MARKS), len(MARKS)), int)
    spans = {pairs: np.zeros(3, int) for pairs in PAIRS if with_pairs}
    per_gap = [np.zeros((3, 0))]
    for gold, ours in comparisons:
        choices = ours.choices
        np.add.at(marks, (gold.labels, choices.marks), 1)
        is_break = gold.labels > 0
        is_wrong = is_break != (choices.marks > 0)
        per_gap.append(np.stack([choices.breaks, is_break, is_wrong])[:, choices.open])

        written = _as_written(ours)
        for pairs, counts in spans.items():
            wanted = innermost(gold, pairs)
            found = innermost(written, pairs)
            counts += len(wanted & found), len(found), len(wanted)
    breaks, gold_breaks, wrong = np.hstack(per_gap)
    by_name = {pairs.name: counts for pairs, counts in spans.items()}
    return Confusion(marks, by_name, breaks, gold_breaks, wrong)


def confusion(segmenter: Segmenter, texts: Iterable[str], lines: str = "auto") -> Confusion:
    parts = (part for text in texts for part in compare(segmenter, text, lines=lines))
    return tally(parts, segmenter.model.pairs)


def _percent(part: float, whole: float) -> float:
    return float(100 * part / whole) if whole else 0.0


def score_counts(right: int, predicted: int, gold: int) -> Score:
    return Score(
        precision=_percent(right, predicted),
        recall=_percent(right, gold),
        f1=_percent(2 * right, predicted + gold),
        gold=int(gold),
    )


def scores(found: Confusion) -> dict[str, Score]:
    """For "break" any mark will do, and for "mark" it must be the same. Then each sign alone."""
    counts = found.marks
    both_break = counts[1:, 1:]
    predicted = counts[:, 1:].sum()
    gold = counts[1:].sum()
    result = {
        "break": score_counts(both_break.sum(), predicted, gold),
        "mark": score_counts(both_break.trace(), predicted, gold),
    }
    for label in range(1, len(MARKS)):
        right = counts[label, label]
        result[MARKS[label]] = score_counts(right, counts[:, label].sum(), counts[label].sum())
    for name, spans in found.pairs.items():
        result[name] = score_counts(*spans)
    return result


def confidence(found: Confusion) -> dict[str, float]:
    """How far the probabilities can be trusted.

    The calibration error (Naeini et al. 2015) groups the gaps by their probability, and is the mean
    distance between that and the real share of breaks. The other figure is the percentage of the
    break errors that lie in the tenth of the gaps whose probability is nearest to a half.
    """
    count = len(found.breaks)
    bins = np.minimum(found.breaks * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    excess_in_bins = np.bincount(bins, weights=found.breaks - found.gold)
    least_certain = np.abs(found.breaks - 0.5).argsort(kind="stable")[: count // 10]
    return {
        "calibration_error": float(np.abs(excess_in_bins).sum() / max(count, 1)),
        "errors_in_least_certain_tenth": _percent(
            found.wrong[least_certain].sum(), found.wrong.sum()
        ),
    }


def table(result: dict[str, Score], trust: dict[str, float] | None = None) -> str:
    lines = [f"{'':10}{'precision':>10}{'recall':>10}{'F1':>10}{'gold':>10}"]
    for name, score in result.items():
        padding = " " * (10 - len(name) if name.isascii() else 8)  # a mark is two columns wide
        figures = f"{'-':>10}" * 3
        if score["gold"]:
            figures = f"{score['precision']:10.2f}{score['recall']:10.2f}{score['f1']:10.2f}"
        lines.append(f"{name}{padding}{figures}{score['gold']:10}")
    if trust:
        lines.append(f"calibration error of the breaks: {trust['calibration_error']:.4f}")
        share = trust["errors_in_least_certain_tenth"]
        lines.append(f"break errors in the least certain tenth of gaps: {share:.1f}%")
    return "\n".join(lines)


def differences(comparisons: Iterable[Comparison]) -> Iterator[tuple[int, str]]:
    """For each gap of one text where the marks differ: its line, and its words with [gold→ours]."""
    return line_differences(
        (gold, ours.choices.marks, ours.document.text, ours.offsets) for gold, ours in comparisons
    )


def line_differences(parts: Iterable[tuple[Gaps, Array, str, Array]]) -> Iterator[tuple[int, str]]:
    """Each part of the text is its gold gaps, the other marks, itself, and its gaps' offsets."""
    first_line = 1
    for gold, marks, text, offsets in parts:
        line_ends = [end.start() for end in regex.finditer(r"\r\n?|\n", text)]
        for n in sorted(np.flatnonzero(gold.labels != marks), key=lambda n: offsets[n]):
            # The span of the edition's mark, which is empty if it has none.
            start = gold.next_places[n] if gold.labels[n] else gold.offsets[n]
            stop = start + 1 if gold.labels[n] else start
            before = gold.text[max(0, start - CONTEXT) : start].rpartition("\n")[2]
            after = gold.text[stop : start + CONTEXT].partition("\n")[0]
            change = f"[{MARKS[gold.labels[n]] or '∅'}→{MARKS[marks[n]] or '∅'}]"
            words = (before + change + after).replace(JOIN, "")
            yield first_line + bisect_left(line_ends, offsets[n]), words
        first_line += len(line_ends)
