"""Fused attention: one head of one sequence at a time, so that its scores never leave the cache."""

from .. import Array
from .activation import exponentiate
from .jit import kernel, subroutine
from .memory import empty
from .product import multiply, pack_columns, pack_rows, panel_shape
from .target import LANES
from .vector import fma, load, splat, store, swap_pairs, total


@kernel
def rotate(qkv: Array, lengths: Array, cos: Array, sin: Array) -> None:
    _, _, heads, width = qkv.shape
    first = 0
    for length in lengths:
        for t in range(length):
            for j in range(0, width, LANES):
                cosine, sine = load(cos, (t, j)), load(sin, (t, j))
                for part in range(2):
                    for h in range(heads):
                        x = load(qkv, (first + t, part, h, j))
                        store(qkv, (first + t, part, h, j), fma(x, cosine, swap_pairs(x) * sine))
        first += length


@subroutine
def _probabilities(q: Array, k: Array, wide: Array, p: Array) -> None:
    """p = softmax(q kᵀ / √D)"""
    scale = q.shape[1] ** -0.5
    pack_columns(k, wide)
    multiply(q, wide, p, False)
    for i in range(len(p)):
        share = 1 / exponentiate(p, i, scale)[1]
        for j in range(0, len(p), LANES):
            store(p, (i, j), load(p, (i, j)) * share)


@kernel
def _forward(qkv: Array, lengths: Array, wide: Array, tall: Array, scores: Array, y: Array) -> None:
    first = 0
    for length in lengths:
        rows = slice(first, first + length)
        p = scores[0, :length, :length]
        for h in range(qkv.shape[2]):
            _probabilities(qkv[rows, 0, h], qkv[rows, 1, h], wide, p)
            pack_rows(qkv[rows, 2, h], tall)
            multiply(p, tall, y[rows, h], False)
        first += length


@kernel
def _backward(
    dy: Array, qkv: Array, lengths: Array, wide: Array, tall: Array, scores: Array, dqkv: Array
) -> None:
    scale = qkv.shape[3] ** -0.5
    first = 0
    for length in lengths:
        rows = slice(first, first + length)
        p, ds = scores[0, :length, :length], scores[1, :length, :length]
        for h in range(qkv.shape[2]):
            q, k, v, do = qkv[rows, 0, h], qkv[rows, 1, h], qkv[rows, 2, h], dy[rows, h]
            _probabilities(q, k, wide, p)
            pack_columns(v, wide)
            multiply(do, wide, ds, False)  # dP, which the loop turns into dS / √D
            for i in range(length):
                sums = splat(0.0)
                for j in range(0, length, LANES):
                    sums = fma(load(p, (i, j)), load(ds, (i, j)), sums)
                mean = total(sums)
                for j in range(0, length, LANES):
                    store(ds, (i, j), load(p, (i, j)) * (load(ds, (i, j)) - mean) * scale)
            for part, left, right in ((0, ds, k), (1, ds.T, q), (2, p.T, do)):
                pack_rows(right, tall)
                multiply(left, tall, dqkv[rows, part, h], False)
        first += length


def _scratch(qkv: Array, lengths: Array, matrices: int) -> tuple[Array, Array, Array]:
    """Panels for a [D, T] and a [T, D] operand, and room for `matrices` of [T, T]."""
    longest, width = max(lengths.tolist()), qkv.shape[3]
    stride = (
        longest + 15
    ) // 32 * 32 + 16  # an odd number of cache lines, so a column spreads over the cache
    return (
        empty(panel_shape(width, longest)),
        empty(panel_shape(longest, width)),
        empty((matrices, longest, stride)),
    )


def attention(qkv: Array, lengths: Array) -> Array:
    y = empty((len(qkv), *qkv.shape[2:]))
    _forward(qkv, lengths, *_scratch(qkv, lengths, 1), y)
    return y


def attention_backward(dy: Array, qkv: Array, lengths: Array) -> Array:
    dqkv = empty(qkv.shape)
    _backward(dy, qkv, lengths, *_scratch(qkv, lengths, 2), dqkv)
    return dqkv
