"""Runs: the pieces of a file that a model reads. Whatever lies between them is not text."""

from collections.abc import Sequence
from typing import NamedTuple

from ..arrays import Array

GLYPH = "\ufffd"  # stands for a character that an edition had to spell out
LOST = "□"  # stands for one that could not be read
JOIN = "\u2009"  # stands for a line end that is read across. It ends a URL, but is not a space.
# The brackets of a note that markup declares. Unicode reserves these two for a program's own use.
NOTE_OPENS = "\ufdd0"
NOTE_CLOSES = "\ufdd1"


class Run(NamedTuple):
    """text[start:stop] is read as `seen`, and each character of that has an equal share of it.

    Usually the two are the same. But &#x5B78; is read as 學, and so is <b>學</b> if signs must stay
    outside the tags.
    """

    start: int
    stop: int
    seen: str
    hints: Array | None = None  # [9], for the gap in which the run ends
    sealed: bool = False  # whether its characters must stay, with nothing inserted after any

    def part(self, first: int, stop: int) -> Run:
        """The run for seen[first:stop]."""
        share = (self.stop - self.start) // len(self.seen)
        if stop >= len(self.seen):
            return self._replace(start=self.start + first * share, seen=self.seen[first:])
        start = self.start + first * share
        return Run(start, self.start + stop * share, self.seen[first:stop], None, self.sealed)


def seen_text(runs: Sequence[Run]) -> str:
    return runs[0].seen if len(runs) == 1 else "".join([run.seen for run in runs])


class RunReader:
    """Hands out the runs of a line in order, so many of their characters at a time."""

    def __init__(self, runs: list[Run]) -> None:
        self.remaining = runs[::-1]

    def take(self, count: int) -> list[Run]:
        taken = []
        while count > 0:
            run = self.remaining.pop()
            if len(run.seen) > count:
                self.remaining.append(run.part(count, len(run.seen)))
                run = run.part(0, count)
            taken.append(run)
            count -= len(run.seen)
        return taken
