"""Plain text, with the markup of the Kanseki Repository (Kanripo) and of CBETA's line format.

Most of that markup looks like nothing else, so it is passed over wherever it is met. Kanripo's
files are in Mandoku, a dialect of Org, and the rest of that is passed over only in such a file.
"""

import regex

from ...text.characters import COMMON_HAN, LINE_ENDS, SIGNS
from ..lines import Line, LineBuilder

# A form feed after a line end is a page break in OCR output, and not a blank line.
_LINE_END = rf"(?>\r{{0,2}}\n(?:\f(?:\r?\n)?)?|[{LINE_ENDS}])"
_LINE_START = rf"(?<![^{LINE_ENDS}\ufeff])"
_IN_LINE = rf"[^{LINE_ENDS}]"
MORE = "\ufdef"  # ends a text that goes on, so that a comment or a drawer may be unfinished
CBETA_LINE = r"[A-Z]+\d+n\w{4,5}?_?p\w{4}[a-z]\d\d(?:║|[!-;=?-~]{3})"  # T01n0001_p0001a02║
_LONGEST_COMMENT = 30  # Han characters. A longer line after "# " is prose.


def _tokens(headers: str, markup: str) -> regex.Pattern[str]:
    """With further alternatives for whole lines that are not text, and for other markup."""
    return regex.compile(
        rf"""
          (?P<words> [{COMMON_HAN}{SIGNS}]+ )   # so that the rest are not tried at each character
        | (?P<end> {_LINE_END} | \Z )
        | (?P<header> {_LINE_START} (?:
              (?: \#+\+ | @fw ) {_IN_LINE}*                  # a header, or a running head
            | \#+[ ] (?! (?: [^\p{{Han}}{LINE_ENDS}]*+ \p{{Han}} ){{{_LONGEST_COMMENT}}} )
              {_IN_LINE}*                                    # a comment
            | \*+[ ] [^¶{LINE_ENDS}]{{1,60}} ¶               # a heading
            | : (?! END ) [A-Za-z]+ : [ \t]* (?: {_LINE_END} {_IN_LINE}* ){{0,200}}?
              (?: {_LINE_END} [ \t]* :END: | {MORE}\Z )            # a drawer
            {headers} ) )
        | (?P<page_number> {_LINE_START} [ \t\u3000]* [-–—－] [ ]? \d{{1,4}} [ ]? [-–—－] [ \t]*
                           (?= [{LINE_ENDS}] ) )
        | (?P<markup>
              < (?:pb|md) : [^<>{LINE_ENDS}]{{0,200}} >
            | <!-- (?s: .{{0,2000}}? ) (?: --> | {MORE}\Z )
            {markup} )
        | (?P<line_number> {_LINE_START} {CBETA_LINE} )
        | (?P<paragraph> < /? [pPQJ] [\d,-]* (?: [ ] [^<>{LINE_ENDS}]* )? > )       # CBETA's
        | (?P<column> ¶ )
        """,
        regex.VERBOSE,
    )


_PLAIN = _tokens("", "")
_MANDOKU = _tokens(
    headers=rf"| (?: \#+ | \*+ ) [ ] {_IN_LINE}*",
    markup=rf"| \t (?<! {_LINE_START} \s+ ) {_IN_LINE}*",  # a translation, beside its line
)
_STARTS_MANDOKU = regex.compile(r"\ufeff?(#\+|#.*mode: *mandoku)")


def is_mandoku(text: str) -> bool:
    return bool(_STARTS_MANDOKU.match(text))


def find_lines(text: str, mandoku: bool = False) -> list[Line]:
    """The lines that have any text. A blank line, or one of markup, adds to the one before."""
    builder = LineBuilder(text)
    start = 0  # of this line
    ending = []  # its ¶ signs and its end
    markup = None  # the last kind that it has
    done = 0
    for token in (_MANDOKU if mandoku else _PLAIN).finditer(text):
        kind = token.lastgroup
        if kind == "words":
            continue
        builder.add_text(done, token.start())
        done = token.end()
        if kind in ("end", "column"):
            ending.append(token.span())
        else:
            markup = kind
        if kind == "line_number" and builder.lines:
            builder.lines[-1].ending.clear()  # it is known by starting a line, so it must still
        if kind not in ("end", "paragraph"):
            continue

        spaces = [(run.start, run.stop) for run in builder.runs if run.seen.isspace()]
        is_blank = markup is None and len(spaces) == len(builder.runs) and done > start
        if line := builder.end_line():
            line.start = start
            line.ending += ending
        elif builder.lines:
            _add_to(builder.lines[-1], markup, is_blank, spaces + ending)
        if kind == "paragraph":
            builder.end_block()
        start = token.start() if kind == "paragraph" else done
        ending = []
        markup = None
    return builder.lines


def _add_to(line: Line, markup: str | None, is_blank: bool, spans: list[tuple[int, int]]) -> None:
    """What follows `line` has no text."""
    if markup in ("header", "page_number"):
        line.ending.clear()  # it is known by having a line to itself, so that must stay
    else:
        line.ending += spans
    if markup == "page_number":  # and the blank lines around one do not part paragraphs
        line.interrupted = True
        line.blank_after = False
    elif is_blank and not line.interrupted:
        line.blank_after = True
