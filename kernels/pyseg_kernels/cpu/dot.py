"""The loop inside a matrix product, for every type of number.

Narrow numbers are packed along the summed axis, so that an element is always four bytes and one
tile serves them all. The type of the elements says what they are:

    float32     floats
    int32       four int8 each, whose sums are int32
    uint32      two bfloat16 each, whose sums are floats
"""

from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .bfloat16 import BFloatType
from .emit import (
    I8,
    I16,
    I32,
    I64,
    TILE,
    Emitter,
    Registers,
    call,
    emit_prefetch,
    locate,
    offset_by_bytes,
    read,
    register_by_register,
    repeat,
    row_by_row,
    shuffle,
)
from .target import BYTE_DOT, BYTE_OFFSET, LANES, REGISTER_LANES, ROWS


def _dot_quads(builder: Any, sums: Any, a: Any, b: Any) -> Any:
    """In each lane of one register, sums + the dot product of a's four bytes with b's."""
    if BYTE_DOT.startswith("vnni"):
        name = f"llvm.x86.avx512.vpdpbusd.{32 * REGISTER_LANES}"
        return call(builder, name, sums.type, sums, a, b)
    if BYTE_DOT == "portable":
        return _widened_dot(builder, sums, a, b)
    a = builder.bitcast(a, ir.VectorType(I8, 4 * REGISTER_LANES))
    b = builder.bitcast(b, a.type)
    if BYTE_DOT == "sdot":
        return call(builder, "llvm.aarch64.neon.sdot.v4i32.v16i8", sums.type, sums, a, b)
    return _dot_quads_without_vnni(builder, sums, a, b)


def _dot_quads_without_vnni(builder: Any, sums: Any, a: Any, b: Any) -> Any:
    """The first instruction adds pairs of products in 16 bits, and the second widens the sums.

    `quantize_columns` has made b's pairs small enough for that.
    """
    if BYTE_DOT == "avx2":
        multiply_bytes = "llvm.x86.avx2.pmadd.ub.sw"
        multiply_words = "llvm.x86.avx2.pmadd.wd"
    else:
        multiply_bytes = "llvm.x86.avx512.pmaddubs.w.512"
        multiply_words = "llvm.x86.avx512.pmaddw.d.512"
    words = ir.VectorType(I16, 2 * REGISTER_LANES)
    pairs = call(builder, multiply_bytes, words, a, b)
    ones = words([1] * words.count)
    return builder.add(sums, call(builder, multiply_words, sums.type, pairs, ones))


def _widened_dot(builder: Any, sums: Any, a: Any, b: Any) -> Any:
    """In plain LLVM, for any processor."""
    size = 4 * REGISTER_LANES
    narrow = ir.VectorType(I8, size)
    wide = ir.VectorType(I32, size)
    products = builder.mul(*(builder.sext(builder.bitcast(x, narrow), wide) for x in (a, b)))
    parts = (shuffle(builder, products, products, range(i, size, 4)) for i in range(4))
    return builder.add(sums, reduce(builder.add, parts))


def _dot_bf16(builder: Any, sums: Any, a: Any, b: Any) -> Any:
    """In each lane of one register, sums + the dot product of a's two bfloat16 with b's."""
    halves = ir.VectorType(BFloatType(), 2 * REGISTER_LANES)
    a, b = builder.bitcast(a, halves), builder.bitcast(b, halves)
    return call(builder, "llvm.x86.avx512bf16.dpbf16ps.512", sums.type, sums, a, b)


def _multiply_add(builder: Any, dtype: Any, sums: Any, a: Any, b: Any) -> Any:
    """sums + a · b, by the instruction that suits the factors' `dtype`."""
    if dtype == types.float32:
        return call(builder, f"llvm.fmuladd.v{LANES}f32", a.type, a, b, sums)
    dot = _dot_quads if dtype == types.int32 else _dot_bf16
    return register_by_register(builder, dot, REGISTER_LANES, sums, a, b)


