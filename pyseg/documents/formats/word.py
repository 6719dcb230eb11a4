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
from dataclasses import dataclass

import regex

from ...errors import PysegError, require
from ...text.hints import EDGE, HEADING_END, one_hint
from ..lines import Line, LineBuilder, Opening
from ..runs import GLYPH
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
_OFF = ("0", "false", "off")
# Word's older ruby is a field: EQ \o\ad(\s\up 9(xí),習)
_PHONETIC_GUIDE = regex.compile(r"\s*EQ .*\),(?P<words>\p{Han}+)\)\s*")
# Signs that stand beside a link, a field, a symbol or ruby, and so are in no run yet.
_LOOSE_SIGNS = regex.compile(
    r"(?<=</w:(?:r|hyperlink|fldSimple)>)[^<>\s]+|(?<=>)[^<>\s]+(?=<w:(?:r|hyperlink|fldSimple)\b)"
)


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
    text = _LOOSE_SIGNS.sub(r"<w:r><w:t>\g<0></w:t></w:r>", text)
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


@dataclass
class _Run:
    """A <w:r> that is open."""

    opening: Opening
    is_text: bool = True  # a superscript is a note's number, and hidden text is not there
    is_styled: bool = False
    is_note: bool = False  # set in two small lines (雙行合一)
    has_symbol: bool = False
    encloses: bool = False  # whether signs at its edges must go outside it
    ends_field: bool = False


class _WordReader(XmlWalker):
    """Each of Word's paragraphs is a line, as it would be in plain text."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.builder = LineBuilder(text)
        self.elements: list[tuple[str, Opening]] = []  # those that are open
        self.runs: list[_Run] = []  # one can hold others, as ruby does
        self.fields: list[Opening] = []
        self.instruction = ""  # of the latest field
        self.skipping = 0
        self.in_heading = False
        self.is_placeholder = False  # whether the next content control holds only its prompt

    def open(self, name: str, tag: str, start: int) -> None:
        builder = self.builder
        opening = builder.opening(start)
        self.elements.append((name, opening))
        if self.skipping or name in _SKIPPED or (name == "sdtContent" and self.is_placeholder):
            self.skipping += 1
        elif name == "r":
            self.runs.append(_Run(opening))
        elif name in ("sdt", "showingPlcHdr"):
            self.is_placeholder = name == "showingPlcHdr"
        elif name == "pStyle":
            self.in_heading = bool(_HEADING_STYLE.fullmatch(attributes(tag).get("val", "")))
        elif name in _BLOCKS:
            builder.end_block()
        elif self.runs and name not in ("t", "rPr"):
            self._open_in_run(self.runs[-1], name, tag, start)

    def _open_in_run(self, run: _Run, name: str, tag: str, start: int) -> None:
        if name == "vertAlign":
            run.is_text &= "superscript" not in tag
        elif name == "vanish":
            run.is_text &= attributes(tag).get("val") in _OFF
        elif name == "eastAsianLayout":
            run.is_note = attributes(tag).get("combine", "0") not in _OFF
        elif name == "rStyle":
            run.is_styled = True
        elif name == "sym":
            run.has_symbol = True
        elif name == "ruby":
            run.encloses = True
        elif name == "fldChar" and '"begin"' in tag:
            self.fields.append(run.opening)
            self.instruction = ""
        elif name == "fldChar" and '"end"' in tag:
            run.ends_field = True
        elif name == "tab":
            self.builder.add_character(start, start, "\t")
        elif name in ("br", "cr") and "page" not in tag:
            self.builder.end_line()

    def close(self, stop: int) -> None:
        builder = self.builder
        name, opening = self.elements.pop()
        if self.skipping:
            self.skipping -= 1
        elif name == "r":
            self._close_run(self.runs.pop(), stop)
        elif name in ("hyperlink", "fldSimple"):
            builder.drop_if_number(opening)
            builder.enclose(opening, stop)
        elif name == "p":
            self._set_in_note(False, stop)
            if self.in_heading:
                builder.hint(_HEADING_HINT)
                builder.end_block()
            builder.end_line_or_blank()
            self.in_heading = False
        elif name in _BLOCKS:
            builder.end_block()

    def _close_run(self, run: _Run, stop: int) -> None:
        builder = self.builder
        if run.is_styled:
            builder.drop_if_number(run.opening)
        if run.has_symbol and not builder.has_text(run.opening):
            builder.add_character(run.opening.start, stop, GLYPH)
        if run.encloses:
            builder.enclose(run.opening, stop)
        if run.ends_field and self.fields:
            field = self.fields.pop()
            if guided := _PHONETIC_GUIDE.fullmatch(self.instruction):
                builder.add_whole(field.start, stop, guided["words"])
            builder.drop_if_number(field)
            builder.enclose(field, stop)

    def _set_in_note(self, in_note: bool, offset: int) -> None:
        if in_note and not self.builder.open_notes:
            self.builder.open_note(offset)
        elif self.builder.open_notes and not in_note:
            self.builder.close_note(offset)

    def _starts_text(self, start: int) -> bool:
        """Whether what comes here is read."""
        if self.skipping or not self.runs or self.elements[-1][0] != "t":
            return False
        if self.runs[-1].is_text:
            self._set_in_note(self.runs[-1].is_note, start)
        return self.runs[-1].is_text

    def characters(self, start: int, stop: int) -> None:
        if self._starts_text(start):
            self.builder.add_text(start, stop)
        elif self.elements[-1][0] == "instrText":
            self.instruction += self.text[start:stop]

    def reference(self, start: int, stop: int) -> None:
        if self._starts_text(start):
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
