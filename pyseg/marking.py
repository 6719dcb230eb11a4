"""From a model's probabilities to edits, given the marks that a text has already.

The model never sees those marks. Here they can only hold it back, so a second pass adds nothing.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pyseg_kernels import Array

from .decode.pairs import balanced_tags
from .labeller import Labels
from .text.characters import MARKS, to_codes
from .text.edits import AFTER, BEFORE, OVER, Edits
from .text.gaps import Gaps
from .text.pairs import QUOTES, TITLES, Pairs

SURE = 0.9  # a break that any thorough editor would have marked
LONGEST_CLAUSE = 24  # a longer stretch without a mark is one that the editor has not been through
BONUS = {QUOTES: 0.5, TITLES: 0.0}  # see `balanced_tags`

_MARK_CODES = np.append(0, to_codes("".join(MARKS)))
_FULL_STOP, _LIST = map(MARKS.index, "。、")
_ENDS_SENTENCE, _INTRODUCES = np.isin(MARKS, list("。？！")), np.isin(MARKS, list("。？！："))
_MARK_RANK = 2  # signs on one side of one character stand in the order 》 ” 。 ” and “ 《


class Choices(NamedTuple):
    """For N gaps."""

    marks: Array  # the label of the mark to put there
    breaks: Array  # the probability of a break
    open: Array  # whether the gap was pyseg's to decide


def _held_back(gaps: Gaps, p: Array) -> Array:
    """The probability of each break, given the marks that are there."""
    known, starts = gaps.labels > 0, gaps.lengths.cumsum() - gaps.lengths
    first = np.zeros(len(p), bool)
    first[starts] = True
    held = p
    # A doubtful break is most often a choice between two neighbouring gaps. If the editor took one, the
    # other keeps only the probability that the two must share: P(a and b) >= P(a) + P(b) - 1.
    for step, apart in ((1, first), (-1, np.roll(first, -1))):
        rival = np.maximum(np.roll(p, step), 1e-6)
        held = np.where(np.roll(known, step) & ~apart, np.clip((p + rival - 1) / rival, 0, held), held)
    # An editor who marked most of the sure breaks would have marked most others. Bayes' rule does the rest.
    sure = p > SURE
    thorough = np.add.reduceat(sure & known, starts, dtype=int) / (
        np.add.reduceat(sure, starts, dtype=int) + 1
    )
    clauses = np.diff(np.flatnonzero(first | np.roll(known, 1)), append=len(p))
    caught = thorough.repeat(gaps.lengths) * (clauses <= LONGEST_CLAUSE).repeat(clauses)
    return (held * (1 - caught) / (1 - held * caught)).astype(p.dtype)


def choose_marks(gaps: Gaps, labels: Labels, threshold: float, retype: bool) -> Choices:
    """With `retype`, a passage that has 。 gets a modern mark for each, and no more breaks."""
    if not (gaps.labels.any() or TITLES.openers in gaps.text):
        return Choices(labels.marks * (labels.chosen & gaps.free), labels.breaks, gaps.free)
    breaks = _held_back(gaps, labels.breaks)
    free = gaps.free & (TITLES.depths[np.maximum(gaps.tags(TITLES), 0), 2] == 0)
    chosen = labels.chosen & ((breaks == labels.breaks) | (breaks > threshold))
    if retype:
        stops = gaps.labels == _FULL_STOP
        has_stops = np.logical_or.reduceat(stops, gaps.lengths.cumsum() - gaps.lengths).repeat(gaps.lengths)
        chosen, free, breaks = chosen | stops, free & ~has_stops | stops, np.where(stops, 1, breaks)
    return Choices(labels.marks * (chosen & free), breaks, free)


def _spans(tags: Array, pairs: Pairs) -> Iterator[tuple[int, int, int]]:
    """The first character, last character and depth of each pair, in the order in which they close."""
    before, at, after = pairs.depths[tags].T
    firsts: list[int] = []
    for n in np.flatnonzero((at > before) | (at > after)).tolist():
        firsts += [n] * (at[n] - before[n])
        while len(firsts) > after[n]:
            yield firsts.pop(), n, len(firsts)


def _pair_edits(
    gaps: Gaps, labels: Labels, marks: Array, backend: str
) -> Iterator[tuple[int, int, int, int]]:
    """The place, side, rank and sign of each. `marks` has both the new and the old ones.

    A passage that has one kind of pair already gets no more of that kind.
    """
    (quote_in_gap, has_quotes), (_, has_titles) = gaps.signs_of(QUOTES), gaps.signs_of(TITLES)
    nowhere = np.zeros(len(marks), bool)
    backend = "auto" if backend == "cupy" else backend  # the decoders run on the CPU

    def decode(pairs: Pairs, p: Array, barred: Array, outside: Array, level: Array) -> Array:
        if barred.any():
            p = np.where(barred[:, None], np.eye(p.shape[1], dtype=p.dtype)[0], p)
        return balanced_tags(p, pairs.depths, gaps.lengths, outside, level, BONUS[pairs], backend)

    titles = decode(
        TITLES, labels.pairs[1], has_titles, quote_in_gap | (marks > 0) & (marks != _LIST), nowhere
    )
    for first, last, _ in _spans(titles, TITLES):
        yield gaps.opening(first), BEFORE, 1, ord(TITLES.openers)
        yield gaps.offsets[last] - 1, AFTER, 0, ord(TITLES.closers)

    if has_titles.any():
        titles = np.maximum(titles, gaps.tags(TITLES))
    quotes = decode(QUOTES, labels.pairs[0], has_quotes, nowhere, TITLES.depths[titles, 2] > 0)
    # Speech takes its last mark inside the quotation marks. A quoted phrase leaves it outside.
    introduces = _INTRODUCES[marks]
    introduces[gaps.lengths.cumsum() - 1] = True  # for the start of the next passage
    enclosed = -1
    for first, last, depth in _spans(quotes, QUOTES):
        yield gaps.opening(first), BEFORE, -1 + depth, ord(QUOTES.openers[depth])
        if last == enclosed or (introduces[first - 1] and _ENDS_SENTENCE[marks[last]]):
            enclosed = last
            place = gaps.marked[last] if gaps.labels[last] else gaps.offsets[last] - 1
            yield place, AFTER, _MARK_RANK + 1, ord(QUOTES.closers[depth])
        else:
            yield gaps.offsets[last] - 1, AFTER, _MARK_RANK - 1, ord(QUOTES.closers[depth])


def make_edits(gaps: Gaps, labels: Labels, marks: Array, with_pairs: bool, backend: str) -> Edits:
    """The edits that put in these marks, and the model's pairs. Quotation marks are “‘’”."""
    chosen = np.flatnonzero(marks)
    over = gaps.labels[chosen] > 0
    places = np.where(over, gaps.marked[chosen], gaps.offsets[chosen] - 1)
    rows = np.stack(
        [places, np.where(over, OVER, AFTER), np.full(len(chosen), _MARK_RANK), _MARK_CODES[marks[chosen]]], 1
    )
    if with_pairs and labels.pairs and len(marks):
        pair_rows = list(_pair_edits(gaps, labels, np.where(marks > 0, marks, gaps.labels), backend))
        rows = np.vstack([rows, np.array(pair_rows, int).reshape(-1, 4)])
        rows = rows[np.lexsort(rows.T[2::-1])]
    return Edits(rows[:, 0], rows[:, 1], rows[:, 3])
