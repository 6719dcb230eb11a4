"""The text that the model read, as cells that an editor can choose.

A cell is a Han character, a Latin word, some other symbol, or words that no sign may part, such as
those of a link. The signs before it are its head, and those after it are its tail:

    曰：「諾。」      曰 has the tail ：      諾 has the head 「 and the tail 。」

Markup or a note may stand between a cell and its signs, so each sign has a span of its own.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...arrays import Array
from ...documents.runs import GLYPH, JOIN
from ...inference.punctuated import Punctuated
from ...text.characters import (
    ATTACHED,
    HAN,
    MARKS,
    NEUTRAL,
    TITLE_DOT,
    WORD,
    classify,
    from_codes,
    to_codes,
)
from ...text.edits import OVER
from ...text.pairs import ANY_TITLES, QUOTES

_OPENERS = QUOTES.openers + ANY_TITLES.openers + "｢﹁﹃〝"
_STRAIGHT_QUOTES = '"＂'  # which open and close by turns
_SIGNS = set(_OPENERS + QUOTES.closers + QUOTES.others + ANY_TITLES.closers + TITLE_DOT)
_INSIDE_WORDS = "‘’.,:"  # as in Ch‘an and 3.14
_LAST_SINGLE_UNIT = 0xFFFF  # UTF-16 takes two units for any higher code point


class Character(NamedTuple):
    """One of the clean text, or a sign that pyseg adds to it."""

    seen: str
    kind: int
    start: int  # in the punctuated text, counted in UTF-16 units as JavaScript does
    stop: int
    place: int  # in the clean text. An added sign has that of the character that it clings to.
    is_added: bool
    is_sealed: bool  # whether nothing may be inserted after it


@dataclass(slots=True)
class Cell:
    text: str  # as it is shown
    first: Character
    stop: int
    line: int  # of the clean text
    space: str  # that is shown before it
    head: list[Character]
    tail: list[Character] = field(default_factory=list)

    def append(self, character: Character) -> None:
        self.text += character.seen
        self.stop = character.stop


def _spans(part: Punctuated) -> tuple[Array, Array]:
    """Where each clean character, and then each added sign, lies in the punctuated text."""
    document = part.document
    edit_starts, edit_stops = document.locate(part.edits)
    order = edit_starts.argsort(kind="stable")
    # Each edit puts one sign in place of text[edit_start:edit_stop], and so moves what follows.
    growth = 1 - (edit_stops - edit_starts)
    shifts = np.append(0, growth[order].cumsum())  # after 0, 1, … edits

    sign_starts = np.empty_like(edit_starts)
    sign_starts[order] = edit_starts[order] + shifts[:-1]
    edits_before = np.searchsorted(np.sort(edit_stops), document.starts, "right")
    starts = np.append(document.starts + shifts[edits_before], sign_starts)
    stops = np.append(document.stops + shifts[edits_before], sign_starts + 1)

    sizes = 1 + (to_codes(part.text()) > _LAST_SINGLE_UNIT)
    units = np.append(0, sizes.cumsum())
    return units[starts], units[stops]


def _lines(part: Punctuated) -> Iterator[list[Character]]:
    """The lines of the clean text, with the edits made."""
    clean = part.document.clean
    edits = part.edits
    codes = to_codes(clean)
    seen = from_codes(np.append(codes, edits.signs))
    kinds = np.append(classify(clean, codes), np.full(len(edits.signs), NEUTRAL))
    places = np.append(np.arange(len(clean)), edits.places)
    sides = np.append(np.full(len(clean), OVER), edits.sides)
    is_added = np.arange(len(seen)) >= len(clean)
    is_sealed = ~is_added & part.document.sealed[places]
    columns = [column.tolist() for column in (kinds, *_spans(part), places, is_added, is_sealed)]
    characters = list(map(Character, seen, *columns, strict=True))

    is_replaced = ~is_added & np.isin(places, edits.places[edits.sides == OVER])
    order = np.lexsort((sides, places))  # by place, then side
    line: list[Character] = []
    for index in order[~is_replaced[order]].tolist():
        if seen[index] == "\n":
            yield line
            line = []
        else:
            line.append(characters[index])


def _is_sign(line: list[Character], index: int) -> bool:
    character = line[index]
    if character.is_added:
        return True
    is_inner = 0 < index < len(line) - 1
    if character.seen in _INSIDE_WORDS and is_inner:
        is_between_letters = line[index - 1].kind == line[index + 1].kind == WORD
        if is_between_letters:
            return False
    return character.kind < len(MARKS) or character.seen in _SIGNS  # a mark's kind is its label


def _space_before(character: Character, blanks: str, cells: list[Cell]) -> str:
    """A line end or XML's white space is only layout, unless a Latin word stands beside it."""
    spaces = blanks.replace(JOIN, "")
    if blanks and not spaces and cells and WORD in (cells[-1].first.kind, character.kind):
        return " "
    return spaces


def _continues(cell: Cell, character: Character) -> bool:
    if cell.first.kind == WORD and (character.kind == WORD or character.seen in _INSIDE_WORDS):
        return True
    return character.kind == ATTACHED


def _cells_of_line(line: list[Character], number: int) -> list[Cell]:
    cells: list[Cell] = []
    head: list[Character] = []  # for the next cell
    blanks = ""  # since the last cell
    in_straight_quotes = False
    for index, character in enumerate(line):
        if index > 0 and line[index - 1].is_sealed:
            cells[-1].append(character)
        elif character.seen.isspace():
            blanks += character.seen
        elif character.start == character.stop and not character.is_sealed:
            continue  # a bracket that a reader made up, and that is nowhere in the text
        elif _is_sign(line, index):
            opens = character.seen in _OPENERS
            if character.seen in _STRAIGHT_QUOTES:
                in_straight_quotes = not in_straight_quotes
                opens = in_straight_quotes
            if opens or head or not cells:
                head.append(character)
            else:
                cells[-1].tail.append(character)
        elif cells and not (blanks or head or cells[-1].tail) and _continues(cells[-1], character):
            cells[-1].append(character)
        else:
            space = _space_before(character, blanks, cells)
            cells.append(Cell(character.seen, character, character.stop, number, space, head))
            head = []
            blanks = ""

    if head and not cells:  # a line of nothing but signs gets an empty cell to hold them
        cells.append(Cell("", head[0], head[0].start, number, space="", head=[]))
    if head:
        cells[-1].tail += head
    return cells


def find_cells(part: Punctuated) -> list[Cell]:
    """The cells in the order of the clean text, which has the notes after their passage."""
    document = part.document
    cells = []
    for number, line in enumerate(_lines(part)):
        cells += _cells_of_line(line, number)

    for cell in cells:
        if cell.first.kind == HAN and cell.text.startswith(GLYPH):
            # Plain text spells such a character in a way that people can read: [山*弇].
            place = cell.first.place
            spelling = document.text[document.starts[place] : document.stops[place]]
            cell.text = ("〓" if document.has_markup else spelling) + cell.text[1:]
    return cells
