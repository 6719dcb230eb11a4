"""Which line ends are only the foot of a column, and which end a paragraph.

Widths find the lines that are full. But verse has full lines too, so the words decide: the end of
a verse or a paragraph is nearly always that of a sentence, and the foot of a column seldom is.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

import regex

from ..text.characters import SIGNS

# For each (text before, text after), the probability that a sentence ends between them.
Probe = Callable[[list[tuple[str, str]]], Sequence[float]]

NARROWEST, WIDEST = 8, 100  # characters in a column
USUAL_ENDS, DOUBT = (
    0.1,
    0.004,
)  # a probe's answer at the average gap; how often a probe is quite wrong
# Log-odds that lines are paragraphs: before any probe, and the range within which probing goes on.
PRIOR, UNSETTLED = 1.5, (-3.0, 9.0)
# Added to them for each further line of just the same width, unless that is a verse's.
COINCIDENCE, MOST_COINCIDENCES = -2.0, 2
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


class _Guess(NamedTuple):
    full: list[int]  # the lines that would run on, if the block were wrapped
    column: int = 0
    odds: float = PRIOR  # the log-odds that it is not


def _guess(lines: Sequence[str]) -> _Guess:
    if len(lines) < 2:
        return _Guess([])
    margin = min(map(_indent, lines))
    widths = [_width(line) - margin for line in lines]
    # Notes are often set closer than the main text, so their lines do not show the column's width.
    counts = Counter(
        [w for w, line in zip(widths[:-1], lines, strict=False) if "(" not in line] or widths[:-1]
    )
    column = max(counts, key=lambda width: width * counts[width], default=0)
    widest = 1.25 * column + 2
    if (
        not NARROWEST <= column <= WIDEST
        or sum(n for w, n in counts.items() if w > widest) > len(lines) / 10
    ):
        return _Guess([])
    ragged = 2 * counts[column] <= sum(n for w, n in counts.items() if w >= 0.75 * column)
    least = 0.75 * column if ragged else column - 1
    indents = [_indent(line) - margin for line in lines]
    full = [
        i
        for i, (line, following) in enumerate(pairwise(lines))
        if (
            least <= widths[i] and (widths[i] <= widest or "(" in line) and indents[i] <= column / 3
        )
        or (line.endswith(")") and "/" in line and following.lstrip().startswith("("))
    ]
    # A change of indent starts a paragraph, unless it is to the indent that lines usually run on to.
    usual = Counter(indents[i + 1] for i in full).most_common(1)
    full = [i for i in full if indents[i + 1] in (indents[i], usual[0][0])]
    chance = ragged or any(column % couplet == 0 for couplet in COUPLETS)
    coincidences = 0 if chance else min(counts[column] - 1, MOST_COINCIDENCES)
    return _Guess(full, column, PRIOR + COINCIDENCE * coincidences)


def _spread(items: list[int]) -> Iterator[int]:
    """In an order of which any beginning is a fair sample."""
    return (items[i] for i in sorted(range(len(items)), key=lambda i: (i + 1) * 0.618034 % 1))


class Wrapping:
    """Judges one text's blocks in turn. A width that has surely been a column's is taken for one again."""

    def __init__(self, probe: Probe) -> None:
        self.probe = probe
        self.columns: set[int] = set()

    def soft_ends(self, blocks: Sequence[Sequence[str]]) -> list[set[int]]:
        """For each block of lines, those that run on into the next."""
        guesses = [_guess(lines) for lines in blocks]
        odds = [guess.odds for guess in guesses]
        unasked = {
            b: _spread(g.full)
            for b, g in enumerate(guesses)
            if g.full and g.column not in self.columns
        }
        for count in PROBES:
            # A long block can afford more probes, and a mistake about it costs more.
            asked = [
                (b, i)
                for b, ends in unasked.items()
                for i in islice(ends, count + len(blocks[b]) // 16)
            ]
            answers = (
                self.probe([(blocks[b][i], blocks[b][i + 1]) for b, i in asked]) if asked else ()
            )
            for (b, _), p in zip(asked, answers, strict=True):
                odds[b] += math.log((p + DOUBT) / USUAL_ENDS)
            unasked = {
                b: ends for b, ends in unasked.items() if UNSETTLED[0] < odds[b] < UNSETTLED[1]
            }
        soft = []
        for (full, column, _), odd in zip(guesses, odds, strict=True):
            if odd <= UNSETTLED[0] and len(full) > 2:
                self.columns.add(column)
            soft.append(set(full) if odd < 0 or column in self.columns else set())
        return soft


def marks_probe(seams: list[tuple[str, str]]) -> list[float]:
    """A probe for text that is punctuated."""
    return [
        float(bool(_MARK_AT_SEAM.search(before.rstrip()[-3:] + "\n" + after)))
        for before, after in seams
    ]
