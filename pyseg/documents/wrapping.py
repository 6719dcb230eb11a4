"""Which line ends are only the foot of a column, and which end a paragraph.

Widths find the lines that are full. But verse has full lines too, so the words decide: the end of
a verse or a paragraph is a break nearly always, and the foot of a column one time in five.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, pairwise

import regex

from ..text.characters import SIGNS

# For each (text before, text after), the probability of a break between them.
Probe = Callable[[list[tuple[str, str]]], Sequence[float]]

NARROWEST, WIDEST = 8, 100  # characters in a column
USUAL_BREAKS, DOUBT = 0.2, 0.004  # the share of all gaps that are breaks; how often a probe is quite wrong
# Log-odds that lines are paragraphs: before any probe, and the range within which probing goes on.
PRIOR, UNSETTLED = 1.5, (-3.0, 9.0)
COINCIDENCE, MOST_COINCIDENCES = (
    -2.0,
    2,
)  # for each further line of just the same width, unless it is a verse's
COUPLETS = (8, 10, 12, 14)  # characters
PROBES = (2, 3, 4, 8)  # line ends in each round, at the least

# Marks take no room, so that a text is laid out the same once it is punctuated.
_NO_ROOM = dict.fromkeys(map(ord, SIGNS + ",.?!:;\ufeff【】（）()"))
_MARK_AT_SEAM = regex.compile(r"[，。？！、：；,.?!:;][^\p{Han}]*\n|\n\s*[，。？！、：；]")
_COLUMNS = regex.compile(r"\(([^()/]*)/([^()/]*)\)")


def _width(line: str) -> int:
    if "/" in line:
        line = _COLUMNS.sub(lambda note: max(note.groups(), key=_width), line)
    return len(line.translate(_NO_ROOM).rstrip())


def _indent(line: str) -> int:
    line = line.removeprefix("\ufeff")
    return len(line) - len(line.lstrip())


def _full_lines(lines: Sequence[str]) -> tuple[list[int], float]:
    """The lines that would run on if the block were wrapped, and the log-odds that it is not."""
    if len(lines) < 2:
        return [], PRIOR
    margin = min(map(_indent, lines))
    widths = [_width(line) - margin for line in lines]
    # Notes are often set closer than the main text, so their lines do not show the column's width.
    counts = Counter(
        [w for w, line in zip(widths[:-1], lines, strict=False) if "(" not in line] or widths[:-1]
    )
    column = max(counts, key=lambda width: width * counts[width], default=0)
    widest = 1.25 * column + 2
    if not NARROWEST <= column <= WIDEST or sum(n for w, n in counts.items() if w > widest) > len(lines) / 10:
        return [], PRIOR
    ragged = 2 * counts[column] <= sum(n for w, n in counts.items() if w >= 0.75 * column)
    least = 0.75 * column if ragged else column - 1
    indents = [_indent(line) - margin for line in lines]
    full = [
        i
        for i, (line, following) in enumerate(pairwise(lines))
        if (least <= widths[i] and (widths[i] <= widest or "(" in line) and indents[i] <= column / 3)
        or (line.endswith(")") and "/" in line and following.lstrip().startswith("("))
    ]
    # A change of indent starts a paragraph, unless it is to the indent that lines usually run on to.
    usual = Counter(indents[i + 1] for i in full).most_common(1)
    full = [i for i in full if indents[i + 1] in (indents[i], usual[0][0])]
    chance = ragged or any(column % couplet == 0 for couplet in COUPLETS)
    return full, PRIOR + (0 if chance else COINCIDENCE * min(counts[column] - 1, MOST_COINCIDENCES))


def _spread(items: list[int]) -> Iterator[int]:
    """In an order of which any beginning is a fair sample."""
    return (items[i] for i in sorted(range(len(items)), key=lambda i: (i + 1) * 0.618034 % 1))


def soft_ends(blocks: Sequence[Sequence[str]], probe: Probe) -> list[set[int]]:
    """For each block of lines, those that run on into the next."""
    guesses = [_full_lines(lines) for lines in blocks]
    odds = [prior for _, prior in guesses]
    unasked = {b: _spread(ends) for b, (ends, _) in enumerate(guesses) if ends}
    for count in PROBES:
        # A long block can afford more probes, and a mistake about it costs more.
        asked = [(b, i) for b, ends in unasked.items() for i in islice(ends, count + len(blocks[b]) // 16)]
        for (b, _), p in zip(
            asked, probe([(blocks[b][i], blocks[b][i + 1]) for b, i in asked]) if asked else (), strict=True
        ):
            odds[b] += math.log((p + DOUBT) / USUAL_BREAKS)
        unasked = {b: ends for b, ends in unasked.items() if UNSETTLED[0] < odds[b] < UNSETTLED[1]}
    return [set(ends) if odd < 0 else set() for (ends, _), odd in zip(guesses, odds, strict=True)]


def marks_probe(seams: list[tuple[str, str]]) -> list[float]:
    """A probe for text that is punctuated."""
    return [float(bool(_MARK_AT_SEAM.search(before.rstrip()[-3:] + "\n" + after))) for before, after in seams]
