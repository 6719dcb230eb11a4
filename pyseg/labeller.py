"""A model at work on a back end: characters -> windows -> ids -> network -> probabilities."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyseg_kernels import Array, Backend
from pyseg_kernels.reference.sequences import first_rows, split_evenly

from .backends import settle_precision, using
from .decode import sliding_window
from .decode.windows import Windows, overlapping_windows
from .errors import PysegError
from .models.model import Model
from .models.readers import Labels, Reader, reader_for

MARGIN = 16  # characters of context that a gap has towards the cut end of a long window
BATCH_ROWS = 512  # what one thread takes through the model at a time
# Multiply-adds that NumPy gets through while Numba would still be loading its kernels.
WORTH_NUMBA = 1e10
CHAIN_COST = 200_000  # what decoding a tag costs NumPy, in the same unit


class Labeller:
    """It knows nothing of layout, or of the marks that a text has already."""

    def __init__(self, model: Model, backend: str = "auto", precision: str = "auto") -> None:
        self.model, self.backend, self.precision = (
            model,
            backend,
            settle_precision(backend, precision),
        )
        self._partner = Labeller(model.partner, backend, precision) if model.partner else None
        self._readers: dict[str, Reader] = {}
        self._work = 0.0
        self._row_cost = sum(
            value.size for name, value in model.weights.items() if name.endswith(".weight")
        )
        self._row_cost += CHAIN_COST if model.scheme else 0

    def __reduce__(self) -> tuple[Any, ...]:
        return Labeller, (self.model, self.backend, self.precision)

    def label(self, codes: Array, lengths: Array) -> Labels:
        """For the characters codes [N] of paragraphs with these lengths."""
        with self._reader(len(codes)) as reader:
            read = self._slide if self.model.decoding.sliding and len(codes) else self._overlap
            return read(reader, codes, lengths)

    def _overlap(self, reader: Reader, codes: Array, lengths: Array) -> Labels:
        window = self.model.window
        windows, bounds = overlapping_windows(lengths, window, min(window // 8, MARGIN))
        hints = self._partner.label(codes, lengths).breaks if self._partner else None
        rows = self._read(reader, codes, windows, bounds[:-1], bounds[1:], hints)
        whole = np.ones(len(lengths), bool)
        return reader.decide(rows, Windows(first_rows(lengths), lengths, whole, whole))

    def _slide(self, reader: Reader, codes: Array, lengths: Array) -> Labels:
        """Each window is decoded by itself, and a gap has the answer of the last one to see it."""
        count, pairs = len(codes), self.model.columns[1:]
        tags = [np.zeros((count, columns.stop - columns.start), np.float32) for columns in pairs]
        found = Labels(
            np.zeros(count, np.int64), np.zeros(count, np.float32), np.zeros(count, bool), tags
        )

        def scorer(windows: Windows) -> Array:
            rows = self._read(
                reader, codes, windows, windows.starts, windows.starts + windows.lengths, None
            )
            opens = (
                windows.opens | found.chosen[windows.starts - 1]
            )  # after a break, a clause must open
            labels, places = reader.decide(rows, windows._replace(opens=opens)), windows.indices()
            for whole, part in zip(
                [*found[:3], *found.pairs], [*labels[:3], *labels.pairs], strict=True
            ):
                whole[places] = part
            return labels.chosen

        sliding_window(scorer, lengths, self.model.window, self.model.decoding.sliding)
        return found

    def _read(
        self,
        reader: Reader,
        codes: Array,
        windows: Windows,
        first: Array,
        stop: Array,
        hints: Array | None,
    ) -> Array:
        """The reader's rows for the characters from first[b] to stop[b] of each window, end to end."""
        edges = np.append(0, (stop - first).cumsum())
        rows = np.empty((edges[-1], reader.width), np.float32)

        def run(batch: slice) -> None:
            part = windows.select(batch)
            places = part.indices()
            ids, inside = self.model.vocabulary.frame(
                codes[places], part.lengths, part.opens, part.closes
            )
            own = (places >= first[batch].repeat(part.lengths)) & (
                places < stop[batch].repeat(part.lengths)
            )
            framed_hints = None if hints is None else hints[places][inside.cumsum() - 1]
            wanted = np.flatnonzero(inside)[own]
            rows[edges[batch.start] : edges[batch.stop]] = reader.read(
                ids, part, wanted, framed_hints
            )

        reader.ops.parallel_map(run, self._batches(reader.ops, windows.lengths))
        return rows

    def logits(self, ids: ArrayLike) -> Array:
        """ids [B, T] -> the network's outputs [B, T, K]. No frame is added to the ids."""
        ids = self._checked(np.asarray(ids))
        count, length = ids.shape
        logits = np.empty((count, length, self.model.columns[-1].stop), np.float32)
        if not ids.size:
            return logits
        lengths = np.full(count, length)
        with self._reader(ids.size) as reader:

            def run(batch: slice) -> None:
                rows = reader.ops.to_host(reader.network(ids[batch].ravel(), lengths[batch])[0])
                logits[batch] = rows.reshape(-1, *logits.shape[1:])

            reader.ops.parallel_map(run, self._batches(reader.ops, lengths))
        return logits

    def _batches(self, ops: Backend, lengths: Array) -> list[slice]:
        rows = ops.rows_at_a_time(BATCH_ROWS * self.model.architecture.batch_gain)
        return split_evenly(lengths, rows, ops.workers())

    @contextmanager
    def _reader(self, rows: int) -> Iterator[Reader]:
        """`auto` stays on NumPy until the work so far has been worth starting Numba for."""
        self._work += rows * self._row_cost
        name = (
            self.backend
            if self.backend != "auto"
            else "numba"
            if self._work > WORTH_NUMBA
            else "numpy"
        )
        with using(name) as ops:
            if name not in self._readers:
                self._readers[name] = reader_for(self.model, ops, self.precision)
            yield self._readers[name]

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
