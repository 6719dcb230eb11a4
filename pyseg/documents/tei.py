"""TEI XML. The parser only says where the body's text is, so no markup is ever rewritten."""

import html
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple
from xml.parsers import expat

import regex

from ..errors import PysegError
from ..text.characters import HAN_PATTERN, SEPARATOR, SIGNS
from ..text.hints import EDGE, ELEMENT_END, HEADING_END, one_hint
from .document import GLYPH, JOIN, Document, Passage, Run
from .passages import Line, group_lines

LONGEST = 50_000_000  # characters
DEEPEST = 500  # elements
LONGEST_ENTITY = 1000  # characters
PIECE = 100_000  # characters of XML in a document

# The elements that have each role, without their prefixes. Any other is "inline": the text is
# read across its tags.
_ELEMENTS = {
    "body": "body",
    "block": "p ab lg div div1 div2 div3 list item table row cell sp byline trailer opener closer",
    "heading": "head",
    "verse": "l",
    "note": "note gloss stage speaker",
    "skipped": "fw del rdg sic figure formula index mulu docNumber",
    "glyph": "g gap",
    "segment": "seg s",  # like an inline element, but its last mark goes inside it
    "choice": "choice app subst",  # only the first child that is not skipped is read
}
_ROLES = {name: role for role, names in _ELEMENTS.items() for name in names.split()}
_PARAGRAPH_ROLES = ("body", "block", "heading", "verse")
_BRACKETS = {"note": ("<note>", "</note>"), "commentary": ("(", ")")}
_HINTS = {
    "heading": one_hint(EDGE, HEADING_END),
    "inline": one_hint(EDGE, ELEMENT_END),
    "segment": one_hint(EDGE, ELEMENT_END),
}

_STARTS_XML = regex.compile(
    r"\ufeff?\s*<(\?xml|!DOCTYPE|!--|([\w.-]+:)?(TEI|teiCorpus|text|body|div)\b)"
)
_NAME = regex.compile(r"<(?:[^\s/>:]*:)?([^\s/>]*)")
# The Thesaurus Linguae Sericae writes a line of commentary as <seg type="comm">, and a mark as
# <c n="，"/>.
_COMMENTARY = regex.compile(r"""\stype\s*=\s*["']comm["']""")
_SIGN = regex.compile(rf"""\sn\s*=\s*["']([{SIGNS},.?!:;()（）])["']""")
# XML's own white space is only layout. An ideographic space is part of the text.
_TOKEN = regex.compile(r"(?P<space>[ \t\r\n]+)|[【】（）()]|[^ \t\r\n【】（）()]+")
_HAN = regex.compile(HAN_PATTERN)


def is_xml(text: str) -> bool:
    return bool(_STARTS_XML.match(text))


def _check_encoding(version: str, encoding: str | None, standalone: int) -> None:
    try:
        SIGNS.replace(SEPARATOR, "").encode(encoding or "utf-8")
    except (UnicodeError, LookupError):
        raise PysegError(
            f"the XML declares {encoding}, which cannot hold marks; save it as UTF-8"
        ) from None


def _check_entity(name: str, is_parameter: bool, value: str | None, *_: str | None) -> None:
    if value and (len(value) > LONGEST_ENTITY or regex.search(r"[&%][^#\s]", value)):
        raise PysegError(
            f"the XML entity {name} is nested or huge, as in an entity bomb; write it out"
        )


def _parse(text: str, **handlers: Callable[..., object]) -> None:
    """Expat opens no external entity unless it is given a handler for them, and it is not."""
    parser = expat.ParserCreate("utf-8")
    for name, handler in handlers.items():
        setattr(parser, name, handler)
    try:
        parser.Parse(text.encode("utf-8", "surrogatepass"), True)
    except expat.ExpatError as error:
        raise PysegError(f"the XML is not well formed ({error}); mend it there") from None


class _Element(NamedTuple):
    """One that is open."""

    role: str
    start: int
    runs: list[Run]  # of the line that it opened in
    first: int  # the index there of its own first run
    seen: str = GLYPH  # what it is read as, if its role is "glyph"


