"""The little of cuBLASLt that pyseg calls. Its matrices are laid out by columns."""

import ctypes

import ml_dtypes
import numpy as np

from pyseg_kernels.reference.activation import gelu

from .arrays import refuse_in_capture, tally
from .cupy import machine

TYPES = {0: np.float32, 14: ml_dtypes.bfloat16}
TRANSA, TRANSB, EPILOGUE, BIAS_POINTER, AUX_POINTER, AUX_LD = 3, 4, 7, 8, 11, 12
HAS_BIAS, HAS_GELU, HAS_AUX = 4, 32, 128  # the bits of an epilogue

described = {}  # by a descriptor's value


def _describe(descriptor, description):
    descriptor._obj.value = max(described, default=0) + 1
    described[descriptor._obj.value] = description


def _described(descriptor):
    return described[descriptor._as_parameter_.value]


def _matrix(address, kind, rows, columns, leading):
    assert leading >= rows, "cuBLAS would refuse this leading dimension"
    dtype = np.dtype(TYPES[kind])
    memory = (ctypes.c_char * (leading * columns * dtype.itemsize)).from_address(address)
    return np.frombuffer(memory, dtype).reshape(columns, leading).T[:rows]


def cublasLtCreate(handle):
    handle._obj.value = 1


def cublasLtMatmulDescCreate(descriptor, compute_type, scale_type):
    _describe(descriptor, {EPILOGUE: 1})


def cublasLtMatmulDescSetAttribute(descriptor, name, value, size):
    assert size.value == (8 if name in (BIAS_POINTER, AUX_POINTER, AUX_LD) else 4)
    _described(descriptor)[name] = value._obj.value


def cublasLtMatrixLayoutCreate(descriptor, kind, rows, columns, leading):
    _describe(descriptor, (kind, rows.value, columns.value, leading.value))


def cublasLtMatmulDescDestroy(descriptor):
    del described[descriptor.value]


cublasLtMatrixLayoutDestroy = cublasLtMatmulDescDestroy


def cublasLtMatmul(handle, descriptor, alpha, A, Adesc, B, Bdesc, beta, C, Cdesc, D, Ddesc, *rest):
    refuse_in_capture("cuBLAS")
    tally["cublas"] += 1
    options = _described(descriptor)
    a, b, c, d = (
        _matrix(address.value, *_described(layout))
        for address, layout in ((A, Adesc), (B, Bdesc), (C, Cdesc), (D, Ddesc))
    )
    a = a.T if options[TRANSA] else a
    b = b.T if options[TRANSB] else b
    result = alpha._obj.value * (a.astype(np.float32) @ b.astype(np.float32))
    if beta._obj.value:
        result += beta._obj.value * c
    kind, rows, columns, _ = _described(Ddesc)
    if options[EPILOGUE] & HAS_BIAS:
        result += _matrix(options[BIAS_POINTER], kind, rows, 1, rows)
    if options[EPILOGUE] & HAS_AUX:
        assert options[AUX_LD] % 8 == 0
        _matrix(options[AUX_POINTER], kind, rows, columns, options[AUX_LD])[:] = result
    d[:] = gelu(result) if options[EPILOGUE] & HAS_GELU else result
    machine.clock += machine.cublas_ticks
