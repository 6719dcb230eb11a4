"""Word's .docx, which is a zip file of XML parts.

Its text, for pyseg, is the parts that hold the body, the footnotes and the endnotes, with PART_END
after each. A sign is inserted into the <w:t> of the character beside it, and so has its style.
"""

import io
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import regex

from ...errors import PysegError, require
from ...text.hints import EDGE, HEADING_END, one_hint
from ..lines import Line, LineBuilder
from .xml_tokens import XmlWalker, add_reference, attributes

PART_END = "\0"  # which XML cannot hold
LARGEST_TEXT = 100_000_000  # bytes that those parts may unpack to
LARGEST_FILE = 1_000_000_000  # and all the parts, with the pictures

_TEXT_PART = regex.compile(r"word/(document\d*|footnotes|endnotes)\.xml")
# Tracked deletions, ruby, earlier formatting, and what floats beside the text.
_SKIPPED = {"del", "moveFrom", "rt", "rPrChange", "pPrChange", "drawing", "pict", "object", "oMath"}
_BLOCKS = {"body", "tc", "footnote", "endnote"}
_HEADING_STYLE = regex.compile(r"(?i)heading.*|(sub)?title|[1-9]")  # Chinese Word numbers them
_HEADING_HINT = one_hint(EDGE, HEADING_END)


@contextmanager
def _opened(data: bytes) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeError) as error:
        raise PysegError(
            f"this is not a whole .docx file, or it has a password ({error}); save it again in Word"
        ) from None


def unpack(data: bytes) -> str:
    with _opened(data) as archive:
        members = archive.infolist()
        parts = [member for member in members if _TEXT_PART.fullmatch(member.filename)]
        require(parts, "this zip file is not a Word document; save it again in Word")
        # zipfile stops reading a member at its declared size, so these sizes can be trusted.
        require(
            sum(part.file_size for part in parts) <= LARGEST_TEXT
            and sum(member.file_size for member in members) <= LARGEST_FILE,
            f"the .docx unpacks to more than {LARGEST_TEXT // 10**6} MB of text, or "
            f"{LARGEST_FILE // 10**6} MB in all; split it",
        )
        texts = []
        for part in parts:
            with archive.open(part) as file:
                texts.append(file.read(part.file_size).decode("utf-8") + PART_END)
        return "".join(texts)


def repack(original: bytes, text: str) -> bytes:
    """The original file, with `text` in place of what `unpack` gave."""
    texts = iter(text.split(PART_END))
    result = io.BytesIO()
    with _opened(original) as old, zipfile.ZipFile(result, "w") as new:
        for member in old.infolist():
            copy = zipfile.ZipInfo(member.filename, member.date_time)
            copy.compress_type = member.compress_type
            if _TEXT_PART.fullmatch(member.filename):
                new.writestr(copy, next(texts).encode("utf-8"))
            else:
                with old.open(member) as source, new.open(copy, "w") as target:
                    shutil.copyfileobj(source, target)
    return result.getvalue()


class _WordReader(XmlWalker):
    """Each of Word's paragraphs is a line, as it would be in plain text."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.builder = LineBuilder(text)
        self.names: list[str] = []  # of the open elements
        self.skipping = 0
        self.run_is_text = True  # a superscript is a note's number, and hidden text is not there
        self.in_heading = False

    def open(self, name: str, tag: str, start: int) -> None:
        in_run = self.names[-1:] == ["r"]
        self.names.append(name)
        if self.skipping or name in _SKIPPED:
            self.skipping += 1
        elif name == "r":
            self.run_is_text = True
        elif name == "vertAlign" and attributes(tag).get("val") == "superscript":
            self.run_is_text = False
        elif name == "vanish":
            self.run_is_text &= attributes(tag).get("val") in ("0", "false")
        elif name == "pStyle":
            self.in_heading = bool(_HEADING_STYLE.fullmatch(attributes(tag).get("val", "")))
        elif name == "tab" and in_run:
            self.builder.add_character(start, start, "\t")
        elif name in ("br", "cr") and "page" not in tag:
            self.builder.end_line()
        elif name in _BLOCKS:
            self.builder.end_block()

    def close(self, stop: int) -> None:
        name = self.names.pop()
        if self.skipping:
            self.skipping -= 1
        elif name == "p" and self.in_heading:
            self.builder.hint(_HEADING_HINT)
            self.builder.end_block()
            self.in_heading = False
        elif name == "p":
            self.builder.end_line_or_blank()
        elif name in _BLOCKS:
            self.builder.end_block()

    @property
    def _is_reading(self) -> bool:
        return self.names[-1] == "t" and self.run_is_text and not self.skipping

    def characters(self, start: int, stop: int) -> None:
        if self._is_reading:
            self.builder.add_text(start, stop)

    def reference(self, start: int, stop: int) -> None:
        if self._is_reading:
            add_reference(self.builder, start, stop)


def find_lines(text: str) -> list[Line]:
    require(text.endswith(PART_END), "a Word file cannot be read from text; give its path")
    reader = _WordReader(text)
    start = 0
    for part in text.split(PART_END)[:-1]:
        reader.walk(start, start + len(part))
        reader.builder.end_block()
        start += len(part) + len(PART_END)
    return reader.builder.finish()
