"""Quotation marks and 《》, as one tag for each character.

A tag is three depths of nesting: in the gap before the character, at it, and in the gap after it.

    曰 “ 學 而 ” 時        曰 (0, 0, 0)   學 (0, 1, 1)   而 (1, 1, 0)   時 (0, 0, 0)

A rise opens pairs and a fall closes them. So tags that agree on every gap, and that start and end
at depth 0, always balance and nest.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pyseg_kernels import Array

from .characters import HAN, NEWLINE, to_codes
from .edits import Edits


@dataclass(frozen=True)
class Pairs:
    """One kind of pair."""

    name: str
    openers: str
    closers: str
    deepest: int
    others: str  # forms that pyseg does not write or learn from, but must not double

    @cached_property
    def depths(self) -> Array:
        """[K, 3]: before, at and after, for each tag. Stored models depend on this order."""
        levels = range(self.deepest + 1)
        return np.array([(b, at, a) for at in levels for b in range(at + 1) for a in range(at + 1)])

    @cached_property
    def steps(self) -> Array:
        """By code point: 1 for an opener, -1 for a closer, and 0 for the rest."""
        steps = np.zeros(0x110000, np.int8)
        steps[to_codes(self.openers)], steps[to_codes(self.closers)] = 1, -1
        return steps

    def opens(self, tags: Array) -> Array:
        """Whether a pair opens at each character. A tag of -1 counts as no pair."""
        before, at, _ = self.depths[np.maximum(tags, 0)].T
        return at > before

    def spans_gap(self, tags: Array) -> Array:
        """Whether the gap after each character is inside a pair."""
        return self.depths[np.maximum(tags, 0), 2] > 0

    def read(self, codes: Array, kinds: Array) -> Array:
        """The tag of each Han character; -1 in a line whose pairs do not balance, or nest too deep.

        `kinds` ends with one more NEWLINE than `codes` has.
        """
        total = np.append(self.steps[codes], 0).cumsum()
        ends = kinds == NEWLINE
        line = ends.cumsum() - ends
        depth = total - np.append(0, total[ends])[line]
        unsound = line[(depth < 0) | (depth > self.deepest) | (ends & (depth != 0))]
        places = np.flatnonzero(kinds == HAN)
        depth = np.where(np.isin(line, unsound), 0, depth)
        at, after = depth[places], np.minimum.reduceat(depth, places)
        tags = np.zeros((self.deepest + 1,) * 3, np.int8)
        tags[*self.depths.T] = range(len(self.depths))
        return np.where(np.isin(line[places], unsound), -1, tags[np.roll(after, 1), at, after])


QUOTES = Pairs("quotation", "“‘「『", "”’」』", deepest=2, others='"＂｢｣﹁﹂﹃﹄〝〞')
TITLES = Pairs("title", "《", "》", deepest=1, others="〈〉︽︾")
PAIRS = (QUOTES, TITLES)
SEPARATORS = "·‧・•．."  # between a book and its chapter: 《漢書·藝文志》. pyseg writes the first.
STYLES = ("auto", "curly", "corner", "none")
_TO_CORNER = str.maketrans("“‘’”", "「『』」")


def traditional_excess(text: str) -> int:
    """How many more of its characters Big5 has, which is traditional, than GB 2312, which is simplified."""
    return (len(text.encode("big5", "ignore")) - len(text.encode("gb2312", "ignore"))) // 2


def in_style(edits: Edits, text: str, is_note: Array, style: str) -> Edits:
    """The edits with 「」 for “” if the style is "corner", or if it is "auto" and the script is traditional.

    A paragraph is a line and the notes after it, and has its own script. One that shows too little of it
    takes that of the whole text.
    """
    quotes = np.flatnonzero(QUOTES.steps[edits.signs]).tolist()
    if not quotes or style not in ("auto", "corner"):
        return edits
    if style == "auto":
        line_starts = np.flatnonzero(to_codes("\n" + text) == ord("\n"))
        edges = np.append(line_starts[np.flatnonzero(~is_note)], len(text))
        numbers = np.searchsorted(edges, edits.places[quotes], "right").tolist()
        excess = {n: traditional_excess(text[edges[n - 1] : edges[n]]) for n in set(numbers)}
        overall = np.sign(traditional_excess(text))
        quotes = [e for e, n in zip(quotes, numbers, strict=True) if excess[n] + 1.5 * overall > 0]
    signs = edits.signs.copy()
    signs[quotes] = [_TO_CORNER[sign] for sign in signs[quotes].tolist()]
    return edits._replace(signs=signs)
