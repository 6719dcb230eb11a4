"""A document and what pyseg would add to it, in each of the forms that a user can ask for."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import regex

from ..arrays import Array
from ..documents.document import Document
from ..errors import PysegError
from ..text.characters import ENDS_SENTENCE, HAN, MARKS, NEWLINE, OPENER, WORD, classify, to_codes
from ..text.edits import BEFORE, Edits
from ..text.pairs import PAIRS
from .marking import Choices

SOLID_BLOCK = 500  # characters. A longer paragraph is taken for several that were run together.
# Editors seldom agree on where to cut one, so no place is likely. This gives about as many
# paragraphs as they make.
CUT_THRESHOLD = 0.1

# The characters that mean something in each format.
_SYNTAX = {
    **dict.fromkeys(("xml", "html", "docx"), "<&"),
    **dict.fromkeys(("markdown", "wiki"), "<&|[]{}*_`=\\'"),
    **dict.fromkeys(("csv", "tsv"), ',;"'),
    "jsonl": '"\\',
}


class Gap(NamedTuple):
    offset: int  # the mark goes before text[offset]
    mark: str  # "" for none
    probability: float  # that there is a break here, whatever its mark


class Pair(NamedTuple):
    """A quotation or a title, around text[start:stop]."""

    kind: str  # "quotation" or "title"
    start: int
    stop: int
    probability: float  # that one opens there, or that one closes there: whichever is less


class Prediction(list[Gap]):
    """A text's gaps, and beside them its `pairs`, in the order in which they open."""

    def __init__(self) -> None:
        super().__init__()
        self.pairs: list[Pair] = []


class Sign(NamedTuple):
    """A quotation mark, 《, · or 》 to add."""

    offset: int
    sign: str
    probability: float
    source: str  # the edition that it comes from, or ""


