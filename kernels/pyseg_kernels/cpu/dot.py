"""The step inside a matrix product, for floats and for integers.

An int32 matrix [M, K/4] stands for an int8 matrix [M, K], and a uint32 matrix [M, K/2] for an int16 one.
So one tile serves all three kinds.
"""

from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .emit import (
    I8,
    I16,
    I32,
    TILE,
    Emitter,
    Registers,
    call,
    locate,
    read,
    repeat,
    row_by_row,
    shuffle,
)
from .target import BYTE_DOT, LANES, ROWS

_REGISTER_LANES = {"vnni512": 16, "avx512": 16, "vnni256": 8, "avx2": 8, "sdot": 4, "portable": 4}[
    BYTE_DOT
]


def _dot_quads(builder: Any, sums: Any, a: Any, b: Any) -> Any:
    """In each lane of one register, sums + the dot product of a's four bytes with b's."""
    n = _REGISTER_LANES
    if BYTE_DOT.startswith("vnni"):
        return call(builder, f"llvm.x86.avx512.vpdpbusd.{32 * n}", sums.type, sums, a, b)
    if BYTE_DOT == "portable":
        return _widened_dot(builder, sums, a, b, 4)
    a, b = (builder.bitcast(x, ir.VectorType(I8, 4 * n)) for x in (a, b))
    if BYTE_DOT == "sdot":
        return call(builder, "llvm.aarch64.neon.sdot.v4i32.v16i8", sums.type, sums, a, b)
    # pmaddubsw adds two unsigned × signed products into 16 bits, and saturates. With b's sign moved onto a,
    # the sum is at most 2 * 127 * 128, which fits. Flipping a's bits is quicker than negating it, but gives
    # -a - 1. So a product with a negative b is |b| too small, and the sums start that much higher.
    size = call(builder, f"llvm.abs.v{4 * n}i8", b.type, b, ir.IntType(1)(0))
    signed = builder.xor(a, builder.sext(builder.icmp_signed("<", b, b.type(None)), b.type))
    if BYTE_DOT == "avx2":
        bytes_name, words_name = "llvm.x86.avx2.pmadd.ub.sw", "llvm.x86.avx2.pmadd.wd"
    else:
        bytes_name, words_name = "llvm.x86.avx512.pmaddubs.w.512", "llvm.x86.avx512.pmaddw.d.512"
    pairs = call(builder, bytes_name, ir.VectorType(I16, 2 * n), size, signed)
    return builder.add(sums, call(builder, words_name, sums.type, pairs, pairs.type([1] * 2 * n)))


def _widened_dot(builder: Any, sums: Any, a: Any, b: Any, count: int) -> Any:
    """In plain LLVM: sums + the dot product of the `count` numbers in each lane of a and of b."""
    size = count * _REGISTER_LANES
    narrow, wide = ir.VectorType(ir.IntType(32 // count), size), ir.VectorType(I32, size)
    products = builder.mul(*(builder.sext(builder.bitcast(x, narrow), wide) for x in (a, b)))
    parts = (shuffle(builder, products, products, range(i, size, count)) for i in range(count))
    return builder.add(sums, reduce(builder.add, parts))


def _dot_pairs(builder: Any, sums: Any, a: Any, b: Any) -> Any:
    """In each lane of one register, sums + the dot product of a's two numbers with b's."""
    if BYTE_DOT.startswith("vnni"):
        return call(
            builder, f"llvm.x86.avx512.vpdpwssd.{32 * _REGISTER_LANES}", sums.type, sums, a, b
        )
    return _widened_dot(builder, sums, a, b, 2)  # LLVM finds pmaddwd or smull by itself


def _multiply_add(builder: Any, dtype: types.Type, sums: Any, a: Any, b: Any) -> Any:
    if dtype == types.float32:
        return call(builder, f"llvm.fmuladd.v{LANES}f32", a.type, a, b, sums)
    dot = _dot_quads if dtype == types.int32 else _dot_pairs
    registers = [
        range(first, first + _REGISTER_LANES) for first in range(0, LANES, _REGISTER_LANES)
    ]
    parts = [
        dot(builder, *(shuffle(builder, x, x, lanes) for x in (sums, a, b))) for lanes in registers
    ]
    while len(parts) > 1:
        pairs = zip(parts[::2], parts[1::2], strict=True)
        parts = [shuffle(builder, low, high, range(2 * low.type.count)) for low, high in pairs]
    return parts[0]


@intrinsic
def zeros_for(typing: Any, array: Any) -> Emitter:
    """A vector of zeros of this array's type."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.get_value_type(signature.return_type)(None)

    return Registers(array.dtype, 1)(array), emit


@intrinsic
def accumulate(
    typing: Any, sums: Any, a: Any, index: Any, panels: Any, panel_index: Any
) -> Emitter:
    """sums + the outer product of the column at a[index] and the vector at panels[panel_index].

    For packed integers, each product is a dot product of four, or of two.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        column, _ = locate(context, builder, signature.args[1:], args[1:], ROWS)
        (row,), _ = locate(context, builder, signature.args[3:], args[3:])
        b = read(builder, row, args[0].type.element)
        rows = []
        for r, address in enumerate(column):
            x, c = repeat(builder, builder.load(address)), builder.extract_value(args[0], r)
            rows.append(_multiply_add(builder, sums.dtype, c, x, b))
        return cgutils.pack_array(builder, rows)

    return sums(sums, a, index, panels, panel_index), emit


@intrinsic
def as_floats(typing: Any, sums: Any) -> Emitter:
    floats = ir.VectorType(ir.FloatType(), LANES)
    return TILE(sums), row_by_row(
        lambda builder, x: x if sums == TILE else builder.sitofp(x, floats)
    )
