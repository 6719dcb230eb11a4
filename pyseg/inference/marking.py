"""Choosing the mark for each gap, given the marks that the text has already.

The model first reads the text without them. A paragraph that has some is then read again with
those as hints, and a new break must be found in both readings. The first reading is the same on
a second pass, so a second pass adds nothing.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Array, first_rows
from ..models.shared.decoder import Labels
from ..text.characters import FULL_STOP
from ..text.gaps import Gaps
from ..text.hints import ANY_MARK, MARK
from ..text.pairs import ANY_TITLES, PAIRS
from .labeller import Labeller
from .reading import Reading

HEADING_THRESHOLD = 0.5


class Choices(NamedTuple):
    """For N gaps."""

    marks: Array  # the label of the mark to put there
    breaks: Array  # the probability of a break
    open: Array  # whether the gap was pyseg's to decide


def heading_probabilities(gaps: Gaps, labels: Labels) -> Array:
    """[N]: the probability that each character's paragraph is a heading."""
    if "heading" not in labels.probabilities or not len(gaps.codes):
        return np.zeros(len(gaps.codes), np.float32)
    totals = np.add.reduceat(labels.probabilities["heading"][:, 1], first_rows(gaps.lengths))
    return (totals / gaps.lengths).astype(np.float32).repeat(gaps.lengths)


def clear_headings(labels: Labels, headings: Array) -> None:
    """A heading takes no sign, so a break in it is at most as likely as its not being one."""
    in_heading = headings > HEADING_THRESHOLD
    labels.breaks[in_heading] = np.minimum(labels.breaks, 1 - headings)[in_heading]
    labels.chosen[in_heading] = False
    for pairs in PAIRS:
        labels.settle(pairs.name, in_heading, 0)


def choose_marks(
    reading: Reading,
    labels: Labels,
    settled: Array,
    labeller: Labeller,
    threshold: float,
    retype: bool,
) -> Choices:
    """`labels` are from the first reading. They are final where `settled` [N] holds.

    With `retype`, a paragraph that has 。 gets a modern mark for each, and no more breaks.
    """
    gaps = reading.gaps
    free = gaps.free & ~reading.sealed & ~ANY_TITLES.spans_gap(gaps.tags(ANY_TITLES))
    breaks = labels.breaks
    choices = Choices(labels.marks * (labels.chosen & free), breaks, free)
    if not gaps.labels.any() and not settled.any():
        return choices

    if retype:
        stops = gaps.labels == FULL_STOP
        retyped = gaps.anywhere_in_passage(stops)
        marks = labels.marks
        if labeller.model.layout and stops.any():
            shown = np.where(stops, ANY_MARK, gaps.labels)
            marks = marks.copy()
            marks[retyped] = _read_again(reading, labeller, shown, retyped).marks
            marks = np.where(settled & labels.chosen, labels.marks, marks)
        choices = Choices(
            marks=np.where(retyped, marks * stops, choices.marks),
            breaks=np.where(stops, np.float32(1), breaks),
            open=np.where(retyped, stops, free),
        )
    if labeller.model.layout:
        _confirm(choices, reading, settled, labeller, threshold)
    return choices


def _confirm(
    choices: Choices, reading: Reading, settled: Array, labeller: Labeller, threshold: float
) -> None:
    """In paragraphs that have marks, keep only the new breaks that go with those.

    Each break that is accepted is a further hint, so this repeats until none is. A second pass
    would start from that last reading, and accept none either.
    """
    gaps = reading.gaps
    marks = np.where(settled & (gaps.labels == 0), choices.marks, gaps.labels)
    has_marks = gaps.anywhere_in_passage(marks > 0)
    proposed = (choices.marks > 0) & (marks == 0) & has_marks
    choices.marks[proposed] = 0
    first_breaks = choices.breaks.copy()

    unsettled = gaps.anywhere_in_passage(proposed)
    while unsettled.any():
        # An edition that has nothing but 。 means by it a break of any kind.
        only_stops = ~gaps.anywhere_in_passage((marks > 0) & (marks != FULL_STOP))
        shown = np.where(only_stops & (marks > 0), ANY_MARK, marks)
        again = _read_again(reading, labeller, shown, unsettled)

        rows = np.flatnonzero(unsettled)
        empty = (marks[rows] == 0) & ~settled[rows]
        choices.breaks[rows[empty]] = np.minimum(first_breaks[rows], again.breaks)[empty]
        accepted = np.zeros(len(marks), bool)
        accepted[rows] = proposed[rows] & (again.breaks > threshold)
        marks[accepted] = again.marks[accepted[rows]]
        choices.marks[accepted] = marks[accepted]

        proposed &= ~accepted
        unsettled = gaps.anywhere_in_passage(accepted) & gaps.anywhere_in_passage(proposed)


def _read_again(reading: Reading, labeller: Labeller, shown: Array, wanted: Array) -> Labels:
    """The labels of the whole paragraphs where `wanted` [N] holds, with `shown` [N] as marks."""
    gaps = reading.gaps
    hints = reading.hints()
    hints[:, MARK] = shown
    lengths = gaps.lengths[wanted[first_rows(gaps.lengths)]]
    return labeller.label(gaps.codes[wanted], lengths, hints[wanted])
