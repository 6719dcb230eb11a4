"""The optimiser of each parameter. Their updates are in `pyseg_kernels.reference.optimizers`.

Each thread finds gradients in its own copy of a parameter. The copies share one value, so an
optimiser adds up their gradients and makes one update.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from pyseg_kernels import Backend

from ..arrays import Array
from ..nn import Parameter, Table


class Optimizer(ABC):
    def __init__(
        self, ops: Backend, copies: Sequence[Parameter], learning_rate: float, weight_decay: float
    ) -> None:
        self.ops = ops
        self.copies = copies
        self.value = copies[0].value
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay if copies[0].decays else 0.0
        self.moments = {
            name: ops.to_device(np.zeros(shape, np.float32))
            for name, shape in self.moment_shapes().items()
        }

    @abstractmethod
    def moment_shapes(self) -> dict[str, tuple[int, ...]]:
        """Of the running statistics that it keeps."""

    @abstractmethod
    def update(self, step: int, schedule: float) -> None:
        """Learn at `schedule` times the learning rate, and clear the gradients."""

    def summed_gradient(self) -> Array:
        grad = self.copies[0].grad
        for copy in self.copies[1:]:
            grad += copy.grad
            copy.grad.fill(0)
        return grad


class AdamW(Optimizer):
    """Loshchilov and Hutter (2019)."""

    def moment_shapes(self) -> dict[str, tuple[int, ...]]:
        return {"mean": self.value.shape, "square": self.value.shape}

    def update(self, step: int, schedule: float) -> None:
        self.ops.adamw(
            self.value,
            self.summed_gradient(),
            self.moments["mean"],
            self.moments["square"],
            step + 1,
            schedule * self.learning_rate,
            self.weight_decay,
        )


class Muon(Optimizer):
    """Jordan et al. (2024), for the matrices of hidden layers."""

    def moment_shapes(self) -> dict[str, tuple[int, ...]]:
        return {"mean": self.value.shape}

    def update(self, step: int, schedule: float) -> None:
        rate = schedule * self.learning_rate
        self.ops.muon(
            self.value, self.summed_gradient(), self.moments["mean"], rate, self.weight_decay
        )


class Adagrad(Optimizer):
    """Duchi et al. (2011), for embedding tables. It touches only the rows that a step used."""

    copies: Sequence[Table]

    def moment_shapes(self) -> dict[str, tuple[int, ...]]:
        return {"square": self.value.shape[:1]}

    def update(self, step: int, schedule: float) -> None:
        used = [pair for table in self.copies for pair in table.row_grads]
        if not used:
            return
        ids, grads = zip(*used, strict=True)
        rate = schedule * self.learning_rate
        self.ops.adagrad_rows(self.value, ids, grads, self.moments["square"], rate)
        for table in self.copies:
            table.row_grads.clear()
