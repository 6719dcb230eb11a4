"""LSTM and GRU layers. Their equations are in `pyseg_kernels.reference.recurrent`."""

from typing import Any

import numpy as np

from pyseg_kernels import Array, Backend

from .basic import Linear
from .layer import Backward, Layer, Weight


class Matrix(Layer):
    """A weight that a recurrence multiplies its state by."""

    def __init__(self, ops: Backend, inputs: int, outputs: int) -> None:
        self.ops = ops
        self.weight = Weight(inputs, outputs, std=0.5 * inputs**-0.5)
        self.precision = "fp32"  # of the forward pass alone
        self.frozen: Any = None  # the weight, packed for inference

    def use_int8(self, int8: bool) -> None:
        self.precision = "int8" if int8 else "fp32"

    def freeze(self, precision: str) -> None:
        self.frozen = self.ops.pack(self.weight.value, precision)

    def packed(self) -> Any:
        if self.frozen is not None:
            return self.frozen
        return self.ops.pack(self.weight.value, self.precision)


class Recurrence(Layer):
    """x [N, inputs] -> h [N, directions * width]. One linear layer serves every gate of both directions."""

    gates: tuple[int, ...]  # how many each matrix serves
    memory_gate = 1  # starts open, so that gradients reach far back from the first step on

    def __init__(self, ops: Backend, inputs: int, width: int, directions: int = 2) -> None:
        self.ops, self.shape = ops, (directions, sum(self.gates), width)
        self.inputs = Linear(ops, inputs, directions * sum(self.gates) * width)
        bias = np.zeros(self.shape)  # [D, G, H]
        bias[:, self.memory_gate] = 1
        self.inputs.bias.mean = bias.ravel()
        self.matrices = [Matrix(ops, width, count * width) for count in self.gates * directions]

    def _packed(self) -> list[Any]:
        return [matrix.packed() for matrix in self.matrices]

    def _values_and_grads(self) -> tuple[list[Array], list[Array]]:
        return [m.weight.value for m in self.matrices], [m.weight.grad for m in self.matrices]


class LSTM(Recurrence):
    gates = (4,)

    def __call__(self, x: Array, lengths: Array) -> tuple[Array, Backward]:
        gates, inputs_backward = self.inputs(x)
        gates = gates.reshape(len(x), *self.shape)  # [N, D, 4, H]
        h, c = self.ops.lstm(gates, lengths, self._packed())

        def backward(dh: Array) -> Array:
            dgates = self.ops.lstm_backward(
                dh.reshape(h.shape), gates, h, c, lengths, *self._values_and_grads()
            )
            return inputs_backward(dgates.reshape(len(x), -1))

        return h.reshape(len(x), -1), backward


class GRU(Recurrence):
    gates = (2, 1)

    def __call__(self, x: Array, lengths: Array) -> tuple[Array, Backward]:
        gates, inputs_backward = self.inputs(x)
        gates = gates.reshape(len(x), *self.shape)  # [N, D, 3, H]
        h = self.ops.gru(gates, lengths, self._packed())

        def backward(dh: Array) -> Array:
            dgates = self.ops.gru_backward(
                dh.reshape(h.shape), gates, h, lengths, *self._values_and_grads()
            )
            return inputs_backward(dgates.reshape(len(x), -1))

        return h.reshape(len(x), -1), backward

    def step(self, gates: Array, which: Array, h: Array) -> None:
        """For a search, in one direction: h[b] reads gates[which[b]], which `self.inputs` made beforehand."""
        self.ops.gru_step(gates.reshape(len(gates), *self.shape[1:]), which, h, self._packed())
