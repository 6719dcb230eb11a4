"""The batch for each step. It follows from the seed and the step, so a resumed run gets the same."""

import numpy as np

from ..arrays import Array, run_rows
from ..decode.windows import Windows, random_windows
from ..models.model import Model
from ..models.shared.loss import Batch
from ..models.shared.recipe import Settings
from ..text.tags import Scheme
from ..text.vocabulary import framed
from .augment import Passages, augment, run_together
from .corpus import Corpus
from .headings import ShortLines
from .layouts import lay_out
from .tokens import LABELS

LOOK_AHEAD = 32  # characters read past a window's end, to find where its last clause ends


class Batches:
    """Each epoch cuts the text into windows afresh, shuffles them, and deals them into steps."""

    def __init__(self, corpus: Corpus, model: Model, settings: Settings, seed: int) -> None:
        self.model = model
        self.seed = seed
        if settings.augment:
            self.corpus = corpus
            self.short_lines: ShortLines | None = ShortLines(corpus, np.random.default_rng(seed))
        else:
            self.corpus = corpus.paragraphs()
            self.short_lines = None
        batch_size = max(settings.batch_size, 2 * model.window)
        self.steps_per_epoch = max(1, round(self.corpus.size / batch_size))
        self._dealt: dict[int, tuple[Windows, Array]] = {}

    def __getitem__(self, step: int) -> Batch:
        model = self.model
        epoch, place = divmod(step, self.steps_per_epoch)
        all_windows, edges = self._deal(epoch)
        windows = all_windows.select(slice(edges[place], edges[place + 1]))
        tokens = self.corpus.tokens[windows.indices()]
        passages = Passages(tokens, windows.lengths, windows.opens, windows.closes)

        rng = np.random.default_rng([self.seed, epoch, place])
        if self.short_lines:
            passages = augment(passages, self.short_lines, model.layout, model.window, rng)
        labels = {name: passages.tokens[name] for name in LABELS}
        hints = None
        if model.layout:
            hints, labels["paragraph_end"] = lay_out(passages, rng)
        if model.scheme:
            labels["tag"] = self._tags(windows, model.scheme)

        ids, inside = model.vocabulary.frame(
            passages.tokens["code"], passages.lengths, passages.opens, passages.closes
        )
        return Batch(
            ids,
            passages.lengths + 2,
            labels={
                name: framed(labels[name].astype(np.int64), inside, -1)
                for name in ("mark", *model.outputs)
            },
            hints=None if hints is None else framed(hints, inside, 0),
        )

    def _deal(self, epoch: int) -> tuple[Windows, Array]:
        """An epoch's windows, and the edges [steps + 1] that divide them between its steps."""
        if dealt := self._dealt.get(epoch):
            return dealt
        rng = np.random.default_rng([self.seed, epoch])
        if self.short_lines:
            starts, lengths = run_together(self.corpus, self.model.layout, rng)
        else:
            starts, lengths = self.corpus.starts, self.corpus.lengths
        windows = random_windows(starts, lengths, self.model.window, rng)
        totals = windows.lengths.cumsum()
        even_shares = np.linspace(0, totals[-1], self.steps_per_epoch + 1)
        dealt = windows, np.searchsorted(totals, even_shares, side="right")
        self._dealt = {epoch: dealt}
        return dealt

    def _tags(self, windows: Windows, scheme: Scheme) -> Array:
        """A tag depends on its whole clause, so each cut window is widened to work them out."""
        tokens = self.corpus.tokens
        stops = windows.starts + windows.lengths
        wide_starts = np.where(windows.opens, windows.starts, windows.starts - 1)
        wide_stops = np.where(windows.closes, stops, np.minimum(stops + LOOK_AHEAD, len(tokens)))
        wide_lengths = wide_stops - wide_starts

        places = run_rows(wide_starts, wide_lengths)
        tags = scheme.encode(tokens["mark"][places], wide_lengths)
        after_start = places >= windows.starts.repeat(wide_lengths)
        before_stop = places < stops.repeat(wide_lengths)
        return tags[after_start & before_stop]
