"""From floats to packed integers: four bytes to an int32, or two 16-bit numbers to a uint32."""

from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from .bfloat16 import to_bfloat16
from .emit import I32, TILE, Emitter, Registers, locate, repeat, row_by_row, shuffle, write
from .jit import inline
from .target import BYTE_OFFSET, LANES, ROWS
from .vector import ROUNDER, Vector


@inline
def round_levels(x: Vector) -> Vector:
    return x + ROUNDER - ROUNDER


def _rounded(builder: Any, levels: Any, offset: Any) -> Any:
    """Integers whose low bits are the levels, rounded, plus `offset`."""
    magic = builder.fadd(repeat(builder, ir.FloatType()(ROUNDER)), offset)
    return builder.bitcast(builder.fadd(levels, magic), ir.VectorType(I32, LANES))


def _row_packer(array: Any, index: Any, bits: int, offset: int) -> Emitter:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        for r, address in enumerate(locate(context, builder, signature.args, args, ROWS)[0]):
            levels = _rounded(
                builder, builder.extract_value(args[2], r), repeat(builder, ir.FloatType()(offset))
            )
            write(builder, address, builder.trunc(levels, ir.VectorType(ir.IntType(bits), LANES)))

    return types.void(array, index, TILE), emit


@intrinsic
def store_quads(typing: Any, array: Any, index: Any, tile: Any) -> Emitter:
    """Write each row of a tile as LANES / 4 elements of bytes, raised by BYTE_OFFSET. They must all exist."""
    return _row_packer(array, index, 8, BYTE_OFFSET)


@intrinsic
def store_pairs(typing: Any, array: Any, index: Any, tile: Any) -> Emitter:
    """Write each row of a tile as LANES / 2 elements of 16-bit numbers. They must all exist."""
    return _row_packer(array, index, 16, 0)


def _interleave(builder: Any, vectors: Any, offset: Any) -> Any:
    bits = 32 // len(vectors)
    low = [
        builder.and_(_rounded(builder, x, offset), repeat(builder, I32(2**bits - 1)))
        for x in vectors
    ]
    return reduce(
        builder.or_, (builder.shl(x, repeat(builder, I32(bits * i))) for i, x in enumerate(low))
    )


@intrinsic
def interleave_quads(typing: Any, x0: Any, x1: Any, x2: Any, x3: Any) -> Emitter:
    """In each lane, the levels of four vectors."""
    emit = row_by_row(lambda builder, *args: _interleave(builder, args, args[0].type(None)))
    return Registers(types.int32, 1)(x0, x1, x2, x3), emit


@intrinsic
def interleave_pairs(typing: Any, x0: Any, x1: Any) -> Emitter:
    """In each lane, the levels of two vectors."""
    emit = row_by_row(lambda builder, *args: _interleave(builder, args, args[0].type(None)))
    return Registers(types.uint32, 1)(x0, x1), emit


@intrinsic
def interleave_bf16(typing: Any, x0: Any, x1: Any) -> Emitter:
    """In each lane, two vectors' numbers as bfloat16."""

    def body(builder: Any, x0: Any, x1: Any) -> Any:
        alternating = [lane + side for lane in range(LANES) for side in (0, LANES)]
        both = shuffle(builder, to_bfloat16(builder, x0), to_bfloat16(builder, x1), alternating)
        return builder.bitcast(both, ir.VectorType(I32, LANES))

    return Registers(types.uint32, 1)(x0, x1), row_by_row(body)
