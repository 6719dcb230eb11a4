"""The likeliest tags for a kind of pair that balance and nest. `text.pairs` explains the tags."""

import numpy as np

from pyseg_kernels.interface import Chain

from ..arrays import Array, first_rows
from .checks import backend_for

# A passage is searched only if some character is in a pair with more than this probability.
# A pair that gets into the best path nearly always has a character above 0.4.
UNLIKELY = 0.25


def may_be_in_pair(p: Array) -> Array:
    """[N], from the probabilities p [N, K] of the tags. Tag 0 is outside any pair."""
    return p[:, 0] < 1 - UNLIKELY


class PairDecoder:
    """For tags with these `depths` [K, 3].

    The network gives each character's tag alone. Multiplying those would count the evidence for a
    long pair once for every character in it. So they are read as a Markov chain over the depths:

        score = Σ log P(tag | the depth before it) + bonus * the number of pairs

    The likeliest path has too few pairs, since the chance of one is spread over its possible
    ends. `bonus` makes up for that. The passages are searched whole, so windows play no part.
    """

    def __init__(self, depths: Array, bonus: float) -> None:
        before, at, after = depths.T  # each [K]
        self.opens = at > before
        self.closes = at > after
        self.spans = after > 0
        self.bonuses = (bonus * (at - before)).astype(np.float32)
        self.same_depth_before = (before[:, None] == before).astype(np.float32)  # [K, K]
        self.chain = Chain(
            transitions=np.where(after[:, None] == before, 0.0, -np.inf),
            start=np.where(before == 0, 0.0, -np.inf),
            end=np.where(after == 0, 0.0, -np.inf),
        )

    def decode(
        self, p: Array, lengths: Array, no_span: Array, no_edge: Array, backend: str = "auto"
    ) -> Array:
        """Tags [N] from their probabilities p [N, K], for passages of these lengths.

        No pair spans a gap where `no_span` [N] holds. None opens or closes where `no_edge` does.
        """
        tags = np.zeros(len(p), int)
        searched = np.logical_or.reduceat(may_be_in_pair(p), first_rows(lengths))
        rows = searched.repeat(lengths)
        lengths = lengths[searched]
        if not len(lengths):
            return tags
        scores = self._scores(p[rows], lengths, no_span[rows], no_edge[rows])
        ops = backend_for(backend, additions=scores.size * p.shape[1], steps=lengths.max())
        tags[rows], _ = ops.viterbi(scores, lengths, self.chain)
        return tags

    def _scores(self, p: Array, lengths: Array, no_span: Array, no_edge: Array) -> Array:
        p = p + 1e-9
        # A matrix product, but `@` would wake the threads of BLAS, which then spin beside ours.
        p_depth_before = np.einsum("nj,jk->nk", p, self.same_depth_before)
        scores = np.log(p / p_depth_before) + self.bonuses
        scores[no_span[:, None] & self.spans] = -np.inf
        if no_edge.any():
            no_edge_before = np.roll(no_edge, 1)
            no_edge_before[first_rows(lengths)] = False  # that gap is another passage's
            scores[no_edge[:, None] & self.closes] = -np.inf
            scores[no_edge_before[:, None] & self.opens] = -np.inf
        return scores
