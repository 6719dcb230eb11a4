"""The lines of plain text, with or without the markup of the Kanseki Repository (Kanripo).

That markup looks like nothing else, so it is passed over wherever it is met.
"""

import regex

from ..text.characters import LINE_ENDS, URL
from .document import GLYPH, Run
from .passages import Line

# A form feed after a line end is a page break in OCR output, and not a blank line.
LINE_END = rf"(?>\r{{0,2}}\n(?:\f(?:\r?\n)?)?|[{LINE_ENDS}])"
_LINE_START = rf"(?<![^{LINE_ENDS}\ufeff])"

_TOKEN = regex.compile(
    rf"""
      (?P<end> {LINE_END} | \Z )
    | (?P<head> {_LINE_START} (?:
          (?: \#+[ +] | @fw ) [^{LINE_ENDS}]*        # a header or a running head
        | \*+[ ] [^¶{LINE_ENDS}]{{1,60}} ¶ ) )       # a heading
    | (?P<page> < (?:pb|md) : [^<>{LINE_ENDS}]{{0,200}} > )
    | (?P<column> ¶ )
    | (?P<glyph>
          & \#? [A-Za-z0-9_-]{{1,40}} ;              # &KR0001;
        | \[ (?= [^][]{{0,40}} [*+/@-] )             # [山*弇]
             (?= [^][]{{0,40}} \p{{Han}} ) [^][\s，。]{{2,40}} \] )
    | {URL}
    | [【】（）()/]                                   # which `notes` looks for
    """,
    regex.VERBOSE,
)


def _trim(line: Line) -> None:
    """Move the spaces at both ends of a line out of its runs. That may leave it with none."""
    runs = line.runs
    while runs and not runs[0].seen.removeprefix("\ufeff").strip():
        blank = runs.pop(0)
        line.indent = (blank.start + blank.seen.startswith("\ufeff"), blank.stop)
    if not runs:
        return

    start, stop, seen, _ = runs[0]
    start += seen.startswith("\ufeff")
    seen = seen.removeprefix("\ufeff")
    if spaces := len(seen) - len(seen.lstrip()):
        line.indent = (start, start + spaces)
    runs[0] = Run(start + spaces, stop, seen[spaces:])

    while runs[-1].seen.isspace():
        blank = runs.pop()
        line.ending.append((blank.start, blank.stop))
    start, stop, seen, _ = runs[-1]
    if spaces := len(seen) - len(seen.rstrip()):
        line.ending.append((stop - spaces, stop))
        runs[-1] = Run(start, stop - spaces, seen[:-spaces])


def find_lines(text: str) -> list[Line]:
    """The lines that have any text. A blank line, or one of markup, adds to the one before."""
    lines: list[Line] = []
    line = Line(0, [])
    markup = None  # the kind that this line has, if any
    done = 0
    for token in _TOKEN.finditer(text):
        start, stop = token.span()
        kind = token.lastgroup
        if done < start:
            line.runs.append(Run(done, start, text[done:start]))
        done = stop

        if kind is None:
            line.runs.append(Run(start, stop, token[0]))
        elif kind == "glyph":
            line.runs.append(Run(start, stop, GLYPH))
        elif kind in ("head", "page"):
            markup = kind
        else:
            line.ending.append((start, stop))
        if kind != "end":
            continue

        _trim(line)
        if line.runs:
            lines.append(line)
        elif lines and markup == "head":
            lines[-1].ending.clear()  # a header is known by having a line to itself, so that stays
        elif lines:
            lines[-1].ending += [line.indent, *line.ending]
            lines[-1].blank_after |= markup is None and stop > line.start
        line = Line(stop, [])
        markup = None
    return lines
