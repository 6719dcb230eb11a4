"""The matrix product by cuBLASLt, the part of NVIDIA's library that can add a bias and apply GELU.

CuPy has no wrapper for it, so it is called through ctypes. The numbers below are cublasLt.h's.
"""

import weakref
from ctypes import byref, c_float, c_int, c_int64, c_size_t, c_void_p, sizeof
from enum import IntEnum
from functools import cache, lru_cache
from typing import Any

import numpy as np

from .. import Array, BackendError
from .cuda import BF16, cublas_lt, cupy
from .launch import address
from .product import Factor, factor

TYPE_CODES = {np.dtype(np.float32): 0, BF16: 14}
SUM_IN_FP32 = 68
NOT_SUPPORTED = 15
WORKSPACE_BYTES = 32 << 20  # as NVIDIA advises for an H100
KEPT = 1024  # descriptors of each kind, since making one costs more than launching a product


class Attribute(IntEnum):
    TRANSPOSE_FIRST = 3
    TRANSPOSE_SECOND = 4
    EPILOGUE = 7
    BIAS = 8
    GELU_INPUT = 11
    GELU_INPUT_STRIDE = 12


ADDRESSES_AND_SIZES = Attribute.BIAS, Attribute.GELU_INPUT, Attribute.GELU_INPUT_STRIDE  # 64 bits


class Epilogue(IntEnum):
    """What is done to a product before it is written."""

    BIAS = 4
    GELU = 36  # after the bias
    GELU_KEEPING_INPUT = 164


class Unsupported(BackendError):
    """cuBLAS has no kernel for this product on this GPU."""


def _call(name: str, *arguments: Any) -> None:
    status = getattr(cublas_lt, f"cublasLt{name}")(*arguments)
    if status == NOT_SUPPORTED:
        raise Unsupported(f"cublasLt{name} does not support this on this GPU")
    if status:
        raise BackendError(f"cublasLt{name} failed with status {status}; choose --backend numba")


@cache
def _handle() -> c_void_p:
    handle = c_void_p()
    _call("Create", byref(handle))
    return handle


class _Descriptor:
    """One of cuBLAS's objects. It is destroyed when Python lets go of this."""

    def __init__(self, kind: str, *arguments: Any) -> None:
        self._as_parameter_ = c_void_p()  # what ctypes passes in its place
        _call(f"{kind}Create", byref(self._as_parameter_), *arguments)
        weakref.finalize(self, _call, f"{kind}Destroy", self._as_parameter_)


@lru_cache(KEPT)
def _layout(dtype: np.dtype[Any], *sizes: int) -> _Descriptor:
    return _Descriptor("MatrixLayout", TYPE_CODES[dtype], *map(c_int64, sizes))


@lru_cache(KEPT)
def _operation(*attributes: tuple[Attribute, int]) -> _Descriptor:
    operation = _Descriptor("MatmulDesc", SUM_IN_FP32, TYPE_CODES[np.dtype(np.float32)])
    for name, number in attributes:
        value = c_int64(number) if name in ADDRESSES_AND_SIZES else c_int(number)
        _call("MatmulDescSetAttribute", operation, name, byref(value), c_size_t(sizeof(value)))
    return operation


def _matrix(x: Factor) -> tuple[c_void_p, _Descriptor]:
    """Its address and its layout. cuBLAS reads by columns, so our rows are its columns."""
    stored = x.T if x.transposed else x
    dtype = x.data.dtype
    return c_void_p(address(x.data, dtype)), _layout(dtype, stored.columns, stored.rows, x.stride)


def _epilogue(z: Array | None, bias: Array, activated: Array | None) -> dict[Attribute, int]:
    attributes = {Attribute.BIAS: address(bias, BF16)}
    if activated is None:
        attributes[Attribute.EPILOGUE] = Epilogue.BIAS
    elif z is None:
        attributes[Attribute.EPILOGUE] = Epilogue.GELU
    else:
        attributes[Attribute.EPILOGUE] = Epilogue.GELU_KEEPING_INPUT
        attributes[Attribute.GELU_INPUT] = address(z, BF16)
        attributes[Attribute.GELU_INPUT_STRIDE] = z.shape[1]
    return attributes


def cublas_product(
    a: Factor,
    b: Factor,
    out: Array | None,
    bias: Array | None = None,
    activated: Array | None = None,
) -> None:
    """`product`, for a result whose rows are whole packs.

    To cuBLAS every array is its transpose, so it is asked for bᵀ aᵀ.
    """
    attributes: dict[Attribute, int] = {
        Attribute.TRANSPOSE_FIRST: b.transposed,
        Attribute.TRANSPOSE_SECOND: a.transposed,
    }
    if bias is not None:
        bias = factor(bias[None]).data  # it must have the result's precision
        attributes |= _epilogue(out, bias, activated)
    written = out if activated is None else activated
    assert written is not None
    result = _matrix(Factor(written, a.rows, b.columns))
    workspace = cupy.empty(WORKSPACE_BYTES, np.uint8)  # this call's own, from CuPy's pool

    # cuBLAS finds D = alpha A B + beta C. Here C and D are both the result.
    alpha = c_float(1)
    beta = c_float(1 if written.dtype == np.float32 else 0)  # a gradient is added to
    _call(
        "Matmul",
        _handle(),
        _operation(*attributes.items()),
        byref(alpha),
        *_matrix(b),
        *_matrix(a),
        byref(beta),
        *result,
        *result,
        None,  # cuBLAS chooses the algorithm
        c_void_p(workspace.data.ptr),
        c_size_t(WORKSPACE_BYTES),
        c_void_p(cupy.cuda.get_current_stream().ptr),
    )
