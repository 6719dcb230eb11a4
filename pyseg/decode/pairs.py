"""The likeliest tags for a kind of pair that balance and nest. `text.pairs` explains the tags."""

import numpy as np

from ..arrays import Array, first_rows, last_rows
from .chain import viterbi

# A passage is searched only if some character is in a pair with more than this probability.
UNLIKELY = 0.05


def balanced_tags(
    p: Array,
    depths: Array,
    lengths: Array,
    no_span: Array,
    no_edge: Array,
    bonus: float,
    backend: str = "auto",
) -> Array:
    """Tags [N] from their probabilities p [N, K], for passages of these lengths.

    No pair spans a gap where `no_span` [N] holds. None opens or closes where `no_edge` [N] does.

    The network gives each character's tag alone. Multiplying those would count the evidence for a
    long pair once for every character in it. So they are read as a Markov chain over the depths:

        score = Σ log P(tag | the depth before it) + bonus * the number of pairs

    The likeliest path has too few pairs, since the chance of one is spread over its possible
    ends. `bonus` makes up for that. The passages are searched whole, so windows play no part.
    """
    tags = np.zeros(len(p), int)
    least_p_of_none = np.minimum.reduceat(p[:, 0], first_rows(lengths))
    searched = (least_p_of_none < 1 - UNLIKELY).repeat(lengths)
    if not searched.any():
        return tags

    # No pair spans the end of a passage, so all of them can be searched as one sequence.
    no_span = no_span.copy()
    no_span[last_rows(lengths)] = True
    no_span = no_span[searched]
    no_edge = no_edge[searched]
    p = p[searched] + 1e-9

    before, at, after = depths.T  # each [K]
    p_depth = np.stack([p[:, before == depth].sum(1) for depth in range(at.max() + 1)], 1)
    opened = (at - before).astype(np.float32)
    scores = np.log(p / p_depth[:, before]) + np.float32(bonus) * opened  # [N, K]

    scores[no_span[:, None] & (after > 0)] = -np.inf
    if no_edge.any():
        scores[no_edge[:, None] & (at > after)] = -np.inf  # none closes in such a gap
        scores[1:][no_edge[:-1, None] & (at > before)] = -np.inf  # and none opens after it
    scores[0, before > 0] = -np.inf
    transitions = np.where(after[:, None] == before, 0.0, -np.inf)
    tags[searched], _ = viterbi(scores, transitions, backend=backend)
    return tags
