"""Wang et al.'s decoding: of all the ways Y to insert marks, find the best by log P(Y) + λ Len(Y)."""

import numpy as np

from pyseg_kernels import Array
from pyseg_kernels.reference.sequences import first_rows, positions, run_rows
from pyseg_kernels.reference.softmax import log_softmax, softmax

from ..decode import Beams, beam_search
from ..decode.windows import Windows
from .language import LanguageModel
from .model import Decoding

LAG = (
    4  # a break's probability is read from the beam once so many more characters have had their say
)


class Insertions:
    """The scorer for windows whose framed characters are ids [N].

    Step t reads the mark that a hypothesis last chose, if any, and character t, and scores the labels of the
    gap after that. The hypotheses of all the windows go through the network together. `hints` [N, 2] are
    added to the scores of no break and of a break.
    """

    def __init__(
        self, network: LanguageModel, labels: int, ids: Array, windows: Windows, hints: Array
    ) -> None:
        self.network, self.ids, self.lengths = network, ids, windows.lengths
        self.frames = first_rows(self.lengths + 2)
        self.is_break = np.sign(np.arange(labels))
        self.bonuses = hints[:, self.is_break]
        # Every paragraph in training ends in a mark. Whether this one is a title is settled later.
        self.bonuses[(self.frames + self.lengths)[windows.closes], 0] = -np.inf
        # The stepper's tokens are the marks, label 1 first, and then each character that occurs.
        characters, places = np.unique(ids, return_inverse=True)
        self.step = network.encoder.stepper(
            np.append(network.mark_tokens(np.arange(1, labels)), characters)
        )
        self.tokens = labels - 1 + places
        self.h = network.encoder(ids[self.frames], np.ones_like(self.frames))[0]
        self.seen: list[
            tuple[Array, Array, Array]
        ] = []  # at each step: rows, scores, recent breaks

    def search(self, decoding: Decoding, backend: str) -> tuple[Array, Array]:
        """For each gap [N], the best label and the probability of a break."""
        paths, _ = beam_search(
            self,
            self.lengths,
            decoding.beam,
            length_penalty=decoding.length_penalty,
            sizes=1 + self.is_break,  # the character, and its mark if it has one
            history=decoding.history,
            backend=backend,
        )
        best, labels = paths[:, 0], np.zeros(len(self.ids), np.int64)
        labels[run_rows(self.frames + 1, self.lengths)] = best[best >= 0]
        return labels, self._shares(labels)

    def __call__(self, beams: Beams) -> Array:
        network, ops, (count, beam) = self.network, self.network.ops, beams.scores.shape
        rows = self.frames[beams.sequences] + (1 + beams.step)
        self.h = h = ops.embed(self.h, beams.parents.ravel())
        self.step(beams.choices.ravel() - 1, h)
        character = network.log_p(h.reshape(count, beam, -1), self.ids[rows])
        self.step(self.tokens[rows].repeat(beam), h)
        gap = log_softmax(ops.to_host(network.head(h)[0])).reshape(count, beam, -1)
        self.seen.append((rows, beams.scores + character, beams.recent[:, :, -LAG:] > 0))
        return character[:, :, None] + gap + self.bonuses[rows, None]

    def _shares(self, labels: Array) -> Array:
        """The share of the beam's probability that breaks at each gap, as last seen within LAG steps.

        No step sees a window's last gap, which goes by its label.
        """
        rows, scores, broke = map(np.concatenate, zip(*self.seen, strict=True))
        weights, shares = softmax(scores), np.sign(labels).astype(float)
        steps = positions(self.lengths + 2)[rows] - 1
        for back in range(1, broke.shape[2] + 1):
            shares[rows[steps >= back] - back] = (weights * broke[:, :, -back]).sum(1)[
                steps >= back
            ]
        return shares
