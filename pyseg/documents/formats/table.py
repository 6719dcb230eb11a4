"""CSV and TSV. The `csv` module gives no offsets, so this finds the cells itself (RFC 4180).

pyseg's signs never need quoting, so a cell is quoted afterwards just as it was before.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import regex

from ..lines import Line, LineBuilder
from .columns import choose_columns, han_count

HEADER_ROWS = 10  # the header is among the first so many. A title may stand above it.
LONGEST_NAME = 12  # Han characters. A first row with a longer cell is text, and not a header.

_PREAMBLE = regex.compile(r"\ufeff?(?:sep=(.)\r?\n)?")  # Excel's way of naming the delimiter
_IN_CELL = regex.compile(r'(?P<end>\r\n?|\n)|""')


class _Cell(NamedTuple):
    """Its span, without any quotes around it."""

    start: int
    stop: int


def _rows(text: str, start: int, delimiter: str) -> Iterator[list[_Cell]]:
    after = regex.escape(delimiter)
    cell = regex.compile(
        rf'(?| [ ]* " ( (?: [^"]++ | "" )*+ ) " [ ]* | ( [^{after}\r\n]*+ ) )'
        rf"(?: (?P<delimiter> {after} ) | \r*\n | \r | \Z )",
        regex.VERBOSE,
    )
    row: list[_Cell] = []
    while start < len(text) or row:
        found = cell.match(text, start)
        assert found  # a cell whose quotes do not match is read as one that has none
        row.append(_Cell(*found.span(1)))
        start = found.end()
        if not found["delimiter"]:
            yield row
            row = []


def _delimiter(text: str, start: int, usual: str) -> str:
    """Excel writes ; where the comma is the decimal sign, and tabs in its "Unicode text"."""

    def evidence(delimiter: str) -> tuple[int, int]:
        """How many of the first rows agree on a number of columns, and that number."""
        sizes = Counter(len(row) for row in islice(_rows(text, start, delimiter), HEADER_ROWS))
        return max(((rows, size) for size, rows in sizes.items() if size > 1), default=(0, 0))

    return max(dict.fromkeys([usual, ",", ";", "\t"]), key=evidence)


def _header(text: str, rows: list[list[_Cell]], wanted: Sequence[str]) -> tuple[int, list[str]]:
    """The number of the first row of data, and the columns' names."""
    top = [[text[start:stop].strip() for start, stop in row] for row in rows[:HEADER_ROWS]]
    width = max(map(len, rows))
    filled = [sum(map(bool, row)) for row in top]
    # A title above the header fills one cell. So may the header itself, if the table has two
    # columns: pandas gives its index no name.
    enough = 2 if max(filled) > 2 else 1
    named = [number for number, row in enumerate(top) if wanted and wanted[0] in row]
    candidates = [
        n for n, row in enumerate(top) if filled[n] >= enough and len(row) >= min(width, 2)
    ]
    number = [*named, *candidates, 0][0]
    header = top[number]
    first = number + 1
    if not named and any(han_count(name) > LONGEST_NAME for name in header):
        header = []
        first = number
    names = [*header, *[""] * (width - len(header))]
    return first, [name or str(number) for number, name in enumerate(names, 1)]


def find_lines(text: str, usual_delimiter: str, wanted: Sequence[str]) -> list[Line]:
    preamble = _PREAMBLE.match(text)
    assert preamble
    delimiter = preamble[1] or _delimiter(text, preamble.end(), usual_delimiter)
    rows = list(_rows(text, preamble.end(), delimiter))
    if not rows:
        return []
    first, names = _header(text, rows, wanted)

    columns: dict[str, list[str]] = {name: [] for name in names}
    for row in rows[first:]:
        for name, (start, stop) in zip(names, row, strict=False):
            columns[name].append(text[start:stop])
    chosen = choose_columns(columns, wanted)

    builder = LineBuilder(text)
    for row in rows[first:]:
        for name, (start, stop) in zip(names, row, strict=False):
            if name in chosen:
                _read_cell(builder, start, stop)
    return builder.finish()


def _read_cell(builder: LineBuilder, start: int, stop: int) -> None:
    for token in _IN_CELL.finditer(builder.text, start, stop):
        builder.add_text(start, token.start())
        start = token.end()
        if token["end"]:
            builder.end_line_or_blank()
        else:
            builder.add_character(*token.span(), '"')
    builder.add_text(start, stop)
    builder.end_block()
