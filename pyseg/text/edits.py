"""Changes to a text, one sign at a time."""

from collections.abc import Iterable
from operator import itemgetter
from typing import NamedTuple

from ..arrays import Array

BEFORE, OVER, AFTER = range(3)

Replacement = tuple[int, int, str]  # text[start:stop] becomes this string


class Edits(NamedTuple):
    """signs[e] goes before, over or after the character at places[e], in the order of the text.

    A sign clings to a character, not to a gap, since there may be markup or a note in the gap.
    """

    places: Array
    sides: Array
    signs: Array  # code points


def splice(text: str, replacements: Iterable[Replacement]) -> str:
    """The text with these changes, which must not overlap. Insertions keep their order."""
    pieces: list[str] = []
    done = 0
    for start, stop, new in sorted(replacements, key=itemgetter(0, 1)):
        pieces += [text[done:start], new]
        done = stop
    return "".join(pieces) + text[done:]
