"""Multi-head self-attention."""

import numpy as np

from pyseg_kernels import Array, Backend

from .basic import Linear
from .layer import Backward, Layer


def rotary_tables(length: int, head_width: int) -> tuple[Array, Array]:
    """The tables [T, D] for `rotate`. Pair i turns by 1000^(-2i/D) radians a position."""
    angles = np.arange(length)[:, None] * 1000.0 ** -(np.arange(head_width) // 2 * 2 / head_width)
    signs = np.resize([-1, 1], head_width)
    return np.cos(angles).astype(np.float32), (signs * np.sin(angles)).astype(np.float32)


class SelfAttention(Layer):
    """y = concat over heads of softmax(q kᵀ / √D) v, projected; q, k and v are projections of x [N, C].

    With `rotary_length`, queries and keys are rotated by their positions, of which there are that many.
    """

    def __init__(self, ops: Backend, width: int, heads: int, rotary_length: int = 0) -> None:
        self.ops, self.heads = ops, heads
        self.qkv = Linear(ops, width, 3 * width)
        self.out = Linear(ops, width, width, gain=0.5)
        self.attend = ops.attention  # int8 inference swaps this
        tables = rotary_tables(rotary_length, width // heads) if rotary_length else ()
        self.rotary = tuple(map(ops.to_device, tables))

    def freeze(self, precision: str) -> None:
        super().freeze(precision)
        if precision == "int8":
            self.attend = self.ops.int16_attention

    def __call__(self, x: Array, lengths: Array) -> tuple[Array, Backward]:
        qkv, qkv_backward = self.qkv(x)
        qkv = qkv.reshape(len(x), 3, self.heads, -1)  # [N, 3C] -> [N, 3, H, D]
        if self.rotary:
            self.ops.rotate(qkv, lengths, *self.rotary)
        y, out_backward = self.out(self.attend(qkv, lengths).reshape(x.shape))

        def backward(dy: Array) -> Array:
            dmixed = out_backward(dy).reshape(len(dy), self.heads, -1)
            dqkv = self.ops.attention_backward(dmixed, qkv, lengths)
            if self.rotary:
                cos, sin = self.rotary
                self.ops.rotate(dqkv, lengths, cos, -sin)
            return qkv_backward(dqkv.reshape(len(dy), -1))

        return y, backward
