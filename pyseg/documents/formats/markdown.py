"""Markdown. markdown-it-py finds the blocks. It gives no offsets inside them, so this does."""

from collections.abc import Container

import regex

from ...text.hints import EDGE, HEADING_END, one_hint
from ..lines import Line, LineBuilder, Opening
from .xml_tokens import add_reference

_FRONT_MATTER = regex.compile(r"\ufeff?(?:(---|\+\+\+)[ \t]*\r?\n(?s:.*?)\n\1[ \t]*(?=\r?\n|\Z))?")
_LINE_END = regex.compile(r"\r\n?|\n")
_DEFINITION = regex.compile(r"(?m)^ {0,3}\[(?!\^)([^][]+)\]:.*")
_INLINE = regex.compile(
    r"""
      (?P<skipped>
          (`++) (?s: .+? ) (?<!`) \2 (?!`)                        # code
        | \$\$ [^$]+ \$\$ | \$ [^$\n]+ \$                         # mathematics
        | <!-- (?s: .*? ) --> | < [a-z][a-z0-9+.-]+ : [^\s<>]* >  # a comment, or a bare link
        | <(sup|rt|rp|code|pre|script|style)\b (?s: .*? ) </\3>
        | </? [A-Za-z] [^<>]* >                                   # any other tag of HTML
        | \[ (?!\^) [^][]+ \] : (?<= (?m:^) [ ]* \[ [^][]+ \] : ) .*  # a link's definition
        | \[\^ [^][]+ \] :?                                       # a footnote's label
        | \{ [#.] [^{}]* \} )                                     # attributes
    | (?P<link> (?P<image> ! )? \[ (?P<label> (?: [^][] | \[ [^][]* \] )* ) \]
                (?P<target> \( (?: [^()] | \( [^()]* \) )* \) | \[ [^][]* \] )? )
    | (?P<url> [a-z]+ :// [!-~]+ )                                # whose _ and * are its own
    | (?P<emphasis> \*+ | _+ | ~~ | == )
    | (?P<reference> & \#? \w{1,32} ; )
    | (?P<escaped> \\ [!-/:-@\[-`{-~] )
    | (?P<end> (?: \\ | [ ]* ) (?: \r\n? | \n ) [ \t>]* )         # with the next line's margin
    """,
    regex.VERBOSE,
)
_HEADING_HINT = one_hint(EDGE, HEADING_END)


def _read_inline(builder: LineBuilder, start: int, stop: int, references: Container[str]) -> None:
    """`references` are the labels that are links even with no target after them."""
    emphases: dict[str, Opening] = {}  # those that are open, by their delimiters
    done = start
    place = start
    while token := _INLINE.search(builder.text, place, stop):
        is_link = token["target"] or (token["label"] or "").upper() in references
        if token["url"]:
            place = token.end()
            continue
        if token["link"] and not is_link:  # only brackets, around ordinary text
            place = token.start("label")
            continue
        builder.add_text(done, token.start())
        done = place = token.end()

        if token["link"] and not token["image"]:
            builder.add_sealed(token.span(), token.span("label"))
        elif token["emphasis"] in emphases:
            # Signs must stay outside: Markdown would not close **學而，**時.
            builder.enclose(emphases.pop(token[0]), token.end())
        elif token["emphasis"]:
            emphases[token[0]] = builder.opening(token.start())
        elif token["reference"]:
            add_reference(builder, *token.span())
        elif token["escaped"]:
            builder.add_character(*token.span(), token[0][1])
        elif token["end"]:
            builder.end_line()
    builder.add_text(done, stop)


def _locate(text: str, content: str, start: int, stop: int) -> tuple[int, int] | None:
    """Where a block's content lies in text[start:stop]. The parser has taken off its margins."""
    span = None
    for piece in regex.split(r"[\n|]", content):  # a table's cell has also lost the \ before a |
        if piece := piece.strip():
            found = text.find(piece, start, stop)
            if found < 0:
                return None
            start = found + len(piece)
            span = (span[0] if span else found, start)
    return span


def find_lines(text: str) -> list[Line]:
    from markdown_it import MarkdownIt  # only now, so that other formats start sooner

    front_matter = _FRONT_MATTER.match(text)
    assert front_matter
    done = front_matter.end()
    line_starts = [done, *(end.end() for end in _LINE_END.finditer(text, done)), len(text)]
    source = text[done:]
    # The parser would take a footnote, [^1]: 某本作某, for a link's definition, and drop it.
    parser = MarkdownIt("commonmark").enable("table").disable(["inline", "reference"])
    references = {label.upper() for label in _DEFINITION.findall(source)}

    builder = LineBuilder(text)
    in_heading = False
    for token in parser.parse(source):
        if token.map and token.type in ("inline", "html_block"):
            first_line, next_line = token.map
            start = max(done, line_starts[first_line])
            if span := _locate(text, token.content, start, line_starts[next_line]):
                _read_inline(builder, *span, references)
                done = span[1]
            if in_heading:
                builder.hint(_HEADING_HINT)
            builder.end_block()
        in_heading = token.type == "heading_open"
    return builder.finish()
