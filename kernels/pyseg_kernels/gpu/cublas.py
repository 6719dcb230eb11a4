"""The matrix product by cuBLASLt, the part of NVIDIA's library that can add a bias and apply GELU.

CuPy has no wrapper for it, so it is called through ctypes. The numbers below are cublasLt.h's.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from ctypes import byref, c_float, c_int, c_int64, c_size_t, c_void_p, sizeof
from enum import IntEnum
from functools import cache
from typing import Any

import numpy as np

from .. import Array, BackendError
from .cuda import BF16, cublas_lt, cupy
from .launch import address
from .product import Factor, factor

TYPE_CODES = {np.dtype(np.float32): 0, BF16: 14}
SUM_IN_FP32 = 68
WORKSPACE_BYTES = 32 << 20  # as NVIDIA advises for an H100


class Attribute(IntEnum):
    TRANSPOSE_FIRST = 3
    TRANSPOSE_SECOND = 4
    EPILOGUE = 7
    BIAS = 8
    GELU_INPUT = 11
    GELU_INPUT_STRIDE = 12


class Epilogue(IntEnum):
    """What is done to a product before it is written."""

    BIAS = 4
    GELU = 36  # after the bias
    GELU_KEEPING_INPUT = 164


def _call(name: str, *arguments: Any) -> None:
    if status := getattr(cublas_lt, f"cublasLt{name}")(*arguments):
        raise BackendError(f"cublasLt{name} failed with status {status}; choose --backend numba")


@cache
def _handle_and_workspace() -> tuple[c_void_p, Array]:
    handle = c_void_p()
    _call("Create", byref(handle))
    return handle, cupy.empty(WORKSPACE_BYTES, np.uint8)


@contextmanager
def _descriptor(kind: str, *arguments: Any) -> Iterator[c_void_p]:
    descriptor = c_void_p()
    _call(f"{kind}Create", byref(descriptor), *arguments)
    try:
        yield descriptor
    finally:
        _call(f"{kind}Destroy", descriptor)


def _pointer(x: Array) -> c_void_p:
    return c_void_p(address(x, x.dtype))


def _layout(x: Factor) -> tuple[Any, ...]:
    """Its type, rows, columns and stride as cuBLAS sees them, which reads by columns."""
    stored = x.T if x.transposed else x
    sizes = stored.columns, stored.rows, stored.stride
    return TYPE_CODES[x.data.dtype], *map(c_int64, sizes)


def _epilogue(z: Array | None, bias: Array, activated: Array | None) -> dict[Attribute, Any]:
    attributes: dict[Attribute, Any] = {Attribute.BIAS: _pointer(bias)}
    if activated is None:
        attributes[Attribute.EPILOGUE] = c_int(Epilogue.BIAS)
    elif z is None:
        attributes[Attribute.EPILOGUE] = c_int(Epilogue.GELU)
    else:
        attributes[Attribute.EPILOGUE] = c_int(Epilogue.GELU_KEEPING_INPUT)
        attributes[Attribute.GELU_INPUT] = _pointer(z)
        attributes[Attribute.GELU_INPUT_STRIDE] = c_int64(z.shape[1])
    return attributes


def cublas_product(
    a: Factor,
    b: Factor,
    out: Array | None,
    bias: Array | None = None,
    activated: Array | None = None,
) -> None:
    """`product`, for a result whose rows are whole packs.

    cuBLAS reads by columns, so to it every array is its transpose, and it is asked for bᵀ aᵀ.
    """
    attributes: dict[Attribute, Any] = {
        Attribute.TRANSPOSE_FIRST: c_int(b.transposed),
        Attribute.TRANSPOSE_SECOND: c_int(a.transposed),
    }
    if bias is not None:
        bias = factor(bias[None]).data  # it must have the result's precision
        attributes |= _epilogue(out, bias, activated)
    written = out if activated is None else activated
    assert written is not None
    result = Factor(written, a.rows, b.columns)
    is_gradient = written.dtype == np.float32  # to which the product is added

    handle, workspace = _handle_and_workspace()
    with ExitStack() as descriptors:
        fp32 = TYPE_CODES[np.dtype(np.float32)]
        operation = descriptors.enter_context(_descriptor("MatmulDesc", SUM_IN_FP32, fp32))
        for name, value in attributes.items():
            _call("MatmulDescSetAttribute", operation, name, byref(value), c_size_t(sizeof(value)))
        first, second, third = (
            (_pointer(x.data), descriptors.enter_context(_descriptor("MatrixLayout", *_layout(x))))
            for x in (b, a, result)
        )
        _call(
            "Matmul",
            handle,
            operation,
            *(byref(c_float(1)), *first, *second),  # 1 * bᵀ aᵀ
            *(byref(c_float(is_gradient)), *third),  # plus the result so far, or 0 times that,
            *third,  # is written here
            None,  # cuBLAS chooses the algorithm
            *(_pointer(workspace), c_size_t(WORKSPACE_BYTES)),
            c_void_p(cupy.cuda.get_current_stream().ptr),
        )
