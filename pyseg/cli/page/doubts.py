"""Where the model was unsure, and of what."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...arrays import Array
from ...inference.marking import HEADING_THRESHOLD
from ...inference.punctuated import Punctuated
from ...text.characters import MARKS, to_codes
from ...text.gaps import Gaps
from ...text.pairs import ANY_TITLES, QUOTES, TITLES, PairKind

# A yes or no is in doubt if its chance, in percent, lies between these.
UNLIKELY = 20
LIKELY = 80
# Editors differ far more over pairs than over breaks, so the band for their ends is narrower.
PAIR_UNLIKELY = 30
PAIR_LIKELY = 70
# A mark is in doubt if another has at least this share of its probability: ，50% against 。40%.
CLOSE_RIVAL = 2 / 3


class Doubt(NamedTuple):
    character: int  # which of the part's Han characters
    field: str  # what an editor changes to settle it: "head", "tail" or "ends"
    kind: str  # status.js has the words for each
    percent: int
    rival: str = ""  # the other mark that it might be


def percents(probabilities: Array) -> Array:
    return np.rint(100 * probabilities).astype(int)


def _unsure(probabilities: Array, where: Array, field: str, kind: str) -> Iterator[Doubt]:
    chances = percents(probabilities)
    for n in np.flatnonzero(where & (chances >= UNLIKELY) & (chances <= LIKELY)).tolist():
        yield Doubt(n, field, kind, int(chances[n]))


def _rival_marks(part: Punctuated) -> Iterator[Doubt]:
    rows = np.flatnonzero(part.choices.marks)
    chosen = (np.arange(len(rows)), part.choices.marks[rows])
    others = part.probabilities["mark"][rows]  # a copy, [R, 8]
    own = others[chosen]
    others[chosen] = 0
    others[:, 0] = 0  # no mark at all is a doubt about the break
    for n, p_own, p_others in zip(rows.tolist(), own, others, strict=True):
        rival = p_others.argmax()
        if p_others[rival] > CLOSE_RIVAL * p_own:
            yield Doubt(n, "tail", "mark", int(percents(p_others[rival])), MARKS[rival])


def _pair_ends(part: Punctuated, pairs: PairKind, where: Array) -> Iterator[Doubt]:
    """The chance that a pair opens or closes is that of all the tags in which it does."""
    tags = part.probabilities[pairs.name]
    before, at, after = pairs.depths.T
    steps = pairs.steps[part.edits.signs]
    firsts = np.searchsorted(part.places, part.edits.places[steps > 0])
    lasts = np.searchsorted(part.places, part.edits.places[steps < 0], "right") - 1
    ends = (("head", "opens", at > before, firsts), ("tail", "closes", at > after, lasts))
    for field, verb, its_tags, placed in ends:
        chances = percents(tags[:, its_tags].sum(1))
        is_possible = chances >= PAIR_UNLIKELY
        is_possible[placed] = True  # however unlikely: a pair must end somewhere
        for n in np.flatnonzero(where & is_possible & (chances <= PAIR_LIKELY)).tolist():
            yield Doubt(n, field, f"{pairs.name} {verb}", int(chances[n]))


def _at_decided_line_ends(part: Punctuated, gaps: Gaps) -> Array:
    """[N]: whether each character ends a line at which the model said if a paragraph ends."""
    document = part.document
    # `Document.divided` leaves its line ends where they were. Any other lies at the text's end.
    is_line_end = to_codes(document.clean) == ord("\n")
    divided = np.flatnonzero(is_line_end & (document.starts < len(document.text)))
    owners = gaps.owners(np.append(divided, document.open_line_ends))
    return np.isin(np.arange(len(part.places)), owners)


def _model_doubts(part: Punctuated) -> Iterator[Doubt]:
    outputs = part.probabilities
    gaps = Gaps(part.document.clean)
    yield from _unsure(part.choices.breaks, part.choices.open, "tail", "break")
    if "mark" in outputs:
        yield from _rival_marks(part)

    # pyseg adds no pairs to a heading, or where the text has its own.
    in_prose = part.headings <= HEADING_THRESHOLD
    if QUOTES.name in outputs:
        _, has_quotes = gaps.signs_of(QUOTES)
        yield from _pair_ends(part, QUOTES, in_prose & ~has_quotes)
    if TITLES.name in outputs:
        untitled = gaps.tags(ANY_TITLES) <= 0
        yield from _pair_ends(part, TITLES, in_prose & untitled)
        if "separator" in outputs:
            in_title = outputs[TITLES.name][:, TITLES.depths[:, 2] > 0].sum(1) > 0.5
            where = in_title & untitled & part.choices.open
            yield from _unsure(outputs["separator"][:, 1], where, "tail", "separator")

    # The page cannot change the paragraphs of markup, so it does not ask about them.
    if "paragraph_end" in outputs and not part.document.has_markup:
        where = _at_decided_line_ends(part, gaps)
        yield from _unsure(outputs["paragraph_end"][:, 1], where, "ends", "paragraph")


def find_doubts(part: Punctuated) -> list[Doubt]:
    """Signs that came from another edition are not the model's to doubt."""
    if not len(part.places):
        return []
    is_carried = part.sources != ""
    return [
        doubt
        for doubt in _model_doubts(part)
        if doubt.field == "ends" or not is_carried[doubt.character]
    ]
