"""What training hands to a system, and what it asks of the system's loss."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from pyseg_kernels import Backend

from ...arrays import Array
from ...nn import Layer, Linear
from ..model import Model


class Batch(NamedTuple):
    """B windows of text laid end to end, each between its two frame ids."""

    ids: Array  # [N]
    lengths: Array  # [B], with the frames
    # The right answers [N] for each of `Model.outputs`, and always those for "mark".
    # -1 stands where there is none: on the frames, and where the edition does not say.
    targets: dict[str, Array]
    hints: Array | None = None  # [N, 9], see `text.hints`
    mask_rate: float = 0.0  # the share of the characters to hide from the model

    @property
    def characters(self) -> int:
        return int(np.count_nonzero(self.targets["mark"] >= 0))

    def select(self, windows: slice) -> Batch:
        first = int(self.lengths[: windows.start].sum())
        rows = slice(first, first + int(self.lengths[windows].sum()))
        return self._replace(
            ids=self.ids[rows],
            lengths=self.lengths[windows],
            targets={name: targets[rows] for name, targets in self.targets.items()},
            hints=None if self.hints is None else self.hints[rows],
        )


class Loss(Layer, ABC):
    """A model's network, its loss, and any layers that only training uses."""

    def __init__(self, ops: Backend, model: Model) -> None:
        self.ops = ops
        self.model = model
        self.network = model.network(ops)

    @abstractmethod
    def __call__(self, batch: Batch, weight: float, rng: np.random.Generator) -> float:
        """Run forward and backward, and return the main output's loss, summed over the batch.

        `weight` multiplies every loss: it is 1 over the characters in the whole step. The gradients
        of all the losses are added to the parameters' own.
        """

    def classify(
        self, head: Linear, h: Array, targets: Array, weight: float
    ) -> tuple[float, Array]:
        """The cross-entropy of head(h) against the targets, and its gradient for h."""
        logits, head_backward = head(h)
        loss, dlogits = self.ops.cross_entropy(logits, targets, weight)
        return loss, head_backward(dlogits)
