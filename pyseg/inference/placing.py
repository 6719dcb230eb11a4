"""From chosen marks and the probabilities of pairs to edits: which sign goes just where."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..arrays import Array, last_rows
from ..decode.pairs import PairDecoder, may_be_in_pair
from ..documents.document import Document
from ..models.shared.decoder import Predictions
from ..text.characters import (
    COLON,
    ENDS_SENTENCE,
    FULL_STOP,
    LIST_COMMA,
    MARKS,
    TITLE_DOT,
    from_codes,
    to_codes,
)
from ..text.edits import AFTER, BEFORE, OVER, Edits
from ..text.pairs import ANY_TITLES, QUOTES, TITLES, PairKind, traditional_excess
from .document_batch import DocumentBatch

STYLES = ("auto", "curly", "corner", "none")
DECODERS = {
    QUOTES: PairDecoder(QUOTES.depths, bonus=0.0),
    TITLES: PairDecoder(TITLES.depths, bonus=0.25),
}
SEPARATOR_THRESHOLD = 0.5
# A paragraph's own script decides its style, unless it shows fewer characters of it than this.
ENOUGH_OF_A_SCRIPT = 1.5

_MARK_CODES = np.append(0, to_codes("".join(MARKS)))  # by label
_TO_CORNER = str.maketrans("“‘’”", "「『』」")

# Several signs on one side of a character stand in the order of these ranks: “ ‘ 《 and 》 ” 。 ”.
_OPENING_QUOTE = 0  # plus its depth
_OPENING_TITLE = QUOTES.deepest
_CLOSING_TITLE, _CLOSING_PHRASE, _MARK, _CLOSING_SPEECH = range(4)


class _Sign(NamedTuple):
    place: int
    side: int
    rank: int
    code: int


def _spans(tags: Array, pairs: PairKind) -> Iterator[tuple[int, int, int]]:
    """The first character, last character and depth of each pair, in the order that they close."""
    edges = np.flatnonzero(pairs.is_edge[tags])
    depths = pairs.depths[tags[edges]]
    open_since: list[int] = []
    for n, (before, at, after) in zip(edges.tolist(), depths.tolist(), strict=True):
        open_since += [n] * (at - before)
        while len(open_since) > after:
            yield open_since.pop(), n, len(open_since)


class _PairPlacer:
    """`marks` [N] has both the new marks and the old ones."""

    def __init__(
        self, batch: DocumentBatch, predicted: Predictions, marks: Array, backend: str
    ) -> None:
        self.gaps = batch.gaps
        self.sealed = batch.sealed
        self.predicted = predicted
        self.marks = marks
        self.backend = backend
        self.nowhere = np.zeros(len(marks), bool)

    def signs(self) -> Iterator[_Sign]:
        quote_in_gap, has_quotes = self.gaps.signs_of(QUOTES)
        old_titles = self.gaps.tags(ANY_TITLES)
        inside_title = ANY_TITLES.spans_gap(old_titles)

        if self._may_have(TITLES):
            cannot_be_in_title = quote_in_gap | ((self.marks > 0) & (self.marks != LIST_COMMA))
            titles = self._decode(
                TITLES, barred=self.nowhere, no_span=cannot_be_in_title, no_edge=self.sealed
            )
            yield from self._title_signs(titles, old_titles)
            inside_title |= TITLES.spans_gap(titles)

        if self._may_have(QUOTES):
            # An old edition has 曰。 for 曰：, and quotation marks do not go with that.
            stop_for_colon = (self.marks == FULL_STOP) & (self.predicted.marks == COLON)
            barred = has_quotes | self.gaps.anywhere_in_passage(stop_for_colon)
            quotations = self._decode(
                QUOTES, barred, no_span=self.nowhere, no_edge=inside_title | self.sealed
            )
            yield from self._quotation_signs(quotations)

    def _may_have(self, pairs: PairKind) -> bool:
        return bool(may_be_in_pair(self.predicted.probabilities[pairs.name]).any())

    def _decode(self, pairs: PairKind, barred: Array, no_span: Array, no_edge: Array) -> Array:
        """The tags, with no pair where `barred` holds. See `PairDecoder` for the rest."""
        p = self.predicted.probabilities[pairs.name]
        if barred.any():
            p = p.copy()
            p[barred] = 0
            p[barred, 0] = 1
        return DECODERS[pairs].decode(p, self.gaps.lengths, no_span, no_edge, self.backend)

    def _title_signs(self, titles: Array, old_titles: Array) -> Iterator[_Sign]:
        gaps = self.gaps
        takes_separator = self.nowhere
        if "separator" in self.predicted.probabilities:
            likely = self.predicted.probabilities["separator"][:, 1] > SEPARATOR_THRESHOLD
            takes_separator = likely & gaps.free & ~self.sealed & (self.marks == 0)

        for first, last, _ in _spans(titles, TITLES):
            if old_titles[first : last + 1].any():  # the editor has marked this one
                continue
            yield _Sign(gaps.opening(first), BEFORE, _OPENING_TITLE, ord(TITLES.openers))
            for n in first + np.flatnonzero(takes_separator[first:last]):
                yield _Sign(gaps.offsets[n] - 1, AFTER, _MARK, ord(TITLE_DOT))
            yield _Sign(gaps.offsets[last] - 1, AFTER, _CLOSING_TITLE, ord(TITLES.closers))

    def _quotation_signs(self, quotations: Array) -> Iterator[_Sign]:
        """Speech takes its last mark inside: 曰：“諾。” A phrase leaves it outside: 所謂“君子”。"""
        gaps = self.gaps
        marks = self.marks
        stands_for_colon = (marks > 0) & (self.predicted.marks == COLON)  # as in 子曰，
        introduces_speech = ENDS_SENTENCE[marks] | (marks == COLON) | stands_for_colon
        introduces_speech[last_rows(gaps.lengths)] = True  # for the start of the next paragraph

        mark_is_enclosed_at = -1  # an inner quotation has taken the mark after this character
        for first, last, depth in _spans(quotations, QUOTES):
            opener = ord(QUOTES.openers[depth])
            closer = ord(QUOTES.closers[depth])
            yield _Sign(gaps.opening(first), BEFORE, _OPENING_QUOTE + depth, opener)
            is_speech = introduces_speech[first - 1] and ENDS_SENTENCE[marks[last]]
            if is_speech or last == mark_is_enclosed_at:
                mark_is_enclosed_at = last
                yield _Sign(gaps.closing(last), AFTER, _CLOSING_SPEECH, closer)
            else:
                yield _Sign(gaps.offsets[last] - 1, AFTER, _CLOSING_PHRASE, closer)


def make_edits(
    batch: DocumentBatch, predicted: Predictions, marks: Array, with_pairs: bool, backend: str
) -> Edits:
    """The edits that put in these marks [N], and the model's pairs. Quotation marks are “‘’”."""
    gaps = batch.gaps
    chosen = np.flatnonzero(marks)
    replaces = gaps.labels[chosen] > 0
    places = np.where(replaces, gaps.next_places[chosen], gaps.offsets[chosen] - 1)
    sides = np.where(replaces, OVER, AFTER)
    codes = _MARK_CODES[marks[chosen]]
    if not (with_pairs and len(marks)):
        return Edits(places, sides, codes)

    all_marks = np.where(marks > 0, marks, gaps.labels)
    pair_signs = list(_PairPlacer(batch, predicted, all_marks, backend).signs())
    if not pair_signs:
        return Edits(places, sides, codes)
    mark_signs = np.array([places, sides, np.full(len(chosen), _MARK), codes])
    places, sides, ranks, codes = np.concatenate([mark_signs, np.array(pair_signs).T], axis=1)
    order = np.lexsort((ranks, sides, places))  # by place, then side, then rank
    return Edits(places[order], sides[order], codes[order])


def in_style(edits: Edits, document: Document, style: str) -> Edits:
    """With 「」 for “” if the style is "corner", or is "auto" and the script is traditional."""
    quotes = np.flatnonzero(QUOTES.steps[edits.signs]).tolist()
    if not quotes or style not in ("auto", "corner"):
        return edits
    if style == "auto":
        # The paragraph of each clean character. A note's is the one that it stands in.
        paragraphs = np.searchsorted(document.paragraphs, document.starts, "right")
        order = paragraphs.argsort(kind="stable")
        text = from_codes(to_codes(document.clean)[order])
        edges = np.searchsorted(paragraphs[order], np.arange(len(document.paragraphs) + 2))
        prior = ENOUGH_OF_A_SCRIPT * np.sign(traditional_excess(text))
        own = paragraphs[edits.places[quotes]].tolist()
        excess = {p: traditional_excess(text[edges[p] : edges[p + 1]]) for p in set(own)}
        quotes = [e for e, p in zip(quotes, own, strict=True) if excess[p] + prior > 0]
    signs = edits.signs.copy()
    signs[quotes] = [_TO_CORNER[sign] for sign in signs[quotes].tolist()]
    return edits._replace(signs=signs)
