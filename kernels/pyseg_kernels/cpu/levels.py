"""From floats to packed numbers: four bytes to an int32, or two bfloat16 to a uint32.

A left-hand factor packs neighbours in a row (`store_...`), and a right-hand one neighbours in a
column (`interleave_...`).
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from .bfloat16 import to_bfloat16
from .emit import I8, I32, TILE, Emitter, Registers, locate, repeat, row_by_row, shuffle, write
from .jit import inline
from .target import BYTE_OFFSET, LANES, ROWS
from .vector import ROUNDER, Vector


@inline
def round_levels(x: Vector) -> Vector:
    return x + ROUNDER - ROUNDER


def _rounded(builder: Any, levels: Any, offset: int = 0) -> Any:
    """Integers whose low bits are the levels, rounded, plus `offset`."""
    shifted = builder.fadd(levels, repeat(builder, ir.FloatType()(ROUNDER + offset)))
    return builder.bitcast(shifted, ir.VectorType(I32, LANES))


@intrinsic
def store_quads(typing: Any, array: Any, index: Any, tile: Any) -> Emitter:
    """Write a tile's rows as bytes, raised by BYTE_OFFSET. Each needs room for a whole vector."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        addresses, _ = locate(context, builder, signature.args, args, ROWS)
        for r, address in enumerate(addresses):
            levels = _rounded(builder, builder.extract_value(args[2], r), BYTE_OFFSET)
            write(builder, address, builder.trunc(levels, ir.VectorType(I8, LANES)))

    return types.void(array, index, TILE), emit


@intrinsic
def interleave_quads(typing: Any, x0: Any, x1: Any, x2: Any, x3: Any) -> Emitter:
    """In each lane, four vectors' numbers rounded to bytes."""

    def body(builder: Any, *vectors: Any) -> Any:
        packed = repeat(builder, I32(0))
        for place, x in enumerate(vectors):
            byte = builder.and_(_rounded(builder, x), repeat(builder, I32(0xFF)))
            packed = builder.or_(packed, builder.shl(byte, repeat(builder, I32(8 * place))))
        return packed

    return Registers(types.int32, 1)(x0, x1, x2, x3), row_by_row(body)


@intrinsic
def interleave_bf16(typing: Any, x0: Any, x1: Any) -> Emitter:
    """In each lane, two vectors' numbers as bfloat16."""

    def body(builder: Any, x0: Any, x1: Any) -> Any:
        alternating = [lane + side for lane in range(LANES) for side in (0, LANES)]
        both = shuffle(builder, to_bfloat16(builder, x0), to_bfloat16(builder, x1), alternating)
        return builder.bitcast(both, ir.VectorType(I32, LANES))

    return Registers(types.uint32, 1)(x0, x1), row_by_row(body)
