"""A piece of text, the clean passages that a model should see in it, and the way back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pyseg_kernels import Array
from pyseg_kernels.reference.sequences import last_rows, run_rows

from ..text.characters import from_codes, to_codes
from ..text.edits import BEFORE, OVER, Edits, splice

GLYPH = "\ufffd"  # stands for a character that an edition had to spell out


class Run(NamedTuple):
    """text[start:stop] is read as `seen`: itself, or else one character that stands for all of it."""

    start: int
    stop: int
    seen: str


class Paragraph(NamedTuple):
    start: int
    passages: list[list[Run]]  # the main text, and then each note
    joins: Sequence[
        tuple[int, int]
    ] = ()  # the line ends that it is read across, with their padding


@dataclass(frozen=True)
class Document:
    """`clean` has a passage to a line, and clean[k] stands for text[starts[k] : stops[k]].

    Whatever no clean character stands for is layout or markup, which no edit can touch.
    """

    text: str
    clean: str
    starts: Array
    stops: Array
    paragraphs: Array  # [P], where each starts in the text
    joins: Array  # [J, 2]
    is_note: Array  # for each line of `clean`
    is_xml: bool = False

    @classmethod
    def of(
        cls, text: str, start: int, stop: int, paragraphs: list[Paragraph], is_xml: bool = False
    ) -> "Document":
        """For text[start:stop], in which these paragraphs lie."""
        runs = [
            run
            for paragraph in paragraphs
            for passage in paragraph.passages
            for run in (*passage, Run(stop, stop, "\n"))
        ]
        first, last, sizes = (
            np.array([(a, b, len(seen)) for a, b, seen in runs], int).reshape(-1, 3).T
        )
        starts = run_rows(first - start, sizes)
        stops = starts + 1
        stops[last_rows(sizes)] = last - start
        joins = np.array(
            [join for paragraph in paragraphs for join in paragraph.joins], int
        ).reshape(-1, 2)
        heads = np.array([paragraph.start for paragraph in paragraphs], int)
        clean = "".join([run.seen for run in runs])
        is_note = np.array(
            [n > 0 for paragraph in paragraphs for n in range(len(paragraph.passages))], bool
        )
        return cls(
            text[start:stop], clean, starts, stops, heads - start, joins - start, is_note, is_xml
        )

    def locate(self, edits: Edits) -> tuple[Array, Array]:
        """The part of the text that each edit of the clean text replaces. An insertion's is empty."""
        starts, stops = self.starts[edits.places], self.stops[edits.places]
        return np.where(edits.sides <= OVER, starts, stops), np.where(
            edits.sides == BEFORE, starts, stops
        )

    def edited(self, edits: Edits, reflow: bool = False) -> str:
        """The text with these edits. `reflow` also takes out the line ends inside paragraphs."""
        starts, stops = self.locate(edits)
        removed = np.stack([starts, stops], 1)[edits.sides == OVER]
        return splice(
            self.text, starts, edits.signs, np.vstack([removed, self.joins]) if reflow else removed
        )

    def without(self, unwanted: Array) -> "Document":
        """The document that is left when the clean characters where `unwanted` holds are taken out."""
        removed = np.stack([self.starts, self.stops], 1)[unwanted]
        removed = removed[removed[:, 0].argsort()]
        gone = np.append(0, (removed[:, 1] - removed[:, 0]).cumsum())

        def moved(offsets: Array) -> Array:
            return offsets - gone[np.searchsorted(removed[:, 1], offsets, side="right")]

        nothing = np.zeros(0, int)
        return Document(
            splice(self.text, nothing, nothing, removed),
            from_codes(to_codes(self.clean)[~unwanted]),
            moved(self.starts[~unwanted]),
            moved(self.stops[~unwanted]),
            moved(self.paragraphs),
            moved(self.joins),
            self.is_note,
            self.is_xml,
        )
