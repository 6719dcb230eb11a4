"""XML as a sequence of tags and text. The parser checks it, and says where each token is."""

import html
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from xml.parsers import expat

import regex

from ...errors import PysegError
from ...text.characters import SIGNS, TITLE_DOT
from ..lines import LineBuilder
from ..runs import GLYPH, JOIN

DEEPEST = 500  # elements
LONGEST_ENTITY = 1000  # characters

_NAME = regex.compile(r"<(?:[^\s/>:]*:)?([^\s/>]*)")
_ATTRIBUTE = regex.compile(r"""(?:[^\s=:]+:)?([^\s=]+)\s*=\s*(?|"([^"]*)"|'([^']*)')""")


def attributes(tag: str) -> dict[str, str]:
    """By their names, without prefixes."""
    return dict(_ATTRIBUTE.findall(tag))


def add_reference(builder: LineBuilder, start: int, stop: int) -> None:
    """&#x5B78; or &amp; is its character. Any other entity is one unknown character."""
    character = html.unescape(builder.text[start:stop])
    if len(character) != 1:
        character = GLYPH
    elif character.isspace() and character != "\u3000":
        character = JOIN
    builder.add_character(start, stop, character)


class XmlWalker(ABC):
    """Calls a subclass's methods for each token of text[start:stop], which is a whole document."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._offset = 0  # where the last token ended
        self._depth = 0
        self._in_cdata = False

    @abstractmethod
    def open(self, name: str, tag: str, start: int) -> None:
        """An element begins. Its `name` is without any prefix."""

    @abstractmethod
    def close(self, stop: int) -> None: ...

    @abstractmethod
    def characters(self, start: int, stop: int) -> None: ...

    @abstractmethod
    def reference(self, start: int, stop: int) -> None: ...

    def walk(self, start: int = 0, stop: int | None = None) -> None:
        xml = self.text[start:stop]
        self._offset = start + 1 if xml.startswith("\ufeff") else start
        # A default handler gets each token exactly as written, and references are not expanded.
        # But it gets no token that another handler takes, so the checks are a pass of their own,
        # over what comes before the first element.
        _check_prolog(xml)
        _parse(xml, DefaultHandler=self._token)

    def _token(self, token: str) -> None:
        start = self._offset
        stop = self._offset = start + len(token)
        if token == ("]]>" if self._in_cdata else "<![CDATA["):
            self._in_cdata = not self._in_cdata
        elif self._in_cdata or token[0] not in "<&":
            if self._depth:
                self.characters(start, stop)
        elif token[0] == "&":
            self.reference(start, stop)
        elif token[1] == "/":
            self._depth -= 1
            self.close(stop)
        elif token[1] not in "!?":  # which start comments and processing instructions
            if self._depth >= DEEPEST:
                raise PysegError(f"the XML is nested more than {DEEPEST} elements deep; flatten it")
            self.open(_NAME.findall(token)[0], token, start)
            if token.endswith("/>"):
                self.close(stop)
            else:
                self._depth += 1


class _PrologEnds(Exception):
    pass


def _check_prolog(xml: str) -> None:
    def check_encoding(version: str, encoding: str | None, standalone: int) -> None:
        if xml.isascii():  # then signs are written as references
            return
        try:
            SIGNS.replace(TITLE_DOT, "").encode(encoding or "utf-8")
        except UnicodeError, LookupError:
            raise PysegError(
                f"the XML declares {encoding}, which cannot hold marks; save it as UTF-8"
            ) from None

    def check_entity(name: str, is_parameter: bool, value: str | None, *_: str | None) -> None:
        if value and (len(value) > LONGEST_ENTITY or regex.search(r"[&%][^#\s]", value)):
            raise PysegError(
                f"the XML entity {name} is nested or huge, as in an entity bomb; write it out"
            )

    def stop(*_: object) -> None:
        raise _PrologEnds

    with suppress(_PrologEnds):
        _parse(
            xml,
            XmlDeclHandler=check_encoding,
            EntityDeclHandler=check_entity,
            StartElementHandler=stop,
        )


def _parse(xml: str, **handlers: Callable[..., object]) -> None:
    """Expat opens no external entity unless it is given a handler for them, and it is not."""
    parser = expat.ParserCreate("utf-8")
    for name, handler in handlers.items():
        setattr(parser, name, handler)
    try:
        parser.Parse(xml.encode("utf-8", "surrogatepass"), True)
    except expat.ExpatError as error:
        raise PysegError(
            f"the XML is not well formed ({error}); mend it there, or give --as html or text"
        ) from None
