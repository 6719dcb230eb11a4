"""Wang et al.'s decoding: of all the ways Y to insert marks, find the best by log P(Y) + λ Len(Y)."""

import numpy as np

from pyseg_kernels import Array
from pyseg_kernels.reference.sequences import first_rows, run_rows
from pyseg_kernels.reference.softmax import log_softmax

from ..decode import Beams, beam_search
from .language import LanguageModel
from .model import Decoding

LAG = 4  # a break's probability is read from the beam once so many more characters have had their say


class Insertions:
    """The scorer for framed windows ids [N], of `lengths` characters each.

    Step t reads the mark that a hypothesis last chose, if any, and character t, and scores the labels of the
    gap after that. The hypotheses of all the windows go through the network together. `hints` [N, 2] are
    added to the scores of no break and of a break.
    """

    def __init__(
        self, network: LanguageModel, ids: Array, lengths: Array, closes: Array, hints: Array
    ) -> None:
        self.network, self.ids, self.lengths, self.closes, self.hints = network, ids, lengths, closes, hints
        self.frames = first_rows(lengths + 2)
        self.h = network.encoder.step(ids[self.frames], np.arange(len(lengths)), None)
        self.breaks = np.zeros(len(ids))

    def search(self, decoding: Decoding, labels: int) -> Array:
        """The best label [N] for each gap. `breaks` then holds each gap's probability of a break."""
        paths, _ = beam_search(
            self,
            self.lengths,
            decoding.beam,
            length_penalty=decoding.length_penalty,
            sizes=1 + (np.arange(labels) > 0),  # the character, and its mark if it has one
            history=decoding.history,
        )
        best, found = paths[:, 0], np.zeros(len(self.ids), np.int64)
        found[run_rows(self.frames + 1, self.lengths)] = best[best >= 0]
        return found

    def __call__(self, beams: Beams) -> Array:
        network, ops, (count, beam) = self.network, self.network.ops, beams.scores.shape
        rows, chosen = self.frames[beams.sequences] + 1 + beams.step, beams.choices.ravel()
        h = ops.embed(self.h, beams.parents.ravel())
        if len(marked := np.flatnonzero(chosen > 0)):
            marks = network.mark_tokens(np.arange(1, chosen.max() + 1))
            h[marked] = network.encoder.step(marks, chosen[marked] - 1, ops.embed(h, marked))
        character = network.log_p(h.reshape(count, beam, -1), self.ids[rows])
        self.h = network.encoder.step(self.ids[rows], np.arange(count).repeat(beam), h)
        gap = log_softmax(ops.to_host(network.head(self.h)[0])).reshape(count, beam, -1)
        is_break = np.sign(np.arange(gap.shape[2]))
        scores = character[:, :, None] + gap + self.hints[rows][:, None, is_break]
        # Every paragraph in training ends in a mark. Whether this one is a title is settled later.
        ending = self.closes[beams.sequences] & (self.lengths[beams.sequences] == beams.step + 1)
        scores[ending, :, 0] = -np.inf
        self._weigh(beams, rows, beams.scores + character, scores)
        return scores

    def _weigh(self, beams: Beams, rows: Array, totals: Array, scores: Array) -> None:
        """Give this gap and the last few the share of the beam's probability that breaks there."""
        weights = np.exp(totals - totals.max(1, keepdims=True))
        weights /= weights.sum(1, keepdims=True)
        breaking = 1 - np.exp(scores[:, :, 0] - np.logaddexp.reduce(scores, 2))
        self.breaks[rows] = (weights * breaking).sum(1)
        for back in range(1, min(LAG, beams.recent.shape[2], beams.step) + 1):
            self.breaks[rows - back] = (weights * (beams.recent[:, :, -back] > 0)).sum(1)
