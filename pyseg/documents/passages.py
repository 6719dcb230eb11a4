"""Grouping lines into the passages that a model reads.

The shapes of the lines settle only the plain cases. Any other line end stays open: the passage goes
on across it, and the network, which is given a hint there, says whether a paragraph ends.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import regex

from ..arrays import Array
from ..text.characters import SIGNS
from ..text.hints import MATCH
from ..text.line_shapes import LineShapes
from .document import Join, Passage
from .lines import Line
from .notes import COLUMN_BREAK, open_brackets, split_notes
from .runs import JOIN, NOTE_CLOSES, NOTE_OPENS, Run

LINES = ("auto", "wrapped", "paragraphs")  # the user's choices
BY_SHAPE = "by shape"  # what "auto" comes to for a model that takes no hints

# So that memory is bounded, a passage of more characters than the first is cut off at a short
# line, and one of more than the second at any line.
LONG_PASSAGE = 6_000
LONGEST_PASSAGE = 60_000
# A wider line is a paragraph even inside brackets, so that a stray one cannot join a whole text.
WIDEST_SMALL_PRINT = 60

# Marks take no room, so that a text has the same shape once it has been punctuated.
_NO_ROOM = dict.fromkeys(map(ord, SIGNS + ",.?!:;【】（）()" + JOIN + NOTE_OPENS + NOTE_CLOSES))
_TWO_COLUMNS = regex.compile(r"\(([^()/]*)/([^()/]*)\)")
_LATIN_SEAM = regex.compile(r"[\p{Latin}\d,.;:]{2}")  # where a line end stands for a space


def width(text: str) -> int:
    """How many places a line's text takes. A note in two columns is as long as the longer."""
    if COLUMN_BREAK in text:
        text = _TWO_COLUMNS.sub(lambda note: max(note.groups(), key=width), text)
    return len(text.translate(_NO_ROOM))


def _shapes(lines: Sequence[Line]) -> LineShapes:
    indents = np.array([line.indent for line in lines], int)
    widths = np.array([width(line.seen) for line in lines], int)
    blank_after = np.array([line.blank_after or line.ends_block for line in lines])
    return LineShapes(indents + widths, indents, blank_after)


def _note_runs_on(line: Line, following: Line, hints: Array | None) -> bool:
    """Kanripo closes a note at the end of each line, and opens it again on the next."""
    if line.runs[-1].seen != ")" or following.runs[0].seen != "(":
        return False
    return hints is None or hints[MATCH] >= 2 or COLUMN_BREAK in line.seen


def _passage(lines: Sequence[Line], hints: Sequence[Array | None], cut_off: bool) -> Passage:
    """`hints` are for the line ends. Where they are None, the paragraph surely goes on."""
    runs = list(lines[0].runs)
    joins = []
    for (line, following), line_hints in zip(pairwise(lines), hints, strict=False):
        if not _LATIN_SEAM.fullmatch(line.runs[-1].seen[-1] + following.runs[0].seen[0]):
            joins += [Join(*span, following.start) for span in (*line.ending, *following.beginning)]
        if _note_runs_on(line, following, line_hints):
            runs[-1:] = following.runs[1:]  # without the ) and the (
        else:
            runs.append(Run(following.start, following.start, JOIN, line_hints))
            runs += following.runs
    return Passage(lines[0].start, *split_notes(runs), joins, cut_off)


def group_lines(lines: list[Line], mode: str, before: Sequence[Line] = ()) -> list[Passage]:
    """`mode` is one of LINES, or BY_SHAPE. `before` are the last lines of the previous piece."""
    if len(lines) < 2 or mode == "paragraphs":
        return [_passage([line], (), cut_off=False) for line in lines]

    shapes = _shapes([*before, *lines])
    own = slice(len(before), None)
    ends = {
        "auto": shapes.surely_ends,
        "wrapped": shapes.blank_after,
        BY_SHAPE: ~shapes.probably_runs_on,
    }[mode][own].tolist()
    ends[-1] = True
    hints: list[Array | None] = [None] * len(lines)
    if mode == "auto":
        hints = list(shapes.hints()[own])
    widths = shapes.widths[own].tolist()
    full = shapes.full[own].tolist()

    for index, line in enumerate(lines[:-1]):
        if line.ends_block:
            ends[index] = True
        elif line.interrupted and not full[index] and mode == "auto":
            # The page ended here, so the line's shape says nothing.
            ends[index] = False
            hints[index] = None

    passages = []
    first = 0
    size = 0
    unclosed = 0
    for last, line in enumerate(lines):
        size += widths[last]
        # A note is set small, so a line that it runs into or out of may be wide and still go on.
        starts_in_note = unclosed > 0
        unclosed = open_brackets(line.seen, unclosed)
        must_end = line.blank_after or line.ends_block or last == len(lines) - 1
        may_be_small_print = (starts_in_note or unclosed) and widths[last] <= WIDEST_SMALL_PRINT
        if may_be_small_print and mode == "auto" and not must_end:
            ends[last] = False
        too_long = size > (LONGEST_PASSAGE if full[last] or mode != "auto" else LONG_PASSAGE)
        if ends[last] or too_long:
            taken = slice(first, last + 1)
            passages.append(_passage(lines[taken], hints[taken], cut_off=not ends[last]))
            first = last + 1
            size = 0
            unclosed = 0
    return passages
