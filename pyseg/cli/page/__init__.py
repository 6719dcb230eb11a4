"""The page for proofreading: one file that holds the text, its style and its script."""

import base64
import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from string import Template

import numpy as np

from pyseg_kernels import Array

from ...errors import PysegError
from ...inference.punctuated import Punctuated
from ...text.characters import to_codes
from ...text.pairs import traditional_excess

LARGEST = 2_000_000  # Han characters


def _cells(part: Punctuated) -> Array:
    """[5, N], for the Han characters in the order of the punctuated text.

    Where each starts and stops there, the percentage chance of a break after it (-2 if it had a mark,
    and -1 if it could take none), whether it is in a note, and whether it starts a paragraph.
    """
    document, (_, breaks, is_open) = part.document, part.choices
    line_ends = np.flatnonzero(to_codes(document.clean) == ord("\n"))
    in_note = document.is_note[np.searchsorted(line_ends, part.places)]
    order = document.starts[part.places].argsort()
    starts, stops = document.starts[part.places[order]], part.offsets[order]
    # A note may part a character from its bracket.
    stops = np.minimum(stops, np.append(starts[1:], len(document.text)))
    first, stop = document.locate(
        part.edits
    )  # each edit puts one sign in place of text[first:stop]
    ends, growth = np.sort(stop), np.append(0, (1 - (stop - first))[stop.argsort()].cumsum())
    return np.stack([
        starts + growth[np.searchsorted(ends, starts, "right")],
        stops + growth[np.searchsorted(ends, stops, "left")],
        np.where(is_open, np.rint(100 * breaks), -1 - (part.known > 0))[order],
        in_note[order],
        np.diff(np.searchsorted(document.paragraphs, starts, "right"), prepend=0) > 0,
    ]).astype(int)  # fmt: skip


def _digest(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def proofreading_page(parts: Iterable[Punctuated], name: str) -> str:
    """The user's text and file name reach the page as JSON alone, and the script shows them as text alone."""
    texts, columns, size, count, is_xml = [], [], 0, 0, False
    for part in parts:
        if (count := count + len(part.places)) > LARGEST:
            raise PysegError(f"a page holds {LARGEST:,} characters at most; split the text")
        columns.append(_cells(part))
        columns[-1][:2] += size
        texts.append(part.text())
        size, is_xml = size + len(texts[-1]), part.document.is_xml
    text, (starts, stops, percents, notes, firsts) = "".join(texts), np.hstack(columns)
    book = {
        "name": name.removesuffix(".xz").encode(errors="replace").decode(),
        "id": _digest(text),
        "text": text,
        "xml": is_xml,
        "traditional": "「" in text or ("“" not in text and traditional_excess(text) > 0),
        "between": (starts - np.append(0, stops)[:-1]).tolist(),
        "sizes": (stops - starts).tolist(),
        "percents": percents.tolist(),
        "notes": notes.tolist(),
        "firsts": np.flatnonzero(firsts).tolist(),
    }
    template, style, script = (
        Path(__file__).with_name(f"page.{kind}").read_text(encoding="utf-8")
        for kind in ("html", "css", "js")
    )
    return Template(template).substitute(
        style_digest=_digest(style),
        script_digest=_digest(script),
        style=style,
        script=script,
        book=json.dumps(book, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c"),
    )
