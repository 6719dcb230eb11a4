"""Hints: what an edition shows in the gap after each character, as an input to the network.

An old book has few marks or none, but its page is not blank. A short line tends to end a
paragraph, and a note tends to follow a whole clause. Neither is certain, so the network is told
what is there and weighs it against the words.

The hints of N characters are an array [N, 9] with the columns below. 0 always means "nothing".
Stored models depend on these numbers.
"""

import numpy as np

from ..arrays import Array
from .characters import MARKS

MARK = 0  # the label of the mark that is there already, or ANY_MARK
SPACE = 1  # 1 for a space, 2 for several
NOTE = 2  # 1 where a note interrupts the text
EDGE = 3  # ELEMENT_END or HEADING_END, from markup such as </seg> or </head>
# The rest are for a gap where a line ends. `text.line_shapes` works them out.
FILL = 4  # 1 to 4: how much of the width of the lines around it this line fills
MATCH = 5  # 0 to 3: how closely other lines match its width
WIDTH = 6  # 0 to 4: its width, roughly
INDENT = 7  # how the next line's indent differs: 1 or 2 for deeper, 3 or 4 for shallower
BLANK = 8  # 1 if a blank line follows

ANY_MARK = len(MARKS)  # a break of unknown kind, as in an edition that has only 句讀
ELEMENT_END, HEADING_END = 1, 2

# How many values each column has.
SIZES = np.array([ANY_MARK + 1, 3, 2, 3, 5, 4, 5, 5, 2])


def no_hints(count: int) -> Array:
    return np.zeros((count, len(SIZES)), np.int8)


def one_hint(column: int, value: int) -> Array:
    """[9]: the hints of a gap that has only this one."""
    hints = no_hints(1)[0]
    hints[column] = value
    return hints
