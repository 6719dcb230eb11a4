"""From plain text that arrives in chunks to documents of bounded size, cut between passages.

How a text is read depends neither on where its chunks end, nor on the marks that it has.
"""

from collections.abc import Iterator

import numpy as np
import regex

from ..text.characters import SIGNS, to_codes
from ..text.lines import REACH
from .document import Document, Passage
from .formats.plain import find_lines
from .lines import Line
from .passages import group_lines

WINDOW = 8_000  # characters that are looked at together; more, until a passage ends in them
LONGEST_LINE = 128_000  # characters, not counting signs

_ENDS_IN_BLANK_LINE = regex.compile(r"(\n[ \t\u3000]*\r{0,2}\n|\r[ \t\u3000]*\r)\Z", regex.REVERSE)
_SAFE_CUT = regex.compile(
    r"\p{Han}[，。？！、：；·”’」』》]*(?=[“‘「『《]*\p{Han})|\s", regex.REVERSE
)


class Cutter:
    """Cuts plain text into documents, as far as it has arrived."""

    def __init__(self, mode: str, mandoku: bool) -> None:
        self.mandoku = mandoku
        self.mode = mode
        self.waiting = ""
        self.window = WINDOW
        self.before: list[Line] = []  # the last few lines, which the next are compared with

    def add(self, chunk: str) -> Iterator[Document]:
        """The documents that this chunk completes."""
        text = self.waiting + chunk
        start = 0
        while True:
            window = text[start : start + self.window]
            if limit := _limit(window):
                document: Document | None = self._cut_off(window[:limit])
            elif start + self.window < len(text):
                document = self._settled(window)
            else:
                break
            if document:
                yield document
                start += len(document.text)
                self.window = WINDOW
            else:
                self.window *= 2
        self.waiting = text[start:]

    def pause(self) -> Iterator[Document]:
        """A live stream may go quiet now. If it has just sent a blank line, it wants a result."""
        if _ENDS_IN_BLANK_LINE.search(self.waiting):
            lines, passages = self._parse(self.waiting)
            spaced = [
                line for line in lines if line.blank_after and line.start >= passages[-1].start
            ]
            if len(spaced) < 3:  # or else the text is double spaced, and its passage goes on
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
        lines, passages = self._parse(text)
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


def _limit(text: str) -> int | None:
    """Where a text has had LONGEST_LINE characters that are not signs, if it has more."""
    if len(text) <= LONGEST_LINE:
        return None
    places = np.flatnonzero(~np.isin(to_codes(text), to_codes(SIGNS)))
    return int(places[LONGEST_LINE - 1]) + 1 if len(places) > LONGEST_LINE else None
