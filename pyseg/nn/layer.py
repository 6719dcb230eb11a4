"""Parameters, and the tree of layers that holds them."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from pyseg_kernels import Array

# A layer's backward pass. It takes the gradients of the layer's outputs, adds to the gradients
# of its parameters, and returns the gradients of its inputs.
type Backward = Callable[..., Any]

# The source of dropout's randomness in training. None means inference.
type Rng = np.random.Generator | None


class Parameter:
    """An array to learn, and its gradient. Training starts it at mean + std * noise."""

    # Whether weight decay applies. Biases and gains are left alone.
    decays = False

    def __init__(self, *shape: int, mean: float | Array = 0.0, std: float = 0.0) -> None:
        self.mean = mean
        self.std = std
        # Zeros take no memory until they are written, so inference pays nothing for `grad`.
        self.value: Array = np.zeros(shape, np.float32)
        self.grad: Array = np.zeros(shape, np.float32)

    def initialize(self, rng: np.random.Generator) -> None:
        self.value[:] = self.mean + self.std * rng.standard_normal(self.value.shape, np.float32)


class Weight(Parameter):
    """A matrix [inputs, outputs] that a layer multiplies by."""

    decays = True


class Table(Parameter):
    """An embedding table [V, C], of which a step uses only a few rows.

    Its gradient is therefore kept as a list of (row numbers [N], their gradients [N, C]).
    """

    def __init__(self, rows: int, width: int, std: float) -> None:
        super().__init__(rows, width, std=std)
        self.row_grads: list[tuple[Array, Array]] = []


class Layer:
    """A part of a network. Its attributes may be parameters, layers and collections of layers."""

    def children(self) -> Iterator[tuple[str, Layer]]:
        for name, member in vars(self).items():
            if isinstance(member, Layer):
                yield name, member
            elif isinstance(member, list | tuple | dict):
                items = member.items() if isinstance(member, dict) else enumerate(member)
                yield from ((f"{name}.{key}", x) for key, x in items if isinstance(x, Layer))

    def parameters(self) -> dict[str, Parameter]:
        """Every parameter, by its path, such as "blocks.0.attention.qkv.weight"."""
        found = self._own_parameters()
        for prefix, child in self.children():
            for name, parameter in child.parameters().items():
                found[f"{prefix}.{name}"] = parameter
        return found

    def _own_parameters(self) -> dict[str, Parameter]:
        return {name: value for name, value in vars(self).items() if isinstance(value, Parameter)}

    def initialize(self, rng: np.random.Generator) -> None:
        """Set the weights that training starts from."""
        for parameter in self._own_parameters().values():
            parameter.initialize(rng)
        for _, child in self.children():
            child.initialize(rng)

    def weights(self) -> dict[str, Array]:
        return {name: parameter.value for name, parameter in self.parameters().items()}

    def use_weights(self, weights: Mapping[str, Array]) -> None:
        """Share these arrays, without copying them."""
        for name, parameter in self.parameters().items():
            parameter.value = weights[name]

    def use_int8(self, int8: bool) -> None:
        """Choose whether training rounds this layer's matrix products to 8 bits."""
        for _, child in self.children():
            child.use_int8(int8)

    def weights_changed(self) -> None:
        """Call this after an optimiser step or a load, so that layers drop their packed copies."""
        for _, child in self.children():
            child.weights_changed()

    def freeze(self, precision: str) -> None:
        """Prepare for inference in "fp32" or "int8". There is no backward pass afterwards.

        The weights will not change again, so a layer that multiplies by one packs it here, once.
        """
        for _, child in self.children():
            child.freeze(precision)
