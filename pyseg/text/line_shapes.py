"""What the shapes of a text's lines say about each line end, before any word is read.

    欽定四庫全書          short
    朝野僉載卷一        short, and the next line is less indented
    貞觀年中定州鼓城縣    full: as wide as its neighbours, so probably the foot of a column
    人魏全家富母忽然失
    明問卜

Reading a file and making up a layout for training both go through `LineShapes`, so the network is
used on the same hints that it learnt from.
"""

import numpy as np

from ..arrays import Array
from .hints import BLANK, FILL, INDENT, MATCH, WIDTH, no_hints

REACH = 3  # a line is compared with so many neighbours on each side
NARROWEST_COLUMN = 8  # characters
WIDEST_LONE_COLUMN = 40  # a wider line that no neighbour matches is a whole paragraph

FILL_STEPS = (0.0, 0.5, 0.85, 1.0)  # as shares of the widest neighbour
WIDTH_STEPS = (4, 8, 16, 26)  # characters
_INDENT_HINTS = np.array([4, 3, 0, 1, 2])  # for a change of -2, -1, 0, 1 and 2


class LineShapes:
    """L lines, without the blank ones. Each argument is [L].

    widths        where each line ends, counting its indent but not its marks
    indents       where its text starts
    blank_after   whether a blank line follows it
    """

    def __init__(self, widths: Array, indents: Array, blank_after: Array) -> None:
        count = len(widths)
        self.blank_after = blank_after
        self.indent_change = np.diff(indents, append=indents[-1:])

        steps = np.r_[-REACH:0, 1 : REACH + 1]
        wanted = np.arange(count)[:, None] + steps
        others = wanted.clip(0, max(count - 1, 0))  # [L, 2 * REACH]
        # A blank line hides what lies beyond it, except from the line just before it. That one
        # looks further, to find out whether the text is double spaced.
        blocks = blank_after.cumsum() - blank_after
        visible = (others == wanted) & ((blocks[others] == blocks[:, None]) | blank_after[:, None])

        margin = np.where(visible, indents[others], indents[:, None]).min(1)
        margin = np.minimum(margin, indents)
        self.widths = widths - margin
        self.widest = np.where(visible, widths[others] - margin[:, None], 0).max(1)

        distances = np.abs(widths[others] - widths[:, None])
        tolerance = (self.widths // 10).clip(1, 5)[:, None]
        self.equal = (visible & (distances == 0)).sum(1)  # neighbours of just this width
        self.near = (visible & (distances <= tolerance)).sum(1)  # and of about this width

    @property
    def full(self) -> Array:
        """[L]: whether a line is as wide as others near it, as a column would be."""
        return (self.widths >= NARROWEST_COLUMN) & ((self.equal >= 1) | (self.near >= 2))

    @property
    def surely_ends(self) -> Array:
        """[L]: whether a line ends its paragraph, whatever its words are."""
        stands_alone = np.append(True, self.blank_after)[:-1]
        double_spaced = self.full & stands_alone
        too_wide = (self.widths > WIDEST_LONE_COLUMN) & ~self.full
        return too_wide | (self.blank_after & ~double_spaced)

    @property
    def probably_runs_on(self) -> Array:
        """[L]: the best guess from the shapes alone, for a model that takes no hints."""
        in_columns = self.full & ((self.equal >= 2) | (self.near >= 3))
        next_is_indented = self.indent_change >= 2
        return in_columns & ~next_is_indented & ~self.surely_ends

    def hints(self) -> Array:
        """[L, 9]: the hints for the gap at each line's end."""
        hints = no_hints(len(self.widths))
        hints[:, FILL] = np.digitize(self.widths / np.maximum(self.widest, 1), FILL_STEPS)
        hints[:, MATCH] = np.where(self.equal >= 2, 3, np.minimum(self.near + self.equal, 2))
        hints[:, WIDTH] = np.digitize(self.widths, WIDTH_STEPS)
        hints[:, INDENT] = _INDENT_HINTS[self.indent_change.clip(-2, 2) + 2]
        hints[:, BLANK] = self.blank_after
        return hints
