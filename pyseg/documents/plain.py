"""Plain text, with or without the markup of the Kanseki Repository (Kanripo).

That markup looks like nothing else, so it is passed over wherever it is met.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import regex

from ..text.characters import LINE_ENDS, URL
from .document import GLYPH, Paragraph, Run
from .notes import passages
from .wrapping import Probe, soft_ends

LINES = ("auto", "wrapped", "paragraphs")
LINE_END = rf"(?>\r\n|[{LINE_ENDS}])"

_TOKEN = regex.compile(
    rf"""
      (?P<end> {LINE_END} | \Z )
    | (?P<markup> (?<![^{LINE_ENDS}\ufeff]) (?: \#+[ +] | @fw ) [^{LINE_ENDS}]*   # a header or a running head
                | < (?:pb|md) : [^<>{LINE_ENDS}]{{0,200}} > )                     # a page mark
    | (?P<column> ¶ )
    | (?P<glyph> & \#? [A-Za-z0-9_-]{{1,40}} ;                                    # &KR0001;
               | \[ (?=[^][]{{0,40}}[*+/@-]) (?=[^][]{{0,40}}\p{{Han}}) [^][\s，。]{{2,40}} \] )  # [山*弇]
    | {URL} | [【】（）()/]
    """,
    regex.VERBOSE,
)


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
    line, has_markup, done = Line(0, [], []), False, 0
    for token in _TOKEN.finditer(text):
        (start, stop), kind = token.span(), token.lastgroup
        if done < start:
            line.runs.append(Run(done, start, text[done:start]))
        done = stop
        if kind in (None, "glyph"):
            line.runs.append(Run(start, stop, GLYPH if kind else token[0]))
        elif kind == "markup":
            has_markup = True
        else:
            line.layout.append((start, stop))
        if kind == "end":
            if any(run.seen.strip() for run in line.runs):
                block.append(line)
            elif block and has_markup:
                block[-1].layout.extend(line.layout)
            elif block:
                yield block
                block = []
            line, has_markup = Line(stop, [], []), False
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
        joins += [(last.stop - trailing, last.stop), *line.layout, (first.start, first.start + leading)]
        runs += [Run(last.stop, last.stop, " "), *following.runs]  # the space ends a URL
    return Paragraph(lines[0].start, passages(runs), joins)


def paragraphs(text: str, lines: str, probe: Probe) -> list[Paragraph]:
    """`lines` is one of LINES. A blank line always ends a paragraph."""
    blocks = list(_blocks(text))
    if lines == "auto":
        soft = soft_ends([[line.seen for line in block] for block in blocks], probe)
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
