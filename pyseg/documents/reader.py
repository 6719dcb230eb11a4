"""Choosing a text's format, and reading it into documents."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import regex

from ..errors import require
from .cutter import Cutter
from .document import Document, Passage
from .formats import markdown, plain, records, table, tei, web_page, wiki, word
from .lines import Line
from .passages import group_lines

FORMATS = ("text", "xml", "html", "markdown", "wiki", "docx", "csv", "tsv", "jsonl")
TABLES = ("csv", "tsv", "jsonl")

LONGEST = 100_000_000  # characters of any format but plain text, which is the only one to stream
PIECE = 100_000  # characters of those formats in a document
GUESS_FROM = 4_000  # characters

# What may come before the first element of XML or HTML.
_PROLOG = r"\ufeff?(?:\s++|<!--(?s:.*?)-->)*+"
_SIGNATURES = {
    "text": regex.compile(rf"\ufeff?(#\+|#.*mandoku|<pb:|[^<].*¶|{plain.CBETA_LINE})"),
    "html": regex.compile(rf"(?i){_PROLOG}(<\?xml[^>]*>\s*)?<(!DOCTYPE html|html|p|h\d|meta)[\s>]"),
    "xml": regex.compile(
        rf"{_PROLOG}<(\?|!DOCTYPE|([\w.-]+:)?(TEI|teiCorpus|text|body|div|lg|head)[\s>.])"
    ),
    "jsonl": regex.compile(r'\ufeff?\s*(\[\s*)?\{\s*"'),
    "wiki": regex.compile(r"(?s).*?(\{\{[^{}]+\}\}|\[\[[^][]+\]\])"),
    "markdown": regex.compile(r"(?s)\ufeff?(---\r?\n\w+:|(.*?\n)?```)"),
}
_ROOT = regex.compile(rf"{_PROLOG}<(?!pb:|md:)([^\s<>/!]+)[^<>]*>")


class ReadOptions(NamedTuple):
    """How to read a text."""

    line_mode: str = "auto"  # see `passages`
    format: str | None = None  # None leaves it to the content
    columns: Sequence[str] = ()  # of a table


def read(
    chunks: Iterable[str], how: ReadOptions, live: bool = False
) -> Iterator[Iterable[Document]]:
    """The documents of one text, of which there is at least one.

    They come in groups. Each is all that can be had without waiting for another chunk. A `live`
    text may pause between chunks, so its format is guessed from its first line.
    """
    chunks = map(_checked, chunks)
    text = ""
    for chunk in chunks:
        text += chunk
        if len(text) >= GUESS_FROM or (live and "\n" in text.lstrip() and text.lstrip()[0] != "<"):
            break
    format = how.format or _guess(text[:GUESS_FROM])
    if format != "text":
        text = _whole(text, chunks)
        format = format or ("xml" if _is_one_element(text) else "text")
    require(
        format in TABLES or not how.columns,
        f"--column is for tables, and this is read as {format}; add --as csv, tsv or jsonl",
    )

    if format != "text":
        yield _documents(text, format, how)
        return
    cutter = Cutter(how.line_mode, plain.is_mandoku(text), live)
    for chunk in chain([text], chunks):
        yield cutter.add(chunk)
        if live:
            yield cutter.pause()
    yield [cutter.finish()]


def _checked(chunk: object) -> str:
    if isinstance(chunk, str):
        return chunk
    message = f"text must be str, not {type(chunk).__name__}"
    if isinstance(chunk, bytes | bytearray):
        message += "; decode it first, as in data.decode('utf-8')"
    raise TypeError(message)


def _guess(beginning: str) -> str | None:
    """None for text that starts with an unknown tag, such as <書>. Only its end can tell."""
    for format, signature in _SIGNATURES.items():
        if signature.match(beginning):
            return format
        if format == "xml" and _ROOT.match(beginning) and "{{" not in beginning:
            return None
    return "text"


def _is_one_element(text: str) -> bool:
    root = _ROOT.match(text)
    return bool(root and text.rstrip().endswith(f"</{root[1]}>"))


def _whole(beginning: str, chunks: Iterator[str]) -> str:
    parts = []
    size = 0
    for chunk in chain([beginning], chunks):
        size += len(chunk)
        require(size <= LONGEST, f"markup may have {LONGEST:,} characters at most; split the file")
        parts.append(chunk)
    return "".join(parts)


def _find_lines(text: str, format: str, columns: Sequence[str]) -> list[Line]:
    if format in ("csv", "tsv"):
        return table.find_lines(text, "," if format == "csv" else "\t", columns)
    if format == "jsonl":
        return records.find_lines(text, columns)
    readers = {"xml": tei, "html": web_page, "markdown": markdown, "wiki": wiki, "docx": word}
    return readers[format].find_lines(text)


def _documents(text: str, format: str, how: ReadOptions) -> Iterator[Document]:
    """The whole text, in pieces. Anything wrong with it is found before the first."""
    lines = _find_lines(text, format, how.columns)
    start = 0
    piece: list[Passage] = []
    for passage in group_lines(lines, how.line_mode):
        if passage.start - start > PIECE:
            yield Document.of(text, start, passage.start, piece, format)
            start = passage.start
            piece = []
        piece.append(passage._replace(joins=()))  # a line end in markup is never taken out
    yield Document.of(text, start, len(text), piece, format)
