"""Tag schemes, which label a character's place in its clause instead of the gap after it.

                 天    之    蒼    蒼，  其    正    色    邪？
    bi           B     I     I     I     B     I     I     I
    six          B     E3    E2    E     B     E3    E2    E
    punctuation  B_，  I_，  I_，  I_，  B_？  I_？  I_？  I_？

Yu et al. (2019) use all three. In `six`, B begins a clause, E ends it, E2 and E3 are second and
third from its end, M is any other middle, and S is a clause of a single character.

A gap is a break when the tag after it opens a clause. A paragraph's last gap is always one. Where
a scheme does not say which mark a break has, it is a full stop.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Array, last_rows, positions
from .characters import FULL_STOP, MARKS

LONGEST_EXAMPLE = 6  # B M M E3 E2 E: a longer clause shows no new pair of neighbouring tags


@dataclass(frozen=True)
class Scheme:
    """The tags' names, and a rule that gives each character its tag.

    rule(before, after, marks) is told how many characters of its clause come before each one, how
    many come after, and the clause's mark. Everything else about a scheme is found by applying the
    rule to example clauses. Stored models depend on the order of the tags.
    """

    tags: tuple[str, ...]
    rule: Callable[[Array, Array, Array], Array]

    def encode(self, labels: Array, lengths: Array) -> Array:
        """The tags [N] of paragraphs with these lengths, from the labels [N] of their gaps."""
        ends_clause = labels > 0
        ends_clause[last_rows(lengths)] = True
        clause_lengths = np.diff(np.flatnonzero(ends_clause), prepend=-1)
        clause_marks = np.where(labels[ends_clause] > 0, labels[ends_clause], FULL_STOP)

        before = positions(clause_lengths)  # [N]
        after = clause_lengths.repeat(clause_lengths) - 1 - before
        marks = clause_marks.repeat(clause_lengths)
        return self.rule(before, after, marks).astype(np.int64)

    def decode(self, tags: Array, lengths: Array) -> Array:
        """The labels [N] of the gaps."""
        is_break = self.breaks(self.opens[tags], lengths)
        return np.where(is_break, self.marks[tags], 0)

    @staticmethod
    def breaks(opening: Array, lengths: Array) -> Array:
        """[N]: whether each gap is a break, from whether each character opens a clause.

        Given probabilities, it returns probabilities.
        """
        breaks = np.roll(opening, -1)
        breaks[last_rows(lengths)] = 1
        return breaks

    @cached_property
    def _examples(self) -> list[tuple[int, Array]]:
        """The mark and the tags of a clause, for each mark and length. Full stops come last."""
        other_marks = [mark for mark in range(1, len(MARKS)) if mark != FULL_STOP]
        examples = []
        for mark in [*other_marks, FULL_STOP]:
            for length in range(1, LONGEST_EXAMPLE + 1):
                labels = np.zeros(length, int)
                labels[-1] = mark
                examples.append((mark, self.encode(labels, np.array([length]))))
        return examples

    @cached_property
    def opens(self) -> Array:
        """[K]: whether a tag starts a clause."""
        return np.isin(range(len(self.tags)), [tags[0] for _, tags in self._examples])

    @cached_property
    def closes(self) -> Array:
        """[K]: whether a tag may end a clause."""
        return np.isin(range(len(self.tags)), [tags[-1] for _, tags in self._examples])

    @cached_property
    def allowed(self) -> Array:
        """[K, K]: whether one tag may follow another."""
        allowed = np.outer(self.closes, self.opens)
        for _, tags in self._examples:
            allowed[tags[:-1], tags[1:]] = True
        return allowed

    @cached_property
    def marks(self) -> Array:
        """[K]: the mark that ends a tag's clause. If that could be any, a full stop."""
        marks = np.zeros(len(self.tags), np.int64)
        for mark, tags in self._examples:
            marks[tags] = mark
        return marks


def _two_tags(before: Array, after: Array, marks: Array) -> Array:
    b, i = range(2)
    return np.where(before == 0, b, i)


def _six_tags(before: Array, after: Array, marks: Array) -> Array:
    b, m, e3, e2, e, s = range(6)
    tag_if_first = np.where(after == 0, s, b)
    tag_if_later = np.array([e, e2, e3, m])[np.minimum(after, 3)]
    return np.where(before == 0, tag_if_first, tag_if_later)


def _punctuation_tags(before: Array, after: Array, marks: Array) -> Array:
    """A B and an I for each mark in turn. The marks' labels start at 1."""
    return 2 * (marks - 1) + _two_tags(before, after, marks)


_PUNCTUATION_NAMES = tuple(f"{place}_{mark}" for mark in MARKS[1:] for place in "BI")
SCHEMES = {
    "bi": Scheme(("B", "I"), _two_tags),
    "six": Scheme(("B", "M", "E3", "E2", "E", "S"), _six_tags),
    "punctuation": Scheme(_PUNCTUATION_NAMES, _punctuation_tags),
}
