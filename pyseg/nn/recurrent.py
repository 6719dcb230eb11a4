"""LSTM and GRU layers. Their equations are in `pyseg_kernels.reference.recurrent`."""

import numpy as np

from pyseg_kernels import Array, Backend
from pyseg_kernels.interface import Packed

from .basic import Linear
from .layer import Backward, Layer, Weight


class Matrix(Layer):
    """A weight that a recurrence multiplies its state by."""

    def __init__(self, ops: Backend, inputs: int, outputs: int) -> None:
        self.ops = ops
        self.weight = Weight(inputs, outputs, std=0.5 * inputs**-0.5)
        self.precision = "fp32"  # of the forward pass alone
        self.frozen: Packed = None  # the weight, packed for inference

    def use_int8(self, int8: bool) -> None:
        self.precision = "int8" if int8 else "fp32"

    def freeze(self, precision: str) -> None:
        self.frozen = self.ops.pack(self.weight.value, precision)

    def packed(self) -> Packed:
        if self.frozen is not None:
            return self.frozen
        return self.ops.pack(self.weight.value, self.precision)


class Recurrence(Layer):
    """x [N, inputs] -> h [N, directions * width].

    What x adds to the gates does not depend on the state. So one linear layer finds it beforehand,
    for every step, gate and direction.
    """

    gates: tuple[int, ...]  # for each matrix of one direction, how many gates it serves
    memory_gate = 1  # starts open, so that gradients reach far back from the first step on

    def __init__(self, ops: Backend, inputs: int, width: int, directions: int = 2) -> None:
        self.ops = ops
        self.shape = (directions, sum(self.gates), width)  # [D, G, H]
        self.inputs = Linear(ops, inputs, directions * sum(self.gates) * width)
        bias = np.zeros(self.shape)
        bias[:, self.memory_gate] = 1
        self.inputs.bias.mean = bias.ravel()
        self.matrices = [Matrix(ops, width, count * width) for count in self.gates * directions]

    def _packed(self) -> list[Packed]:
        return [matrix.packed() for matrix in self.matrices]

    def _values(self) -> list[Array]:
        return [matrix.weight.value for matrix in self.matrices]

    def _grads(self) -> list[Array]:
        return [matrix.weight.grad for matrix in self.matrices]


class LSTM(Recurrence):
    """Long short-term memory (Hochreiter and Schmidhuber, 1997)."""

    gates = (4,)  # input, forget, candidate and output

    def __call__(self, x: Array, lengths: Array) -> tuple[Array, Backward]:
        gates, inputs_backward = self.inputs(x)
        gates = gates.reshape(len(x), *self.shape)  # [N, D, 4, H]
        h, c = self.ops.lstm(gates, lengths, self._packed())

        def backward(dh: Array) -> Array:
            dgates = self.ops.lstm_backward(
                dh.reshape(h.shape), gates, h, c, lengths, self._values(), self._grads()
            )
            return inputs_backward(dgates.reshape(len(x), -1))

        return h.reshape(len(x), -1), backward


class GRU(Recurrence):
    """The gated recurrent unit (Cho et al., 2014)."""

    gates = (2, 1)  # reset and update; then the candidate, which needs the reset first

    def __call__(self, x: Array, lengths: Array) -> tuple[Array, Backward]:
        gates, inputs_backward = self.inputs(x)
        gates = gates.reshape(len(x), *self.shape)  # [N, D, 3, H]
        h = self.ops.gru(gates, lengths, self._packed())

        def backward(dh: Array) -> Array:
            dgates = self.ops.gru_backward(
                dh.reshape(h.shape), gates, h, lengths, self._values(), self._grads()
            )
            return inputs_backward(dgates.reshape(len(x), -1))

        return h.reshape(len(x), -1), backward

    def step(self, gates: Array, which: Array, h: Array) -> None:
        """One step of a search, in one direction, in place.

        State h[b] reads gates[which[b]], which `self.inputs` made beforehand.
        """
        self.ops.gru_step(gates.reshape(len(gates), *self.shape[1:]), which, h, self._packed())