@dataclass(frozen=True)
class Punctuated:
    """The arrays are [N], for the Han characters in the order of the clean text."""

    document: Document
    edits: Edits
    places: Array  # of the characters in the clean text
    lasts: Array  # of what a mark after each would follow: itself, or its bracket or selector
    existing: Array  # the label of the mark that each has already
    choices: Choices
    probabilities: dict[str, Array]  # [N, K] for each of `Model.outputs`; a tagger has none
    headings: Array  # the probability that each is in a heading
    sources: Array  # the name of the edition that each gap's signs came from; "" for the model

    @property
    def offsets(self) -> Array:
        """Where in the text a mark after each character goes."""
        return self.document.stops[self.lasts]

    @property
    def open_rows(self) -> Array:
        """The gaps that were pyseg's to decide, in the order of the text."""
        rows = np.flatnonzero(self.choices.open)
        return rows[self.offsets[rows].argsort()]  # the clean text has notes after their passage

    def text(self, reflow: bool = False, separator: str = "") -> str:
        """With a `separator`, that stands for every sign."""
        edits = self.edits
        if separator:
            format = self.document.format
            if separator in _SYNTAX.get(format, "") or (format != "text" and separator < " "):
                name = format.upper()
                raise PysegError(f"{separator} would break the {name}; choose another --separator")
            edits = edits._replace(signs=np.full(len(edits.signs), ord(separator)))
        return self.document.edited(edits, reflow)

    def written(self, reflow: bool = False, separator: str = "") -> str:
        """`text`, for a file. One that spells out its Han characters gets its signs spelt out."""
        text = self.text(reflow, separator)
        if not self.document.is_ascii or text.isascii():
            return text
        if self.document.format == "jsonl":
            return regex.sub(r"[^\0-\x7f]", lambda sign: json.dumps(sign[0])[1:-1], text)
        if self.document.format == "text":  # whose &KR0001; is no reference
            return text
        return text.encode("ascii", "xmlcharrefreplace").decode()

    def gaps(self, origin: int = 0) -> list[Gap]:
        """The open gaps in the order of the text, which starts at `origin` in a longer one."""
        rows = self.open_rows
        marks = [MARKS[label] for label in self.choices.marks[rows].tolist()]
        breaks = self.choices.breaks[rows].tolist()
        offsets = (origin + self.offsets[rows]).tolist()
        return list(map(Gap, offsets, marks, breaks, strict=True))

    def signs(self, origin: int = 0) -> list[Sign]:
        """Those that are not marks, in the order of the text."""
        return sorted(self._signs(origin), key=lambda sign: sign.offset)

    def pairs(self, origin: int = 0) -> list[Pair]:
        """The same, with each opening sign matched to its closing one."""
        found = []
        openers: list[Sign] = []
        for sign in self._signs(origin):
            for kind in PAIRS:
                if sign.sign in kind.openers:
                    openers.append(sign)
                elif sign.sign in kind.closers:
                    opener = openers.pop()
                    probability = min(opener.probability, sign.probability)
                    found.append(Pair(kind.name, opener.offset, sign.offset, probability))
        return sorted(found, key=lambda pair: (pair.start, -pair.stop))

    def _signs(self, origin: int) -> Iterator[Sign]:
        """In the order of the clean text, in which they nest."""
        edits = self.edits
        offsets, _ = self.document.locate(edits)
        # The character that each sign opens at, or else follows.
        rows = np.searchsorted(self.places, edits.places + (edits.sides != BEFORE))
        rows -= edits.sides != BEFORE
        for e in np.flatnonzero(~np.isin(edits.signs, to_codes("".join(MARKS)))).tolist():
            sign = chr(edits.signs[e])
            probability = self._probability_of(sign, rows[e])
            yield Sign(origin + int(offsets[e]), sign, probability, self.sources[rows[e]])

    def _probability_of(self, sign: str, n: int) -> float:
        """That a pair of the sign's kind opens, or closes, at character n."""
        for kind in PAIRS:
            before, at, after = kind.depths.T
            if sign in kind.openers + kind.closers:
                tags = at > (before if sign in kind.openers else after)
                return min(float(self.probabilities[kind.name][n, tags].sum()), 1.0)
        return float(self.probabilities["separator"][n, 1])

    def clauses(self) -> list[str]:
        """The text, cut at its new and old marks and between paragraphs."""
        return self._cut((self.choices.marks > 0) | (self.existing > 0))

    def paragraphs(self) -> list[str]:
        """The text, cut between its paragraphs, and inside solid blocks where one would end."""
        return self._cut(self.ends_in_solid_blocks())

    def ends_in_solid_blocks(self) -> Array:
        """[N]: the gaps where a paragraph would end, inside one that is too long to be one."""
        if "paragraph_end" not in self.probabilities:
            return np.zeros(len(self.places), bool)
        document = self.document
        line_ends = np.flatnonzero(to_codes(document.clean) == ord("\n"))
        lines = np.searchsorted(line_ends, self.places)
        is_solid = (np.bincount(lines) > SOLID_BLOCK)[lines] & ~document.is_note[lines]
        ends_sentence = ENDS_SENTENCE[self.choices.marks] | ENDS_SENTENCE[self.existing]
        is_likely = self.probabilities["paragraph_end"][:, 1] > CUT_THRESHOLD
        return is_solid & ends_sentence & is_likely

    def _cut(self, gaps: Array) -> list[str]:
        """Each piece keeps the closing punctuation, spaces and line ends that follow it."""
        text = self.document.text
        codes = to_codes(text)
        kinds = classify(text, codes)
        may_start = (kinds == HAN) | (kinds == WORD) | (kinds == OPENER)
        may_start[1:] |= (kinds[:-1] == NEWLINE) & (kinds[1:] != NEWLINE)
        # Straight quotes look alike, so the first, third and so on of a line are those that open.
        quotes = np.flatnonzero(codes == ord('"'))
        line_starts = np.flatnonzero(np.append(NEWLINE, kinds) == NEWLINE)
        own_line_starts = line_starts[np.searchsorted(line_starts, quotes, "right") - 1]
        earlier_in_line = np.arange(len(quotes)) - np.searchsorted(quotes, own_line_starts)
        may_start[quotes[earlier_in_line % 2 == 0]] = True

        starts = np.append(np.flatnonzero(may_start), len(text))
        cuts = starts[np.searchsorted(starts, self.offsets[gaps])]
        edges = sorted({0, *cuts.tolist(), *self.document.paragraphs.tolist(), len(text)})
        return [text[start:stop] for start, stop in pairwise(edges)]
