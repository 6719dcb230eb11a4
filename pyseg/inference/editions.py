"""Carrying marks, quotations and titles over from other editions of a text."""

import zlib
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..arrays import Array, first_rows, last_rows
from ..decode.alignment import Aligner
from ..documents.by_marks import read_punctuated
from ..documents.sources import DOCUMENT_SUFFIXES, Source
from ..errors import PysegError, about, require
from ..files import list_files
from ..models.shared.decoder import Labels
from ..text.gaps import Gaps
from ..text.pairs import PAIRS, QUOTES, SEPARATORS, TITLES, Pairs
from ..text.vocabulary import fold

LONGEST_CLAUSE = 30  # a paragraph with more characters than this to a mark is not punctuated
MOSTLY = 0.8  # a paragraph with this share aligned takes its quotations from the edition alone
STRETCH = 1.5  # a pair is not carried if that would make it so many times as long


class Carried(NamedTuple):
    """What the editions say about N characters."""

    places: Array  # where each is in the editions, or -1
    known: Array  # whether they settle the gap after it
    marks: Array  # the label that they have there


class Editions:
    """Punctuated files or folders, read and indexed once, for `punctuate(text, from_=...)`."""

    def __init__(self, paths: str | PathLike[str] | Iterable[str | PathLike[str]]) -> None:
        paths = [paths] if isinstance(paths, str | PathLike) else list(paths)
        files = [file for path in paths for file in list_files(Path(path), DOCUMENT_SUFFIXES)[0]]
        self.names = np.array(["", *map(str, files)], object)
        books = [_columns(_read(file), number) for number, file in enumerate(files, 1)]
        require(
            any(book["mark"].any() for book in books),
            f"there is no punctuated text in {', '.join(map(str, paths))}; check --from",
        )
        # For each character of them all: its code, mark, separator, pairs' tags and book.
        self.columns = {name: np.concatenate([book[name] for book in books]) for name in books[0]}
        self.aligner = Aligner(self.columns["code"])

    def checksum(self) -> int:
        total = zlib.crc32("".join(self.names).encode(errors="replace"))
        for column in self.columns.values():
            total = zlib.crc32(column.data, total)
        return total

    def carry(self, gaps: Gaps) -> Carried:
        places = self.aligner.align(fold(gaps.codes), gaps.lengths)
        return carry_marks(gaps, places, self.columns["mark"])

    def sources(self, carried: Carried) -> Array:
        """[N]: the name of the edition that settles each gap, or ""."""
        return self.names[self.columns["book"][carried.places] * carried.known]

    def impose(self, labels: Labels, gaps: Gaps, carried: Carried) -> None:
        """Make the labels certain of whatever the editions settle."""
        places, known, marks = carried
        is_break = marks > 0
        labels.chosen[known] = is_break[known]
        labels.breaks[known] = is_break[known]
        labels.marks[known & is_break] = marks[known & is_break]
        if "title" not in labels.probabilities:
            return

        for pairs in PAIRS:
            source_tags = self.columns[pairs.name]
            is_told = (places >= 0) & (source_tags[places] >= 0)
            if pairs is QUOTES:  # which nest, so half a paragraph's would not fit the other half
                shares = (
                    np.add.reduceat(is_told, first_rows(gaps.lengths), dtype=int) / gaps.lengths
                )
                is_told = (shares >= MOSTLY).repeat(gaps.lengths)
            tags = pairs.tags_of(carry_spans(gaps, places, source_tags, pairs), len(places))
            labels.settle(pairs.name, is_told | (tags > 0) & (pairs is TITLES), tags)
        labels.settle("separator", known, self.columns["separator"][places])


def carry_marks(gaps: Gaps, places: Array, source_marks: Array) -> Carried:
    """A gap is settled if the source has the same two characters around it, or ours has one."""
    is_aligned = places >= 0
    has_same_next = np.roll(places, -1) == places + 1
    has_same_next[last_rows(gaps.lengths)] = True
    known = is_aligned & has_same_next
    return Carried(places, known, np.where(known, source_marks[places], 0))


def carry_spans(
    gaps: Gaps, places: Array, source_tags: Array, pairs: Pairs
) -> list[tuple[int, int]]:
    """The first and last character of each pair of the source that lies whole in a paragraph."""
    aligned = np.flatnonzero(places >= 0)
    before, at, after = pairs.depths[np.maximum(source_tags[places[aligned]], 0)].T
    paragraphs = np.arange(len(gaps.lengths)).repeat(gaps.lengths)

    spans = []
    opened_at: dict[int, int] = {}  # by depth
    for i in np.flatnonzero((at > before) | (at > after)).tolist():
        n = int(aligned[i])
        opened_at |= dict.fromkeys(range(before[i], at[i]), n)
        for depth in range(after[i], at[i]):
            first = opened_at.pop(depth, None)
            if first is None or paragraphs[first] != paragraphs[n]:
                continue
            inside = source_tags[places[first] : places[n]]
            stays_open = (pairs.depths[np.maximum(inside, 0), 2] > depth).all()
            if stays_open and n - first <= STRETCH * (places[n] - places[first]):
                spans.append((first, n))
    return spans


def _read(file: Path) -> Gaps:
    try:
        source = Source(file)
        documents = read_punctuated(source.text(), source.format)
    except PysegError as error:
        raise about(file, error) from None
    return Gaps("".join([document.clean for document in documents]))


def _columns(gaps: Gaps, book: int) -> dict[str, Array]:
    """Without the paragraphs that have not been punctuated. A tag is -1 where it is unknown."""
    columns = {"code": fold(gaps.codes), "book": np.full(len(gaps.codes), book, np.int32)}
    for pairs in PAIRS:
        tags = gaps.tags(pairs).astype(np.int8)
        columns[pairs.name] = tags if (tags > 0).any() else np.full_like(tags, -1)
    columns["separator"] = TITLES.spans_gap(columns["title"]) & gaps.followed_by(SEPARATORS)
    columns["mark"] = gaps.labels
    if not gaps.labels.any():
        return {name: column[:0] for name, column in columns.items()}

    marks = np.add.reduceat(gaps.labels > 0, first_rows(gaps.lengths), dtype=int)
    kept = (gaps.lengths <= LONGEST_CLAUSE * np.maximum(marks, 1)).repeat(gaps.lengths)
    return {name: column[kept] for name, column in columns.items()}
