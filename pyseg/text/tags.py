"""The papers' tag schemes, which describe a character's place in its clause in place of the gap after it.

                 天    之    蒼    蒼，  其    正    色    邪？
    bi           B     I     I     I     B     I     I     I
    six          B     E3    E2    E     B     E3    E2    E
    punctuation  B_，  I_，  I_，  I_，  B_？  I_？  I_？  I_？

A gap is a break when the tag after it opens a clause. A paragraph always ends one. Where a scheme does not
say which mark a break has, it is a full stop.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pyseg_kernels import Array
from pyseg_kernels.reference.sequences import last_rows, positions

from .characters import FULL_STOP, MARKS


@dataclass(frozen=True)
class Scheme:
    """`rule` gives a character's tag from how many precede it in its clause, how many follow, and the mark.

    The rest is found by applying that rule to specimen clauses. Stored models depend on the tags' order.
    """

    tags: tuple[str, ...]
    rule: Callable[[Array, Array, Array], Array]

    def encode(self, labels: Array, lengths: Array) -> Array:
        """The tags [N] of paragraphs with these lengths, from the labels [N] of their gaps."""
        ends = labels > 0
        ends[last_rows(lengths)] = True
        sizes = np.diff(np.flatnonzero(ends), prepend=-1)
        before, marks = positions(sizes), np.where(labels[ends] > 0, labels[ends], FULL_STOP)
        return self.rule(before, sizes.repeat(sizes) - 1 - before, marks.repeat(sizes)).astype(
            np.int64
        )

    def decode(self, tags: Array, lengths: Array) -> Array:
        """The labels [N] of the gaps."""
        return self.marks[tags] * self.breaks(self.opens[tags], lengths)

    @staticmethod
    def breaks(opening: Array, lengths: Array) -> Array:
        """Whether, or how probably, each gap is a break, from the same for a character's opening a clause."""
        breaks = np.roll(opening, -1)
        breaks[last_rows(lengths)] = 1
        return breaks

    @cached_property
    def _specimens(self) -> list[tuple[int, Array]]:
        """The mark and the tags of a clause of each length up to that at which nothing new appears."""
        return [
            (mark, self.encode(np.append(np.zeros(size - 1, int), mark), np.array([size])))
            for mark in sorted(range(1, len(MARKS)), key=lambda mark: mark == FULL_STOP)
            for size in range(1, 7)
        ]

    @cached_property
    def opens(self) -> Array:
        """[K]: whether a tag starts a clause."""
        return np.isin(range(len(self.tags)), [tags[0] for _, tags in self._specimens])

    @cached_property
    def closes(self) -> Array:
        """[K]: whether a tag may end a clause."""
        return np.isin(range(len(self.tags)), [tags[-1] for _, tags in self._specimens])

    @cached_property
    def allowed(self) -> Array:
        """[K, K]: whether one tag may follow another."""
        allowed = np.outer(self.closes, self.opens)
        for _, tags in self._specimens:
            allowed[tags[:-1], tags[1:]] = True
        return allowed

    @cached_property
    def marks(self) -> Array:
        """[K]: the mark that ends a tag's clause. The specimens with a full stop come last, and prevail."""
        marks = np.zeros(len(self.tags), np.int64)
        for mark, tags in self._specimens:
            marks[tags] = mark
        return marks


def _two(before: Array, after: Array, marks: Array) -> Array:
    return before > 0


def _six(before: Array, after: Array, marks: Array) -> Array:
    return np.where(before > 0, 4 - np.minimum(after, 3), 5 * (after == 0))


def _fourteen(before: Array, after: Array, marks: Array) -> Array:
    return 2 * (marks - 1) + (before > 0)


SCHEMES = {
    "bi": Scheme(("B", "I"), _two),
    "six": Scheme(("B", "M", "E3", "E2", "E", "S"), _six),
    "punctuation": Scheme(
        tuple(f"{place}_{mark}" for mark in MARKS[1:] for place in "BI"), _fourteen
    ),
}
