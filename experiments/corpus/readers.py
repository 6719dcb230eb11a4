"""From a clone of each collection to its books. A book's files are read only when it is wanted."""

import html
import json
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import regex

from pyseg import PysegError
from pyseg.files import read_text

from .labels import genre_by_title
from .lines import han, simplified


def text_lines(path: Path) -> list[str]:
    return read_text(path).splitlines()


class Book(NamedTuple):
    title: str  # in simplified script
    genre: str
    files: list[Path]
    read: Callable[[Path], list[str]] = text_lines

    def lines(self) -> Iterator[str]:
        for file in self.files:
            try:
                yield from self.read(file)
            except (json.JSONDecodeError, ElementTree.ParseError, KeyError) as error:
                raise PysegError(f"{file} is not in its collection's format: {error}") from None


def _title(name: str) -> str:
    """傳習錄-明-王守仁 -> 传习录"""
    return simplified(han(name.partition("-")[0])) or name


def _in_order(paths: Iterator[Path]) -> list[Path]:
    """Sorted, with 2 before 10."""
    return sorted(paths, key=lambda path: regex.sub(r"\d+", _padded, path.as_posix()))


def _padded(number: regex.Match[str]) -> str:
    return number[0].zfill(9)


def _lines_in_any_encoding(path: Path) -> list[str]:
    """A few books of these collections are in GBK or UTF-16."""
    return read_text(path, "auto").splitlines()


def shelved(genres: Mapping[str, str]) -> Callable[[Path], Iterator[Book]]:
    """For SHELF/TITLE.txt, given the genre of each shelf. "*" stands for every other file."""

    def books(clone: Path) -> Iterator[Book]:
        for file in _in_order(clone.rglob("*.txt")):
            shelf = file.relative_to(clone).parts[0]
            genre = genres.get(shelf, genres.get("*"))
            if genre:
                yield Book(_title(file.stem), genre, [file], _lines_in_any_encoding)

    return books


def classical_modern(clone: Path) -> Iterator[Book]:
    """古文原文/TITLE/.../text.txt. The folder beside it has translations into modern Chinese."""
    for folder in _in_order(clone.glob("古文原文/*")):
        title = _title(folder.name)
        yield Book(title, genre_by_title(title), _in_order(folder.rglob("text.txt")))


# Each shelf's genre, and the pattern of its books' folders.
_CLASSICS_SHELVES = {
    "confucius": ("classics", "*"),
    "history": ("history", "*"),
    "masters": ("masters", "*"),
    "literature": ("literature", "*"),
    "biji": ("notes", "*"),
    "mythology": ("notes", "*/*"),
    "medicine": ("medicine", "*"),
    "shushu": ("divination", "*/*"),
    "xiaoshuo": ("fiction", "*"),
}
_FRONT_MATTER = regex.compile(r"\A---\n.*?\n---\n", regex.DOTALL)
_FRONT_TITLE = regex.compile(r"(?m)^title: *(.*)")


def _markdown_lines(path: Path) -> list[str]:
    text = _FRONT_MATTER.sub("", "\n".join(text_lines(path)) + "\n")
    lines = text.replace("*", "").splitlines()
    return [line for line in lines if not line.startswith(("#", ">", "|"))]


def _chapters(folder: Path) -> list[Path]:
    """An _index.md is a modern introduction, and no part of the book."""
    return [file for file in _in_order(folder.rglob("*.md")) if file.name != "_index.md"]


def _markdown_book(folder: Path, genre: str, chapters: list[Path]) -> Book:
    index = folder / "_index.md"
    found = _FRONT_TITLE.search(read_text(index)) if index.is_file() else None
    return Book(_title(found[1] if found else folder.name), genre, chapters, _markdown_lines)


def chinese_classics(clone: Path) -> Iterator[Book]:
    """base-data/SHELF/BOOK/.../CHAPTER.md, with the title in the book's _index.md."""
    root = clone / "base-data"
    for shelf, (genre, pattern) in _CLASSICS_SHELVES.items():
        for folder in _in_order((root / shelf).glob(pattern)):
            if folder.is_dir():
                yield _markdown_book(folder, genre, _chapters(folder))

    # Buddhist books lie at any depth. A long one has its chapters in folders such as 001-030.
    chapters: dict[Path, list[Path]] = {}
    for file in _chapters(root / "buddha"):
        folder = file.parent.parent if file.parent.name[0].isdigit() else file.parent
        chapters.setdefault(folder, []).append(file)
    for folder, files in chapters.items():
        yield _markdown_book(folder, "buddhist", files)


_TEI = "{http://www.tei-c.org/ns/1.0}"
_TEI_TITLE = regex.compile("<title>([^<]*)")
MEDICAL_STEP = 12  # of some 1,350 books, which would outweigh every other genre


