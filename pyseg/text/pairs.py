"""Quotation marks and 《》, as one tag for each character.

A tag is three depths of nesting: in the gap before the character, at it, and in the gap after it.

    曰 “ 學 而 ” 時        曰 (0, 0, 0)   學 (0, 1, 1)   而 (1, 1, 0)   時 (0, 0, 0)

A rise opens pairs and a fall closes them. So tags that agree on every gap, and that start and end
at depth 0, always balance and nest.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Array
from .characters import CODE_POINTS, HAN, NEWLINE, to_codes


@dataclass(frozen=True)
class PairKind:
    """Quotation marks, or those of titles."""

    name: str
    openers: str
    closers: str
    deepest: int
    others: str = ""  # forms that pyseg does not write or learn from, but must not double

    @cached_property
    def depths(self) -> Array:
        """[K, 3]: before, at and after, for each tag. Stored models depend on this order."""
        return np.array(
            [
                (before, at, after)
                for at in range(self.deepest + 1)
                for before in range(at + 1)
                for after in range(at + 1)
            ]
        )

    @cached_property
    def is_edge(self) -> Array:
        """[K]: whether a pair opens or closes at a character with each tag."""
        before, at, after = self.depths.T
        return (at > before) | (at > after)

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        """Matches any of its signs."""
        return re.compile(f"[{self.openers}{self.closers}{self.others}]")

    @cached_property
    def steps(self) -> Array:
        """By code point: 1 for an opener, -1 for a closer, and 0 for the rest."""
        steps = np.zeros(CODE_POINTS, np.int8)
        steps[to_codes(self.openers)] = 1
        steps[to_codes(self.closers)] = -1
        return steps

    def opens(self, tags: Array) -> Array:
        """Whether a pair opens at each character. A tag of -1 counts as no pair."""
        before, at, _ = self.depths[np.maximum(tags, 0)].T
        return at > before

    def spans_gap(self, tags: Array) -> Array:
        """Whether the gap after each character is inside a pair."""
        return self.depths[np.maximum(tags, 0), 2] > 0

    def read(self, codes: Array, kinds: Array) -> Array:
        """The tag of each Han character; -1 in a line whose pairs do not balance or nest too deep.

        `kinds` ends with one more NEWLINE than `codes` has.
        """
        is_line_end = kinds == NEWLINE
        lines = is_line_end.cumsum() - is_line_end  # the number of each position's line
        running_total = np.append(self.steps[codes], 0).cumsum()
        depths = running_total - np.append(0, running_total[is_line_end])[lines]

        is_wrong = (depths < 0) | (depths > self.deepest) | (is_line_end & (depths != 0))
        in_unsound_line = np.isin(lines, lines[is_wrong])
        depths[in_unsound_line] = 0

        places = np.flatnonzero(kinds == HAN)
        at = depths[places]
        after = np.minimum.reduceat(depths, places)  # in 》《, the depth of the gap is 0
        before = np.roll(after, 1)
        return np.where(in_unsound_line[places], -1, self._tags_by_depths[before, at, after])

    def tags_of(self, spans: Iterable[tuple[int, int]], count: int) -> Array:
        """The tags of so many characters, given the first and last character of each pair."""
        at = np.zeros(count, int)
        after = np.zeros(count, int)
        for first, last in spans:
            at[first : last + 1] += 1
            after[first:last] += 1
        at = np.minimum(at, self.deepest)
        after = np.minimum(after, self.deepest)
        return self._tags_by_depths[np.roll(after, 1), at, after]

    @cached_property
    def _tags_by_depths(self) -> Array:
        tags = np.zeros((self.deepest + 1,) * 3, np.int8)
        tags[*self.depths.T] = range(len(self.depths))
        return tags


QUOTES = PairKind("quotation", "“‘「『", "”’」』", deepest=2, others='"＂｢｣﹁﹂﹃﹄〝〞')
TITLES = PairKind("title", "《", "》", deepest=1)
PAIRS = (QUOTES, TITLES)  # those that a model predicts

# What counts as a title where an editor has marked one.
ANY_TITLES = PairKind("title", "《〈︽", "》〉︾", deepest=2)
TITLE_DOTS = "·‧・•．."  # the ways of printing the one in 《漢書·藝文志》


def traditional_excess(text: str) -> int:
    """How many more of its characters are traditional than simplified.

    Big5 has the one kind and GB 2312 the other, at two bytes each.
    """
    return (len(text.encode("big5", "ignore")) - len(text.encode("gb2312", "ignore"))) // 2
