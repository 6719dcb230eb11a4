"""Plain text, with or without the markup of the Kanseki Repository (Kanripo).

That markup looks like nothing else, so it is passed over wherever it is met.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import regex

from ..text.characters import HAN_PATTERN, LINE_ENDS, URL
from . import verse
from .document import GLYPH, Paragraph, Run
from .notes import passages
from .wrapping import Wrapping

LINES = ("auto", "wrapped", "paragraphs")
# A form feed after a line end is a page break in OCR output, and no blank line.
LINE_END = rf"(?>\r{{0,2}}\n(?:\f(?:\r?\n)?)?|[{LINE_ENDS}])"

_TOKEN = regex.compile(
    rf"""
      (?P<end> {LINE_END} | \Z )
    | (?P<head> (?<![^{LINE_ENDS}\ufeff])
                (?: (?: \#+[ +] | @fw ) [^{LINE_ENDS}]*                           # a header or a running head
                  | \*+[ ] [^¶{LINE_ENDS}]{{1,60}} ¶ ) )                          # a heading
    | (?P<page> < (?:pb|md) : [^<>{LINE_ENDS}]{{0,200}} > )
    | (?P<column> ¶ )
    | (?P<glyph> & \#? [A-Za-z0-9_-]{{1,40}} ;                                    # &KR0001;
               | \[ (?=[^][]{{0,40}}[*+/@-]) (?=[^][]{{0,40}}\p{{Han}}) [^][\s，。]{{2,40}} \] )  # [山*弇]
    | {URL} | [【】（）()/]
    """,
    regex.VERBOSE,
)
_LATIN_SEAM = regex.compile(r"[\p{Latin}\d,.;:]{2}")  # where a line end is a space
_HAN_END = regex.compile(rf"(?!{URL}).*{HAN_PATTERN}")


class Line(NamedTuple):
    start: int
    runs: list[Run]
    layout: list[tuple[int, int]]  # its ¶ signs and its end

    @property
    def seen(self) -> str:
        return "".join([run.seen for run in self.runs])


def _blocks(text: str) -> Iterator[list[Line]]:
    """The lines between blank ones. A line of nothing but markup only adds to the end of the one before."""
    block: list[Line] = []
    line, markup, done = Line(0, [], []), "", 0
    for token in _TOKEN.finditer(text):
        (start, stop), kind = token.span(), token.lastgroup
        if done < start:
            line.runs.append(Run(done, start, text[done:start]))
        done = stop
        if kind in (None, "glyph"):
            line.runs.append(Run(start, stop, GLYPH if kind else token[0]))
        elif kind in ("head", "page"):
            markup = kind
        else:
            line.layout.append((start, stop))
        if kind == "end":
            if any(run.seen.removeprefix("\ufeff").strip() for run in line.runs):
                block.append(line)
            elif (
                block and markup == "head"
            ):  # which is known by its line to itself, so that must stay
                block[-1].layout.clear()
            elif block and markup:
                block[-1].layout.extend(line.layout)
            elif block:
                yield block
                block = []
            line, markup = Line(stop, [], []), ""
    if block:
        yield block


def _paragraph(lines: list[Line]) -> Paragraph:
    runs, joins = list(lines[0].runs), []
    for line, following in pairwise(lines):
        last, first = line.runs[-1], following.runs[0]
        trailing, leading = (
            len(last.seen) - len(last.seen.rstrip()),
            len(first.seen) - len(first.seen.lstrip()),
        )
        if not _LATIN_SEAM.fullmatch(last.seen.rstrip()[-1:] + first.seen.lstrip()[:1]):
            joins += [
                (last.stop - trailing, last.stop),
                *line.layout,
                (first.start, first.start + leading),
            ]
        if not _HAN_END.fullmatch(last.seen):
            runs.append(
                Run(last.stop, last.stop, " ")
            )  # to end a URL, and to show where a note runs on
        runs += following.runs
    return Paragraph(lines[0].start, passages(runs), joins)


def paragraphs(text: str, lines: str, wrapping: Wrapping) -> list[Paragraph]:
    """`lines` is one of LINES. A blank line always ends a paragraph."""
    blocks = list(_blocks(text))
    if lines == "auto":
        seen = [[line.seen for line in block] for block in blocks]
        soft = list(map(set.union, wrapping.soft_ends(seen), verse.soft_ends(seen, wrapping.probe)))
    else:
        soft = [set(range(len(block) - 1) if lines == "wrapped" else ()) for block in blocks]
    found = []
    for block, runs_on in zip(blocks, soft, strict=True):
        first = 0
        for last in range(len(block)):
            if last not in runs_on:
                found.append(_paragraph(block[first : last + 1]))
                first = last + 1
    return found