class _Body:
    """Collects the body's text. It is called with each token of the XML, exactly as written.

    `blocks` gets a list of lines for each paragraph. Only a stanza has more than one.
    """

    def __init__(self, offset: int) -> None:
        self.blocks: list[list[Line]] = [[]]
        self.runs: list[Run] = []  # of the line that is being read
        self.stack = [_Element("", 0, self.runs, 0)]
        self.open_roles: Counter[str] = Counter()
        self.offset = offset  # where the last token ended
        self.in_cdata = False

    def __call__(self, token: str) -> None:
        start = self.offset
        self.offset += len(token)
        if token == ("]]>" if self.in_cdata else "<![CDATA["):
            self.in_cdata = not self.in_cdata
        elif self.in_cdata or token[0] not in "<&":
            self._text(token, start)
        elif token[0] == "&":
            character = html.unescape(token)  # any other entity is one unknown character
            seen = character.strip() or JOIN if len(character) == 1 else GLYPH
            self._add(Run(start, self.offset, seen))
        elif token[1] == "/":
            self._close()
        elif token[1] not in "!?":  # which start comments and processing instructions
            self._open(token, start)
            if token.endswith("/>"):
                self._close()

    @property
    def _is_reading(self) -> bool:
        roles = self.open_roles
        return roles["body"] > 0 and not roles["skipped"] and not roles["glyph"]

    def _add(self, run: Run) -> None:
        if self._is_reading:
            self.runs.append(run)

    def _text(self, text: str, start: int) -> None:
        if text.isspace() and self.stack[-1].role == "choice":
            return  # it would count as the first reading
        for token in _TOKEN.finditer(text):
            run = Run(start + token.start(), start + token.end(), token[0])
            if not token["space"]:
                self._add(run)
            elif self.runs and self.runs[-1].seen != JOIN:
                self._add(run._replace(seen=JOIN))

    def _open(self, tag: str, start: int) -> None:
        if len(self.stack) > DEEPEST:
            raise PysegError(f"the XML is nested more than {DEEPEST} elements deep; flatten it")
        name = _NAME.findall(tag)[0]
        role = _ROLES.get(name, "inline")
        if name == "seg" and _COMMENTARY.search(tag):
            role = "commentary"

        parent = self.stack[-1]
        seen = GLYPH
        if parent.role == "choice" and len(self.runs) > parent.first and role != "note":
            role = "skipped"
        elif name == "c" and (sign := _SIGN.search(tag)):
            role = "glyph"
            seen = sign[1]
        elif role in _BRACKETS and not (role == "commentary" and self._reopen_commentary()):
            self._add(Run(start, start, _BRACKETS[role][0]))
        elif role in _PARAGRAPH_ROLES:
            self._end_line(ends_block=role != "verse")
        self.stack.append(_Element(role, start, self.runs, len(self.runs), seen))
        self.open_roles[role] += 1

    def _reopen_commentary(self) -> bool:
        """A line of commentary goes on from one just before it, as a single note."""
        last = len(self.runs) - 1
        if last > 0 and self.runs[last].seen == JOIN:
            last -= 1
        if last < 0 or not self._is_reading:
            return False
        run = self.runs[last]
        if run.seen != ")" or run.start < run.stop:  # the text's own ) takes up room
            return False
        self.runs[last] = run._replace(seen=JOIN)
        return True

    def _close(self) -> None:
        element = self.stack.pop()
        role = element.role
        self.open_roles[role] -= 1
        has_text = element.runs is self.runs and len(self.runs) > element.first
        if has_text and role in ("inline", "choice"):
            self._take_in_tags(element)
        if has_text and role in _HINTS:
            self.runs[-1] = self.runs[-1]._replace(hints=_HINTS[role])

        if role == "glyph":
            self._add(Run(element.start, self.offset, element.seen))
        elif role in _BRACKETS:
            self._add(Run(self.offset, self.offset, _BRACKETS[role][1]))
        elif role in _PARAGRAPH_ROLES:
            self._end_line(ends_block=role != "verse")

    def _take_in_tags(self, element: _Element) -> None:
        """Let an element's first and last characters stand for its tags too.

        Signs then go outside it: “<name>孔子</name>，
        """
        runs = self.runs
        last = runs[-1]
        if _HAN.match(last.seen[-1]):
            if len(last.seen) > 1:
                runs[-1] = Run(last.start, last.stop - 1, last.seen[:-1])
                runs.append(last._replace(start=last.stop - 1, seen=last.seen[-1]))
            runs[-1] = runs[-1]._replace(stop=self.offset)
        first = runs[element.first]
        if _HAN.match(first.seen):
            if len(first.seen) > 1:
                runs[element.first] = first._replace(start=first.start + 1, seen=first.seen[1:])
                runs.insert(element.first, Run(first.start, first.start + 1, first.seen[0]))
            runs[element.first] = runs[element.first]._replace(start=element.start)

    def _end_line(self, ends_block: bool) -> None:
        if any(self.open_roles[role] for role in ("skipped", "glyph", *_BRACKETS)):
            return  # a paragraph inside a note does not end the one around the note
        if self.runs:
            self.blocks[-1].append(Line(self.runs[0].start, self.runs))
            self.runs = []
        if ends_block and self.blocks[-1]:
            self.blocks.append([])


def documents(text: str, mode: str) -> Iterator[Document]:
    """The whole text, in pieces. Anything wrong with it is found before the first."""
    if len(text) > LONGEST:
        raise PysegError(f"XML may have {LONGEST:,} characters at most; split the file")
    # Given a default handler, expat passes on the references in text, and does not expand them.
    _parse(
        text, XmlDeclHandler=_check_encoding, EntityDeclHandler=_check_entity, DefaultHandler=len
    )
    body = _Body(offset=1 if text.startswith("\ufeff") else 0)
    _parse(text, DefaultHandler=body)
    if "body" not in body.open_roles:
        raise PysegError("the XML has no <body>; pyseg reads TEI and plain text")

    # The lines of a stanza are read together only by a model that is told where they end.
    mode = "auto" if mode == "auto" else "paragraphs"
    start = 0
    piece: list[Passage] = []
    for block in body.blocks:
        for passage in group_lines(block, mode):
            if passage.start - start > PIECE:
                yield Document.of(text, start, passage.start, piece, is_xml=True)
                start = passage.start
                piece = []
            piece.append(passage)
    yield Document.of(text, start, len(text), piece, is_xml=True)
