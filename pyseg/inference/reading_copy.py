"""A clean copy to read: a paragraph to a line, with its notes in brackets and no markup."""

import numpy as np
import regex

from ..arrays import Array
from ..documents.document import Document
from ..documents.runs import GLYPH, JOIN, LOST
from ..text.characters import from_codes, to_codes
from ..text.edits import BEFORE, OVER
from .punctuated import Punctuated

_LATIN_SEAM = regex.compile(rf"(?<=[\p{{Latin}}\d,.;:]){JOIN}+(?=[\p{{Latin}}\d])")
_EMPTY = regex.compile(r"（\s*）|(?<=^|\n)\s*\n")  # a note or a paragraph

# What stands at one offset of the text comes out in this order.
_PARAGRAPH, _NOTE_OPENS, _SIGN_BEFORE, _CHARACTER, _SIGN_AFTER, _NOTE_CLOSES = range(6)


def reading_copy(part: Punctuated) -> str:
    """The clean text has its notes apart. Sorting by offset puts them back where they stood."""
    document = part.document
    starts = document.starts
    codes = to_codes(document.clean)
    is_line_end = codes == ord("\n")
    shown = ~is_line_end
    shown[part.edits.places[part.edits.sides == OVER]] = False

    line_ends = np.flatnonzero(is_line_end)
    line_starts = np.append(0, line_ends + 1)[:-1]
    notes = document.is_note & (line_starts < line_ends)
    # A paragraph ends just before the next character of the main text.
    solid_ends = np.flatnonzero(part.ends_in_solid_blocks()[:-1])
    sign_ranks = np.where(part.edits.sides == BEFORE, _SIGN_BEFORE, _SIGN_AFTER)

    pieces: list[tuple[Array, Array | int, Array | int]] = [  # offsets, ranks and code points
        (starts[shown], _CHARACTER, codes[shown]),
        (starts[part.edits.places], sign_ranks, part.edits.signs),
        (starts[line_starts[notes]], _NOTE_OPENS, ord("（")),
        (starts[line_ends[notes] - 1], _NOTE_CLOSES, ord("）")),
        (document.paragraphs, _PARAGRAPH, ord("\n")),
        (_openings(document, part.places[solid_ends + 1]), _PARAGRAPH, ord("\n")),
    ]
    offsets, ranks, characters = np.hstack([np.broadcast_arrays(*piece) for piece in pieces])
    order = np.lexsort((ranks, offsets))
    text = _spelt_out(document, from_codes(characters[order]), offsets[order])
    text = _LATIN_SEAM.sub(" ", text).replace(JOIN, "")
    return _EMPTY.sub("", text + "\n")


def _openings(document: Document, places: Array) -> Array:
    """The offsets of these clean characters, or of the opening signs that they have already."""
    is_opener = np.isin(to_codes(document.clean), to_codes("“‘「『《〈〔["))
    others = np.flatnonzero(~is_opener)
    return document.starts[others[np.searchsorted(others, places) - 1] + 1]


def _spelt_out(document: Document, text: str, offsets: Array) -> str:
    """With each unknown character as plain text spelt it, such as [山*弇]; in markup, as □."""
    if document.format != "text":
        return text.replace(GLYPH, LOST)
    places = np.flatnonzero(to_codes(document.clean) == ord(GLYPH))
    stops = dict(
        zip(document.starts[places].tolist(), document.stops[places].tolist(), strict=True)
    )

    def as_written(glyph: regex.Match[str]) -> str:
        start = offsets[glyph.start()]
        return document.text[start : stops[start]]

    return regex.sub(GLYPH, as_written, text)
