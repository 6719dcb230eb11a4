"""From text that arrives in chunks to documents of bounded size, cut where paragraphs end.

Where the chunks end makes no difference to how the text is read.
"""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
import regex

from . import plain, tei
from .document import Document
from .wrapping import Probe, Wrapping

WINDOW = 8000  # characters whose layout is judged together
MARGIN = 1000  # of those, how many are left to be judged again with the next
LONGEST_PARAGRAPH = 16 * WINDOW

_SHOWS_FORMAT = regex.compile(r"\ufeff?\s*+([^<\ufeff]|<[^>]*>|.{100})")
_BLANK_LINE = regex.compile(r"\n[ \t\u3000]*\r{0,2}\n|\r[ \t\u3000]*\r(?=[^\r\n])", regex.REVERSE)
_SENTENCE_END = regex.compile(r"[。？！][”’」』]*(?=\p{Han})", regex.REVERSE)
_SEAMS = [
    regex.compile(rf"(?<=(\p{{Han}}{{8}}){gap})(?=(\p{{Han}}{{8}}))") for gap in (r"¶?[\r\n]+", "")
]
_SAFE_CUT = regex.compile(r"[\s，、：；](?=\p{Han})|\s", regex.REVERSE)


class _Cutter:
    """Plain text, as far as it has come."""

    def __init__(self, lines: str, probe: Probe) -> None:
        self.lines, self.wrapping = lines, Wrapping(probe)
        self.waiting = ""
        self.size = WINDOW  # more, while a long paragraph is being waited for

    def cut(self, chunk: str) -> Iterator[Document]:
        """The documents that this chunk completes."""
        text, start = self.waiting + chunk, 0
        while True:
            window = text[start : start + self.size]
            if blank := _BLANK_LINE.search(window):
                document: Document | None = self._whole(window[: blank.end()])
            elif start + self.size < len(text):
                document = self._beginning(window)
            else:
                break
            if document:
                yield document
                start += len(document.text)
            self.size = WINDOW if document else 2 * self.size
        self.waiting = text[start:]

    def finish(self) -> Document:
        return self._whole(self.waiting)

    def _whole(self, text: str) -> Document:
        return Document.of(text, 0, len(text), plain.paragraphs(text, self.lines, self.wrapping))

    def _beginning(self, text: str) -> Document | None:
        """The first paragraphs of a text that goes on, if one of them ends in time or must be cut."""
        paragraphs = plain.paragraphs(text, self.lines, self.wrapping)
        count = sum(paragraph.start < len(text) - MARGIN for paragraph in paragraphs) - 1
        if count > 0:
            return Document.of(text, 0, paragraphs[count].start, paragraphs[:count])
        return self._whole(text[: self._seam(text)]) if len(text) >= LONGEST_PARAGRAPH else None

    def _seam(self, text: str) -> int:
        """Where to cut a paragraph that is too long to hold: at the surest break near the end."""
        near = len(text) - MARGIN
        if found := _SENTENCE_END.search(text, near):
            return found.end()
        for pattern in _SEAMS:
            if seams := list(pattern.finditer(text, near))[:50]:
                return seams[
                    np.argmax(self.wrapping.probe([(seam[1], seam[2]) for seam in seams]))
                ].start()
        found = _SAFE_CUT.search(text, near)
        return found.end() if found else len(text)


def read(chunks: Iterable[str], lines: str, probe: Probe) -> Iterator[Iterable[Document]]:
    """The documents of one text, in groups. Each is all that can be had without waiting for a chunk."""
    chunks, text = iter(chunks), ""
    for chunk in chunks:
        if not isinstance(chunk, str):
            remedy = "; decode it first, as in data.decode('utf-8')" * isinstance(
                chunk, bytes | bytearray
            )
            raise TypeError(f"text must be str, not {type(chunk).__name__}{remedy}")
        text += chunk
        if len(text) > tei.LONGEST or (_SHOWS_FORMAT.match(text) and not tei.is_xml(text)):
            break
    if tei.is_xml(text):
        yield tei.documents(text)
        return
    cutter = _Cutter(lines, probe)
    yield from map(cutter.cut, chain([text], chunks))
    yield [cutter.finish()]
