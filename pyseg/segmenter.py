"""Punctuating text: characters and gaps -> windows -> ids -> model -> probabilities -> marks."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

import pyseg_kernels
from pyseg_kernels import Array, Backend
from pyseg_kernels.reference import softmax
from pyseg_kernels.threads import thread_count

from .decode.windows import overlapping_windows, split_evenly
from .errors import PysegError
from .models.model import Model
from .models.transformer import Tagger
from .nn.frozen import PRECISIONS
from .text.characters import MARKS
from .text.gaps import Gaps

BACKENDS = ("auto", *pyseg_kernels.BACKENDS)
BATCH_ROWS = 512  # what one thread takes through the model at a time
# Multiply-adds that NumPy gets through while Numba would still be loading its kernels.
WORTH_NUMBA = 1e10


class Gap(NamedTuple):
    offset: int  # the mark goes before text[offset]
    mark: str  # "" for none
    probability: float  # that there is a break here, whatever its mark


class Segmenter:
    """A model on a back end. `pyseg.load` makes one. It can be pickled, and shared between threads."""

    def __init__(self, model: Model, backend: str = "auto", precision: str = "auto") -> None:
        if backend not in BACKENDS:
            raise PysegError(f"unknown back end {backend!r}; choose one of {', '.join(BACKENDS)}")
        if precision not in ("auto", *PRECISIONS):
            raise PysegError(f"unknown precision {precision!r}; choose one of auto, {', '.join(PRECISIONS)}")
        self.model, self.backend = model, backend
        self.precision = "int8" if precision == "auto" else precision
        self._taggers: dict[str, Tagger] = {}
        self._work = 0.0
        self._row_cost = sum(value.size for name, value in model.weights.items() if name.endswith(".weight"))
        self._to_marks = np.eye(len(MARKS), dtype=np.float32)[[MARKS.index(label) for label in model.labels]]

    def __reduce__(self) -> tuple[Any, ...]:
        return Segmenter, (self.model, self.backend, self.precision)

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
        ids = self._checked(np.asarray(ids))
        count, length = ids.shape
        logits = np.empty((count, length, len(self.model.labels)), np.float32)
        if not ids.size:
            return logits
        ops, tagger = self._prepare(ids.size)
        lengths = np.full(count, length)

        def run(batch: slice) -> None:
            logits[batch] = tagger(ids[batch].ravel(), lengths[batch])[0].reshape(-1, *logits.shape[1:])

        ops.parallel_map(run, split_evenly(lengths, BATCH_ROWS, thread_count()))
        return logits

    def label(self, gaps: Gaps) -> tuple[Array, Array]:
        """For each gap, the label of the mark to add, and the probability of a break."""
        labels, breaks = np.zeros(len(gaps.codes), np.uint8), np.zeros(len(gaps.codes), np.float32)
        windows, bounds = overlapping_windows(gaps.lengths, self.model.window, self.model.window // 8)
        ops, tagger = self._prepare(len(gaps.codes))

        def run(batch: slice) -> None:
            part = windows.select(batch)
            places = part.indices()
            ids, inside = self.model.vocabulary.frame(
                gaps.codes[places], part.lengths, part.opens, part.closes
            )
            logits = tagger(ids, part.lengths + 2)[0][inside]
            own = (places >= bounds[batch].repeat(part.lengths)) & (
                places < bounds[1:][batch].repeat(part.lengths)
            )
            p = softmax(logits[own]) @ self._to_marks
            labels[places[own]], breaks[places[own]] = 1 + p[:, 1:].argmax(1), 1 - p[:, 0]

        ops.parallel_map(run, split_evenly(windows.lengths, BATCH_ROWS, thread_count()))
        return labels * (gaps.free & (breaks > self.model.threshold)), breaks

    def _prepare(self, rows: int) -> tuple[Backend, Tagger]:
        """`auto` stays on NumPy until the work so far has been worth starting Numba for."""
        self._work += rows * self._row_cost
        name = self.backend if self.backend != "auto" else "numba" if self._work > WORTH_NUMBA else "numpy"
        ops = pyseg_kernels.backend(name)
        if name not in self._taggers:
            self._taggers[name] = self.model.frozen(ops, self.precision)
        return ops, self._taggers[name]

    def _checked(self, ids: Array) -> Array:
        """The kernels check no bounds, so this must."""
        size, longest = len(self.model.vocabulary.forms), self.model.architecture.max_length
        if ids.ndim != 2 or ids.dtype.kind not in "iu" or ids.shape[1] > longest:
            raise PysegError(
                f"ids must be integers [B, T] with T at most {longest}, not {ids.dtype} {ids.shape}"
            )
        if ids.size and not 0 <= ids.min() <= ids.max() < size:
            raise PysegError(f"ids must lie in 0 to {size - 1}, not {ids.min()} to {ids.max()}")
        return ids.astype(np.int64, copy=False)
