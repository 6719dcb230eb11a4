"""The page for proofreading: one file that holds the text, its style and its script.

cells.py    divides the text that the model read into cells, and finds each in the result
doubts.py   finds where the model was unsure
book.py     puts those in the form that the script reads
"""

import json
from collections.abc import Iterable
from pathlib import Path
from string import Template

from ...inference.punctuated import Punctuated
from .book import describe_book, digest

# They are joined into one script, in this order. Each starts by saying what its job is.
SCRIPTS = (
    "signs.js",
    "book.js",
    "storage.js",
    "work.js",
    "anchors.js",
    "transfer.js",
    "pairs.js",
    "review.js",
    "output.js",
    "view.js",
    "status.js",
    "cursor.js",
    "history.js",
    "editing.js",
    "search.js",
    "files.js",
    "controls.js",
    "start.js",
)


def _read(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def proofreading_page(parts: Iterable[Punctuated], name: str) -> str:
    """The user's text and file name reach the page only as JSON, and are never read as HTML."""
    book = json.dumps(describe_book(parts, name), ensure_ascii=False, separators=(",", ":"))
    style = _read("page.css")
    script = "\n".join(['"use strict";', *map(_read, SCRIPTS)])
    return Template(_read("page.html")).substitute(
        style=style,
        script=script,
        # The page's content security policy allows only the style and script with these digests.
        style_digest=digest(style),
        script_digest=digest(script),
        book=book.replace("<", "\\u003c"),  # or a </script> in the text would end the element
    )
