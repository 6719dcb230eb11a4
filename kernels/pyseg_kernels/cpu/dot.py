"""The step inside a matrix product, for floats and for bytes.

Bytes travel four to an int32, so an int8 matrix [M, K] is an int32 matrix [M, K/4], and one tile
serves both kinds.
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
    write,
)
from .jit import inline
from .target import BYTE_DOT, BYTE_OFFSET, LANES, ROWS
from .vector import ROUNDER, Vector

_REGISTER_LANES = {"vnni512": 16, "avx512": 16, "vnni256": 8, "avx2": 8, "sdot": 4, "portable": 4}[BYTE_DOT]


def _dot_register(builder: Any, sums: Any, a: Any, b: Any) -> Any:
    """In each lane of one register, sums + the dot product of a's four bytes with b's."""
    n = _REGISTER_LANES
    if BYTE_DOT.startswith("vnni"):
        return call(builder, f"llvm.x86.avx512.vpdpbusd.{32 * n}", sums.type, sums, a, b)
    a, b = (builder.bitcast(x, ir.VectorType(I8, 4 * n)) for x in (a, b))
    if BYTE_DOT == "sdot":
        return call(builder, "llvm.aarch64.neon.sdot.v4i32.v16i8", sums.type, sums, a, b)
    if BYTE_DOT == "portable":
        wide = ir.VectorType(I32, 4 * n)
        products = builder.mul(builder.sext(a, wide), builder.sext(b, wide))
        return reduce(
            builder.add, (shuffle(builder, products, products, range(i, 4 * n, 4)) for i in range(4)), sums
        )
    # pmaddubsw adds two unsigned × signed products into 16 bits, and saturates. With a's sign moved
    # onto b, the sum is at most 2 * 127², which fits.
    size = call(builder, f"llvm.abs.v{4 * n}i8", a.type, a, ir.IntType(1)(0))
    if BYTE_DOT == "avx2":
        signed = call(builder, "llvm.x86.avx2.psign.b", b.type, b, a)
        bytes_name, words_name = "llvm.x86.avx2.pmadd.ub.sw", "llvm.x86.avx2.pmadd.wd"
    else:
        signed = builder.select(builder.icmp_signed("<", a, a.type(None)), builder.neg(b), b)
        bytes_name, words_name = "llvm.x86.avx512.pmaddubs.w.512", "llvm.x86.avx512.pmaddw.d.512"
    pairs = call(builder, bytes_name, ir.VectorType(I16, 2 * n), size, signed)
    return builder.add(sums, call(builder, words_name, sums.type, pairs, pairs.type([1] * 2 * n)))


def _dot(builder: Any, sums: Any, a: Any, b: Any) -> Any:
    """`_dot_register` on each register of a vector."""
    registers = [range(first, first + _REGISTER_LANES) for first in range(0, LANES, _REGISTER_LANES)]
    parts = [
        _dot_register(builder, *(shuffle(builder, x, x, lanes) for x in (sums, a, b))) for lanes in registers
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
def accumulate(typing: Any, sums: Any, a: Any, index: Any, panels: Any, panel_index: Any) -> Emitter:
    """sums + the outer product of the column at a[index] and the vector at panels[panel_index].

    For packed bytes, each product is a dot product of four.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        column, _ = locate(context, builder, signature.args[1:], args[1:], ROWS)
        (row,), _ = locate(context, builder, signature.args[3:], args[3:])
        b = read(builder, row, args[0].type.element)
        rows = []
        for r, address in enumerate(column):
            x, c = repeat(builder, builder.load(address)), builder.extract_value(args[0], r)
            rows.append(
                call(builder, f"llvm.fmuladd.v{LANES}f32", b.type, x, b, c)
                if sums == TILE
                else _dot(builder, c, x, b)
            )
        return cgutils.pack_array(builder, rows)

    return sums(sums, a, index, panels, panel_index), emit


@intrinsic
def as_floats(typing: Any, sums: Any) -> Emitter:
    floats = ir.VectorType(ir.FloatType(), LANES)
    return TILE(sums), row_by_row(lambda builder, x: x if sums == TILE else builder.sitofp(x, floats))


def _bytes_of(builder: Any, levels: Any, offset: Any) -> Any:
    """Integers whose low bytes are the levels, rounded, plus `offset`."""
    magic = builder.fadd(repeat(builder, ir.FloatType()(ROUNDER)), offset)
    return builder.bitcast(builder.fadd(levels, magic), ir.VectorType(I32, LANES))


@intrinsic
def store_levels(typing: Any, array: Any, index: Any, tile: Any) -> Emitter:
    """Round floats in [-127, 127] to activation bytes, and write each row as LANES / 4 elements."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        offset = repeat(builder, ir.FloatType()(BYTE_OFFSET))
        for r, address in enumerate(locate(context, builder, signature.args, args, ROWS)[0]):
            levels = _bytes_of(builder, builder.extract_value(args[2], r), offset)
            write(builder, address, builder.trunc(levels, ir.VectorType(I8, LANES)))

    return types.void(array, index, TILE), emit


@inline
def round_levels(x: Vector) -> Vector:
    return x + ROUNDER - ROUNDER


@intrinsic
def interleave_levels(typing: Any, x0: Any, x1: Any, x2: Any, x3: Any, offset: Any) -> Emitter:
    """In each lane, the levels of four vectors plus `offset`, as four bytes."""

    def body(builder: Any, *args: Any) -> Any:
        low = [builder.and_(_bytes_of(builder, x, args[4]), repeat(builder, I32(255))) for x in args[:4]]
        return reduce(builder.or_, (builder.shl(x, repeat(builder, I32(8 * i))) for i, x in enumerate(low)))

    return Registers(types.int32, 1)(x0, x1, x2, x3, types.float32), row_by_row(body)
