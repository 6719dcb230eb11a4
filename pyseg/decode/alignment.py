"""Finding where each part of a text stands in another: seed, chain and fill, as for genomes.

1. Seeds are the runs of SEED characters that both texts have. They merge into exact matches.
2. Matches that follow each other closely, in both texts, form a chain.
3. The short stretches between a chain's matches are aligned by edit distance.

Chains are independent, so passages may be reordered, left out or repeated. Time and memory are
about linear in the two texts. The scheme is that of minimap2 (Li 2018).
"""

from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..arrays import Array, run_rows

SEED = 6  # characters
MOST_PLACES = 4  # of a seed in the source that are tried. The rest are likely to be formulas.
LONGEST_JUMP = 24  # characters that either text may have between two matches of a chain
ENOUGH = 12  # matched characters, for a chain to be more than a set phrase


class Match(NamedTuple):
    """query[start : start + length] equals source[source_start : source_start + length]."""

    start: int
    source_start: int
    length: int


def ngram_hashes(codes: Array, size: int) -> Array:
    """A 64-bit hash of the `size` characters from each place on, as far as there are so many."""
    count = max(len(codes) - size + 1, 0)
    hashes = np.zeros(count, np.uint64)
    for offset in range(size):
        hashes += codes[offset : offset + count].astype(np.uint64)
        hashes *= np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    return hashes


class Aligner:
    """An index of the `source` [S], to which any number of texts can be aligned."""

    def __init__(self, source: Array) -> None:
        self.source = source
        hashes = ngram_hashes(source, SEED)
        self.places = hashes.argsort(kind="stable")
        self.hashes = hashes[self.places]

    def align(self, query: Array, lengths: Array) -> Array:
        """For each character of `query` [N], its place in the source, or -1.

        `lengths` divides the query into passages. A chain that covers a whole one is enough.
        """
        needed = np.minimum(lengths, ENOUGH).repeat(lengths)
        chains = [(_coverage(chain), chain) for chain in _chains(self._matches(query))]
        chains = [(size, chain) for size, chain in chains if size >= needed[chain[0].start]]
        places = np.full(len(query), -1)
        for _, chain in sorted(chains, key=lambda pair: -pair[0]):  # the longest has first claim
            if (places[chain[0].start : chain[-1].start + chain[-1].length] >= 0).all():
                continue
            for start, source_start, length in self._filled(query, chain):
                claimed = places[start : start + length]
                np.copyto(claimed, source_start + np.arange(length), where=claimed < 0)
        return places

    def _matches(self, query: Array) -> list[Match]:
        """The exact matches of at least SEED characters, in the order of the query."""
        hashes = ngram_hashes(query, SEED)
        firsts = np.searchsorted(self.hashes, hashes)
        counts = np.minimum(np.searchsorted(self.hashes, hashes, "right") - firsts, MOST_PLACES)
        starts = np.arange(len(hashes)).repeat(counts)
        shifts = self.places[run_rows(firsts, counts)] - starts

        # Seeds of one match have the same shift, and consecutive starts.
        order = np.lexsort((starts, shifts))
        starts = starts[order]
        shifts = shifts[order]
        is_first = np.ones(len(starts), bool)
        is_first[1:] = (np.diff(shifts) != 0) | (np.diff(starts) != 1)
        heads = np.flatnonzero(is_first)
        lengths = np.diff(heads, append=len(starts)) + SEED - 1
        matches = np.stack([starts[heads], starts[heads] + shifts[heads], lengths], 1)
        return list(map(Match._make, matches[matches[:, 0].argsort(kind="stable")].tolist()))

    def _filled(self, query: Array, chain: list[Match]) -> Iterator[Match]:
        """The chain, with what corresponds between its matches, variant characters included."""
        yield from chain
        for before, after in pairwise(chain):
            start = before.start + before.length
            source_start = before.source_start + before.length
            ours = query[start : after.start].tolist()
            theirs = self.source[source_start : after.source_start].tolist()
            if len(ours) == len(theirs) <= 2:
                yield Match(start, source_start, len(ours))
            elif ours and theirs:
                for _, i, i_stop, j, j_stop in SequenceMatcher(None, ours, theirs).get_opcodes():
                    if i_stop - i == j_stop - j:  # they are equal, or one replaces the other
                        yield Match(start + i, source_start + j, i_stop - i)


def _chains(matches: list[Match]) -> list[list[Match]]:
    """Each match extends the open chain that it follows most closely, or starts a new one."""
    chains: list[list[Match]] = []
    open_chains: list[list[Match]] = []
    for match in matches:
        open_chains = [
            chain
            for chain in open_chains
            if match.start - (chain[-1].start + chain[-1].length) <= LONGEST_JUMP
        ]
        best = min(open_chains, key=lambda chain: _jump(chain[-1], match), default=None)
        if best and _jump(best[-1], match) <= LONGEST_JUMP:
            best.append(match)
        else:
            chains.append([match])
            open_chains.append(chains[-1])
    return chains


def _jump(before: Match, after: Match) -> float:
    """The larger of the distances between them in the two texts. They may overlap a little."""
    in_query = after.start - (before.start + before.length)
    in_source = after.source_start - (before.source_start + before.length)
    return max(in_query, in_source) if min(in_query, in_source) > -SEED else np.inf


def _coverage(chain: list[Match]) -> int:
    """How many of the query's characters its matches cover."""
    overlaps = (max(0, a.start + a.length - b.start) for a, b in pairwise(chain))
    return sum(match.length for match in chain) - sum(overlaps)
