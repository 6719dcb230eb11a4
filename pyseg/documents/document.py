"""A piece of text, the clean passages that a model should see in it, and the way back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..arrays import Array, last_rows, positions
from ..text.characters import from_codes, to_codes
from ..text.edits import BEFORE, OVER, Edits, splice
from ..text.gaps import Gaps
from ..text.hints import FILL, SIZES
from .runs import Run


class Join(NamedTuple):
    """text[start:stop] is part of a line end, and goes if the two lines are written as one."""

    start: int
    stop: int
    next_line: int  # where the second of them starts


class Passage(NamedTuple):
    """What the model reads in one go: a paragraph, or lines that may turn out to be several."""

    start: int
    main: list[Run]
    notes: list[list[Run]]
    joins: Sequence[Join] = ()
    cut_off: bool = False  # whether it stops only because it had grown too long


@dataclass(frozen=True)
class Document:
    """`clean` has a line for each passage's main text, and then one for each of its notes.

    clean[k] stands for text[starts[k] : stops[k]]. Whatever no clean character stands for is
    layout or markup, which no edit can touch.
    """

    text: str
    clean: str
    starts: Array
    stops: Array
    paragraphs: Array  # [P], where each starts in the text
    joins: Array  # [J, 3], see `Join`
    is_note: Array  # for each line of `clean`
    is_cut_off: Array  # likewise
    hint_places: Array  # [Q], in `clean`
    hints: Array  # [Q, 9]
    sealed: Array  # for each character of `clean`: as in `Run`
    format: str = "text"  # one of `reader.FORMATS`
    is_ascii: bool = False  # whether the whole file is, so that it spells out every Han character

    @classmethod
    def of(
        cls, text: str, start: int, stop: int, passages: list[Passage], format: str = "text"
    ) -> Document:
        """For text[start:stop], in which these passages lie."""
        runs: list[Run] = []
        is_note = []
        is_cut_off = []
        for passage in passages:
            for line in (passage.main, *passage.notes):
                runs += line
                runs.append(Run(stop, stop, "\n"))
                is_note.append(line is not passage.main)
                is_cut_off.append(line is passage.main and passage.cut_off)

        spans = np.array([(run.start, run.stop, len(run.seen)) for run in runs], int)
        run_starts, run_stops, sizes = spans.reshape(-1, 3).T
        shares = ((run_stops - run_starts) // sizes).repeat(sizes)
        starts = (run_starts - start).repeat(sizes) + positions(sizes) * shares
        stops = starts + shares
        run_ends = last_rows(sizes)
        stops[run_ends] = run_stops - start
        hinted = [index for index, run in enumerate(runs) if run.hints is not None]
        joins = [join for passage in passages for join in passage.joins]
        return cls(
            text=text[start:stop],
            clean="".join([run.seen for run in runs]),
            starts=starts,
            stops=stops,
            paragraphs=np.array([passage.start for passage in passages], int) - start,
            joins=np.array(joins, int).reshape(-1, 3) - start,
            is_note=np.array(is_note, bool),
            is_cut_off=np.array(is_cut_off, bool),
            hint_places=run_ends[hinted],
            hints=np.array([runs[i].hints for i in hinted], np.int8).reshape(-1, len(SIZES)),
            sealed=np.array([run.sealed for run in runs], bool).repeat(sizes),
            format=format,
            is_ascii=text.isascii(),
        )

    @property
    def has_markup(self) -> bool:
        """Whether it has markup or another structure, which a new line end could break."""
        return self.format != "text"

    @property
    def open_line_ends(self) -> Array:
        """The places in `clean` of the line ends that may or may not end a paragraph."""
        return self.hint_places[self.hints[:, FILL] > 0]

    def divided(self, line_ends: Array) -> Document:
        """The document in which paragraphs do end at these of its `open_line_ends`."""
        if not len(line_ends):
            return self
        codes = to_codes(self.clean).copy()
        lines = np.searchsorted(np.flatnonzero(codes == ord("\n")), line_ends)
        codes[line_ends] = ord("\n")
        next_lines = self.starts[line_ends]
        still_open = ~np.isin(self.hint_places, line_ends)
        return replace(
            self,
            clean=from_codes(codes),
            paragraphs=np.union1d(self.paragraphs, next_lines),
            joins=self.joins[~np.isin(self.joins[:, 2], next_lines)],
            is_note=np.insert(self.is_note, lines, False),
            is_cut_off=np.insert(self.is_cut_off, lines, False),
            hint_places=self.hint_places[still_open],
            hints=self.hints[still_open],
        )

    def locate(self, edits: Edits) -> tuple[Array, Array]:
        """The start and stop of the text that each edit replaces. An insertion's are equal."""
        starts = self.starts[edits.places]
        stops = self.stops[edits.places]
        return (
            np.where(edits.sides <= OVER, starts, stops),
            np.where(edits.sides == BEFORE, starts, stops),
        )

    def edited(self, edits: Edits, reflow: bool = False) -> str:
        """The text with these edits. `reflow` also takes out the line ends inside paragraphs."""
        starts, stops = self.locate(edits)
        changes = list(zip(starts.tolist(), stops.tolist(), from_codes(edits.signs), strict=True))
        if reflow:
            changes += [(start, stop, "") for start, stop, _ in self.joins.tolist()]
        return splice(self.text, changes)

    def without(self, unwanted: Array) -> Document:
        """The document with its clean characters taken out where `unwanted` holds."""
        unwanted = unwanted & ~self.sealed
        removed = np.stack([self.starts, self.stops], 1)[unwanted]
        removed = removed[removed[:, 0].argsort()]
        removed_so_far = np.append(0, (removed[:, 1] - removed[:, 0]).cumsum())

        def moved(offsets: Array) -> Array:
            return offsets - removed_so_far[np.searchsorted(removed[:, 1], offsets, side="right")]

        kept = ~unwanted
        return replace(
            self,
            text=splice(self.text, [(start, stop, "") for start, stop in removed.tolist()]),
            clean=from_codes(to_codes(self.clean)[kept]),
            starts=moved(self.starts[kept]),
            stops=moved(self.stops[kept]),
            sealed=self.sealed[kept],
            paragraphs=moved(self.paragraphs),
            joins=moved(self.joins),
            # A hint on a character that goes moves to the one before, which is in the same gap.
            hint_places=kept.cumsum()[self.hint_places] - 1,
        )


def gaps_of(documents: Sequence[Document]) -> Gaps:
    """Of their clean texts, end to end."""
    return Gaps("".join([document.clean for document in documents]))
