"""Verse with half a couplet to a line. Each line alone looks like a sentence, so they are read together.

A list of titles can have lines of one length too, so the words decide: a title alone takes no mark.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

import regex

from ..text.characters import HAN_PATTERN, SIGNS
from .wrapping import Probe

FEWEST_LINES = 4
SENTENCE = 0.1  # what a probe gives a line that ends in any mark, at the least

_LINE = regex.compile(rf"[\s\ufeff{SIGNS}]*+(?:({HAN_PATTERN})[{SIGNS}]*+){{4,7}}[\s{SIGNS}]*+")


def _metre(line: str) -> int:
    found = _LINE.fullmatch(line)
    return len(found.captures(1)) if found else 0


def _stanzas(lines: Sequence[str]) -> Iterator[list[int]]:
    for metre, run in groupby(range(len(lines)), key=lambda i: _metre(lines[i])):
        if metre and len(numbers := list(run)) >= FEWEST_LINES:
            yield numbers


def soft_ends(blocks: Sequence[Sequence[str]], probe: Probe) -> list[set[int]]:
    """For each block of lines, those whose verse runs on into the next."""
    soft: list[set[int]] = [set() for _ in blocks]
    stanzas = [(b, numbers) for b, lines in enumerate(blocks) for numbers in _stanzas(lines)]
    answers = iter(
        probe([(blocks[b][i], "") for b, numbers in stanzas for i in numbers]) if stanzas else ()
    )
    for b, numbers in stanzas:
        titles = {i for i in numbers if next(answers) < SENTENCE}
        if len(titles) == 1 and len(numbers) % 2 == 0:  # without it, a couplet would lack a line
            titles.clear()
        soft[b] |= {i for i, j in pairwise(numbers) if not titles & {i, j}}
    return soft
