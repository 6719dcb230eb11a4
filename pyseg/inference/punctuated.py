"""A document and what pyseg would add to it, in each of the forms that a user can ask for."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pyseg_kernels import Array

from ..documents.document import Document
from ..errors import PysegError
from ..text.characters import HAN, MARKS, NEWLINE, OPENER, WORD, classify, to_codes
from ..text.edits import Edits
from .marking import Choices


class Gap(NamedTuple):
    offset: int  # the mark goes before text[offset]
    mark: str  # "" for none
    probability: float  # that there is a break here, whatever its mark


@dataclass(frozen=True)
class Punctuated:
    """The arrays are [N], for the Han characters in the order of the clean text."""

    document: Document
    edits: Edits
    places: Array  # of the characters in the clean text
    lasts: Array  # of what a mark after each would follow: itself, or its variation selector or bracket
    known: Array  # the label of the mark that each has already
    choices: Choices

    @property
    def offsets(self) -> Array:
        """Where in the text a mark after each character goes."""
        return self.document.stops[self.lasts]

    def text(self, reflow: bool = False, separator: str = "") -> str:
        """With a `separator`, that stands for every sign."""
        edits = self.edits
        if separator:
            if self.document.is_xml and separator in "<&":
                raise PysegError(f"{separator} would break the XML; choose another --separator")
            edits = edits._replace(signs=np.full(len(edits.signs), ord(separator)))
        return self.document.edited(edits, reflow)

    def gaps(self, origin: int = 0) -> list[Gap]:
        """In the order of the text, which starts at `origin` in a longer one."""
        marks, breaks, is_open = self.choices
        order = np.flatnonzero(is_open)[self.offsets[is_open].argsort()]
        signs = [MARKS[label] for label in marks[order].tolist()]
        return list(
            map(Gap, (self.offsets[order] + origin).tolist(), signs, breaks[order].tolist())
        )

    def pairs(self, origin: int = 0) -> list[tuple[int, str]]:
        """The offset of each quotation mark, 《 and 》 to add."""
        offsets, signs = (
            self.document.locate(self.edits)[0] + origin,
            map(chr, self.edits.signs.tolist()),
        )
        found = [pair for pair in zip(offsets.tolist(), signs, strict=True) if pair[1] not in MARKS]
        return sorted(found, key=lambda pair: pair[0])

    def clauses(self) -> list[str]:
        """The text, cut at its new and old marks and between paragraphs.

        A clause keeps the closing punctuation, spaces and line ends that follow it.
        """
        text = self.document.text
        kinds = classify(text, to_codes(text))
        may_start = (kinds == HAN) | (kinds == WORD) | (kinds == OPENER)
        may_start[1:] |= (kinds[:-1] == NEWLINE) & (kinds[1:] != NEWLINE)
        starts = np.append(np.flatnonzero(may_start), len(text))
        cuts = starts[
            np.searchsorted(starts, self.offsets[(self.choices.marks > 0) | (self.known > 0)])
        ]
        edges = sorted({0, *cuts.tolist(), *self.document.paragraphs.tolist(), len(text)})
        return [text[start:stop] for start, stop in pairwise(edges)]
