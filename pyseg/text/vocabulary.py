"""From characters to ids. All the forms of a character share one id: 高 and 髙, 会, 會 and 㑹."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from pyseg_kernels import Array
from pyseg_kernels.reference.sequences import first_rows, last_rows

from .characters import to_codes

SPECIAL_IDS = 5  # for an unknown character, and for the four frames


def folding_groups() -> list[str]:
    """Each modern simplified character, followed by its traditional and woodblock forms."""
    lines = Path(__file__).with_name("folding.txt").read_text(encoding="utf-8").splitlines()
    return [line for line in lines if not line.startswith("#")]


@dataclass(frozen=True)
class Vocabulary:
    """forms[i] holds the characters whose id is i, so a model carries its own folding.

    Every window is framed by two more ids. They tell the model whether the paragraph really starts
    and ends there, or was cut.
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
    ) -> "Vocabulary":
        """The characters seen often enough in any form, commonest first. `counts` is by code point.

        The forms in `apart`, or all of them without `fold`, are characters of their own.
        """
        removed = dict.fromkeys(map(ord, apart))
        groups = [group.translate(removed) for group in folding_groups() if fold]
        groups += sorted(set(map(chr, np.flatnonzero(counts))) - set("".join(groups)))
        totals = {group: int(counts[to_codes(group)].sum()) for group in groups}
        kept = sorted(
            (group for group in groups if totals[group] >= at_least),
            key=lambda group: -totals[group],
        )
        return cls([""] * SPECIAL_IDS + kept)

    @staticmethod
    def forms_of(tokens: Iterable[str]) -> list[str]:
        """Forms for another model's tokens: each keeps its id, and a missing form joins a relative."""
        forms = [token if len(token) == 1 else "" for token in tokens]
        ids = {form: i for i, form in enumerate(forms)}
        for group in folding_groups():
            if known := [form for form in group if form in ids]:
                forms[ids[known[0]]] += "".join(form for form in group if form not in ids)
        return forms

    @cached_property
    def _table(self) -> Array:
        table = np.full(0x110000, self.unknown, np.int32)
        table[to_codes("".join(self.forms))] = np.arange(len(self.forms)).repeat(
            [len(f) for f in self.forms]
        )
        return table

    def encode(self, text: str) -> Array:
        """One id for each character, with no frame."""
        return self._table[to_codes(text)]

    def frames(self, opens: Array, closes: Array) -> Array:
        """[B, 2]: the ids around windows, given whether each starts and ends with its paragraph."""
        before = np.where(opens, self.start, self.cut_start)
        return np.stack([before, np.where(closes, self.end, self.cut_end)], 1)

    def frame(
        self, codes: Array, lengths: Array, opens: Array, closes: Array
    ) -> tuple[Array, Array]:
        """The framed ids of B windows laid end to end, and which of those rows are characters."""
        edges = np.stack([first_rows(lengths + 2), last_rows(lengths + 2)], 1)
        inside = np.ones(len(codes) + edges.size, bool)
        inside[edges] = False
        ids = np.empty(len(inside), np.int64)
        ids[inside], ids[edges] = self._table[codes], self.frames(opens, closes)
        return ids, inside


def framed(values: Array, inside: Array, fill: int) -> Array:
    """Values for the characters, spread out to match `Vocabulary.frame`, with `fill` on the frames."""
    spread = np.full((len(inside), *values.shape[1:]), fill, values.dtype)
    spread[inside] = values
    return spread
