"""All that the page's script knows of the text. book.js reads what this writes."""

import base64
import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from ...errors import PysegError
from ...inference.marking import HEADING_THRESHOLD
from ...inference.placing import ENOUGH_OF_A_SCRIPT
from ...inference.punctuated import Punctuated
from ...text.characters import HAN
from ...text.pairs import traditional_excess
from ...text.vocabulary import folding_groups
from .cells import Cell, Character, find_cells
from .doubts import find_doubts, percents

LARGEST = 2_000_000  # Han characters
NOT_DECIDED = -1  # in place of the chance of a break
ID_LENGTH = 12  # every saved edit repeats the book's id, and a browser has little room

# Who put a sign there. The number of another edition is FIRST_EDITION plus its index.
THE_TEXT, THE_MODEL, FIRST_EDITION = range(3)

Sign = tuple[str, int, int, int]  # itself, its start less that of its cell, its size, its author


@dataclass
class _Columns:
    """The lists have an item for each cell, in the order of the text. The rest are by cell."""

    texts: list[str] = field(default_factory=list)
    skips: list[int] = field(default_factory=list)  # from the last cell's stop to its start
    sizes: list[int] = field(default_factory=list)
    notes: list[int] = field(default_factory=list)  # a number for each note; 0 in the main text
    percents: list[int] = field(default_factory=list)  # the chance of a break after it
    spaces: dict[int, str] = field(default_factory=dict)
    head: dict[int, list[Sign]] = field(default_factory=dict)
    tail: dict[int, list[Sign]] = field(default_factory=dict)
    sources: dict[int, int] = field(default_factory=dict)  # the edition that decided its gap
    doubts: dict[int, list[tuple[str, str, int, str]]] = field(default_factory=dict)


class _Book:
    """Collects the parts of a text."""

    def __init__(self) -> None:
        self.columns = _Columns()
        self.texts: list[str] = []
        self.size = 0  # of those, in UTF-16 units
        self.last_stop = 0  # of the last cell
        self.lines = 0  # of the clean texts
        self.editions: list[str] = []
        self.not_han: list[int] = []  # cells, as are the next two
        self.paragraph_ends: list[int] = []
        self.headings: list[int] = []

    def add(self, part: Punctuated) -> None:
        cells = find_cells(part)
        if cells:
            first = len(self.columns.texts)
            order = np.argsort([cell.first.start for cell in cells], kind="stable")
            in_order = [cells[index] for index in order.tolist()]
            numbers = first + order.argsort()

            # A gap belongs to the cell that a mark would follow, which may be a closing bracket.
            places = [cell.first.place for cell in cells]
            own_cells = numbers[np.searchsorted(places, part.places, "right") - 1].tolist()
            gap_cells = numbers[np.searchsorted(places, part.lasts, "right") - 1].tolist()
            self._add_cells(part, in_order)
            self._add_gaps(part, own_cells, gap_cells)
            self._add_signs(cells, numbers.tolist())
            self._add_paragraphs(part, in_order, first, own_cells)

        text = part.text()
        self.texts.append(text)
        self.size += len(text.encode("utf-16-le", "surrogatepass")) // 2
        self.lines += len(part.document.is_note)

    def _add_cells(self, part: Punctuated, cells: list[Cell]) -> None:
        columns = self.columns
        is_note = part.document.is_note.tolist()
        for number, cell in enumerate(cells, start=len(columns.texts)):
            columns.texts.append(cell.text)
            columns.skips.append(self.size + cell.first.start - self.last_stop)
            columns.sizes.append(cell.stop - cell.first.start)
            columns.notes.append(self.lines + cell.line if is_note[cell.line] else 0)
            columns.percents.append(NOT_DECIDED)
            self.last_stop = self.size + cell.stop
            if cell.space:
                columns.spaces[number] = cell.space
            if cell.first.kind != HAN:
                self.not_han.append(number)

    def _add_gaps(self, part: Punctuated, own_cells: list[int], gap_cells: list[int]) -> None:
        columns = self.columns
        chances = np.where(part.choices.open, percents(part.choices.breaks), NOT_DECIDED).tolist()
        for number, chance, source in zip(gap_cells, chances, part.sources.tolist(), strict=True):
            columns.percents[number] = chance
            if source:
                if source not in self.editions:
                    self.editions.append(source)
                columns.sources[number] = FIRST_EDITION + self.editions.index(source)
        for doubt in find_doubts(part):
            number = (own_cells if doubt.field == "head" else gap_cells)[doubt.character]
            columns.doubts.setdefault(number, []).append(doubt[1:])

    def _add_signs(self, cells: list[Cell], numbers: list[int]) -> None:
        """`cells` are in the order of the clean text."""
        columns = self.columns
        for index, (cell, number) in enumerate(zip(cells, numbers, strict=True)):
            if cell.head:
                # A head lies in the gap of the cell before, if its line has one.
                follows = index > 0 and cells[index - 1].line == cell.line
                author = columns.sources.get(numbers[index - 1] if follows else number, THE_MODEL)
                columns.head[number] = [_sign(sign, cell, author) for sign in cell.head]
            if cell.tail:
                author = columns.sources.get(number, THE_MODEL)
                columns.tail[number] = [_sign(sign, cell, author) for sign in cell.tail]

    def _add_paragraphs(
        self, part: Punctuated, cells: list[Cell], first: int, own_cells: list[int]
    ) -> None:
        document = part.document
        starts = document.starts[[cell.first.place for cell in cells]]
        paragraphs = np.searchsorted(document.paragraphs, starts, "right")  # one for each cell
        is_cut_off = document.is_cut_off[[cell.line for cell in cells]]
        lasts = np.flatnonzero(np.diff(paragraphs, append=-1))
        really_ends = ~np.isin(paragraphs[lasts], paragraphs[is_cut_off])
        self.paragraph_ends += (first + lasts[really_ends]).tolist()

        in_headings = np.array(own_cells, int)[part.headings > HEADING_THRESHOLD].tolist()
        main = [number - first for number in in_headings if not self.columns.notes[number]]
        self.headings += (first + np.searchsorted(paragraphs, np.unique(paragraphs[main]))).tolist()


