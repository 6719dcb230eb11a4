"""The layers that are one operation each. Their mathematics is in `pyseg_kernels.reference`."""

from typing import NoReturn

import numpy as np

from pyseg_kernels import Array, Backend
from pyseg_kernels.interface import Packed

from .layer import Backward, Layer, Parameter, Rng, Table, Weight


def no_backward(dy: Array) -> NoReturn:
    raise RuntimeError("a frozen layer has no backward pass")


class Embedding(Layer):
    """y = table[ids]"""

    def __init__(self, ops: Backend, rows: int, width: int, std: float = 1.0) -> None:
        self.ops = ops
        self.table = Table(rows, width, std)

    def __call__(self, ids: Array) -> tuple[Array, Backward]:
        def backward(dy: Array) -> None:
            self.table.row_grads.append((ids, dy.reshape(len(ids), -1)))

        return self.ops.embed(self.table.value, ids), backward


class Linear(Layer):
    """y = x weight + bias for x [N, inputs]; with `gelu`, y = GELU(x weight + bias)."""

    def __init__(
        self, ops: Backend, inputs: int, outputs: int, gelu: bool = False, gain: float = 1.0
    ) -> None:
        self.ops = ops
        self.gelu = gelu
        self.weight = Weight(inputs, outputs, std=gain * inputs**-0.5)
        self.bias = Parameter(outputs)
        self.precision = "fp32"  # of the products, forward and backward
        self.frozen: Packed = None  # the weight, packed for inference
        self._packed: dict[bool, Packed] = {}  # for training, by whether it is the transpose

    def use_int8(self, int8: bool) -> None:
        self.precision = "int8" if int8 else "fp32"
        self.weights_changed()

    def weights_changed(self) -> None:
        self._packed.clear()

    def freeze(self, precision: str) -> None:
        self.frozen = self.ops.pack(self.weight.value, precision)

    def _pack(self, transpose: bool) -> Packed:
        """Quantising is slow, so an int8 weight is kept for all the shards of a step."""
        if transpose in self._packed:
            return self._packed[transpose]
        packed = self.ops.pack(self.weight.value, self.precision, transpose)
        if self.precision == "int8":
            self._packed[transpose] = packed
        return packed

    def __call__(self, x: Array) -> tuple[Array, Backward]:
        if self.frozen is not None:
            return self.ops.packed_linear(x, self.frozen, self.bias.value, self.gelu), no_backward
        y, saved = self.ops.linear(x, self._pack(transpose=False), self.bias.value, self.gelu)

        def backward(dy: Array) -> Array:
            transposed = self._pack(transpose=True)
            return self.ops.linear_backward(dy, saved, transposed, self.weight.grad, self.bias.grad)

        return y, backward


class LayerNorm(Layer):
    """Layer normalisation (Ba et al., 2016), fused with the residual sum before it.

    Returns s = x + delta, and y = gain * (s - mean(s)) / std(s) + bias over the channels.
    """

    def __init__(self, ops: Backend, width: int, eps: float) -> None:
        self.ops = ops
        self.eps = eps
        self.gain = Parameter(width, mean=1.0)
        self.bias = Parameter(width)

    def __call__(self, x: Array, delta: Array | None = None) -> tuple[Array, Array, Backward]:
        s, y = self.ops.add_layer_norm(x, delta, self.gain.value, self.bias.value, self.eps)

        def backward(ds: Array | None, dy: Array) -> Array:
            return self.ops.add_layer_norm_backward(
                ds, dy, s, self.gain.value, self.eps, self.gain.grad, self.bias.grad
            )

        return s, y, backward


class Dropout(Layer):
    """In training, zeroes a share `rate` of x (Srivastava et al., 2014)."""

    def __init__(self, ops: Backend, rate: float) -> None:
        self.ops = ops
        self.rate = rate

    def __call__(self, x: Array, rng: Rng) -> tuple[Array, Backward]:
        if rng is None or not self.rate:
            return x, lambda dy: dy
        seed = int(rng.integers(2**63))

        def backward(dy: Array) -> Array:
            return self.ops.dropout(dy, self.rate, seed)  # the same seed gives the same mask

        return self.ops.dropout(x, self.rate, seed), backward


class Convolution(Layer):
    """A depthwise convolution: mixes each channel with itself at `size` neighbouring positions."""

    def __init__(self, ops: Backend, width: int, size: int) -> None:
        self.ops = ops
        identity = np.zeros((size, 1))  # the taps start close to passing x through
        identity[size // 2] = 1
        self.taps = Parameter(size, width, mean=identity, std=0.25)

    def __call__(self, x: Array, lengths: Array) -> tuple[Array, Backward]:
        def backward(dy: Array) -> Array:
            if len(self.taps.value) % 2 == 0:  # dx reverses the taps, which needs a middle one
                raise ValueError("only a convolution of odd size can be trained")
            return self.ops.convolve_backward(dy, x, lengths, self.taps.value, self.taps.grad)

        return self.ops.convolve(x, lengths, self.taps.value), backward
