"""Changes to a text, one sign at a time."""

from typing import NamedTuple

import numpy as np

from ..arrays import Array, run_rows
from .characters import from_codes, to_codes

BEFORE, OVER, AFTER = range(3)


class Edits(NamedTuple):
    """signs[e] goes before, over or after the character at places[e], in the order of the text.

    A sign clings to a character, not to a gap, since there may be markup or a note in the gap.
    """

    places: Array
    sides: Array
    signs: Array  # code points


def splice(text: str, offsets: Array, signs: Array, removed: Array) -> str:
    """The text with each sign inserted at its offset, and without the spans `removed` [R, 2]."""
    codes = np.insert(to_codes(text), offsets, signs)
    if len(removed):
        places = run_rows(removed[:, 0], removed[:, 1] - removed[:, 0])
        inserted_before = np.searchsorted(np.sort(offsets), places, side="right")
        codes = np.delete(codes, places + inserted_before)
    return from_codes(codes)
