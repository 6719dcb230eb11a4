"""From characters to ids.

All the forms of a character share one id: 高 and 髙, or 会, 會 and 㑹. This is called folding.
Wang et al. (2016) fold the two scripts together, and propose doing so for variant forms too.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from ..arrays import Array, first_rows, last_rows
from .characters import CODE_POINTS, to_codes

SPECIAL_IDS = 5  # for an unknown character, and for the four ids that frame windows


def folding_groups() -> list[str]:
    """Each modern simplified character, followed by its traditional and woodblock forms."""
    lines = Path(__file__).with_name("folding.txt").read_text(encoding="utf-8").splitlines()
    return [line for line in lines if not line.startswith("#")]


@cache
def _folding_table() -> Array:
    table = np.arange(CODE_POINTS, dtype=np.uint32)
    groups = folding_groups()
    modern_forms = to_codes("".join([group[0] for group in groups]))
    table[to_codes("".join(groups))] = modern_forms.repeat([len(group) for group in groups])
    return table


def fold(codes: Array) -> Array:
    """The code point of each character's modern simplified form."""
    return _folding_table()[codes]


@dataclass(frozen=True)
class Vocabulary:
    """forms[i] holds the characters whose id is i, so a model carries its own folding.

    Every window is framed by two more ids, like BERT's [CLS] and [SEP]. They tell the model whether
    the paragraph really starts and ends there, or was cut.
    """

    forms: Sequence[str] = ("",) * SPECIAL_IDS
    unknown: int = 0
    start: int = 1
    end: int = 2
    cut_start: int = 3
    cut_end: int = 4

    @classmethod
    def from_counts(
        cls, counts: Array, at_least: int, fold: bool = True, apart: str = ""
    ) -> Vocabulary:
        """The characters seen `at_least` so often in all their forms, the commonest first.

        `counts` is indexed by code point. The forms in `apart` get ids of their own, and so does
        every form without `fold`.
        """
        groups = []
        if fold:
            delete_apart = str.maketrans("", "", apart)
            groups = [group.translate(delete_apart) for group in folding_groups()]
        seen = set(map(chr, np.flatnonzero(counts)))
        groups += sorted(seen - set("".join(groups)))  # each is a group of one

        totals = {group: int(counts[to_codes(group)].sum()) for group in groups}
        kept = [group for group in groups if totals[group] >= at_least]
        kept.sort(key=lambda group: -totals[group])
        return cls([""] * SPECIAL_IDS + kept)

    @staticmethod
    def forms_of(tokens: Iterable[str]) -> list[str]:
        """`forms` for another model's tokens, each of which keeps its id.

        A form that is not among them shares the id of one that is: 㑹 is read as 会.
        """
        forms = [token if len(token) == 1 else "" for token in tokens]
        ids = {form: i for i, form in enumerate(forms)}
        for group in folding_groups():
            known = [form for form in group if form in ids]
            missing = [form for form in group if form not in ids]
            if known:
                forms[ids[known[0]]] += "".join(missing)
        return forms

    @cached_property
    def _table(self) -> Array:
        """The id of each code point."""
        codes = to_codes("".join(self.forms))
        group_sizes = [len(group) for group in self.forms]
        table = np.full(CODE_POINTS, self.unknown, np.int32)
        table[codes] = np.arange(len(self.forms)).repeat(group_sizes)
        return table

    def encode(self, text: str) -> Array:
        """One id for each character, with no frame."""
        return self._table[to_codes(text)]

    def frame_ids(self, opens: Array, closes: Array) -> Array:
        """[B, 2]: the ids around windows, given whether each opens and closes its paragraph."""
        before = np.where(opens, self.start, self.cut_start)
        after = np.where(closes, self.end, self.cut_end)
        return np.stack([before, after], 1)

    def frame(
        self, codes: Array, lengths: Array, opens: Array, closes: Array
    ) -> tuple[Array, Array]:
        """The ids [N + 2B] of B framed windows laid end to end, and which are characters'."""
        framed_lengths = lengths + 2
        edges = np.stack([first_rows(framed_lengths), last_rows(framed_lengths)], 1)  # [B, 2]
        inside = np.ones(len(codes) + edges.size, bool)
        inside[edges] = False
        ids = np.empty(len(inside), np.int64)
        ids[inside] = self._table[codes]
        ids[edges] = self.frame_ids(opens, closes)
        return ids, inside


def pad_for_frames(values: Array, inside: Array, fill: int) -> Array:
    """[N, ...] -> [N + 2B, ...], to match the ids of `Vocabulary.frame`. The frames get `fill`."""
    spread = np.full((len(inside), *values.shape[1:]), fill, values.dtype)
    spread[inside] = values
    return spread
