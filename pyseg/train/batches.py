"""The windows of each step. They follow from the seed and the step, so a resumed run gets the same."""

from typing import NamedTuple

import numpy as np

from pyseg_kernels import Array

from ..decode.windows import Windows, random_windows
from ..models.model import Model
from ..text.tags import Scheme
from .augment import Passages, augment, run_together
from .corpus import Corpus
from .recipes import Settings

LOOK_AHEAD = 32  # characters read past a window's end, to find where its last clause ends


class Batch(NamedTuple):
    ids: Array  # [N]
    lengths: Array  # [B]
    labels: Array  # [N, 3]: marks or their tags, quotations and titles, with -1 on the frames
    masked: float = 0.0  # the share of the characters to hide from the model

    @property
    def characters(self) -> int:
        return int(np.count_nonzero(self.labels[:, 0] >= 0))

    def select(self, sequences: slice) -> "Batch":
        first = int(self.lengths[: sequences.start].sum())
        rows = slice(first, first + int(self.lengths[sequences].sum()))
        return self._replace(
            ids=self.ids[rows], lengths=self.lengths[sequences], labels=self.labels[rows]
        )


class Batches:
    """Each epoch cuts the paragraphs afresh, shuffles the windows, and deals them into equal steps."""

    def __init__(
        self, corpus: Corpus, paragraphs: Array, model: Model, settings: Settings, seed: int
    ) -> None:
        self.corpus, self.model, self.seed, self.augment = corpus, model, seed, settings.augment
        self.starts, self.lengths = corpus.starts[paragraphs], corpus.lengths[paragraphs]
        self.steps_per_epoch = max(
            1, round(self.lengths.sum() / max(settings.characters, 2 * model.window))
        )
        self._epoch: tuple[int, Windows, Array] | None = None

    def _windows(self, step: int) -> tuple[Windows, np.random.Generator]:
        """A step's windows, and the randomness to augment them with."""
        epoch, place = divmod(step, self.steps_per_epoch)
        if self._epoch is None or self._epoch[0] != epoch:
            rng = np.random.default_rng([self.seed, epoch])
            paragraphs = self.starts, self.lengths
            if self.augment:
                paragraphs = run_together(*paragraphs, rng)
            windows = random_windows(*paragraphs, self.model.window, rng)
            ends = windows.lengths.cumsum()
            edges = np.searchsorted(
                ends, np.linspace(0, ends[-1], self.steps_per_epoch + 1), side="right"
            )
            self._epoch = epoch, windows, edges
        _, windows, edges = self._epoch
        windows = windows.select(slice(edges[place], edges[place + 1]))
        return windows, np.random.default_rng([self.seed, epoch, place])

    def _passages(self, windows: Windows) -> Passages:
        return Passages(*self.corpus.read(windows.indices()), *windows[1:])

    def __getitem__(self, step: int) -> Batch:
        windows, rng = self._windows(step)
        passages = self._passages(windows)
        if self.augment:
            passages = augment(passages, rng)
        codes, character_labels, lengths, opens, closes = passages
        ids, inside = self.model.vocabulary.frame(codes, lengths, opens, closes)
        labels = np.full((len(ids), 3), -1)
        labels[inside] = character_labels
        if self.model.scheme:
            labels[inside, 0] = self._tags(windows, self.model.scheme)
        return Batch(ids, lengths + 2, labels)

    def _tags(self, windows: Windows, scheme: Scheme) -> Array:
        """A tag depends on its whole clause, so the windows are widened for this."""
        first, stops = windows.starts - ~windows.opens, windows.starts + windows.lengths
        lengths = np.minimum(stops + LOOK_AHEAD * ~windows.closes, len(self.corpus.tokens)) - first
        places = windows._replace(starts=first, lengths=lengths).indices()
        tags = scheme.encode(self.corpus.read(places)[1][:, 0], lengths)
        return tags[(places >= windows.starts.repeat(lengths)) & (places < stops.repeat(lengths))]
