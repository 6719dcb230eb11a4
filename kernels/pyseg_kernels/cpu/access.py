"""Moving vectors and tiles between arrays and registers. An array's last axis must be contiguous.

Like a slice, an access stops at the end of the row, where a load gives zeros. A tile that runs past the
last row repeats that row. So no kernel needs a second loop for its edges.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .. import Array
from .emit import (
    I8,
    I32,
    I64,
    TILE,
    Emitter,
    Registers,
    call,
    lanes_below,
    locate,
    read,
    repeat,
    shuffle,
    write,
)
from .jit import inline
from .target import LANES, ROWS


def _masked(builder: Any, action: str, dtype: types.Type, left: Any) -> tuple[str, Any]:
    """The name of LLVM's masked load or store, and the mask of the `left` lanes that exist."""
    name = f"llvm.masked.{action}.v{LANES}{'f' if isinstance(dtype, types.Float) else 'i'}{dtype.bitwidth}.p0"
    return name, lanes_below(builder, repeat(builder, builder.trunc(left, I32)))


def _loader(array: Any, index: Any, rows: int) -> Emitter:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        addresses, left = locate(context, builder, signature.args, args, rows)
        result = cgutils.alloca_once(builder, context.get_value_type(signature.return_type))
        vector = context.get_value_type(signature.return_type).element
        with builder.if_else(builder.icmp_signed(">=", left, I64(LANES)), likely=True) as (
            whole,
            part,
        ):
            with whole:
                builder.store(
                    cgutils.pack_array(builder, [read(builder, at, vector) for at in addresses]),
                    result,
                )
            with part:
                name, mask = _masked(builder, "load", array.dtype, left)
                loaded = [
                    call(builder, name, vector, at, I32(4), mask, vector(None)) for at in addresses
                ]
                builder.store(cgutils.pack_array(builder, loaded), result)
        return builder.load(result)

    return Registers(array.dtype, rows)(array, index), emit


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Emitter:
    """The vector that starts at array[index]."""
    return _loader(array, index, 1)


@intrinsic
def load_tile(typing: Any, array: Any, index: Any) -> Emitter:
    """The tile whose corner is array[index]."""
    return _loader(array, index, ROWS)


@intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Emitter:
    """Write a vector or a tile at array[index]."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        addresses, left = locate(context, builder, signature.args, args, value.rows)
        rows = list(zip(addresses, cgutils.unpack_tuple(builder, args[2], value.rows), strict=True))
        with builder.if_else(builder.icmp_signed(">=", left, I64(LANES)), likely=True) as (
            whole,
            part,
        ):
            with whole:
                for address, vector in rows:
                    write(builder, address, vector)
            with part:
                name, mask = _masked(builder, "store", array.dtype, left)
                for address, vector in rows:
                    call(builder, name, ir.VoidType(), vector, address, I32(4), mask)

    return types.void(array, index, Registers(array.dtype, value.rows)), emit


@inline
def copy_row(source: Array, target: Array) -> None:
    """In whole vectors, so a longer target may get zeros after the source's end."""
    for j in range(0, len(source), LANES):
        store(target, j, load(source, j))


@intrinsic
def load_column(typing: Any, array: Any, i: Any) -> Emitter:
    """The tile whose row r is all array[i + r]."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        addresses, _ = locate(context, builder, signature.args, args, ROWS, axis=-1)
        return cgutils.pack_array(
            builder, [repeat(builder, builder.load(address)) for address in addresses]
        )

    return TILE(array, i), emit


@intrinsic
def store_column(typing: Any, array: Any, i: Any, tile: Any) -> Emitter:
    """array[i + r] = the first lane of the tile's row r."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        for r, address in enumerate(
            locate(context, builder, signature.args, args, ROWS, axis=-1)[0]
        ):
            builder.store(
                builder.extract_element(builder.extract_value(args[2], r), I32(0)), address
            )

    return types.void(array, i, TILE), emit


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Emitter:
    """Start fetching array[index] into the level 2 cache. An index out of bounds does no harm."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        (address,), _ = locate(context, builder, signature.args, args)
        call(
            builder,
            "llvm.prefetch.p0",
            ir.VoidType(),
            builder.bitcast(address, I8.as_pointer()),
            I32(0),
            I32(2),
            I32(1),
        )

    return types.void(array, index), emit


@intrinsic
def transpose_8x8(typing: Any, source: Any, index: Any, target: Any, target_index: Any) -> Emitter:
    """Copy the 8 × 8 block at source[index], transposed, to target[target_index]. Both must be whole."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def rows(first: int) -> list[Any]:
            kinds, values = signature.args[first:], args[first:]
            (corner,), _ = locate(context, builder, kinds, values)
            stride = cgutils.unpack_tuple(
                builder, context.make_array(kinds[0])(context, builder, values[0]).strides
            )[-2]
            return [
                cgutils.pointer_add(builder, corner, builder.mul(stride, I64(r))) for r in range(8)
            ]

        block = [read(builder, row, ir.VectorType(ir.FloatType(), 8)) for row in rows(0)]
        for _ in range(
            3
        ):  # three perfect shuffles of 64 elements exchange the row and column numbers
            zips = ([0, 8, 1, 9, 2, 10, 3, 11], [4, 12, 5, 13, 6, 14, 7, 15])
            block = [
                shuffle(builder, block[r], block[r + 4], lanes) for r in range(4) for lanes in zips
            ]
        for row, vector in zip(rows(2), block, strict=True):
            write(builder, row, vector)

    return types.void(source, index, target, target_index), emit
