"""The likeliest tags for one kind of pair that balance and nest. `pyseg.text.pairs` explains the tags."""

import numpy as np

from pyseg_kernels import Array
from pyseg_kernels.reference.sequences import first_rows, last_rows

from . import viterbi

# A passage is not searched unless some character is in a pair with more than this probability.
UNLIKELY = 0.05


def balanced_tags(
    p: Array,
    depths: Array,
    lengths: Array,
    outside: Array,
    level: Array,
    bonus: float,
    backend: str = "auto",
) -> Array:
    """Tags [N] from their probabilities p [N, K], for passages of these lengths.

    No pair spans a gap where `outside` [N] holds, and none opens or closes in one where `level` does.

    The network gives each character's tag alone. Multiplying those would count the evidence for a long
    pair once for every character in it. So they are read as a Markov chain over the depths:

        score = Σ log P(tag | the depth before it) + bonus * the number of pairs

    The likeliest path has too few pairs, since the chance of one is spread over its possible ends,
    and `bonus` makes up for that. The passages are searched whole, so windows play no part.
    """
    tags = np.zeros(len(p), int)
    searched = (np.minimum.reduceat(p[:, 0], first_rows(lengths)) < 1 - UNLIKELY).repeat(lengths)
    if not searched.any():
        return tags
    before, at, after = depths.T
    outside = outside.copy()
    outside[last_rows(lengths)] = True
    p, outside, level = p[searched] + 1e-9, outside[searched], level[searched]
    given = np.stack([p[:, before == depth].sum(1) for depth in range(at.max() + 1)], 1)
    scores = np.log(p / given[:, before]) + np.float32(bonus) * (at - before).astype(np.float32)
    scores[outside[:, None] & (after > 0) | level[:, None] & (at > after)] = -np.inf
    scores[1:][level[:-1, None] & (at > before)] = -np.inf
    scores[0, before > 0] = -np.inf
    transitions = np.where(after[:, None] == before, 0.0, -np.inf)
    tags[searched] = viterbi(scores, transitions, backend=backend)[0]
    return tags
