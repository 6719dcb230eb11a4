"""Fused attention, and rotary positions."""

from typing import NamedTuple

import numpy as np

from .. import Array, BackendError
from ..interface import Rotary
from ..reference.sequences import first_rows, positions
from .cuda import BF16, cupy
from .launch import Kernel, activations, constant, thread_per_pack, whole_packs
from .layout import bounds, per_batch

TILE = constant("attention.cu", "TILE")
WIDTHS = (32, 64)  # there are kernels for heads up to each of these

_rotate = Kernel("sequences.cu", "rotate")
_kernels = {
    (name, most): Kernel("attention.cu", f"{name}_{most}")
    for name in ("attention", "query_gradients", "key_gradients")
    for most in WIDTHS
}


class Saved(NamedTuple):
    """What the backward pass needs."""

    qkv: Array  # [N, 3, H, D], rotated
    y: Array  # [N, H, D]
    summaries: Array  # [N, H, 2], as Summary in attention.cu


def rotate(qkv: Array, lengths: Array, cos: Array, sin: Array) -> None:
    rows, _, heads, width = qkv.shape
    blocks = thread_per_pack(rows * 2 * heads, width)  # the queries and the keys
    _rotate(blocks, bounds(lengths), cos, sin, rows, heads, width, qkv)


@per_batch
def _tiles(lengths: Array) -> Array:
    """A row for each tile: its sequence's start and length, and its own place in that."""
    counts = -(-lengths // TILE)
    starts = first_rows(lengths)
    return np.stack([starts.repeat(counts), lengths.repeat(counts), TILE * positions(counts)], 1)


def _resized(x: Array, width: int) -> Array:
    """Heads cut to `width`, or filled out with zeros, which change no score."""
    if x.shape[-1] == width:
        return x
    resized = cupy.zeros((*x.shape[:-1], width), BF16)
    kept = min(width, x.shape[-1])
    resized[..., :kept] = x[..., :kept]
    return resized


def _launch(name: str, lengths: Array, heads: int, width: int, *arrays: Array | None) -> None:
    if width > WIDTHS[-1]:
        raise BackendError(
            f"the GPU takes heads up to {WIDTHS[-1]} wide, not {width}; choose --backend numba"
        )
    kernel = _kernels[name, min(most for most in WIDTHS if width <= most)]
    tiles = _tiles(lengths)
    kernel(len(tiles) * heads, tiles, heads, whole_packs(width), width**-0.5, *arrays)


def _forward(qkv: Array, lengths: Array, rotary: Rotary | None, summaries: Array | None) -> Array:
    if rotary:
        rotate(qkv, lengths, rotary.cos, rotary.sin)
    rows, _, heads, width = qkv.shape
    y = activations(rows, heads, whole_packs(width))
    _launch("attention", lengths, heads, width, _resized(qkv, y.shape[-1]), summaries, y)
    return _resized(y, width)


def attention(
    qkv: Array, lengths: Array, rotary: Rotary | None = None, precision: str = "bf16"
) -> Array:
    return _forward(qkv, lengths, rotary, summaries=None)


def training_attention(
    qkv: Array, lengths: Array, rotary: Rotary | None, precision: str
) -> tuple[Array, Saved]:
    rows, _, heads, _ = qkv.shape
    summaries = cupy.empty((rows, heads, 2), np.float32)
    y = _forward(qkv, lengths, rotary, summaries)
    return y, Saved(qkv, y, summaries)


def attention_backward(
    dy: Array, saved: Saved, lengths: Array, rotary: Rotary | None = None
) -> Array:
    _, heads, width = dy.shape
    dy, qkv, y = (_resized(x, whole_packs(width)) for x in (dy, saved.qkv, saved.y))
    dqkv = activations(*qkv.shape)
    _launch("query_gradients", lengths, heads, width, dy, qkv, y, saved.summaries, dqkv)
    _launch("key_gradients", lengths, heads, width, dy, qkv, saved.summaries, dqkv)
    dqkv = _resized(dqkv, width)
    if rotary:
        rotate(dqkv, lengths, rotary.cos, -rotary.sin)
    return dqkv
