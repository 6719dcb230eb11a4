"""The layers that are one operation each. Their mathematics is in `pyseg_kernels.reference`."""

from typing import Any, NoReturn

import numpy as np

from pyseg_kernels import Array, Backend

from .layer import Backward, Layer, Parameter, Rng, Table, Weight


def _no_backward(dy: Array) -> NoReturn:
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
        self.ops, self.gelu = ops, gelu
        self.weight = Weight(inputs, outputs, std=gain * inputs**-0.5)
        self.bias = Parameter(outputs)
        self.int8 = False  # whether the products, forward and backward, are rounded to 8 bits
        self.packed: Any = None  # the weight as inference reads it, once the layer is frozen

    def use_int8(self, int8: bool) -> None:
        self.int8 = int8

    def freeze(self, precision: str) -> None:
        self.int8 = precision == "int8"
        pack = self.ops.pack_int8 if self.int8 else self.ops.pack
        self.packed = pack(self.weight.value)

    def __call__(self, x: Array) -> tuple[Array, Backward]:
        if self.packed is not None:
            apply = self.ops.packed_int8_linear if self.int8 else self.ops.packed_linear
            return apply(x, self.packed, self.bias.value, self.gelu), _no_backward
        linear = self.ops.int8_linear if self.int8 else self.ops.linear
        linear_backward = self.ops.int8_linear_backward if self.int8 else self.ops.linear_backward
        y, z = linear(x, self.weight.value, self.bias.value, self.gelu)

        def backward(dy: Array) -> Array:
            return linear_backward(dy, x, self.weight.value, z, self.weight.grad, self.bias.grad)

        return y, backward


class LayerNorm(Layer):
    """s = x + delta, and y = gain * (s - mean(s)) / std(s) + bias over the channels. Returns both."""

    def __init__(self, ops: Backend, width: int, eps: float) -> None:
        self.ops, self.eps = ops, eps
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
    """In training, zeroes a share `rate` of x."""

    def __init__(self, ops: Backend, rate: float) -> None:
        self.ops, self.rate = ops, rate

    def __call__(self, x: Array, rng: Rng) -> tuple[Array, Backward]:
        if rng is None or not self.rate:
            return x, lambda dy: dy
        seed = int(rng.integers(2**63))
        return self.ops.dropout(x, self.rate, seed), lambda dy: self.ops.dropout(
            dy, self.rate, seed
        )


class Convolution(Layer):
    """Mixes each channel with itself at `size` neighbouring positions. It starts close to the identity."""

    def __init__(self, ops: Backend, width: int, size: int) -> None:
        self.ops = ops
        self.taps = Parameter(size, width, mean=np.eye(size)[size // 2, :, None], std=0.25)

    def __call__(self, x: Array, lengths: Array) -> tuple[Array, Backward]:
        def backward(dy: Array) -> Array:
            return self.ops.convolve_backward(dy, x, lengths, self.taps.value, self.taps.grad)

        return self.ops.convolve(x, lengths, self.taps.value), backward
