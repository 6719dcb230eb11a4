"""From plain text that arrives in chunks to documents of bounded size, cut between passages.

How a text is read depends neither on where its chunks end, nor on the marks that it has.
"""

from collections.abc import Iterator

import numpy as np
import regex

from ..text.characters import SIGNS, to_codes
from ..text.line_shapes import REACH
from .document import Document, Passage
from .formats.plain import MORE, find_lines
from .lines import Line
from .passages import group_lines

# The characters that are looked at together; more, until a passage ends in them. The unfinished
# one is parsed again, so a long look wastes less, but it keeps a live stream waiting.
LOOKAHEAD = 32_000
LIVE_LOOKAHEAD = 8_000
DOUBLE_SPACED = 3  # a passage that has so many lines before blank ones will probably go on
LONGEST_LINE = 128_000  # characters, not counting signs

_ENDS_IN_BLANK_LINE = regex.compile(r"(\n[ \t\u3000]*\r{0,2}\n|\r[ \t\u3000]*\r)\Z", regex.REVERSE)
_SAFE_CUT = regex.compile(
    r"\p{Han}[，。？！、：；·”’」』》]*(?=[“‘「『《]*\p{Han})|\s", regex.REVERSE
)


class Cutter:
    """Cuts plain text into documents, as far as it has arrived."""

    def __init__(self, mode: str, mandoku: bool, live: bool) -> None:
        self.mandoku = mandoku
        self.mode = mode
        self.waiting = ""
        self.first_lookahead = LIVE_LOOKAHEAD if live else LOOKAHEAD
        self.lookahead = self.first_lookahead
        self.before: list[Line] = []  # the last few lines, which the next are compared with

    def add(self, chunk: str) -> Iterator[Document]:
        """The documents that this chunk completes."""
        text = self.waiting + chunk
        start = 0
        while True:
            ahead = text[start : start + self.lookahead]
            if cut := _forced_cut(ahead):
                document: Document | None = self._cut_off(ahead[:cut])
            elif start + self.lookahead < len(text):
                document = self._settled(ahead)
            else:
                break
            if document:
                yield document
                start += len(document.text)
                self.lookahead = self.first_lookahead
            else:
                self.lookahead *= 2
        self.waiting = text[start:]

    def pause(self) -> Iterator[Document]:
        """A live stream may go quiet now. If it has just sent a blank line, it wants a result."""
        if _ENDS_IN_BLANK_LINE.search(self.waiting):
            lines, passages = self._parse(self.waiting)
            spaced = [
                line for line in lines if line.blank_after and line.start >= passages[-1].start
            ]
            if len(spaced) < DOUBLE_SPACED:
                yield self.finish()

    def finish(self) -> Document:
        text = self.waiting
        self.waiting = ""
        return self._document(text, len(text), *self._parse(text))

    def _parse(self, text: str) -> tuple[list[Line], list[Passage]]:
        lines = find_lines(text, self.mandoku)
        return lines, group_lines(lines, self.mode, self.before)

    def _document(
        self, text: str, stop: int, lines: list[Line], passages: list[Passage]
    ) -> Document:
        """Of text[:stop], where a passage ends."""
        self.before = [*self.before, *(line for line in lines if line.start < stop)][-REACH:]
        return Document.of(text, 0, stop, [passage for passage in passages if passage.start < stop])

    def _settled(self, text: str) -> Document | None:
        """The passages that no further text could change, if there are any."""
        lines, passages = self._parse(text + MORE)
        # The last line is not whole yet, and it has a say in the REACH lines before it.
        if len(lines) <= REACH + 1:
            return None
        stop = max(p.start for p in passages if p.start <= lines[-1 - REACH].start)
        return self._document(text, stop, lines, passages) if stop > passages[0].start else None

    def _cut_off(self, text: str) -> Document:
        """No more may be held. Give up the last passage, or cut it if it is the only one."""
        lines, passages = self._parse(text)
        if len(passages) > 1:
            return self._document(text, passages[-1].start, lines, passages)
        if safe := _SAFE_CUT.search(text, len(text) // 2):
            text = text[: safe.end()]
        lines, passages = self._parse(text)
        passages = [passage._replace(cut_off=True) for passage in passages]
        return self._document(text, len(text), lines, passages)


def _forced_cut(text: str) -> int | None:
    """Where a text has had LONGEST_LINE characters that are not signs, if it has more."""
    if len(text) <= LONGEST_LINE:
        return None
    places = np.flatnonzero(~np.isin(to_codes(text), to_codes(SIGNS)))
    return int(places[LONGEST_LINE - 1]) + 1 if len(places) > LONGEST_LINE else None
