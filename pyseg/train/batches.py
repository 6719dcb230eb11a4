"""Each step's batch. It follows from the seed and the step, so a resumed run gets the same one."""

import numpy as np

from ..arrays import Array, run_rows
from ..decode.windows import Windows, random_windows
from ..models.model import Model
from ..models.shared.loss import Batch
from ..models.shared.recipe import Settings
from ..text.tags import Scheme
from ..text.vocabulary import pad_for_frames
from .augment import TokenWindows, augment, run_together
from .corpus import Corpus
from .layouts import lay_out
from .short_lines import ShortLines
from .tokens import TARGETS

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
        text = TokenWindows(tokens, windows.lengths, windows.opens, windows.closes)

        rng = np.random.default_rng([self.seed, epoch, place])
        if self.short_lines:
            text = augment(text, self.short_lines, model.layout, model.window, rng)
        targets = {name: text.tokens[name] for name in TARGETS}
        hints = None
        if model.layout:
            hints, targets["paragraph_end"] = lay_out(text, rng)
        if model.scheme:
            targets["tag"] = self._tags(windows, model.scheme)

        ids, inside = model.vocabulary.frame(
            text.tokens["code"], text.lengths, text.opens, text.closes
        )
        return Batch(
            ids,
            text.lengths + 2,
            targets={
                name: pad_for_frames(targets[name].astype(np.int64), inside, -1)
                for name in ("mark", *model.outputs)
            },
            hints=None if hints is None else pad_for_frames(hints, inside, 0),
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
