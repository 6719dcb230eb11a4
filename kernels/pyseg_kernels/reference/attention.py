"""Multi-head self-attention, and rotary positions (Su et al., 2021)."""

import numpy as np

from .. import Array
from ..interface import Rotary
from .int8_attention import int8_attention
from .sequences import positions, spans
from .softmax import softmax


def rotate(qkv: Array, lengths: Array, cos: Array, sin: Array) -> None:
    """Turn each pair of channels of the queries and keys in qkv [N, 3, H, D], in place.

    A pair (a, b) at position t becomes (a cos θt - b sin θt, b cos θt + a sin θt), so that q · k
    depends on the distance between two positions alone. The tables [T, D] hold (cos, cos) and
    (-sin, sin) for each pair. A rotation's transpose is its inverse: the backward pass is
    rotate(dqkv, lengths, cos, -sin).
    """
    t = positions(lengths)
    qk = qkv[:, :2]
    swapped = qk[..., np.arange(qk.shape[-1]) ^ 1]
    qk[:] = qk * cos[t, None, None] + swapped * sin[t, None, None]


def attention(
    qkv: Array, lengths: Array, rotary: Rotary | None = None, precision: str = "fp32"
) -> Array:
    """y = P v with P = softmax(q kᵀ / √D), in each sequence and head (Vaswani et al., 2017).

    qkv [N, 3, H, D] -> y [N, H, D]. With `rotary`, q and k are rotated first, perhaps in place.
    """
    if rotary:
        rotate(qkv, lengths, rotary.cos, rotary.sin)
    if precision == "int8":
        return int8_attention(qkv, lengths)
    y = np.empty_like(qkv[:, 0])
    scale = qkv.shape[-1] ** -0.5
    for rows in spans(lengths):
        q, k, v = qkv[rows].transpose(1, 2, 0, 3)  # each [H, T, D]
        p = softmax(scale * q @ k.mT)  # [H, T, T]
        y[rows] = (p @ v).swapaxes(0, 1)
    return y


def training_attention(
    qkv: Array, lengths: Array, rotary: Rotary | None, precision: str
) -> tuple[Array, Array]:
    """`attention`, and what its backward pass needs, which here is the rotated qkv.

    Beside "int8" linear layers, a back end may round the factors of its products to bfloat16.
    """
    return attention(qkv, lengths, rotary), qkv


def attention_backward(
    dy: Array, saved: Array, lengths: Array, rotary: Rotary | None = None
) -> Array:
    """The gradient of qkv, by the chain rule through each of attention's three steps:

        y = P v                 dv = Pᵀ dy         dP = dy vᵀ
        P = softmax(S)          dS = P (dP - Σ P dP)
        S = q kᵀ / √D           dq = dS k / √D     dk = dSᵀ q / √D

    The middle one holds because a row of softmax has ∂P_i/∂S_j = P_i ([i = j] - P_j). P is computed
    again here, which saves keeping it.
    """
    qkv = saved
    dqkv = np.empty_like(qkv)
    scale = qkv.shape[-1] ** -0.5
    for rows in spans(lengths):
        q, k, v = qkv[rows].transpose(1, 2, 0, 3)  # each [H, T, D]
        dq, dk, dv = dqkv[rows].transpose(1, 2, 0, 3)  # views, which fill dqkv
        do = dy[rows].swapaxes(0, 1)
        p = softmax(scale * q @ k.mT)
        dp = do @ v.mT
        ds = p * (dp - (p * dp).sum(-1, keepdims=True))
        dq[:] = scale * (ds @ k)
        dk[:] = scale * (ds.mT @ q)
        dv[:] = p.mT @ do
    if rotary:
        rotate(dqkv, lengths, rotary.cos, -rotary.sin)
    return dqkv
