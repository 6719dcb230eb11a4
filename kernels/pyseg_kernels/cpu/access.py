"""Moving vectors and tiles between arrays and registers. An array's last axis must be contiguous.

Like a slice, an access stops at the end of the row, where a load gives zeros. A tile that runs past
the last row repeats that row. So no kernel needs a second loop for its edges.

An array of uint16 holds bfloat16: a load widens it to floats, and a store rounds floats to it.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .. import Array
from .bfloat16 import from_bfloat16, to_bfloat16
from .emit import (
    I8,
    I32,
    I64,
    TILE,
    Emitter,
    Registers,
    call,
    concatenate,
    emit_prefetch,
    lanes_below,
    locate,
    offset_by_bytes,
    read,
    repeat,
    shuffle,
    write,
)
from .jit import inline
from .target import LANES, ROWS

CACHE_LINE = 64  # bytes
BLOCK = max(8, LANES // 2)  # the side of a square that is transposed in registers


def _register_dtype(array: Any) -> types.Type:
    return types.float32 if array.dtype == types.uint16 else array.dtype


def _masked(builder: Any, action: str, dtype: types.Type, remaining: Any) -> tuple[str, Any]:
    """The name of LLVM's masked load or store, and the mask of the lanes that exist."""
    letter = "f" if isinstance(dtype, types.Float) else "i"
    name = f"llvm.masked.{action}.v{LANES}{letter}{dtype.bitwidth}.p0"
    return name, lanes_below(builder, repeat(builder, builder.trunc(remaining, I32)))


def _if_whole_vector(builder: Any, remaining: Any) -> Any:
    return builder.if_else(builder.icmp_signed(">=", remaining, I64(LANES)), likely=True)


