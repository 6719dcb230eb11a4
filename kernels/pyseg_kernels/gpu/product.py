"""The matrix product, with the sums and the GELU that follow it."""

from functools import cache
from typing import NamedTuple

import numpy as np

from .. import Array
from .cuda import BF16, cupy
from .launch import (
    PACK,
    Kernel,
    activations,
    address,
    constant,
    cover,
    either_precision,
    thread_per_pack,
    whole_packs,
)

TILE = constant("product.cu", "TILE")
SHORTEST_PART = 256  # of K. Below this, a block spends longer adding its result than finding it.

_product = Kernel("product.cu", "product", constant("product.cu", "SHARED_BYTES"))
_pad = Kernel("product.cu", "pad")


class Factor(NamedTuple):
    """A matrix or a stack of them, as bf16 rows that zeros fill out to whole packs."""

    data: Array
    rows: int
    columns: int
    transposed: bool = False  # whether `data` holds the transpose of this [rows, columns]

    @property
    def T(self) -> Factor:
        return Factor(self.data, self.columns, self.rows, not self.transposed)

    @property
    def stride(self) -> int:
        return self.data.shape[-1]


def factor(x: Array) -> Factor:
    """Most activations serve as they are. A weight gets a rounded copy."""
    x = cupy.asarray(x, order="C")
    rows, width = x.shape
    if x.dtype == BF16 and width % PACK == 0 and address(x, BF16) % 16 == 0:
        return Factor(x, rows, width)
    data = activations(rows, whole_packs(width))
    _pad(thread_per_pack(rows, width), *either_precision(x), rows, width, data.shape[1], data)
    return Factor(data, rows, width)


@cache
def _resident_blocks() -> int:
    return 2 * cupy.cuda.Device().attributes["MultiProcessorCount"]


def product(
    a: Factor,
    b: Factor,
    out: Array | None,
    bias: Array | None = None,
    activated: Array | None = None,
    gain: float = 1.0,
    addend: Array | None = None,
    addend_gain: float = 1.0,
) -> None:
    """A bf16 `out` = gain * a b + bias + addend_gain * addend, and activated = gelu(out).

    An fp32 `out` is a gradient, and a b is added to it.
    """
    if a.columns != b.rows or (a.transposed and b.transposed):
        raise ValueError(f"cannot multiply {a[1:]} by {b[1:]}, as (rows, columns, transposed)")
    m, n, k = a.rows, b.columns, a.columns
    tiles = cover(m, TILE) * cover(n, TILE)
    stack = len(a.data) if a.data.ndim == 3 else 1
    outputs: tuple[Array | None, ...]  # z, activated and totals, as product.cu names them
    if out is not None and out.dtype == np.float32:
        # A gradient has few tiles and a long K, so several blocks share each tile's sum.
        parts = max(1, min(_resident_blocks() // tiles, k // SHORTEST_PART))
        outputs = None, activated, out
    else:
        parts = 1
        outputs = out, activated, None
    factors = a.data, a.transposed, a.stride, b.data, b.transposed, b.stride
    terms = gain, bias, addend, addend_gain
    _product((tiles, parts, stack), *factors, m, n, k, *terms, *outputs)
