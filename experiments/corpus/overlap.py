"""Keeping repeated text, and the development and test books, out of training.

Paragraphs are compared by their n-grams: runs of n Han characters, in simplified script. So another
edition of a paragraph is recognised whatever its marks and script.
"""

from collections.abc import Iterable

import numpy as np

from pyseg.arrays import Array
from pyseg.decode.alignment import ngram_hashes
from pyseg.text.characters import to_codes
from pyseg.text.vocabulary import fold

from .lines import han

SHORT = 8  # characters in an n-gram
LONG = 16
MOST_REPEATED = 0.5  # a paragraph goes if this share of its short n-grams came earlier
MOST_HELD_OUT = 0.25  # or if this share is in the development and test books


def _codes(paragraph: str) -> Array:
    return fold(to_codes(han(paragraph)))


class NgramSet:
    """The n-grams of some paragraphs, as sorted hashes."""

    def __init__(self, paragraphs: list[Array], size: int) -> None:
        hashes = [ngram_hashes(codes, size) for codes in paragraphs]
        largest = np.array([2**64 - 1], np.uint64)  # so that every search lands on an element
        self.hashes = np.sort(np.concatenate([*hashes, largest]))

    def has(self, hashes: Array) -> Array:
        return self.hashes[np.searchsorted(self.hashes, hashes)] == hashes


class SeenNgrams:
    """A set that has room for a whole corpus: one bit for each of 2^`bits` hash buckets.

    It never forgets an n-gram. It takes a new one for old when their buckets collide, which happens
    as often as the table is full: 2% of the time for 180 million n-grams in 2³³ buckets.
    """

    def __init__(self, bits: int) -> None:
        self.shift = np.uint64(64 - bits)
        self.table = np.zeros(2**bits // 8, np.uint8)

    def _places(self, hashes: Array) -> tuple[Array, Array]:
        """Each bucket's byte, and the mask of its bit there."""
        buckets = (hashes >> self.shift).astype(np.int64)
        return buckets // 8, (1 << buckets % 8).astype(np.uint8)

    def has(self, hashes: Array) -> Array:
        places, masks = self._places(hashes)
        return self.table[places] & masks != 0

    def add(self, hashes: Array) -> None:
        np.bitwise_or.at(self.table, *self._places(hashes))


class OverlapFilter:
    def __init__(self, held_out: Iterable[str], bits: int) -> None:
        codes = [_codes(paragraph) for paragraph in held_out]
        self.held_out_short = NgramSet(codes, SHORT)
        self.held_out_long = NgramSet(codes, LONG)
        self.seen = SeenNgrams(bits)

    def admit(self, paragraph: str) -> bool:
        """Whether to train on this paragraph. If so, it is remembered."""
        codes = _codes(paragraph)
        ngrams = ngram_hashes(codes, SHORT)
        if not len(ngrams):
            return True
        if self.seen.has(ngrams).mean() >= MOST_REPEATED:
            return False
        held_out = self.held_out_short.has(ngrams)
        if held_out.mean() >= MOST_HELD_OUT:
            return False
        # A long n-gram can be shared only where a short one is.
        if held_out.any() and self.held_out_long.has(ngram_hashes(codes, LONG)).any():
            return False
        self.seen.add(ngrams)
        return True
