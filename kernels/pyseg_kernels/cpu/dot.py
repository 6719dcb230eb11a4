"""The step inside a matrix product, for floats and for bytes.

Bytes travel four to an int32, so an int8 matrix [M, K] is an int32 matrix [M, K/4], and one tile
serves both kinds.
"""

from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from .jit import inline
from .target import BYTE_DOT, BYTE_OFFSET, LANES
from .vector import (
    FLOATS,
    I8,
    I16,
    I32,
    INTS,
    ROUNDER,
    Emitter,
    Vector,
    VectorType,
    call,
    locate,
    repeat,
    shuffle,
    write,
)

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


@intrinsic
def zeros_for(typing: Any, array: Any) -> Emitter:
    """Empty sums for products of this array's elements."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.get_value_type(signature.return_type)(None)

    return VectorType(array.dtype)(array), emit


@intrinsic
def accumulate(typing: Any, sums: Any, array: Any, index: Any, b: Any) -> Emitter:
    """sums + array[index] * b. For packed bytes, the product in each lane is a dot product of four."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, _ = locate(context, builder, types.void(*signature.args[1:]), args[1:])
        a = repeat(builder, builder.load(address))
        if b == FLOATS:
            return call(builder, f"llvm.fmuladd.v{LANES}f32", a.type, a, args[3], args[0])
        registers = [range(first, first + _REGISTER_LANES) for first in range(0, LANES, _REGISTER_LANES)]
        parts = [
            _dot_register(builder, *(shuffle(builder, x, x, lanes) for x in (args[0], a, args[3])))
            for lanes in registers
        ]
        while len(parts) > 1:
            pairs = zip(parts[::2], parts[1::2], strict=True)
            parts = [shuffle(builder, low, high, range(2 * low.type.count)) for low, high in pairs]
        return parts[0]

    return sums(sums, array, index, b), emit


@intrinsic
def as_floats(typing: Any, sums: Any) -> Emitter:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sitofp(args[0], context.get_value_type(FLOATS)) if sums == INTS else args[0]

    return FLOATS(sums), emit


def _bytes_of(builder: Any, levels: Any, offset: Any) -> Any:
    """Integers whose low bytes are the levels, rounded, plus `offset`."""
    magic = builder.fadd(ir.FloatType()(ROUNDER), builder.sitofp(offset, ir.FloatType()))
    return builder.bitcast(builder.fadd(levels, repeat(builder, magic)), ir.VectorType(I32, LANES))


@intrinsic
def store_levels(typing: Any, array: Any, index: Any, x: Any) -> Emitter:
    """Round floats in [-127, 127] to activation bytes, and write them as LANES / 4 elements of `array`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        levels = builder.trunc(_bytes_of(builder, args[2], I32(BYTE_OFFSET)), ir.VectorType(I8, LANES))
        write(builder, locate(context, builder, signature, args)[0], levels)

    return types.void(array, index, FLOATS), emit


@inline
def round_levels(x: Vector) -> Vector:
    return x + ROUNDER - ROUNDER


@intrinsic
def interleave_levels(typing: Any, x0: Any, x1: Any, x2: Any, x3: Any, offset: Any) -> Emitter:
    """In each lane, the levels of four vectors plus `offset`, as four bytes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        low = [builder.and_(_bytes_of(builder, x, args[4]), repeat(builder, I32(255))) for x in args[:4]]
        return reduce(builder.or_, (builder.shl(x, repeat(builder, I32(8 * i))) for i, x in enumerate(low)))

    return INTS(FLOATS, FLOATS, FLOATS, FLOATS, types.int32), emit
