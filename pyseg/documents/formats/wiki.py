"""MediaWiki's markup, as on Wikisource.

mwparserfromhell's nodes join up to give the text again, so their lengths give their offsets.
"""

from typing import Any

import regex

from ..lines import Line, LineBuilder
from ..runs import GLYPH
from .web_page import ROLES
from .xml_tokens import add_reference

# What Wikisource's templates do with their first argument. Any other template is not text.
_NOTES = {"*", "sk notes", "注", "註", "夾注", "夹注", "annotate", "雙行註文", "small"}
_WORDS = {"sk anchor", "專", "专", "書", "书", "propernoun", "另", "參", "参", "yl", "ul", "!"}
_GLYPHS = {"skchar", "skchar2", "?", "？", "缺字"}

_SKIPPED_TAGS = {"ref", "references", "gallery", "nowiki", "pre", "syntaxhighlight", "source"}
_NOT_WORDS = regex.compile(r"(?i)\s*(file|image|category|文件|檔案|图像|圖像|分类|分類)\s*:")
_IN_TEXT = regex.compile(r"(?P<end>\r\n?|\n)|-\{(?P<unconverted>[^{}]*)\}-|__[A-Z]+__")


class _WikiReader:
    def __init__(self, text: str) -> None:
        self.text = text
        self.builder = LineBuilder(text)

    def read(self, code: Any, start: int) -> None:
        """`code` is a list of nodes, which begins at text[start]."""
        for node in code.nodes:
            stop = start + len(str(node))
            # Each kind of node has the method of its name. A comment, for one, has none.
            if method := getattr(self, f"_{type(node).__name__.lower()}", None):
                method(node, start, stop)
            start = stop

    def _find(self, part: Any, start: int, stop: int) -> tuple[int, int]:
        """The span of a node's last part that has this text."""
        first = self.text.rindex(str(part), start, stop)
        return first, first + len(str(part))

    def _text(self, node: Any, start: int, stop: int) -> None:
        builder = self.builder
        for token in _IN_TEXT.finditer(self.text, start, stop):
            builder.add_text(start, token.start())
            start = token.end()
            if token["unconverted"]:
                builder.add_sealed(token.span(), token.span("unconverted"))
            elif token["end"] and self.text[token.start() - 1] in "\r\n":
                builder.end_line_or_blank()
            elif token["end"]:
                builder.end_line()
        builder.add_text(start, stop)

    def _htmlentity(self, node: Any, start: int, stop: int) -> None:
        add_reference(self.builder, start, stop)

    def _heading(self, node: Any, start: int, stop: int) -> None:
        self.builder.end_block()  # its words stay as they are, since links lead to them

    def _wikilink(self, node: Any, start: int, stop: int) -> None:
        if not _NOT_WORDS.match(str(node.title)):
            self.builder.add_sealed((start, stop), self._find(node.text or node.title, start, stop))

    def _externallink(self, node: Any, start: int, stop: int) -> None:
        if node.title:
            self.builder.add_sealed((start, stop), self._find(node.title, start, stop))
        elif not node.brackets:
            self.builder.add_text(start, stop)  # the parser takes any words after a URL as its own

    def _template(self, node: Any, start: int, stop: int) -> None:
        builder = self.builder
        name = str(node.name).strip().lower()
        if name in _GLYPHS:
            builder.add_character(start, stop, GLYPH)
        if not node.has(1):
            return
        argument = node.get(1)
        earlier = node.params[: node.params.index(argument) + 1]
        argument_stop = start + len("{{") + len(str(node.name))
        argument_stop += sum(len("|") + len(str(parameter)) for parameter in earlier)
        words = self._find(argument.value, start, argument_stop)
        if name in _NOTES:
            builder.open_note(start)
            self.read(argument.value, words[0])
            builder.close_note(stop)
        elif name in _WORDS:
            builder.add_sealed((start, stop), words)

    def _tag(self, node: Any, start: int, stop: int) -> None:
        """An HTML tag, or the markup that stands for one, such as ''' or a table's |."""
        builder = self.builder
        name = str(node.tag).strip().lower()
        role = "skipped" if name in _SKIPPED_TAGS else ROLES.get(name, "inline")
        if name == "br":
            builder.end_line()
        if role in ("block", "heading"):
            builder.end_block()
        if role == "skipped" or not node.contents:
            return

        opening = builder.opening(start)
        if role == "note":
            builder.open_note(start)
        self.read(node.contents, self._find(node.contents, start, stop)[0])
        if role == "note":
            builder.close_note(stop)
        elif role == "inline":
            builder.enclose(opening, stop)
        else:
            builder.end_block()


def find_lines(text: str) -> list[Line]:
    import mwparserfromhell  # only now, so that other formats start sooner

    reader = _WikiReader(text)
    reader.read(mwparserfromhell.parse(text), 0)
    return reader.builder.finish()
