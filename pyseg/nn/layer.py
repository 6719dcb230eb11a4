"""Parameters, and the tree of layers that holds them."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np

from pyseg_kernels import Array

# Takes the gradients of a layer's outputs, adds to those of its parameters, and returns those of its inputs.
Backward: TypeAlias = Callable[..., Any]

# The source of dropout's randomness in training. None means inference.
Rng: TypeAlias = np.random.Generator | None


class Parameter:
    """An array to learn, and its gradient. Training starts it at mean + std * noise."""

    def __init__(self, *shape: int, mean: float | Array = 0.0, std: float = 0.0) -> None:
        self.mean, self.std = mean, std
        self.value: Array = np.zeros(shape, np.float32)  # zeros take no memory until they are written
        self.grad: Array = np.zeros(shape, np.float32)


class Table(Parameter):
    """A parameter of which a step uses few rows. Its gradient is a list of (row numbers, their gradients)."""

    def __init__(self, rows: int, width: int, std: float) -> None:
        super().__init__(rows, width, std=std)
        self.row_grads: list[tuple[Array, Array]] = []


class Layer:
    """Finds the parameters in its attributes, and in those of the layers and lists of layers there."""

    def children(self) -> Iterator[tuple[str, "Layer"]]:
        for name, member in vars(self).items():
            if isinstance(member, Layer):
                yield name, member
            elif isinstance(member, list):
                yield from ((f"{name}.{i}", layer) for i, layer in enumerate(member))

    def parameters(self) -> dict[str, Parameter]:
        """By path, such as "blocks.0.attention.qkv.weight"."""
        found = {name: member for name, member in vars(self).items() if isinstance(member, Parameter)}
        for prefix, child in self.children():
            found |= {f"{prefix}.{name}": parameter for name, parameter in child.parameters().items()}
        return found

    def use_int8(self, int8: bool) -> None:
        """Whether training rounds this layer's matrix products to 8 bits."""
        for _, child in self.children():
            child.use_int8(int8)

    def initialize(self, rng: np.random.Generator) -> None:
        for parameter in self.parameters().values():
            noise = rng.standard_normal(parameter.value.shape, np.float32)
            parameter.value[:] = parameter.mean + parameter.std * noise

    def weights(self) -> dict[str, Array]:
        return {name: parameter.value for name, parameter in self.parameters().items()}

    def use_weights(self, weights: Mapping[str, Array]) -> None:
        """Share these arrays, without copying them."""
        for name, parameter in self.parameters().items():
            parameter.value = weights[name]
