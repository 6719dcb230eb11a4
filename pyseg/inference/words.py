"""An editor's own list: words that no mark may split, and titles to mark."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np
import regex

from ..arrays import Array, last_rows
from ..decode.alignment import ngram_hashes
from ..errors import require
from ..files import read_text
from ..models.shared.decoder import Labels
from ..text.characters import HAN_PATTERN, to_codes
from ..text.gaps import Gaps
from ..text.pairs import SEPARATORS, TITLES
from ..text.vocabulary import fold
from .reading import Reading

LEAST_DOUBT = 0.02  # the model is never taken to be surer than this of a break inside a word

_ENTRY = regex.compile(rf"{HAN_PATTERN}+|《{HAN_PATTERN}+(?:[{SEPARATORS}]{HAN_PATTERN}+)*》")


class _Word(NamedTuple):
    is_title: bool
    separators: list[int]  # the characters that · follows


class Words:
    """From a file with one entry to a line, or from the entries: 司馬遷, or 《漢書·藝文志》."""

    def __init__(self, entries: str | PathLike[str] | Iterable[str]) -> None:
        name = "words"
        if isinstance(entries, str | PathLike):
            name = str(entries)
            entries = read_text(Path(entries), "auto").removeprefix("\ufeff").splitlines()
        self.entries = [entry.strip() for entry in entries]

        self.by_length: dict[int, dict[int, _Word]] = defaultdict(dict)  # and then by hash
        for number, entry in enumerate(self.entries, 1):
            if not entry or entry.startswith("#"):
                continue
            require(
                _ENTRY.fullmatch(entry),
                f"{name}, line {number}: {entry!r} is neither a word nor a 《title》; "
                "give one to a line, in Han characters",
            )
            parts = regex.split(f"[{SEPARATORS}]", entry.strip("《》"))
            codes = fold(to_codes("".join(parts)))
            word = _Word(entry.startswith("《"), np.cumsum([*map(len, parts)])[:-1].tolist())
            known = self.by_length[len(codes)]
            key = int(ngram_hashes(codes, len(codes))[0])
            if word.is_title or key not in known:
                known[key] = word

    def checksum(self) -> int:
        return zlib.crc32("\n".join(self.entries).encode())

    def _occurrences(self, gaps: Gaps) -> Iterator[tuple[int, int, _Word]]:
        """The first and last character of each, the longest first. None spans an existing mark."""
        codes = fold(gaps.codes)
        is_boundary = ~gaps.free & ~gaps.followed_by(SEPARATORS)
        is_boundary[last_rows(gaps.lengths)] = True
        boundaries_before = np.append(0, is_boundary.cumsum())
        for length, words in sorted(self.by_length.items(), reverse=True):
            hashes = ngram_hashes(codes, length)
            for first in np.flatnonzero(np.isin(hashes, np.fromiter(words, np.uint64))).tolist():
                last = first + length - 1
                if boundaries_before[first] == boundaries_before[last]:
                    yield first, last, words[int(hashes[first])]

    def impose(self, labels: Labels, reading: Reading, threshold: float) -> None:
        """Rule out the breaks inside each word, and make the labels certain of each title."""
        count = len(reading.gaps.codes)
        inside = np.zeros(count, bool)  # the gaps
        in_title = np.zeros(count, bool)  # the characters
        separators = np.zeros(count, bool)
        titles = []
        for first, last, word in self._occurrences(reading.gaps):
            inside[first:last] = True
            if word.is_title and not in_title[first : last + 1].any():
                in_title[first : last + 1] = True
                separators[[first + size - 1 for size in word.separators]] = True
                titles.append((first, last))

        _move_breaks(labels, inside, threshold)
        reading.sealed |= inside & ~separators
        labels.settle("title", in_title, TITLES.tags_of(titles, count))
        labels.settle("separator", in_title, separators)


def _move_breaks(labels: Labels, inside: Array, threshold: float) -> None:
    """The model may have had the right break in the wrong place: 司馬，遷作史記.

    A break inside a word and one at its edge are then rivals, so once the first is ruled out,

        P(edge | none inside) = P(edge) / (1 - P(inside))
    """
    breaks = labels.breaks
    changes = np.diff(inside, prepend=False, append=False)
    for first, stop in np.flatnonzero(changes).reshape(-1, 2).tolist():
        edges = [edge for edge in (first - 1, stop) if edge >= 0]
        p_none_inside = max(1 - breaks[first:stop].max(), breaks[edges].sum(), LEAST_DOUBT)
        breaks[edges] = np.maximum(breaks[edges], breaks[edges] / p_none_inside)
        if labels.chosen[first:stop].any():
            labels.chosen[edges] |= breaks[edges] > threshold
    breaks[inside] = 0
    labels.chosen[inside] = False
