"""A clean text as its Han characters and the gap that follows each.

The model reads those characters alone, a passage to a line. Everything else stays where it is,
and only decides where in a gap a mark would go, and whether it may.
"""

import numpy as np
import regex

from ..arrays import Array, first_rows, last_rows, spans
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
    from_codes,
    to_codes,
)
from .pairs import PAIRS, QUOTES, PairKind

_SPACE = regex.compile("[ \t\u3000\xa0]")
_GRAPHEME = regex.compile(r"\X")


class Gaps:
    """For the N Han characters of `text`, in P passages:

    codes [N]          the characters
    places [N]         where they are in the text
    offsets [N]        where a mark after each would go
    labels [N]         the mark that is there already
    next_places [N]    where that mark is, or else the next word or line end
    free [N]           whether one may be added: no mark, dash or Latin word comes next
    lengths [P]        how many of them each passage has
    line_numbers [P]   which line of the text each passage is. A line may have no Han characters.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        self._all_codes = to_codes(text)
        # One more line end, so that the last gap has something after it too.
        kinds = np.append(classify(text, self._all_codes), np.uint8(NEWLINE))
        self._kinds = kinds

        self.places = np.flatnonzero(kinds == HAN)
        self.codes = self._all_codes[self.places]
        self.offsets = self._next(kinds != ATTACHED)
        self.next_places = self._next((kinds != ATTACHED) & (kinds != OPENER) & (kinds != NEUTRAL))
        following = kinds[self.next_places]
        self.labels = np.where(following < len(MARKS), following, 0)  # a mark's kind is its label
        self.free = (following == HAN) | (following == NEWLINE)

        self._line_ends = np.flatnonzero(kinds == NEWLINE)
        counts = np.bincount(self._line_ends.searchsorted(self.places))  # of each line
        self.line_numbers = np.flatnonzero(counts)
        self.lengths = counts[self.line_numbers]

    def _next(self, wanted: Array) -> Array:
        """The first `wanted` position after each Han character. HAN and NEWLINE must be wanted."""
        places = np.flatnonzero(wanted)
        return places[1:][self._kinds[places[:-1]] == HAN]

    def owners(self, places: Array) -> Array:
        """The gap that each of these places is in; -1 before the first character of its line."""
        owners = np.searchsorted(self.places, places, side="right") - 1
        line_starts = np.append(0, self._line_ends + 1)[np.searchsorted(self._line_ends, places)]
        return np.where(owners >= np.searchsorted(self.places, line_starts), owners, -1)

    def passages(self) -> list[str]:
        """The Han characters of each."""
        return [from_codes(self.codes[rows]) for rows in spans(self.lengths)]

    def anywhere_in_passage(self, holds: Array) -> Array:
        """[N]: whether `holds` [N] is true of any gap in each gap's passage."""
        return np.logical_or.reduceat(holds, first_rows(self.lengths)).repeat(self.lengths)

    @property
    def spaces(self) -> Array:
        """[N]: how many spaces each gap has, up to 2. Those at a passage's end do not count."""
        found = [space.start() for space in _SPACE.finditer(self.text)]
        if not found:
            return np.zeros(len(self.codes), int)
        counts = np.diff(np.searchsorted(found, self.places), append=len(found))
        counts[last_rows(self.lengths)] = 0
        return np.minimum(counts, 2)

    def followed_by(self, signs: str) -> Array:
        """[N]: whether one of these signs comes straight after each character."""
        return np.isin(np.append(self._all_codes, 0)[self.offsets], to_codes(signs))

    def opening(self, n: int) -> int:
        """Where a pair opens before character n: outside its brackets, but inside a quotation."""
        place = int(self.places[n])
        while place and self._kinds[place - 1] == OPENER:
            if self.text[place - 1] in QUOTES.openers:
                break
            place -= 1
        return place

    def closing(self, n: int) -> int:
        """What a pair closes after, to enclose character n and the mark that it has or will get."""
        if not self.labels[n]:
            return int(self.offsets[n]) - 1
        mark = _GRAPHEME.match(self.text, self.next_places[n])  # it may have a variation selector
        assert mark
        return mark.end() - 1

    def tags(self, pairs: PairKind) -> Array:
        """[N]: the tags of the pairs that are there already."""
        if not pairs.pattern.search(self.text):
            return np.zeros(len(self.codes), np.int8)
        return pairs.read(self._all_codes, self._kinds)

    def signs_of(self, pairs: PairKind) -> tuple[Array, Array]:
        """Whether a sign of this kind is in each gap, and whether one is in its passage."""
        signs = [sign.start() for sign in pairs.pattern.finditer(self.text)]
        if not signs:
            return np.zeros(len(self.codes), bool), np.zeros(len(self.codes), bool)
        in_gap = np.diff(np.searchsorted(signs, self.places), append=len(signs)) > 0
        in_line = np.diff(np.searchsorted(signs, self._line_ends), prepend=0) > 0
        return in_gap, in_line[self.line_numbers].repeat(self.lengths)

    def punctuation(self, with_pairs: bool) -> Array:
        """Whether each position of the text has a sign of a kind that pyseg might put back.

        Those of Latin text, numbers and URLs are not, and nor is a mark beside a dash.
        """
        kinds = self._kinds
        # The kinds of the nearest characters on each side that are not punctuation or spaces.
        is_solid = np.isin(kinds, (HAN, NEWLINE, WORD, PAUSE))
        solid_kinds = np.append(NEWLINE, kinds[is_solid])
        solid_so_far = is_solid.cumsum()[:-1]
        before = solid_kinds[solid_so_far]
        after = solid_kinds[solid_so_far + 1]

        is_mark = kinds[:-1] < len(MARKS)
        found = is_mark & np.isin(before, (HAN, NEWLINE)) & np.isin(after, (HAN, NEWLINE))
        if with_pairs:
            touches_word = np.roll(kinds, 1)[:-1] == WORD  # as the ‘ of Ch‘an does
            for pairs in PAIRS:
                steps = pairs.steps[self._all_codes]
                found |= (steps > 0) & (after != WORD) & ~touches_word
                found |= (steps < 0) & (before != WORD)
        return found
