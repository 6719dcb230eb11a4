"""Multi-head self-attention (Vaswani et al., 2017), with rotary positions (Su et al., 2021)."""

from functools import cache

import numpy as np

from pyseg_kernels import Array, Backend
from pyseg_kernels.interface import Rotary

from .basic import Linear, no_backward
from .layer import Backward, Layer

ROTARY_BASE = 1000.0


@cache
def rotary_tables(length: int, head_width: int) -> Rotary:
    """The tables [T, D] for `rotate`. Pair i turns by ROTARY_BASE^(-2i/D) radians a position."""
    pair = np.arange(head_width) // 2
    frequencies = ROTARY_BASE ** -(2 * pair / head_width)
    angles = np.arange(length)[:, None] * frequencies  # [T, D]
    signs = np.resize([-1, 1], head_width)
    return Rotary(np.cos(angles).astype(np.float32), (signs * np.sin(angles)).astype(np.float32))


class SelfAttention(Layer):
    """Each head gives softmax(q kᵀ / √D) v, where q, k and v are projections of x [N, C].

    y is a projection of the heads laid side by side. With a `rotary_length`, queries and keys are
    rotated by their positions, of which there are that many.
    """

    def __init__(self, ops: Backend, width: int, heads: int, rotary_length: int = 0) -> None:
        self.ops = ops
        self.heads = heads
        self.qkv = Linear(ops, width, 3 * width)
        self.out = Linear(ops, width, width, gain=0.5)
        self.attend = ops.attention  # for inference; on NumPy, replace it to look at the heads
        self.precision = "fp32"
        self.frozen = False
        self.rotary = None
        if rotary_length:
            cos, sin = rotary_tables(rotary_length, width // heads)
            self.rotary = Rotary(ops.to_device(cos), ops.to_device(sin))

    def use_int8(self, int8: bool) -> None:
        super().use_int8(int8)
        self.precision = "int8" if int8 else "fp32"

    def freeze(self, precision: str) -> None:
        super().freeze(precision)
        self.precision = precision
        self.frozen = True

    def __call__(self, x: Array, lengths: Array) -> tuple[Array, Backward]:
        rows = len(x)
        qkv, qkv_backward = self.qkv(x)
        qkv = qkv.reshape(rows, 3, self.heads, -1)  # [N, 3C] -> [N, 3, H, D]
        if self.frozen:
            mixed = self.attend(qkv, lengths, self.rotary, self.precision)
            y, _ = self.out(mixed.reshape(rows, -1))
            return y, no_backward

        mixed, saved = self.ops.training_attention(qkv, lengths, self.rotary, self.precision)
        y, out_backward = self.out(mixed.reshape(rows, -1))  # [N, H, D] -> [N, C]

        def backward(dy: Array) -> Array:
            dmixed = out_backward(dy).reshape(rows, self.heads, -1)
            dqkv = self.ops.attention_backward(dmixed, saved, lengths, self.rotary)
            return qkv_backward(dqkv.reshape(rows, -1))

        return y, backward
