"""TEI XML. The parser only says where the body's text is, so no markup is ever rewritten."""

import html
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple
from xml.parsers import expat

import regex

from ..errors import PysegError
from ..text.characters import HAN_PATTERN, SIGNS
from .document import GLYPH, Document, Paragraph, Run
from .notes import passages

LONGEST, DEEPEST, LONGEST_ENTITY = 50_000_000, 500, 1000  # characters, elements, characters
PIECE = 100_000  # characters of XML in a document

# What each element is to a reader, by its name without a prefix. Any other is inline: text is read across it.
_NAMES = {
    "body": "body",
    "block": "p ab head l lg div div1 div2 div3 list item table row cell sp byline trailer opener closer",
    "note": "note gloss stage speaker",
    "skipped": "fw del rdg sic figure formula index mulu docNumber",
    "glyph": "g gap",
    "segment": "seg s",  # inline, but it keeps its marks inside
    "choice": "choice app subst",  # of its children, only the first that is not skipped is read
}
_ROLES = {name: role for role, names in _NAMES.items() for name in names.split()}
_BRACKETS = {"note": ("<note>", "</note>"), "commentary": ("(", ")")}

_STARTS_XML = regex.compile(
    r"\ufeff?\s*<(\?xml|!DOCTYPE|!--|([\w.-]+:)?(TEI|teiCorpus|text|body|div)\b)"
)
_NAME = regex.compile(r"<(?:[^\s/>:]*:)?([^\s/>]*)")
# As the Thesaurus Linguae Sericae writes a line of commentary, and a mark.
_COMMENTARY = regex.compile(r"""\stype\s*=\s*["']comm["']""")
_SIGN = regex.compile(rf"""\sn\s*=\s*["']([{SIGNS},.?!:;()（）])["']""")
_TOKEN = regex.compile(r"(\s+)|[【】（）()]|[^\s【】（）()]+")
_HAN = regex.compile(HAN_PATTERN)


def is_xml(text: str) -> bool:
    return bool(_STARTS_XML.match(text))


def _check_encoding(version: str, encoding: str | None, standalone: int) -> None:
    try:
        SIGNS.encode(encoding or "utf-8")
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
    role: str
    start: int
    runs: list[Run]  # of the paragraph that it opened in
    first: int  # how many there were then
    seen: str = GLYPH  # if it is read as one character


class _Body:
    """Collects paragraphs. It is called with each token of the XML in turn, exactly as written."""

    def __init__(self, offset: int) -> None:
        self.paragraphs: list[Paragraph] = []
        self.runs: list[Run] = []
        self.stack = [_Element("", 0, self.runs, 0)]
        self.inside: Counter[str] = Counter()  # the open elements, by role
        self.stop, self.in_cdata = offset, False

    def __call__(self, raw: str) -> None:
        start, self.stop = self.stop, self.stop + len(raw)
        if raw == ("]]>" if self.in_cdata else "<![CDATA["):
            self.in_cdata = not self.in_cdata
        elif self.in_cdata or raw[0] not in "<&":
            self._text(raw, start)
        elif raw[0] == "&":
            character = html.unescape(raw)  # any other entity is one unknown character
            self._add(
                Run(start, self.stop, GLYPH if len(character) != 1 else character.strip() or " ")
            )
        elif raw[1] == "/":
            self._close()
        elif raw[1] not in "!?":
            self._open(raw, start)
            if raw.endswith("/>"):
                self._close()

    def _add(self, run: Run) -> None:
        if self.inside["body"] and not (self.inside["skipped"] or self.inside["glyph"]):
            self.runs.append(run)

    def _text(self, raw: str, start: int) -> None:
        if not raw.isspace():
            for token in _TOKEN.finditer(raw):
                self._add(
                    Run(start + token.start(), start + token.end(), " " if token[1] else token[0])
                )
        elif self.runs and self.runs[-1].seen != " " and self.stack[-1].role != "choice":
            self._add(Run(start, self.stop, " "))

    def _open(self, tag: str, start: int) -> None:
        if len(self.stack) > DEEPEST:
            raise PysegError(f"the XML is nested more than {DEEPEST} elements deep; flatten it")
        name, parent = _NAME.findall(tag)[0], self.stack[-1]
        role = (
            "commentary"
            if name == "seg" and _COMMENTARY.search(tag)
            else _ROLES.get(name, "inline")
        )
        seen = GLYPH
        if parent.role == "choice" and len(self.runs) > parent.first and role != "note":
            role = "skipped"
        elif name == "c" and (sign := _SIGN.search(tag)):
            role, seen = "glyph", sign[1]
        elif role in _BRACKETS:
            self._add(Run(start, start, _BRACKETS[role][0]))
        elif role in ("block", "body"):
            self._end_paragraph()
        self.stack.append(_Element(role, start, self.runs, len(self.runs), seen))
        self.inside[role] += 1

    def _close(self) -> None:
        role, start, runs, first, seen = self.stack.pop()
        self.inside[role] -= 1
        if role == "glyph":
            self._add(Run(start, self.stop, seen))
        elif role in _BRACKETS:
            self._add(Run(self.stop, self.stop, _BRACKETS[role][1]))
        elif role in ("block", "body"):
            self._end_paragraph()
        elif role in ("inline", "choice") and runs is self.runs and len(runs) > first:
            # The first and last characters take in the tags, so that signs go outside: “<name>孔子</name>，
            a, b, seen = runs[-1]
            if _HAN.match(seen[-1]):
                rest = [Run(a, b - 1, seen[:-1])] * (len(seen) > 1)
                runs[-1:] = [*rest, Run(b - 1 if rest else a, self.stop, seen[-1])]
            a, b, seen = runs[first]
            if _HAN.match(seen):
                rest = [Run(a + 1, b, seen[1:])] * (len(seen) > 1)
                runs[first : first + 1] = [Run(start, a + 1 if rest else b, seen[0]), *rest]

    def _end_paragraph(self) -> None:
        if self.runs and not any(self.inside[role] for role in ("skipped", "glyph", *_BRACKETS)):
            self.paragraphs.append(Paragraph(self.runs[0].start, passages(self.runs)))
            self.runs = []


def documents(text: str) -> Iterator[Document]:
    """The whole text, in pieces. Anything wrong with it is found before the first."""
    if len(text) > LONGEST:
        raise PysegError(f"XML may have {LONGEST:,} characters at most; split the file")
    # Given a default handler, expat passes on the references in text, and does not expand them.
    _parse(
        text, XmlDeclHandler=_check_encoding, EntityDeclHandler=_check_entity, DefaultHandler=len
    )
    body = _Body(offset=int(text.startswith("\ufeff")))
    _parse(text, DefaultHandler=body)
    if "body" not in body.inside:
        raise PysegError("the XML has no <body>; pyseg reads TEI and plain text")
    start, piece = 0, list[Paragraph]()
    for paragraph in body.paragraphs:
        if paragraph.start - start > PIECE:
            yield Document.of(text, start, paragraph.start, piece, is_xml=True)
            start, piece = paragraph.start, []
        piece.append(paragraph)
    yield Document.of(text, start, len(text), piece, is_xml=True)
