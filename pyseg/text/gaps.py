"""A clean text as its Han characters and the gap that follows each.

The model reads those characters alone, a passage to a line. Everything else stays where it is,
and only decides where in a gap a mark would go, and whether it may.
"""

import re

import numpy as np

from pyseg_kernels import Array

from .characters import (
    ATTACHED,
    HAN,
    MARKS,
    NEUTRAL,
    NEWLINE,
    OPENER,
    PAUSE,
    WORD,
    classify,
    to_codes,
)
from .pairs import PAIRS, QUOTES, Pairs


class Gaps:
    """For the N Han characters of `text`:

    codes [N]    the characters
    places [N]   where they are in the text
    offsets [N]  where a mark after each would go
    labels [N]   the mark that is there already
    marked [N]   where that mark is
    free [N]     whether one may be added: no mark, dash or Latin word comes next
    lengths [P]  how many of them each passage has
    """

    def __init__(self, text: str) -> None:
        self.text = text
        self._all_codes = to_codes(text)
        self._kinds = kinds = np.append(classify(text, self._all_codes), np.uint8(NEWLINE))
        self.places = np.flatnonzero(kinds == HAN)
        self.codes = self._all_codes[self.places]
        self.offsets = self._next(kinds != ATTACHED)
        self.marked = self._next((kinds != ATTACHED) & (kinds != OPENER) & (kinds != NEUTRAL))
        following = kinds[self.marked]
        self.labels = np.where(following < len(MARKS), following, 0)
        self.free = (following == HAN) | (following == NEWLINE)
        self._line_ends = np.flatnonzero(kinds == NEWLINE)
        lengths = np.diff(np.searchsorted(self.places, self._line_ends), prepend=0)
        self.line_numbers = np.flatnonzero(lengths)
        self.lengths = lengths[self.line_numbers]

    @property
    def spaces(self) -> Array:
        """[N]: 0, 1, or 2 for several, in each gap between two characters of a passage."""
        found = np.flatnonzero(np.isin(self._all_codes, to_codes(" \t\u3000\xa0")))
        counts = np.diff(np.searchsorted(found, self.places), append=len(found))
        counts[self.lengths.cumsum() - 1] = 0
        return np.minimum(counts, 2)

    def followed_by(self, signs: str) -> Array:
        """[N]: whether one of these signs comes straight after each character."""
        return np.isin(np.append(self._all_codes, 0)[self.offsets], to_codes(signs))

    def _next(self, wanted: Array) -> Array:
        """After each Han character, the first position that is `wanted`, as every HAN and NEWLINE must be."""
        places = np.flatnonzero(wanted)
        return places[1:][self._kinds[places[:-1]] == HAN]

    def opening(self, n: int) -> int:
        """Where a pair that starts with character n opens: outside its brackets, but inside a quotation."""
        place = int(self.places[n])
        while (
            place
            and self._kinds[place - 1] == OPENER
            and self.text[place - 1] not in QUOTES.openers
        ):
            place -= 1
        return place

    def tags(self, pairs: Pairs) -> Array:
        """[N]: the tags of the pairs that are there already."""
        return pairs.read(self._all_codes, self._kinds)

    def signs_of(self, pairs: Pairs) -> tuple[Array, Array]:
        """Whether a sign of this kind is in each character's gap, and whether one is in its passage."""
        signs = [
            sign.start()
            for sign in re.finditer(f"[{pairs.openers}{pairs.closers}{pairs.others}]", self.text)
        ]
        if not signs:
            return np.zeros(len(self.codes), bool), np.zeros(len(self.codes), bool)
        in_gap = np.diff(np.searchsorted(signs, self.places), append=len(signs)) > 0
        in_line = np.diff(np.searchsorted(signs, self._line_ends), prepend=0) > 0
        return in_gap, in_line[np.searchsorted(self._line_ends, self.places)]

    def punctuation(self, with_pairs: bool) -> Array:
        """Whether each position of the text has a sign of a kind that pyseg might put back.

        Those of Latin text, numbers and URLs are not, and nor is a mark beside a dash.
        """
        kinds = self._kinds
        solid = np.isin(kinds, (HAN, NEWLINE, WORD, PAUSE))
        around, count = np.append(NEWLINE, kinds[solid]), solid.cumsum()[:-1]
        before, after = around[count], around[count + 1]
        found = (
            (kinds[:-1] < len(MARKS))
            & np.isin(before, (HAN, NEWLINE))
            & np.isin(after, (HAN, NEWLINE))
        )
        for pairs in PAIRS if with_pairs else ():
            steps = pairs.steps[self._all_codes]
            opening = (steps > 0) & (after != WORD) & (np.roll(kinds, 1)[:-1] != WORD)
            found |= opening | (steps < 0) & (before != WORD)
        return found
