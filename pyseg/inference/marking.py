"""From a model's probabilities to edits, given the marks that a text has already.

The model never sees those marks. Here they can only hold it back, so a second pass adds nothing.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pyseg_kernels import Array
from pyseg_kernels.reference.sequences import first_rows, last_rows

from ..decode.pairs import balanced_tags
from ..models.shared.decoder import Labels
from ..text.characters import COLON, ENDS_SENTENCE, FULL_STOP, LIST_COMMA, MARKS, to_codes
from ..text.edits import AFTER, BEFORE, OVER, Edits
from ..text.gaps import Gaps
from ..text.pairs import QUOTES, TITLES, Pairs

SURE = 0.9  # a break that any thorough editor would have marked
LONGEST_CLAUSE = 24  # a longer stretch without a mark is one that the editor has not been through
BONUS = {QUOTES: 0.5, TITLES: 0.0}  # see `balanced_tags`

_MARK_CODES = np.append(0, to_codes("".join(MARKS)))
# The ranks by which signs on one side of one character stand in the order “ ‘ 《, or 》 ” 。 ”.
_OPENING_QUOTE, _OPENING_TITLE = 0, QUOTES.deepest
_CLOSING_TITLE, _CLOSING_PHRASE, _MARK, _CLOSING_SPEECH = range(4)


class Choices(NamedTuple):
    """For N gaps."""

    marks: Array  # the label of the mark to put there
    breaks: Array  # the probability of a break
    open: Array  # whether the gap was pyseg's to decide


def _anywhere_in_passage(holds: Array, gaps: Gaps) -> Array:
    return np.logical_or.reduceat(holds, first_rows(gaps.lengths)).repeat(gaps.lengths)


def _held_back(gaps: Gaps, p: Array) -> Array:
    """The probability of each break, given the marks that are there."""
    known, starts = gaps.labels > 0, first_rows(gaps.lengths)
    first = np.zeros(len(p), bool)
    first[starts] = True
    held = p
    # A doubtful break is most often a choice between two neighbouring gaps. If the editor took one, the
    # other keeps only the probability that the two must share: P(a and b) >= P(a) + P(b) - 1.
    for step, apart in ((1, first), (-1, np.roll(first, -1))):
        rival = np.maximum(np.roll(p, step), 1e-6)
        held = np.where(
            np.roll(known, step) & ~apart, np.clip((p + rival - 1) / rival, 0, held), held
        )
    # An editor who marked most of the sure breaks would have marked most others. Bayes' rule does the rest.
    sure = p > SURE
    sure_marked, sure_in_all = (np.add.reduceat(x, starts, dtype=int) for x in (sure & known, sure))
    thorough = sure_marked / (sure_in_all + 1)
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
        stops = gaps.labels == FULL_STOP
        has_stops = _anywhere_in_passage(stops, gaps)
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

    p_quotes, p_titles = labels.others["quotation"], labels.others["title"]
    titles = decode(
        TITLES, p_titles, has_titles, quote_in_gap | (marks > 0) & (marks != LIST_COMMA), nowhere
    )
    for first, last, _ in _spans(titles, TITLES):
        yield gaps.opening(first), BEFORE, _OPENING_TITLE, ord(TITLES.openers)
        yield gaps.offsets[last] - 1, AFTER, _CLOSING_TITLE, ord(TITLES.closers)

    if has_titles.any():
        titles = np.maximum(titles, gaps.tags(TITLES))
    # An old edition has 曰。 for 曰：, and quotation marks do not go with that.
    is_old = _anywhere_in_passage((marks == FULL_STOP) & (labels.marks == COLON), gaps)
    quotes = decode(QUOTES, p_quotes, has_quotes | is_old, nowhere, TITLES.depths[titles, 2] > 0)
    # Speech takes its last mark inside the quotation marks. A quoted phrase leaves it outside.
    introduces = ENDS_SENTENCE[marks] | (marks == COLON)
    introduces[last_rows(gaps.lengths)] = True  # for the start of the next passage
    enclosed = -1
    for first, last, depth in _spans(quotes, QUOTES):
        yield gaps.opening(first), BEFORE, _OPENING_QUOTE + depth, ord(QUOTES.openers[depth])
        if last == enclosed or (introduces[first - 1] and ENDS_SENTENCE[marks[last]]):
            enclosed = last
            place = gaps.marked[last] if gaps.labels[last] else gaps.offsets[last] - 1
            yield place, AFTER, _CLOSING_SPEECH, ord(QUOTES.closers[depth])
        else:
            yield gaps.offsets[last] - 1, AFTER, _CLOSING_PHRASE, ord(QUOTES.closers[depth])


def make_edits(gaps: Gaps, labels: Labels, marks: Array, with_pairs: bool, backend: str) -> Edits:
    """The edits that put in these marks, and the model's pairs. Quotation marks are “‘’”."""
    chosen = np.flatnonzero(marks)
    over = gaps.labels[chosen] > 0
    places = np.where(over, gaps.marked[chosen], gaps.offsets[chosen] - 1)
    rows = np.stack(
        [
            places,
            np.where(over, OVER, AFTER),
            np.full(len(chosen), _MARK),
            _MARK_CODES[marks[chosen]],
        ],
        1,
    )
    if with_pairs and labels.others and len(marks):
        pair_rows = list(
            _pair_edits(gaps, labels, np.where(marks > 0, marks, gaps.labels), backend)
        )
        rows = np.vstack([rows, np.array(pair_rows, int).reshape(-1, 4)])
        rows = rows[np.lexsort(rows.T[2::-1])]
    return Edits(rows[:, 0], rows[:, 1], rows[:, 3])
