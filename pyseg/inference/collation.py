"""Comparing two punctuations of one text, which may be in different editions."""

from collections.abc import Iterator

import numpy as np

from ..arrays import Array
from ..decode.alignment import Aligner
from ..documents.document import Document
from ..text.characters import MARKS
from ..text.gaps import Gaps
from ..text.pairs import PAIRS, Pairs
from ..text.vocabulary import fold
from .editions import carry_marks
from .evaluate import Confusion, innermost, line_differences


class Collation:
    """B's marks on A's characters. A is scored as the gold text, where the two can be aligned."""

    def __init__(self, a: list[Document], b: list[Document]) -> None:
        self.documents = a
        self.a = Gaps("".join([document.clean for document in a]))
        self.b = Gaps("".join([document.clean for document in b]))
        ours = fold(self.a.codes)
        theirs = fold(self.b.codes)
        if np.array_equal(ours, theirs):
            places = np.arange(len(ours))
        else:
            places = Aligner(theirs).align(ours, self.a.lengths)
        self.carried = carry_marks(self.a, places, np.append(self.b.labels, 0))

    @property
    def aligned_share(self) -> float:
        """The percentage of A's gaps that are compared."""
        return float(100 * self.carried.known.sum() / max(len(self.a.codes), 1))

    def confusion(self) -> Confusion:
        known = self.carried.known
        marks = np.zeros((len(MARKS), len(MARKS)), int)
        np.add.at(marks, (self.a.labels[known], self.carried.marks[known]), 1)
        no_probabilities = np.zeros(0)
        spans = {pairs.name: self._count_spans(pairs) for pairs in PAIRS}
        return Confusion(marks, spans, no_probabilities, no_probabilities, no_probabilities)

    def _count_spans(self, pairs: Pairs) -> Array:
        """Those in both, in B and in A, among the pairs whose two ends are aligned."""
        places = self.carried.places.tolist()
        aligned = set(places) - {-1}
        in_a = {(places[first], places[stop - 1]) for first, stop in innermost(self.a, pairs)}
        in_b = {(first, stop - 1) for first, stop in innermost(self.b, pairs)}
        in_a, in_b = (
            {ends for ends in found if aligned.issuperset(ends)} for found in (in_a, in_b)
        )
        return np.array([len(in_a & in_b), len(in_b), len(in_a)])

    def differences(self) -> Iterator[tuple[int, str]]:
        """For each gap where the marks differ: its line in A, and A's words with [A→B]."""
        marks = np.where(self.carried.known, self.carried.marks, self.a.labels)
        parts = []
        first = 0
        for document in self.documents:
            gaps = Gaps(document.clean)
            stop = first + len(gaps.codes)
            parts.append((gaps, marks[first:stop], document.text, document.stops[gaps.places]))
            first = stop
        return line_differences(parts)