def _loader(array: Any, index: Any, rows: int) -> Emitter:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        addresses, remaining = locate(context, builder, signature.args, args, rows)
        vector = ir.VectorType(context.get_value_type(array.dtype), LANES)
        result = cgutils.alloca_once(builder, ir.ArrayType(vector, rows))
        with _if_whole_vector(builder, remaining) as (whole, partial):
            with whole:
                loaded = [read(builder, address, vector) for address in addresses]
                builder.store(cgutils.pack_array(builder, loaded), result)
            with partial:
                name, mask = _masked(builder, "load", array.dtype, remaining)
                alignment = I32(array.dtype.bitwidth // 8)
                loaded = [
                    call(builder, name, vector, address, alignment, mask, vector(None))
                    for address in addresses
                ]
                builder.store(cgutils.pack_array(builder, loaded), result)
        vectors = cgutils.unpack_tuple(builder, builder.load(result), rows)
        if array.dtype == types.uint16:
            vectors = [from_bfloat16(builder, halves) for halves in vectors]
        return cgutils.pack_array(builder, vectors)

    return Registers(_register_dtype(array), rows)(array, index), emit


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
        addresses, remaining = locate(context, builder, signature.args, args, value.rows)
        vectors = cgutils.unpack_tuple(builder, args[2], value.rows)
        if array.dtype == types.uint16:
            vectors = [to_bfloat16(builder, floats) for floats in vectors]
        with _if_whole_vector(builder, remaining) as (whole, partial):
            with whole:
                for address, vector in zip(addresses, vectors, strict=True):
                    write(builder, address, vector)
            with partial:
                name, mask = _masked(builder, "store", array.dtype, remaining)
                alignment = I32(array.dtype.bitwidth // 8)
                for address, vector in zip(addresses, vectors, strict=True):
                    call(builder, name, ir.VoidType(), vector, address, alignment, mask)

    return types.void(array, index, Registers(_register_dtype(array), value.rows)), emit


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
        rows = [repeat(builder, builder.load(address)) for address in addresses]
        return cgutils.pack_array(builder, rows)

    return TILE(array, i), emit


@intrinsic
def store_column(typing: Any, array: Any, i: Any, tile: Any) -> Emitter:
    """array[i + r] = the first lane of the tile's row r."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        addresses, _ = locate(context, builder, signature.args, args, ROWS, axis=-1)
        for r, address in enumerate(addresses):
            row = builder.extract_value(args[2], r)
            builder.store(builder.extract_element(row, I32(0)), address)

    return types.void(array, i, TILE), emit


def _matrix_view(context: Any, builder: Any, kind: Any, source: Any, shape: list[Any]) -> Any:
    """A contiguous matrix of type `kind`, in the memory of the array `source`."""
    view = context.make_array(kind)(context, builder)
    item_size = I64(kind.dtype.bitwidth // 8)
    strides = [builder.mul(shape[1], item_size), item_size]
    data = builder.bitcast(source.data, view.data.type)
    context.populate_array(
        view, data=data, shape=shape, strides=strides, itemsize=item_size, meminfo=None
    )
    return view._getvalue()


@intrinsic
def as_matrix(typing: Any, flat: Any, rows: Any, columns: Any) -> Emitter:
    """flat[: rows * columns].reshape(rows, columns), which Numba cannot do without its runtime."""
    kind = types.Array(flat.dtype, 2, "C")

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        source = context.make_array(flat)(context, builder, args[0])
        return _matrix_view(context, builder, kind, source, list(args[1:]))

    return kind(flat, types.intp, types.intp), emit


@intrinsic
def as_pairs(typing: Any, matrix: Any) -> Emitter:
    """matrix.view(np.uint32), for a contiguous matrix of 16-bit numbers."""
    kind = types.Array(types.uint32, 2, "C")

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        source = context.make_array(matrix)(context, builder, args[0])
        rows, columns = cgutils.unpack_tuple(builder, source.shape)
        return _matrix_view(context, builder, kind, source, [rows, builder.lshr(columns, I64(1))])

    return kind(matrix), emit


class Fetch(NamedTuple):
    """Memory for a product to prefetch as it goes. All at once would stall the processor."""

    address: np.int64
    stride: int  # bytes for each step of the product


@inline
def fetch_plan(array: Array, steps: int) -> Fetch:
    """Spreads a contiguous array over so many steps."""
    return Fetch(np.int64(array.ctypes.data), -(-array.size * array.itemsize // max(steps, 1)))


@inline
def after(fetch: Fetch, steps: int) -> Fetch:
    """What remains to be fetched after so many steps."""
    return Fetch(fetch.address + steps * fetch.stride, fetch.stride)


def _prefetcher(array: Any, index: Any, rows: int) -> Emitter:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        for address in _row_addresses(context, builder, signature.args, args, rows):
            for offset in range(0, LANES * array.dtype.bitwidth // 8, CACHE_LINE):
                emit_prefetch(builder, offset_by_bytes(builder, address, I64(offset)), level=1)

    return types.void(array, index), emit


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Emitter:
    """Start fetching the vector at array[index], which may lie past the array's end."""
    return _prefetcher(array, index, 1)


@intrinsic
def prefetch_tile(typing: Any, array: Any, index: Any) -> Emitter:
    """Likewise for the tile whose corner is array[index]."""
    return _prefetcher(array, index, ROWS)


def _row_addresses(context: Any, builder: Any, kinds: Any, args: Any, count: int) -> list[Any]:
    """For the arguments (array, index): that element's address, and those below it."""
    (corner,), _ = locate(context, builder, kinds, args)
    array = context.make_array(kinds[0])(context, builder, args[0])
    stride = cgutils.unpack_tuple(builder, array.strides)[-2]
    return [cgutils.pointer_add(builder, corner, builder.mul(stride, I64(r))) for r in range(count)]


def _transposed(builder: Any, rows: list[Any]) -> list[Any]:
    """The transpose of a square of vectors, or of each of several squares that lie side by side.

    A perfect shuffle rotates the bits of each element's place in its square by one. After
    log₂(size) of them, the element's row and column have changed places.
    """
    size = len(rows)
    half = size // 2
    width = rows[0].type.count
    low_halves = [
        square + lane + side
        for square in range(0, width, size)
        for lane in range(half)
        for side in (0, width)
    ]
    high_halves = [lane + half for lane in low_halves]
    for _ in range(size.bit_length() - 1):
        rows = [
            shuffle(builder, rows[r], rows[r + half], lanes)
            for r in range(half)
            for lanes in (low_halves, high_halves)
        ]
    return rows


@intrinsic
def transpose_block(typing: Any, source: Any, index: Any, target: Any, corner: Any) -> Emitter:
    """Copy the BLOCK × BLOCK square at source[index], transposed, to target[corner].

    As in a tile, rows past the source's last repeat it. Everything else must exist.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        sources, _ = locate(context, builder, signature.args, args, BLOCK)
        targets = _row_addresses(context, builder, signature.args[2:], args[2:], BLOCK)
        rows = [read(builder, address, ir.VectorType(I32, BLOCK)) for address in sources]
        for address, row in zip(targets, _transposed(builder, rows), strict=True):
            write(builder, address, row)

    return types.void(source, index, target, corner), emit


@intrinsic
def transpose_64x16_bytes(
    typing: Any, source: Any, index: Any, target: Any, corner: Any
) -> Emitter:
    """Likewise for 64 rows of 16 bytes, all of which must exist: four squares at once."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        sources = _row_addresses(context, builder, signature.args, args, 64)
        targets = _row_addresses(context, builder, signature.args[2:], args[2:], 16)
        pieces = [read(builder, address, ir.VectorType(I8, 16)) for address in sources]
        rows = [concatenate(builder, pieces[r::16]) for r in range(16)]
        for address, row in zip(targets, _transposed(builder, rows), strict=True):
            write(builder, address, row)

    return types.void(source, index, target, corner), emit
