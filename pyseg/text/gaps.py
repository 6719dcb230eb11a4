"""A text as its Han characters and the gap that follows each.

The model reads those characters alone, a paragraph to a line. Everything else stays where it is,
and only decides where in a gap a mark would go, and whether it may.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from pyseg_kernels import Array

from .characters import ATTACHED, HAN, MARKS, NEUTRAL, NEWLINE, OPENER, WORD, classify, from_codes, to_codes
from .pairs import Pairs


class Gaps:
    """For the N Han characters of `text`:

    codes [N]    the characters
    offsets [N]  where in the text a mark after each would go
    labels [N]   the mark that is there already
    free [N]     whether one may be added: no mark, dash or Latin word comes next
    lengths [P]  how many of them each paragraph has
    """

    def __init__(self, text: str) -> None:
        if not isinstance(text, str):
            remedy = (
                "; decode it first, as in data.decode('utf-8')" if isinstance(text, bytes | bytearray) else ""
            )
            raise TypeError(f"text must be str, not {type(text).__name__}{remedy}")
        self.text = text
        self._all_codes = to_codes(text)
        self._kinds = kinds = np.append(classify(text, self._all_codes), np.uint8(NEWLINE))
        self.codes = self._all_codes[kinds[:-1] == HAN]
        self.offsets = self._next(kinds != ATTACHED)
        following = kinds[self._next((kinds != ATTACHED) & (kinds != OPENER) & (kinds != NEUTRAL))]
        self.labels = np.where(following < len(MARKS), following, 0)
        self.free = (following == HAN) | (following == NEWLINE)
        line_ends = np.flatnonzero(kinds[(kinds == HAN) | (kinds == NEWLINE)] == NEWLINE)
        lengths = np.diff(line_ends, prepend=-1) - 1
        self.lengths = lengths[lengths > 0]

    def _next(self, wanted: Array) -> Array:
        """After each Han character, the first position that is `wanted`, as every HAN and NEWLINE must be."""
        places = np.flatnonzero(wanted)
        return places[1:][self._kinds[places[:-1]] == HAN]

    def tags(self, pairs: Pairs) -> Array:
        """[N]: the tags of the pairs that are there already."""
        return pairs.read(self._all_codes, self._kinds)

    def insert(self, labels: Array, marks: Sequence[str] = MARKS) -> str:
        """The text with marks[labels[n]] added in gap n, wherever that label is not 0."""
        chosen = np.flatnonzero(labels)
        added = to_codes("".join(marks[1:]))[labels[chosen] - 1]
        return from_codes(np.insert(self._all_codes, self.offsets[chosen], added))

    def split(self, labels: Array) -> list[str]:
        """The text cut at these labels, at the marks that it has, and between lines.

        A clause keeps the closing punctuation, spaces and line ends that follow it.
        """
        kinds = self._kinds
        cuts = self._next(np.isin(kinds, (HAN, WORD, OPENER, NEWLINE)))[(labels > 0) | (self.labels > 0)]
        line_starts = np.flatnonzero((kinds[:-1] == NEWLINE) & (kinds[1:] != NEWLINE)) + 1
        edges = sorted({0, *cuts[kinds[cuts] != NEWLINE].tolist(), *line_starts.tolist(), len(self.text)})
        return [self.text[start:stop] for start, stop in pairwise(edges)]

    def without_marks(self) -> str:
        """The text with its marks taken out, except those that belong to a Latin word, number or URL."""
        kinds = self._kinds
        return from_codes(self._all_codes[((kinds >= len(MARKS)) | (np.roll(kinds, 1) == WORD))[:-1]])
