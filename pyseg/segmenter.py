"""Punctuating text: characters and gaps -> windows -> ids -> model -> probabilities -> marks."""

from typing import NamedTuple

from numpy.typing import ArrayLike

from pyseg_kernels import Array

from .labeller import Labeller
from .models.model import Model
from .text.characters import MARKS
from .text.gaps import Gaps


class Gap(NamedTuple):
    offset: int  # the mark goes before text[offset]
    mark: str  # "" for none
    probability: float  # that there is a break here, whatever its mark


class Segmenter:
    """A model on a back end. `pyseg.load` makes one. It can be pickled, and shared between threads."""

    def __init__(self, model: Model, backend: str = "auto", precision: str = "auto") -> None:
        self.model, self.labeller = model, Labeller(model, backend, precision)

    def punctuate(self, text: str) -> str:
        """The text, with marks inserted. Nothing else in it changes."""
        gaps = Gaps(text)
        return gaps.insert(self.label(gaps)[0])

    def segment(self, text: str) -> list[str]:
        """The text's clauses, cut where `punctuate` has its marks. They join to give the text."""
        gaps = Gaps(text)
        return gaps.split(self.label(gaps)[0])

    def predict(self, text: str) -> list[Gap]:
        """Every gap that could take a mark."""
        gaps = Gaps(text)
        offsets, labels, probabilities = (
            column[gaps.free].tolist() for column in (gaps.offsets, *self.label(gaps))
        )
        return list(map(Gap, offsets, (MARKS[label] for label in labels), probabilities))

    def logits(self, ids: ArrayLike) -> Array:
        """ids [B, T] -> the network's outputs [B, T, K]. No frame is added to the ids."""
        return self.labeller.logits(ids)

    def label(self, gaps: Gaps) -> tuple[Array, Array]:
        """For each gap, the label of the mark to add, and the probability of a break."""
        labels = self.labeller.label(gaps.codes, gaps.lengths)
        return labels.marks * (gaps.free & labels.chosen), labels.breaks
