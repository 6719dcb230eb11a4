"""Lines of text, and the builder through which every format's reader makes them.

A reader goes through its text from start to end, and reports four kinds of thing:

    running text    `add_text`
    stand-ins       `add_character`, such as &#x5B78; for 學
    notes           `open_note` and `close_note`
    edges           `end_line`, `end_block` and `enclose`

Whatever it does not report is not text. The model reads across it, and nothing goes into it.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import regex

from ..arrays import Array
from .aids import extend_first, extend_last, without_aids
from .runs import JOIN, NOTE_CLOSES, NOTE_OPENS, Run, RunReader, seen_text

Span = tuple[int, int]

_MARKUP_SPACE = regex.compile(r"[ \t\r\n]+")
_ALL_HAN = regex.compile(r"\p{Han}+")


@dataclass
class Line:
    start: int
    runs: list[Run]  # without its indent or trailing spaces
    indent: int = 0  # in characters
    # What goes from its start, and from its end, if it is written as one with its neighbour.
    beginning: list[Span] = field(default_factory=list)
    ending: list[Span] = field(default_factory=list)
    blank_after: bool = False
    ends_block: bool = False  # whether markup says that its paragraph ends here
    interrupted: bool = False  # whether a page number follows it

    @property
    def seen(self) -> str:
        return seen_text(self.runs)


class Opening(NamedTuple):
    """Where an inline element began."""

    start: int  # in the text
    runs: list[Run]  # of its line
    first: int  # the index there of its own first run


class LineBuilder:
    def __init__(self, text: str) -> None:
        self.text = text
        self.lines: list[Line] = []
        self.runs: list[Run] = []  # of the line that is being read
        self.open_notes = 0

    def add_text(self, start: int, stop: int) -> None:
        if start < stop:
            self.runs.append(Run(start, stop, self.text[start:stop]))

    def add_markup_text(self, start: int, stop: int) -> None:
        """In XML and HTML, line ends and ASCII spaces only lay out the source."""
        for space in _MARKUP_SPACE.finditer(self.text, start, stop):
            self.add_text(start, space.start())
            if self.runs and self.runs[-1].seen != JOIN:
                self.add_character(*space.span(), JOIN)
            start = space.end()
        self.add_text(start, stop)

    def add_character(self, start: int, stop: int, seen: str) -> None:
        """Several characters may be given at once, if each is written at the same length."""
        self.runs.append(Run(start, stop, seen))

    def open_note(self, offset: int) -> None:
        self.open_notes += 1
        self.add_character(offset, offset, NOTE_OPENS)

    def close_note(self, offset: int) -> None:
        self.open_notes -= 1
        self.add_character(offset, offset, NOTE_CLOSES)

    def opening(self, start: int) -> Opening:
        return Opening(start, self.runs, len(self.runs))

    def has_text(self, opening: Opening) -> bool:
        """Whether any has come since, on the same line."""
        return opening.runs is self.runs and len(self.runs) > opening.first

    def enclose(self, opening: Opening, stop: int) -> None:
        """An inline element ends. Signs at its edges go outside it: “<b>學而</b>”"""
        if self.has_text(opening):
            extend_last(self.runs, stop)
            extend_first(self.runs, opening.first, opening.start)

    def add_sealed(self, whole: Span, words: Span) -> None:
        """Markup such as a link, whose words are read, but which must stay just as it is."""
        start, stop = words
        if _ALL_HAN.fullmatch(self.text, start, stop):  # or else signs in it would go unseen
            opening = self.opening(whole[0])
            if stop - start > 1:
                self.runs.append(Run(start, stop - 1, self.text[start : stop - 1], sealed=True))
            self.add_text(stop - 1, stop)
            self.enclose(opening, whole[1])

    def hint(self, hints: Array) -> None:
        """For the gap after the last character."""
        if self.runs:
            self.runs[-1] = self.runs[-1]._replace(hints=hints)

    def end_line(self) -> Line | None:
        """The line, if it has any text. A line end inside a note is only a space."""
        if self.open_notes:
            self.add_character(self.runs[-1].stop, self.runs[-1].stop, JOIN)
            return None
        if not self.runs:
            return None
        line = _trimmed(self.runs[0].start, without_aids(self.runs))
        self.runs = []
        if line:
            self.lines.append(line)
        return line

    def end_line_or_blank(self) -> None:
        """For a format in which an empty line parts paragraphs."""
        is_blank = not seen_text(self.runs).strip()
        self.end_line()
        if is_blank and self.lines:
            self.lines[-1].blank_after = True

    def end_block(self) -> None:
        self.end_line()
        if self.lines and not self.open_notes:
            self.lines[-1].ends_block = True

    def finish(self) -> list[Line]:
        self.open_notes = 0
        self.end_block()
        return self.lines


def _trimmed(start: int, runs: list[Run]) -> Line | None:
    """Without the spaces at both ends. None if nothing else is there."""
    text = seen_text(runs)
    byte_order_mark = 1 if text.startswith("\ufeff") else 0
    words = text[byte_order_mark:].strip()
    if len(words) == len(text):
        return Line(start, runs) if words else None
    if not words:
        return None

    source = RunReader(runs)
    source.take(byte_order_mark)
    leading = source.take(text.index(words) - byte_order_mark)
    kept = source.take(len(words))
    trailing = source.remaining
    for space in trailing:
        if space.hints is not None:  # it belongs to the gap after the last word
            kept[-1] = kept[-1]._replace(hints=space.hints)
    return Line(
        start,
        kept,
        indent=len(seen_text(leading).replace(JOIN, "")),
        beginning=[(space.start, space.stop) for space in leading],
        ending=[(space.start, space.stop) for space in trailing],
    )
