"""The development and test books. Every preset makes the same ones from the same clones."""

import zlib
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from pyseg import PysegError
from pyseg.arrays import Array, spans
from pyseg.decode.alignment import Aligner
from pyseg.text.characters import MARKS, to_codes
from pyseg.text.gaps import Gaps
from pyseg.text.vocabulary import fold

from . import readers
from .labels import is_modern_form
from .lines import first_characters, han, paragraphs, simplified
from .sources import CCLUE, CLASSICAL_MODERN, DAOIST_CANON, WOODBLOCK

# No edition of these is trained on. The last six are the model card's other development books.
LEFT_OUT = (
    *("陈书", "南齐书", "阅微草堂笔记", "容斋"),
    *("论语注疏", "南平县志", "刘壮肃公奏议", "陶学士集", "儒门事亲", "祖堂集"),
)
DAOIST_CHARACTERS = 135_000  # in each of dev/ and test/
DAOIST_PER_BOOK = 3_000
MOST_GROWTH = 0.05  # by which a paragraph's length may differ between two editions
LEAST_VARIANT_COUNT = 2


@dataclass
class HeldOut:
    files: dict[str, list[str]] = field(default_factory=dict)  # the paragraphs, by path
    titles: set[str] = field(default_factory=set)  # of the Daoist books among them
    # Training avoids these too: the modern edition of the woodblock text.
    other_paragraphs: list[str] = field(default_factory=list)
    variants: Counter[str] = field(default_factory=Counter)

    def has_book(self, title: str) -> bool:
        return title in self.titles or title.startswith(LEFT_OUT)

    def paragraphs(self) -> list[str]:
        return [line for lines in self.files.values() for line in lines] + self.other_paragraphs


def _add_daoist_canon(held_out: HeldOut, clone: Path) -> None:
    """The openings of many books, in an order that looks random and never changes."""
    books = sorted(readers.daoist_canon(clone), key=lambda book: zlib.crc32(book.title.encode()))
    for split, own_books in (("dev", books[::2]), ("test", books[1::2])):
        lines = held_out.files[f"{split}/daozang.txt"] = []
        size = 0
        for book in own_books:
            if size >= DAOIST_CHARACTERS:
                break
            if book.title in held_out.titles:  # another version of a book that is there already
                continue
            found = [line for line in paragraphs(book.lines()) if not line.startswith("經名")]
            opening = first_characters(found, DAOIST_PER_BOOK)  # without the editor's note, 經名…
            lines += opening
            size += len(han("".join(opening)))
            held_out.titles.add(book.title)


def _carried(old: str, places: Array, labels: Array) -> str | None:
    """A modern paragraph's marks on the old characters, or None if some mark has no sure place."""
    marked = np.flatnonzero(labels)
    anchors = places[np.union1d(0, marked)]
    if anchors.min() < 0 or (np.diff(anchors) <= 0).any():
        return None
    first, last = anchors[0], anchors[-1]
    if abs(last + 1 - first - len(places)) > MOST_GROWTH * len(places):
        return None
    marks = {places[n]: MARKS[labels[n]] for n in marked}
    return "".join(old[place] + marks.get(place, "") for place in range(first, last + 1))


def carry_marks(old: str, modern: list[str]) -> list[str]:
    """The modern paragraphs that align with the `old` characters, written in those."""
    gaps = Gaps("\n".join(modern))
    places = Aligner(fold(to_codes(old))).align(fold(gaps.codes), gaps.lengths)
    carried = [_carried(old, places[rows], gaps.labels[rows]) for rows in spans(gaps.lengths)]
    return [paragraph for paragraph in carried if paragraph]


def count_variants(old: str) -> Counter[str]:
    """The forms that belong to neither modern script, and that pyseg reads as another."""
    variants: Counter[str] = Counter()
    for form, count in Counter(old).items():
        if count >= LEAST_VARIANT_COUNT and not is_modern_form(form) and simplified(form) != form:
            variants[form] = count
    return variants


def read_held_out(clones: Path) -> HeldOut:
    """Four books of CLASSICAL_MODERN, and what the other clones that are there can give."""
    collection = clones / CLASSICAL_MODERN.repository
    books = {book.title: book for book in readers.classical_modern(collection)}
    for title in ("陈书", "南齐书", "阅微草堂笔记", "容斋随笔"):
        if title not in books:
            raise PysegError(f"{collection} lacks 古文原文/{title}; check that the clone is whole")

    held_out = HeldOut(other_paragraphs=paragraphs(books["容斋随笔"].lines()))
    files = held_out.files
    files["dev/history.txt"] = paragraphs(books["陈书"].lines())
    files["test/history.txt"] = paragraphs(books["南齐书"].lines())

    # Wang et al. (2016) tune on the first chapter, 卷一, and test on the other 23.
    yuewei = books["阅微草堂笔记"]
    first_chapter = [file for file in yuewei.files if file.parent.parent.name == "卷一"]
    others = [file for file in yuewei.files if file not in first_chapter]
    files["dev/yuewei.txt"] = paragraphs(yuewei._replace(files=first_chapter).lines())
    files["test/yuewei.txt"] = paragraphs(yuewei._replace(files=others).lines())

    if (clone := clones / DAOIST_CANON.repository).is_dir():
        _add_daoist_canon(held_out, clone)
    if (clone := clones / CCLUE.repository).is_dir():
        for split in ("dev", "test"):
            columns = clone / "data" / "punctuation" / f"{split}.txt"
            files[f"{split}/cclue/all.txt"] = readers.cclue_paragraphs(columns)
    if (clone := clones / WOODBLOCK.repository).is_dir():
        old = readers.kanripo_characters(clone)
        files["dev/woodblock.txt"] = carry_marks(old, held_out.other_paragraphs) if old else []
        held_out.variants = count_variants(old)

    for path, lines in files.items():
        if not lines:
            raise PysegError(f"{clones} has no text for {path}; check that the clones are whole")
    return held_out