def _tei_text(element: ElementTree.Element) -> str:
    """Marks are attributes here: <seg>歲甲戌<c n="，"/></seg>."""
    if element.tag == f"{_TEI}note":
        return ""
    pieces = [element.get("n", "") if element.tag == f"{_TEI}c" else "", element.text or ""]
    for child in element:
        pieces += [_tei_text(child), child.tail or ""]
    return "".join(pieces)


def _tei_lines(path: Path) -> list[str]:
    root = ElementTree.fromstring(path.read_bytes())
    return [_tei_text(paragraph) for paragraph in root.iterfind(f".//{_TEI}body//{_TEI}p")]


def tls_medicine(clone: Path) -> Iterator[Book]:
    """A TEI file for each book."""
    for file in _in_order(clone.glob("data/KR/KR3/KR3e/*/*.xml"))[::MEDICAL_STEP]:
        found = _TEI_TITLE.search(read_text(file))
        yield Book(_title(found[1] if found else file.stem), "medicine", [file], _tei_lines)


# A title, its files, and the step between those that are taken.
_ANTHOLOGIES = (
    ("唐诗选", "全唐诗/poet.tang.*.json", 4),
    ("宋诗选", "全唐诗/poet.song.*.json", 10),
    ("宋词", "宋词/ci.song.*.json", 1),
)


def _poem_lines(path: Path) -> list[str]:
    return ["".join(poem["paragraphs"]) for poem in json.loads(read_text(path))]


def poetry(clone: Path) -> Iterator[Book]:
    """JSON files of a thousand poems each. A poem becomes one paragraph."""
    for title, pattern, step in _ANTHOLOGIES:
        if files := _in_order(clone.glob(pattern)):
            yield Book(title, "poetry", files[::step], _poem_lines)


# The books of this collection that are in the classical language. Most others are vernacular.
_NOTEBOOKS = """
    南村辍耕录 唐摭言 唐语林 唐阙史 因话录 坐花志果 夜谭随录 大唐新语 开元天宝遗事 归田录 淞隐漫录
    渑水燕谈录 独异志
"""


def _html_lines(path: Path) -> list[str]:
    return html.unescape(regex.sub("<[^>]*>", "\n", read_text(path))).splitlines()


def notebooks(clone: Path) -> Iterator[Book]:
    """resources/SHELF/TITLE/CHAPTER.html"""
    for title in _NOTEBOOKS.split():
        if files := _in_order(clone.glob(f"resources/*/{title}/*.html")):
            yield Book(title, "notes", files, _html_lines)


def daoist_canon(clone: Path) -> Iterator[Book]:
    """DIVISION-TITLE-DYNASTY-AUTHOR.txt"""
    for file in _in_order(clone.glob("*道藏*-*.txt")):
        yield Book(_title(file.stem.partition("-")[2]), "daoist", [file])


_CCLUE_MARKS = {"O": ""} | {
    f"B-{tag}": mark for tag, mark in zip(",.?!\\:;", "，。？！、：；", strict=True)
}


def _cclue_paragraph(rows: list[list[str]]) -> str:
    """A row is a character, and its tags for a break, a mark, a quotation and a title."""
    pieces = []
    for row, following in zip(rows, [*rows[1:], None], strict=True):
        character, _, mark, quotation, title = row
        next_quotation, next_title = following[3:] if following else ("O", "O")
        pieces += ["“" * (quotation == "B"), "《" * (title == "B"), character]
        if title != "O" and next_title != "I":
            pieces.append("》")
        pieces.append(_CCLUE_MARKS[mark])
        if quotation != "O" and next_quotation != "I":
            pieces.append("”")
    return "".join(pieces)


def cclue_paragraphs(path: Path) -> list[str]:
    """The benchmark's columns, turned back into text. A blank line ends a paragraph."""
    paragraphs = []
    rows: list[list[str]] = []
    for number, line in enumerate([*read_text(path).split("\n"), ""], 1):
        line = line.removesuffix("\r")
        if line and not line.startswith("-DOCSTART-"):
            row = line.rsplit(" ", 4)
            if len(row) != 5 or row[2] not in _CCLUE_MARKS:
                raise PysegError(f"{path}, line {number}: expected a character and four tags")
            rows.append(row)
        elif rows:
            paragraphs.append(_cclue_paragraph(rows))
            rows = []
    return paragraphs


# Comments, page numbers, small notes in round brackets, and codes for missing characters.
_KANRIPO_MARKUP = regex.compile(r"(?m)^#.*|<[^>]*>|\([^)]*\)|&[^;\n]*;")


def kanripo_characters(clone: Path) -> str:
    """The main text of an unpunctuated book of the Kanseki Repository."""
    files = _in_order(clone.glob("KR*.txt"))
    return "".join(han(_KANRIPO_MARKUP.sub("", read_text(file))) for file in files)
