"""Choosing the mark for each gap, given the marks that the text has already.

The model first reads the text without them. A paragraph that has some is then read again with
those as hints, and a new break must be found in both readings. The first reading is the same on
a second pass, so a second pass adds nothing.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Array, first_rows
from ..models.shared.decoder import Predictions
from ..text.characters import FULL_STOP
from ..text.gaps import Gaps
from ..text.hints import ANY_MARK, MARK
from ..text.pairs import ANY_TITLES, PAIRS
from .document_batch import DocumentBatch
from .labeller import Labeller

HEADING_THRESHOLD = 0.5


class Choices(NamedTuple):
    """For N gaps."""

    marks: Array  # the label of the mark to put there
    breaks: Array  # the probability of a break
    open: Array  # whether the gap was pyseg's to decide


def heading_probabilities(gaps: Gaps, predicted: Predictions) -> Array:
    """[N]: the probability that each character's paragraph is a heading."""
    if "heading" not in predicted.probabilities or not len(gaps.codes):
        return np.zeros(len(gaps.codes), np.float32)
    totals = np.add.reduceat(predicted.probabilities["heading"][:, 1], first_rows(gaps.lengths))
    return (totals / gaps.lengths).astype(np.float32).repeat(gaps.lengths)


def clear_headings(predicted: Predictions, headings: Array) -> None:
    """A heading takes no sign, so a break in it is at most as likely as its not being one."""
    in_heading = headings > HEADING_THRESHOLD
    if not in_heading.any():
        return
    predicted.breaks[in_heading] = np.minimum(predicted.breaks, 1 - headings)[in_heading]
    predicted.chosen[in_heading] = False
    for pairs in PAIRS:
        predicted.settle(pairs.name, in_heading, 0)


def choose_marks(
    batch: DocumentBatch,
    predicted: Predictions,
    settled: Array,
    labeller: Labeller,
    threshold: float,
    retype: bool,
) -> Choices:
    """`predicted` is from the reading without marks. It is final where `settled` [N] holds."""
    gaps = batch.gaps
    free = gaps.free & ~batch.sealed & ~ANY_TITLES.spans_gap(gaps.tags(ANY_TITLES))
    choices = Choices(predicted.marks * (predicted.chosen & free), predicted.breaks, free)
    if retype and (gaps.labels == FULL_STOP).any():
        choices = _retyped(choices, batch, predicted, settled, labeller)
    if labeller.model.layout and (gaps.labels.any() or settled.any()):
        _confirm(choices, batch, settled, labeller, threshold)
    return choices


def _retyped(
    choices: Choices,
    batch: DocumentBatch,
    predicted: Predictions,
    settled: Array,
    labeller: Labeller,
) -> Choices:
    """A paragraph that has 。 gets a modern mark for each, and no more breaks: 子曰。 -> 子曰："""
    gaps = batch.gaps
    is_full_stop = (gaps.labels == FULL_STOP) & ~batch.sealed
    in_old_paragraph = gaps.anywhere_in_passage(is_full_stop)
    modern = predicted.marks.copy()
    if labeller.model.layout:
        shown = np.where(is_full_stop, ANY_MARK, gaps.labels)
        modern[in_old_paragraph] = _read_again(batch, labeller, shown, in_old_paragraph).marks
        modern = np.where(settled & predicted.chosen, predicted.marks, modern)
    return Choices(
        marks=np.where(in_old_paragraph, modern * is_full_stop, choices.marks),
        breaks=np.where(is_full_stop, np.float32(1), choices.breaks),
        open=np.where(in_old_paragraph, is_full_stop, choices.open),
    )


def _confirm(
    choices: Choices, batch: DocumentBatch, settled: Array, labeller: Labeller, threshold: float
) -> None:
    """In paragraphs that have marks, keep only the new breaks that go with those.

    Alone, the model might read 非人道，故也. If the editor has 非人，道故也, that break should go.
    Each break that is accepted is a further hint, so this repeats until none is.
    A second pass would start from that last reading, and accept none either.
    """
    gaps = batch.gaps
    present = np.where(settled & (gaps.labels == 0), choices.marks, gaps.labels)
    proposed = (choices.marks > 0) & (present == 0) & gaps.anywhere_in_passage(present > 0)
    choices.marks[proposed] = 0
    first_breaks = choices.breaks.copy()

    to_read = gaps.anywhere_in_passage(proposed)
    while to_read.any():
        # An edition that has nothing but 。 means by it a break of any kind.
        has_other_marks = gaps.anywhere_in_passage((present > 0) & (present != FULL_STOP))
        shown = np.where((present > 0) & ~has_other_marks, ANY_MARK, present)
        again = _read_again(batch, labeller, shown, to_read)

        rows = np.flatnonzero(to_read)
        undecided = (present[rows] == 0) & ~settled[rows]
        choices.breaks[rows[undecided]] = np.minimum(first_breaks[rows], again.breaks)[undecided]
        accepted = np.zeros(len(present), bool)
        accepted[rows] = proposed[rows] & (again.breaks > threshold)
        present[accepted] = again.marks[accepted[rows]]
        choices.marks[accepted] = present[accepted]

        proposed &= ~accepted
        to_read = gaps.anywhere_in_passage(accepted) & gaps.anywhere_in_passage(proposed)


def _read_again(
    batch: DocumentBatch, labeller: Labeller, shown: Array, wanted: Array
) -> Predictions:
    """The labels of the whole paragraphs where `wanted` [N] holds, with `shown` [N] as marks."""
    gaps = batch.gaps
    hints = batch.hints()
    hints[:, MARK] = shown
    lengths = gaps.lengths[wanted[first_rows(gaps.lengths)]]
    return labeller.label(gaps.codes[wanted], lengths, hints[wanted])