def _sign(sign: Character, cell: Cell, author: int) -> Sign:
    start = sign.start - cell.first.start
    return sign.seen, start, sign.stop - sign.start, author if sign.is_added else THE_TEXT


def _corner_paragraphs(book: _Book, is_traditional: bool) -> list[bool]:
    """Whether each paragraph's first quotation should get 「」 and not “”.

    A book that has one style keeps to it. In any other, the paragraph's script decides.
    """
    columns = book.columns
    openers = {sign[0] for head in columns.head.values() for sign in head}
    stops = [last + 1 for last in book.paragraph_ends] + [len(columns.texts)]
    if ("「" in openers) != ("“" in openers):
        return ["「" in openers] * len(stops)
    prior = ENOUGH_OF_A_SCRIPT if is_traditional else -ENOUGH_OF_A_SCRIPT
    return [
        traditional_excess("".join(columns.texts[start:stop])) + prior > 0
        for start, stop in zip([0, *stops], stops, strict=False)
    ]


def digest(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def _printable(name: str) -> str:
    """A file's name may have bytes that are no characters."""
    return name.encode(errors="replace").decode()


def describe_book(parts: Iterable[Punctuated], name: str) -> dict[str, object]:
    book = _Book()
    characters = 0
    format = "text"
    is_ascii = False
    for part in parts:
        characters += len(part.places)
        if characters > LARGEST:
            raise PysegError(f"a page holds {LARGEST:,} characters at most; split the text")
        book.add(part)
        format = part.document.format
        is_ascii = part.document.is_ascii

    text = "".join(book.texts)
    cell_texts = "\n".join(book.columns.texts)
    is_traditional = traditional_excess(cell_texts) > 0
    used = set(cell_texts)
    return {
        **vars(book.columns),
        "texts": cell_texts,
        "name": _printable(name.removesuffix(".xz")),
        "id": digest(cell_texts)[:ID_LENGTH],  # the same whatever signs a model has put in
        "digest": digest(text),
        "text": text,
        "format": format,
        "isAscii": is_ascii,
        "isTraditional": is_traditional,
        "notHan": book.not_han,
        "paragraphEnds": book.paragraph_ends,
        "cornerParagraphs": _corner_paragraphs(book, is_traditional),
        "headings": book.headings,
        "editions": [_printable(edition) for edition in book.editions],
        "forms": [group for group in folding_groups() if not used.isdisjoint(group)],
    }
