"""A model at work on a back end: characters -> windows -> ids -> network -> probabilities."""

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

BACKENDS = ("auto", *pyseg_kernels.BACKENDS)
BATCH_ROWS = 512  # what one thread takes through the model at a time
# Multiply-adds that NumPy gets through while Numba would still be loading its kernels.
WORTH_NUMBA = 1e10


class Labels(NamedTuple):
    """What a model makes of the gaps after N characters."""

    marks: Array  # [N], the likeliest mark if there is a break; never 0
    breaks: Array  # [N], the probability of a break
    chosen: Array  # [N], whether the model's own decoding breaks there
    pairs: list[Array]  # [N, K], the probabilities of the tags for each kind of pair that the model knows


class Labeller:
    """It knows nothing of layout, or of the marks that a text has already."""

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
        return Labeller, (self.model, self.backend, self.precision)

    def label(self, codes: Array, lengths: Array) -> Labels:
        """For the characters codes [N] of paragraphs with these lengths."""
        columns = self.model.columns
        p = np.empty((len(codes), columns[-1].stop), np.float32)
        windows, bounds = overlapping_windows(lengths, self.model.window, self.model.window // 8)
        ops, tagger = self._prepare(len(codes))

        def run(batch: slice) -> None:
            part = windows.select(batch)
            places = part.indices()
            ids, inside = self.model.vocabulary.frame(codes[places], part.lengths, part.opens, part.closes)
            first, stop = bounds[batch], bounds[1:][batch]
            own = (places >= first.repeat(part.lengths)) & (places < stop.repeat(part.lengths))
            logits = tagger(ids, part.lengths + 2)[0][np.flatnonzero(inside)[own]]
            for group in columns:
                p[first[0] : stop[-1], group] = softmax(logits[:, group])

        ops.parallel_map(run, split_evenly(windows.lengths, BATCH_ROWS, thread_count()))
        marks = np.einsum("nk,km->nm", p[:, columns[0]], self._to_marks)  # not BLAS, whose threads would spin
        breaks = 1 - marks[:, 0]
        pairs = [p[:, group] for group in columns[1:]]
        return Labels(1 + marks[:, 1:].argmax(1), breaks, breaks > self.model.threshold, pairs)

    def logits(self, ids: ArrayLike) -> Array:
        """ids [B, T] -> the network's outputs [B, T, K]. No frame is added to the ids."""
        ids = self._checked(np.asarray(ids))
        count, length = ids.shape
        logits = np.empty((count, length, self.model.columns[-1].stop), np.float32)
        if not ids.size:
            return logits
        ops, tagger = self._prepare(ids.size)
        lengths = np.full(count, length)

        def run(batch: slice) -> None:
            logits[batch] = tagger(ids[batch].ravel(), lengths[batch])[0].reshape(-1, *logits.shape[1:])

        ops.parallel_map(run, split_evenly(lengths, BATCH_ROWS, thread_count()))
        return logits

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
