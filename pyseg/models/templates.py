"""The classical CRF's features: the character n-grams around each position, as CRF++ has them."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pyseg_kernels import Array, Backend
from pyseg_kernels.reference.dropout import random_bits
from pyseg_kernels.reference.sequences import positions

from ..nn import Backward, Embedding, Rng
from .network import Encoding, Network

REACH = 2
TEMPLATES = (  # each one's offsets from the character that is tagged
    *((-2,), (-1,), (0,), (1,), (2,)),
    *((-2, -1), (-1, 0), (0, 1), (1, 2), (-1, 1)),
    *((-2, -1, 0), (-1, 0, 1), (0, 1, 2)),
)


@dataclass(frozen=True)
class TemplateArchitecture:
    buckets: int  # that the features are hashed into; at most 2²⁴

    kind: ClassVar = "templates"
    max_length: ClassVar = 4096
    batch_gain: ClassVar = 8

    def network(self, ops: Backend, vocabulary_size: int, outputs: int) -> Network:
        """The features score the tags themselves, so the head does nothing."""
        return Network(Features(ops, self.buckets, outputs), lambda x: (x, lambda dx: dx))


def feature_buckets(ids: Array, lengths: Array, buckets: int) -> Array:
    """[F, N]: the bucket of each template at each position. Stored models depend on this hash.

    Past the edge of a sequence, its first or last id repeats.
    """
    rows, behind = np.arange(len(ids)), positions(lengths)
    ahead = lengths.repeat(lengths) - 1 - behind
    near = {k: ids[rows + np.clip(k, -behind, ahead)] for k in range(-REACH, REACH + 1)}
    grams = [sum(near[k] << 21 * i for i, k in enumerate(template)) for template in TEMPLATES]
    streams = np.arange(len(TEMPLATES), dtype=np.uint64)[:, None]
    return random_bits(streams, np.array(grams, np.uint64)).astype(np.int64) % buckets


class Features(Encoding):
    """Each feature has a weight for each tag, and a position's scores [K] are the sum over its features."""

    def __init__(self, ops: Backend, buckets: int, tags: int) -> None:
        self.buckets, self.features = buckets, Embedding(ops, buckets, tags, std=0.0)

    def __call__(self, ids: Array, lengths: Array, rng: Rng = None) -> tuple[Array, Backward]:
        rows, features_backward = self.features(feature_buckets(ids, lengths, self.buckets).ravel())
        scores = rows.reshape(len(TEMPLATES), len(ids), -1).sum(0)
        return scores, lambda dscores: features_backward(dscores[None].repeat(len(TEMPLATES), 0))
