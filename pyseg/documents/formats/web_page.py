"""HTML. The standard library's parser says where each tag is, however untidy the page."""

from html.parser import HTMLParser
from typing import NamedTuple

import regex

from ...text.hints import EDGE, HEADING_END, one_hint
from ..lines import Line, LineBuilder, Opening
from .xml_tokens import add_reference

_ELEMENTS = {
    "block": "address article aside blockquote body caption center dd details div dl dt figcaption "
    "figure footer form header hr li main ol p pre section summary table td th tr ul",
    "heading": "h1 h2 h3 h4 h5 h6",
    "note": "small",
    "skipped": "button code del kbd math nav noscript rp rt samp script select style sup svg "
    "template textarea title",
}
ROLES = {name: role for role, names in _ELEMENTS.items() for name in names.split()}
_NEVER_CLOSED = regex.compile("area|base|br|col|embed|hr|img|input|link|meta|source|track|wbr")
# The elements whose end tags may be left out, and the start tags that close them.
_CLOSED_BY = {
    "p": {name for name, role in ROLES.items() if role in ("block", "heading")},
    "li": {"li"},
    "td": {"td", "th", "tr"},
    "rt": {"rb", "rp", "rt"},
    "rp": {"rb", "rp", "rt"},
}
_DEEPEST = 500  # elements that an end tag can close at once
_HEADING_HINT = one_hint(EDGE, HEADING_END)
_LINE_END = regex.compile(r"\r\n?|\n")


class _Element(NamedTuple):
    name: str
    role: str
    opening: Opening


class _PageReader(HTMLParser):
    def __init__(self, text: str) -> None:
        super().__init__(convert_charrefs=False)
        self.text = text
        self.builder = LineBuilder(text)
        self.line_starts = [0, *(end.end() for end in regex.finditer("\n", text))]
        self.stack: list[_Element] = []
        self.skipping = 0  # how many of the open elements are skipped
        self.preformatted = 0  # and how many are <pre>

    @property
    def start(self) -> int:
        """Of the token that is being handled."""
        line, column = self.getpos()
        return self.line_starts[line - 1] + column

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if self.stack and tag in _CLOSED_BY.get(self.stack[-1].name, ()):
            self._close(self.start)
        role = "skipped" if self.skipping else ROLES.get(tag, "inline")
        if role in ("block", "heading"):
            self.builder.end_block()
        if tag == "br" and not self.skipping:
            self.builder.end_line_or_blank()
        if _NEVER_CLOSED.fullmatch(tag):
            return

        if role == "skipped":
            self.skipping += 1
        elif role == "note":
            self.builder.open_note(self.start)
        if tag == "pre":
            self.preformatted += 1
        self.stack.append(_Element(tag, role, self.builder.opening(self.start)))

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.handle_starttag(tag, attrs)
        if not _NEVER_CLOSED.fullmatch(tag):
            self._close(self.start)

    def handle_endtag(self, tag: str) -> None:
        """It also closes whatever was left open inside its element."""
        if any(element.name == tag for element in reversed(self.stack[-_DEEPEST:])):
            while self.stack[-1].name != tag:
                self._close(self.start)
            self._close(self.text.find(">", self.start) + 1 or len(self.text))

    def _close(self, stop: int) -> None:
        builder = self.builder
        element = self.stack.pop()
        if element.name == "pre":
            self.preformatted -= 1
        if element.role == "skipped":
            self.skipping -= 1
            if element.name in ("rt", "rp") and not self.skipping:
                builder.pass_over(stop)
        elif element.role == "note":
            builder.close_note(stop)
        elif element.role == "inline":
            if element.name == "a":
                builder.drop_if_number(element.opening)
            builder.enclose(element.opening, stop)
        else:
            if element.role == "heading":
                builder.hint(_HEADING_HINT)
            builder.end_block()

    def handle_data(self, data: str) -> None:
        start = self.start
        stop = start + len(data)
        if self.skipping:
            return
        if not self.preformatted:
            self.builder.add_markup_text(start, stop)
            return
        for end in _LINE_END.finditer(self.text, start, stop):
            self.builder.add_text(start, end.start())
            self.builder.end_line_or_blank()
            start = end.end()
        self.builder.add_text(start, stop)

    def parse_html_declaration(self, i: int) -> int:
        """Browsers end <![CDATA[ at the first >. Python would look for ]]> in the whole page."""
        return self.parse_bogus_comment(i)

    def handle_entityref(self, name: str) -> None:
        self._reference(f"&{name}")

    def handle_charref(self, name: str) -> None:
        self._reference(f"&#{name}")

    def _reference(self, written: str) -> None:
        stop = self.start + len(written)
        if self.text.startswith(";", stop):
            stop += 1
        if not self.skipping:
            add_reference(self.builder, self.start, stop)


def find_lines(text: str) -> list[Line]:
    reader = _PageReader(text)
    reader.feed(text)
    reader.close()
    return reader.builder.finish()
