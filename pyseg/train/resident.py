"""Batches cut on the device, from a corpus that stays there.

A GPU could take a step faster than the host can read and augment its text. So the host picks the windows,
and sends five numbers for each. The headings that augmentation makes up are made once, at the start.
"""

import numpy as np

from pyseg_kernels import Array, Backend
from pyseg_kernels.reference.sequences import first_rows

from ..decode.windows import Windows
from ..models.model import Model
from ..models.transformer import Architecture
from ..text.characters import from_codes
from .augment import DAMAGE, DAMAGED, augment, broken_off
from .batches import Batch, Batches
from .corpus import Corpus
from .recipes import Settings

LINES_FROM = 40_000_000  # characters whose steps supply the lone lines


class DeviceBatch(Batch):
    """Its ids and labels are on the device, so the host counts from the lengths."""

    @property
    def characters(self) -> int:
        return len(self.ids) - 2 * len(self.lengths)


class ResidentBatches(Batches):
    """The same windows as `Batches`, with the same augmentation from other random numbers."""

    def __init__(
        self,
        ops: Backend,
        corpus: Corpus,
        paragraphs: Array,
        model: Model,
        settings: Settings,
        seed: int,
    ) -> None:
        super().__init__(corpus, paragraphs, model, settings, seed)
        codes, labels = ([column] for column in corpus.read(slice(None)))
        self.ops, self.lines, size = ops, [], len(corpus.tokens)
        for step in range(
            min(self.steps_per_epoch, 1 + LINES_FROM // settings.characters) * self.augment
        ):
            windows, rng = self._windows(step)
            made = augment(self._passages(windows), rng)
            lengths, first = made.lengths[len(windows.lengths) :], windows.lengths.sum()
            whole = np.ones(len(lengths), bool)
            self.lines.append(Windows(size + first_rows(lengths), lengths, whole, whole))
            codes.append(made.codes[first:].copy())
            labels.append(made.labels[first:].copy())
            size += len(codes[-1])
        self.ids = ops.to_device(self._encode(np.concatenate(codes)))
        self.labels = ops.to_device(np.concatenate(labels))

    def _encode(self, codes: Array) -> Array:
        return self.model.vocabulary.encode(from_codes(codes))

    def __getitem__(self, step: int) -> Batch:
        windows, rng = self._windows(step)
        if not self.augment:
            return self._cut(windows)
        ends, lines = windows.lengths.cumsum(), self.lines[rng.integers(len(self.lines))]
        windows = windows._replace(
            opens=broken_off(windows.opens, rng), closes=broken_off(windows.closes, rng)
        )
        batch = self._cut(Windows(*map(np.concatenate, zip(windows, lines, strict=True))))
        if len(places := np.flatnonzero(rng.random(ends[-1]) < DAMAGED)):
            rows = (
                places + 2 * np.searchsorted(ends, places, "right") + 1
            )  # past the frames before them
            batch.ids[rows] = self.ops.to_device(
                self._encode(rng.choice(DAMAGE, len(rows))).astype(np.int64)
            )
        return batch

    def _cut(self, windows: Windows) -> Batch:
        starts, lengths, opens, closes = windows
        frames = self.model.vocabulary.frames(opens, closes)
        ids, labels = self.ops.cut(self.ids, self.labels, starts, lengths, frames)
        return DeviceBatch(ids, lengths + 2, labels)


def batches_for(
    ops: Backend, corpus: Corpus, paragraphs: Array, model: Model, settings: Settings, seed: int
) -> Batches:
    """The papers' systems make their tags, masks and marked text from the characters, on the host."""
    if ops.asynchronous() and isinstance(model.architecture, Architecture) and not model.scheme:
        return ResidentBatches(ops, corpus, paragraphs, model, settings, seed)
    return Batches(corpus, paragraphs, model, settings, seed)