@intrinsic
def zeros_for(typing: Any, array: Any) -> Emitter:
    """A vector of zeros of this array's type."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.get_value_type(signature.return_type)(None)

    return Registers(array.dtype, 1)(array), emit


def _forbid_unrolling(builder: Any, back_branch: Any) -> None:
    """Left to itself, LLVM unrolls this loop until its addresses spill out of the registers."""
    module = builder.module
    rule = module.add_metadata([ir.MetaDataString(module, "llvm.loop.unroll.disable")])
    loop = ir.MDValue(module, [], name=str(len(module.metadata)))
    loop.operands = (loop, rule)  # LLVM wants a loop's description to start with itself
    back_branch.set_metadata("llvm.loop", loop)


@intrinsic
def accumulate(
    typing: Any, sums: Any, a: Any, index: Any, panels: Any, corner: Any, fetches: Any
) -> Emitter:
    """sums + the ROWS rows from a[index] times the panel from panels[corner]. In Python's terms:

        for k in range(a.shape[1]):
            for r in range(ROWS):
                sums[r] += a[i + r, k] * panels[p, k]

    For packed numbers, each product is a dot product of four, or of two.
    Each step also prefetches a little of each of `fetches`, which is a tuple of `Fetch`.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        rows, depth = locate(context, builder, signature.args[1:], args[1:], ROWS)
        (panel,), _ = locate(context, builder, signature.args[3:], args[3:])
        strides = context.make_array(a)(context, builder, args[1]).strides
        step = I64(4) if a.layout == "C" else builder.extract_value(strides, 1)
        vector = ir.VectorType(context.get_value_type(a.dtype), LANES)
        result = cgutils.alloca_once_value(builder, args[0])
        with cgutils.for_range(builder, depth) as loop:
            k = loop.index
            b = read(builder, builder.gep(panel, [builder.mul(k, I64(LANES))]), vector)
            for fetch in cgutils.unpack_tuple(builder, args[5], len(fetches)):
                first, stride = cgutils.unpack_tuple(builder, fetch, 2)
                address = builder.add(first, builder.mul(k, stride))
                emit_prefetch(builder, builder.inttoptr(address, I8.as_pointer()), level=2)
            before = cgutils.unpack_tuple(builder, builder.load(result), ROWS)
            after = []
            for row, so_far in zip(rows, before, strict=True):
                address = offset_by_bytes(builder, row, builder.mul(k, step))
                x = repeat(builder, builder.load(address))
                after.append(_multiply_add(builder, a.dtype, so_far, x, b))
            builder.store(cgutils.pack_array(builder, after), result)
            body = builder.block
        _forbid_unrolling(builder, body.terminator)
        return builder.load(result)

    return sums(sums, a, index, panels, corner, fetches), emit


@intrinsic
def as_floats(typing: Any, sums: Any) -> Emitter:
    """A tile of sums of any type, as floats."""

    def body(builder: Any, x: Any) -> Any:
        return x if sums == TILE else builder.sitofp(x, ir.VectorType(ir.FloatType(), LANES))

    return TILE(sums), row_by_row(body)


@intrinsic
def cancel_surplus(typing: Any, start: Any, quads: Any, zero_level: Any) -> Emitter:
    """start - this processor's product of `quads` with the level that stands for zero.

    That product should be zero. With BYTE_OFFSET, or with a `zero_level` other than 0, it is not.
    But every product with these quads is off by just as much, so sums start from minus that.
    """

    def body(builder: Any, start: Any, quads: Any, zero_level: Any) -> Any:
        byte = builder.add(zero_level, repeat(builder, I32(BYTE_OFFSET)))
        byte = builder.and_(byte, repeat(builder, I32(0xFF)))
        zeros = builder.mul(byte, repeat(builder, I32(0x01010101)))  # four copies of it
        no_sums = quads.type(None)
        return builder.sub(start, _multiply_add(builder, types.int32, no_sums, zeros, quads))

    return start(start, quads, types.int32), row_by_row(body)
