"""A model at work on a back end: characters -> windows -> ids -> network -> probabilities."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pyseg_kernels import reference

from ..arrays import Array, first_rows, split_evenly
from ..backends import CPU_BACKENDS, choose_backend, choose_precision, using
from ..decode import sliding_window
from ..decode.windows import Windows, overlapping_windows
from ..errors import PysegError
from ..models.model import Model
from ..models.shared.decoder import Decoder, Inputs, Predictions
from ..nn import Weight
from ..text.vocabulary import pad_for_frames

MARGIN = 10  # characters of context that a gap has towards the cut end of a long window
BATCH_ROWS = 512  # characters that one thread takes through the network at a time
# Both are counted in multiply-adds.
WORTH_COMPILING = 1e10  # what NumPy gets through while Numba would still be loading its kernels
TAG_DECODING_COST = 200_000  # of one character, on NumPy


class _Text(NamedTuple):
    """All that is known about N characters before the network reads them."""

    codes: Array
    hints: Array | None
    partner_breaks: Array | None


class Labeller:
    """It sees passages of Han characters and their hints, and nothing else of a document."""

    def __init__(self, model: Model, backend: str = "auto", precision: str = "auto") -> None:
        self.model = model
        self.backend = backend
        self.precision = choose_precision(backend, precision)
        self._partner = Labeller(model.partner, backend, precision) if model.partner else None
        self._decoders: dict[str, Decoder] = {}  # by back end

        parameters = model.network(reference).parameters().values()
        self._row_cost = sum(p.value.size for p in parameters if isinstance(p, Weight))
        if model.scheme:
            self._row_cost += TAG_DECODING_COST
        self._work_so_far = 0.0

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the model alone. Its weights are packed again where it is loaded."""
        return Labeller, (self.model, self.backend, self.precision)

    @property
    def search_backend(self) -> str:
        """For a decoder that works on the labels. "auto" leaves the choice to that decoder."""
        return self.backend if self.backend in CPU_BACKENDS else "auto"

    def label(
        self, codes: Array, lengths: Array, hints: Array | None = None, closes: Array | None = None
    ) -> Predictions:
        """For the characters codes [N] of P passages with these lengths.

        `closes` [P] is False for a passage that was cut off where no paragraph need end.
        """
        whole = np.ones(len(lengths), bool)
        passages = Windows(first_rows(lengths), lengths, whole, whole if closes is None else closes)
        text = _Text(
            codes,
            hints=hints if self.model.layout else None,
            partner_breaks=(
                self._partner.label(codes, lengths, hints, closes).breaks if self._partner else None
            ),
        )
        with self._decoder(len(codes)) as decoder:
            if self.model.decoding.sliding and len(codes):
                return self._slide(decoder, text, passages)
            return self._overlap(decoder, text, passages)

    def _overlap(self, decoder: Decoder, text: _Text, passages: Windows) -> Predictions:
        """Windows overlap, and each gap is taken from the one in which it has more context."""
        size = self.model.window
        windows, bounds = overlapping_windows(passages.lengths, size, min(size // 8, MARGIN))
        last_windows = np.flatnonzero(windows.closes)
        windows.closes[last_windows] = passages.closes
        rows = self._read(decoder, text, windows, bounds[:-1], bounds[1:])
        return decoder.decide(rows, passages)

    def _slide(self, decoder: Decoder, text: _Text, passages: Windows) -> Predictions:
        """Each window is decoded alone, and a gap has the answer of the last one to see it."""
        count = len(text.codes)
        predicted = Predictions(
            marks=np.zeros(count, np.int64),
            breaks=np.zeros(count, np.float32),
            chosen=np.zeros(count, bool),
            probabilities={},
        )

        def scorer(windows: Windows) -> Array:
            stops = windows.starts + windows.lengths
            rows = self._read(decoder, text, windows, windows.starts, stops)
            after_break = predicted.chosen[windows.starts - 1]  # where a clause must open
            found = decoder.decide(rows, windows._replace(opens=windows.opens | after_break))
            predicted.put(windows.indices(), found)
            return found.chosen

        sliding_window(scorer, passages.lengths, self.model.window, self.model.decoding.sliding)
        return predicted

    def _read(
        self, decoder: Decoder, text: _Text, windows: Windows, firsts: Array, stops: Array
    ) -> Array:
        """The decoder's rows for the characters firsts[b] to stops[b] of each window b."""
        edges = np.append(0, (stops - firsts).cumsum())
        rows = np.empty((edges[-1], decoder.row_size), np.float32)

        def read_batch(batch: slice) -> None:
            part = windows.select(batch)
            places = part.indices()
            ids, inside = self.model.vocabulary.frame(
                text.codes[places], part.lengths, part.opens, part.closes
            )
            hints, partner_breaks = (
                None if column is None else pad_for_frames(column[places], inside, 0)
                for column in (text.hints, text.partner_breaks)
            )
            found = decoder.read(Inputs(ids, part, hints, partner_breaks))[inside]
            wanted = places >= firsts[batch].repeat(part.lengths)
            wanted &= places < stops[batch].repeat(part.lengths)
            rows[edges[batch.start] : edges[batch.stop]] = found[wanted]

        decoder.ops.parallel_map(read_batch, self._batches(decoder, windows.lengths))
        return rows

    def logits(self, ids: ArrayLike) -> Array:
        """ids [B, T] -> the network's outputs [B, T, K]. No frame is added to the ids."""
        ids = self._checked(np.asarray(ids))
        count, length = ids.shape
        logits = np.empty((count, length, self.model.output_size), np.float32)
        if not ids.size:
            return logits
        lengths = np.full(count, length)
        with self._decoder(ids.size) as decoder:

            def read_batch(batch: slice) -> None:
                rows, _ = decoder.network(ids[batch].ravel(), lengths[batch])
                logits[batch] = decoder.ops.to_host(rows).reshape(-1, *logits.shape[1:])

            decoder.ops.parallel_map(read_batch, self._batches(decoder, lengths))
        return logits

    def _batches(self, decoder: Decoder, lengths: Array) -> list[slice]:
        ops = decoder.ops
        rows = ops.rows_at_a_time(BATCH_ROWS * self.model.system.batch_factor)
        can_share = decoder.network.encoder.frozen_blocks and ops.shares_a_batch()
        if can_share and 0 < lengths.sum() < rows:
            return [slice(0, len(lengths))]  # which the threads share more evenly than sequences
        return split_evenly(lengths, rows, ops.workers())

    @contextmanager
    def _decoder(self, rows: int) -> Iterator[Decoder]:
        """The decoder for so many more rows. "auto" moves to Numba once there have been enough."""
        self._work_so_far += rows * self._row_cost
        backend = choose_backend(self.backend, worth_compiling=self._work_so_far > WORTH_COMPILING)
        with using(backend):
            if backend not in self._decoders:
                decoder = self.model.system.decoder(self.model, backend, self.precision)
                self._decoders[backend] = decoder
            yield self._decoders[backend]

    def _checked(self, ids: Array) -> Array:
        """The kernels check no bounds, so this must."""
        longest = self.model.system.max_length
        if ids.ndim != 2 or ids.dtype.kind not in "iu" or ids.shape[1] > longest:
            raise PysegError(
                f"ids must be integers [B, T] with T at most {longest}, not {ids.dtype} {ids.shape}"
            )
        size = len(self.model.vocabulary.forms)
        if ids.size and not 0 <= ids.min() <= ids.max() < size:
            raise PysegError(f"ids must lie in 0 to {size - 1}, not {ids.min()} to {ids.max()}")
        return ids.astype(np.int64, copy=False)
