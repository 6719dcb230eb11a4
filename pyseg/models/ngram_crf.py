"""The classical CRF, which is the baseline of Wang et al. (2016). It has no neural network.

    ids -> the n-grams around each character -> a score for each tag -> CRF

Each n-gram is a feature with a weight for each tag, as in CRF++. The loss and the decoder are
those of the BiLSTM-CRF: only the source of the emission scores differs.
"""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from pyseg_kernels import Backend
from pyseg_kernels.reference.dropout import random_bits

from ..arrays import Array, positions
from ..nn import Backward, Embedding, Rng
from .model import Model
from .shared.network import Encoder, Network
from .shared.recipe import Recipe, Settings
from .shared.system import System

# Each template lists its characters' offsets from the one that is being tagged.
UNIGRAMS = ((-2,), (-1,), (0,), (1,), (2,))
BIGRAMS = ((-2, -1), (-1, 0), (0, 1), (1, 2), (-1, 1))
TRIGRAMS = ((-2, -1, 0), (-1, 0, 1), (0, 1, 2))
TEMPLATES = UNIGRAMS + BIGRAMS + TRIGRAMS
ID_BITS = 21  # enough for any id, so that three of them fit in one integer


@dataclass(frozen=True)
class NgramCrf(System):
    buckets: int  # that the features are hashed into; at most 2²⁴

    name: ClassVar = "ngram_crf"
    family: ClassVar = "n-gram"
    batch_factor: ClassVar = 8

    def encoder(self, ops: Backend, model: Model) -> Encoder:
        return NgramFeatures(ops, self.buckets, tags=model.output_size)

    def network(self, ops: Backend, model: Model) -> Network:
        """The features score the tags themselves, so there is no output layer."""
        network = super().network(ops, model)
        network.head = None
        return network

    def sized_for(self, characters: int) -> Self:
        """A small corpus has few features."""
        return replace(self, buckets=min(self.buckets, 2 * len(TEMPLATES) * characters))


def feature_buckets(ids: Array, lengths: Array, buckets: int) -> Array:
    """[F, N]: the bucket of each of the F templates at each position.

    Past the edge of a sequence, its first or last id repeats. Stored models depend on this hash.
    """
    rows = np.arange(len(ids))
    behind = positions(lengths)
    ahead = lengths.repeat(lengths) - 1 - behind
    ids_at = {offset: ids[rows + np.clip(offset, -behind, ahead)] for (offset,) in UNIGRAMS}

    ngrams = np.zeros((len(TEMPLATES), len(ids)), np.int64)
    for f, template in enumerate(TEMPLATES):
        for place, offset in enumerate(template):
            ngrams[f] += ids_at[offset] << (ID_BITS * place)

    # Each template has its own seed, so that 之 before a character differs from 之 after it.
    seeds = np.arange(len(TEMPLATES), dtype=np.uint64)[:, None]
    return random_bits(seeds, ngrams.astype(np.uint64)).astype(np.int64) % buckets


class NgramFeatures(Encoder):
    """A position's scores [K] are the sum of its features' weights."""

    def __init__(self, ops: Backend, buckets: int, tags: int) -> None:
        self.width = tags
        self.buckets = buckets
        self.features = Embedding(ops, buckets, tags, std=0.0)

    def __call__(self, ids: Array, lengths: Array, rng: Rng = None) -> tuple[Array, Backward]:
        buckets = feature_buckets(ids, lengths, self.buckets)
        weights, features_backward = self.features(buckets.ravel())  # [F * N, K]
        scores = weights.reshape(len(TEMPLATES), len(ids), -1).sum(0)  # [N, K]

        def backward(dscores: Array) -> None:
            features_backward(dscores[None].repeat(len(TEMPLATES), 0))

        return scores, backward


RECIPES = {
    "crf": Recipe(
        Model(NgramCrf(buckets=2**22), tags="six", crf=True),
        Settings(batch_size=4096, learning_rate=0.02, embedding_rate=0.1, warmup_steps=1),
    ),
}
