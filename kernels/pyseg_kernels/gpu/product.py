"""The matrix product: ours, and cuBLAS's under the same signature."""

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
_add_bias = Kernel("activation.cu", "add_bias")
_ONE, _ZERO = np.ones(1, np.float32), np.zeros(1, np.float32)


class Factor(NamedTuple):
    """A matrix or a stack of them, for the tensor cores: bf16 rows, filled out with zeros to whole packs."""

    data: Array
    rows: int
    columns: int
    transposed: bool = False  # whether `data` holds the transpose of this [rows, columns]

    @property
    def T(self) -> "Factor":
        return Factor(self.data, self.columns, self.rows, not self.transposed)

    @property
    def stride(self) -> int:
        return self.data.shape[-1]


def factor(x: Array) -> Factor:
    """Most activations serve as they are. A weight is rounded here, and its fp32 master is left alone."""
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
    tiles, stack = cover(m, TILE) * cover(n, TILE), len(a.data) if a.data.ndim == 3 else 1
    if out is not None and out.dtype == np.float32:
        z, totals, parts = None, out, max(1, min(_resident_blocks() // tiles, k // SHORTEST_PART))
    else:
        z, totals, parts = out, None, 1
    factors = a.data, a.transposed, a.stride, b.data, b.transposed, b.stride
    _product(
        (tiles, parts, stack),
        *factors,
        m,
        n,
        k,
        gain,
        bias,
        addend,
        addend_gain,
        z,
        activated,
        totals,
    )


def cublas_product(
    a: Factor, b: Factor, out: Array, bias: Array | None = None, activated: Array | None = None
) -> None:
    """`product`, with a second pass for the bias and GELU.

    cuBLAS reads by columns, so to it every array is its transpose, and it is asked for bᵀ aᵀ.
    `cupy.matmul` will not do, since it cannot add a product of bf16 to fp32.
    """
    cublas, runtime = cupy.cuda.cublas, cupy.cuda.runtime
    m, n, k, add = a.rows, b.columns, a.columns, out.dtype == np.float32
    cublas.gemmEx(
        cupy.cuda.get_cublas_handle(),
        *(cublas.CUBLAS_OP_T if x.transposed else cublas.CUBLAS_OP_N for x in (b, a)),
        *(n, m, k),
        _ONE.ctypes.data,
        *(address(b.data, BF16), runtime.CUDA_R_16BF, b.stride),
        *(address(a.data, BF16), runtime.CUDA_R_16BF, a.stride),
        (_ONE if add else _ZERO).ctypes.data,
        *(
            address(out, np.float32 if add else BF16),
            runtime.CUDA_R_32F if add else runtime.CUDA_R_16BF,
            n,
        ),
        cublas.CUBLAS_COMPUTE_32F,
        cublas.CUBLAS_GEMM_DEFAULT,
    )
    if bias is not None:
        _add_bias(thread_per_pack(m, n), bias, m, n, out, activated)
