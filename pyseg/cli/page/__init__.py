"""The page for proofreading: one file that holds the text, its style and its script."""

import base64
import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from string import Template
from typing import NamedTuple

import numpy as np

from ...arrays import Array
from ...errors import PysegError
from ...inference.punctuated import Punctuated
from ...text.characters import to_codes
from ...text.pairs import traditional_excess

LARGEST = 2_000_000  # Han characters

# In place of the chance of a break, at a gap that the model does not decide.
TAKES_NO_MARK = -1
HAD_A_MARK = -2


class Cells(NamedTuple):
    """Each field is [N], for the Han characters in the order of the punctuated text."""

    starts: Array  # in the punctuated text
    stops: Array
    percents: Array  # the chance of a break after the character
    in_note: Array
    opens_paragraph: Array


def _cells(part: Punctuated, origin: int) -> Cells:
    """The cells of a part whose punctuated text starts at `origin` in the whole."""
    document = part.document
    # The clean text has the notes apart from the main text. `order` puts them back in place.
    order = document.starts[part.places].argsort()
    starts = document.starts[part.places[order]]
    stops = part.offsets[order]
    # A note may stand between a character and its closing bracket. The cell then stops at the note.
    next_starts = np.append(starts[1:], len(document.text))
    stops = np.minimum(stops, next_starts)

    # Each edit puts one sign in place of text[edit_start:edit_stop], and so moves what follows.
    edit_starts, edit_stops = document.locate(part.edits)
    growth = 1 - (edit_stops - edit_starts)
    shifts = origin + np.append(0, growth[edit_stops.argsort()].cumsum())  # after 0, 1, … edits
    edit_stops = np.sort(edit_stops)

    _, breaks, is_open = part.choices
    undecided = np.where(part.known > 0, HAD_A_MARK, TAKES_NO_MARK)
    percents = np.where(is_open, np.rint(100 * breaks), undecided)

    line_ends = np.flatnonzero(to_codes(document.clean) == ord("\n"))
    in_note = document.is_note[np.searchsorted(line_ends, part.places)]
    paragraph_numbers = np.searchsorted(document.paragraphs, starts, "right")
    return Cells(
        starts=starts + shifts[np.searchsorted(edit_stops, starts, "right")],
        stops=stops + shifts[np.searchsorted(edit_stops, stops, "left")],
        percents=percents[order],
        in_note=in_note[order],
        opens_paragraph=np.diff(paragraph_numbers, prepend=0) > 0,
    )


def _book(parts: Iterable[Punctuated], name: str) -> dict[str, object]:
    """All that page.js knows of the text."""
    texts = []
    cells_of_parts = []
    size = 0
    characters = 0
    is_xml = False
    for part in parts:
        characters += len(part.places)
        if characters > LARGEST:
            raise PysegError(f"a page holds {LARGEST:,} characters at most; split the text")
        cells_of_parts.append(_cells(part, origin=size))
        texts.append(part.text())
        size += len(texts[-1])
        is_xml = part.document.is_xml

    text = "".join(texts)
    cells = Cells(*np.hstack(cells_of_parts).astype(int))  # [5, N]
    previous_stops = np.append(0, cells.stops)[:-1]
    return {
        "name": name.removesuffix(".xz").encode(errors="replace").decode(),
        "id": _digest(text),
        "text": text,
        "xml": is_xml,
        "traditional": "「" in text or ("“" not in text and traditional_excess(text) > 0),
        "between": (cells.starts - previous_stops).tolist(),
        "sizes": (cells.stops - cells.starts).tolist(),
        "percents": cells.percents.tolist(),
        "notes": cells.in_note.tolist(),
        "firsts": np.flatnonzero(cells.opens_paragraph).tolist(),
    }


def _digest(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def _read(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def proofreading_page(parts: Iterable[Punctuated], name: str) -> str:
    """The user's text and file name reach the page only as JSON, and are never read as HTML."""
    book = json.dumps(_book(parts, name), ensure_ascii=False, separators=(",", ":"))
    style = _read("page.css")
    script = _read("page.js")
    return Template(_read("page.html")).substitute(
        style=style,
        script=script,
        # The page's content security policy allows only the style and script with these digests.
        style_digest=_digest(style),
        script_digest=_digest(script),
        book=book.replace("<", "\\u003c"),  # or a </script> in the text would end the element
    )
