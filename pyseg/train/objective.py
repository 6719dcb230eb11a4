"""What training minimises: the cross-entropy of the marks and of the pairs' tags, and two side losses."""

import numpy as np

from pyseg_kernels import Array, Backend

from ..models.model import Model
from ..nn import Layer, Linear
from .batches import Batch

DISTANCES = 8  # 0 to 6, and "7 or more"
PAIR_WEIGHT = 0.5  # of the loss on each kind of pair, beside that on the marks


def _distances_to_break(labels: Array) -> Array:
    """How far ahead the next break is, from each gap; -1 where the window ends before that is known."""
    place = np.arange(len(labels))
    stop = np.minimum.accumulate(np.where(labels != 0, place, len(labels) - 1)[::-1])[::-1]
    distance = np.minimum(stop - place, DISTANCES - 1)
    return np.where((labels[stop] > 0) | (distance == DISTANCES - 1), distance, -1)


def side_targets(labels: Array) -> tuple[Array, Array]:
    """For each character, how many follow it in its clause, and how many precede it."""
    behind = np.roll(_distances_to_break(labels[::-1])[::-1], 1)
    return _distances_to_break(labels), np.where(labels >= 0, behind, -1)


class Objective(Layer):
    """A tagger, with two more heads that only training uses.

    They predict where each character stands in its clause, counting from the end and from the start.
    Most gaps have no mark, and this gives those something to teach.
    """

    def __init__(self, ops: Backend, model: Model, side_weight: float) -> None:
        self.ops, self.side_weight, self.columns = ops, side_weight, model.columns
        self.tagger = model.tagger(ops)
        self.side_heads = [
            Linear(ops, model.architecture.width, DISTANCES, gain=0.1) for _ in range(2 * (side_weight > 0))
        ]

    def __call__(self, batch: Batch, weight: float, rng: np.random.Generator) -> float:
        """Add the gradients of `weight` times the summed losses. Returns the marks' share of that."""
        h, encoder_backward = self.tagger.encoder(batch.ids, batch.lengths, rng)
        logits, head_backward = self.tagger.head(h)
        losses, dlogits = [], np.empty_like(logits)
        for columns, targets, share in zip(
            self.columns, batch.labels.T, (1, PAIR_WEIGHT, PAIR_WEIGHT), strict=False
        ):
            loss, dlogits[:, columns] = self.ops.cross_entropy(
                logits[:, columns].copy(), targets.copy(), share * weight
            )
            losses.append(loss)
        dh = head_backward(dlogits)
        if self.side_heads:
            for head, targets in zip(self.side_heads, side_targets(batch.labels[:, 0]), strict=True):
                logits, side_backward = head(h)
                dh += side_backward(self.ops.cross_entropy(logits, targets, weight * self.side_weight)[1])
        encoder_backward(dh)
        return losses[0]
