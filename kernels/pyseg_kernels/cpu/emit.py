"""The two Numba types that the kernels compute with, and helpers that emit LLVM for them.

A vector is LANES numbers, and a tile is ROWS vectors. Both live in registers: LLVM
spreads them over whatever registers the processor has.
"""

from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model

from .target import LANES, ROWS

# What an intrinsic returns: a Numba signature, and the function that emits the call.
type Emitter = tuple[Any, Callable[..., Any]]

I8, I16, I32, I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))


class Registers(types.Type):
    """The Numba type of `rows` vectors of `dtype`."""

    def __init__(self, dtype: types.Type, rows: int) -> None:
        self.dtype = dtype
        self.rows = rows
        super().__init__(f"Registers({dtype}, {rows})")


@register_model(Registers)
class _RegistersModel(models.PrimitiveModel):
    """Tells Numba that in LLVM it is an array of vectors."""

    def __init__(self, manager: Any, kind: Registers) -> None:
        vector = ir.VectorType(manager.lookup(kind.dtype).get_value_type(), LANES)
        super().__init__(manager, kind, ir.ArrayType(vector, kind.rows))


VECTOR = Registers(types.float32, 1)
TILE = Registers(types.float32, ROWS)


def call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    """Call the LLVM intrinsic `name`."""
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def shuffle(builder: Any, a: Any, b: Any, lanes: Iterable[int]) -> Any:
    """The listed lanes of a and b laid end to end."""
    lanes = list(lanes)
    return builder.shuffle_vector(a, b, ir.VectorType(I32, len(lanes))(lanes))


def concatenate(builder: Any, parts: list[Any]) -> Any:
    """One vector from several of equal length, whose number is a power of two."""
    while len(parts) > 1:
        pairs = zip(parts[::2], parts[1::2], strict=True)
        parts = [shuffle(builder, low, high, range(2 * low.type.count)) for low, high in pairs]
    return parts[0]


def register_by_register(builder: Any, body: Callable[..., Any], width: int, *vectors: Any) -> Any:
    """body(builder, *vectors) on `width` lanes at a time.

    LLVM spreads its own operations over several registers, but not a processor's instructions.
    """
    parts = []
    for first in range(0, LANES, width):
        lanes = range(first, first + width)
        parts.append(body(builder, *(shuffle(builder, x, x, lanes) for x in vectors)))
    return concatenate(builder, parts)


def repeat(builder: Any, scalar: Any) -> Any:
    """A vector of LANES copies."""
    first = builder.insert_element(ir.VectorType(scalar.type, LANES)(ir.Undefined), scalar, I32(0))
    return shuffle(builder, first, first, [0] * LANES)


def lanes_below(builder: Any, count: Any) -> Any:
    """A mask of the lanes whose numbers are below the vector `count`."""
    return builder.icmp_signed("<", ir.VectorType(I32, LANES)(list(range(LANES))), count)


def widest(kinds: Iterable[Any]) -> Registers:
    """A tile if any of these is one, and otherwise a vector."""
    return max((kind for kind in kinds if isinstance(kind, Registers)), key=lambda kind: kind.rows)


def row_by_row(body: Callable[..., Any]) -> Callable[..., Any]:
    """Emits body(builder, *LLVM vectors) for each row. Scalars and vectors are broadcast."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result = signature.return_type
        real = types.float64 if result.dtype == types.float64 else types.float32

        def row(kind: Any, arg: Any, r: int) -> Any:
            if isinstance(kind, Registers):
                return builder.extract_value(arg, min(r, kind.rows - 1))
            if kind != types.int32:  # which is a count of lanes, and stays whole
                arg = context.cast(builder, arg, kind, real)
            return repeat(builder, arg)

        rows = []
        for r in range(result.rows):
            vectors = [row(kind, arg, r) for kind, arg in zip(signature.args, args, strict=True)]
            rows.append(body(builder, *vectors))
        return cgutils.pack_array(builder, rows)

    return emit


def locate(
    context: Any, builder: Any, kinds: Any, args: Any, rows: int = 1, axis: int = -2
) -> tuple[list[Any], Any]:
    """For the arguments (array, index): the element's address, and how many remain in its row.

    With `rows`, that many addresses follow one another along `axis`. Those past the end repeat the
    last.
    """
    array = context.make_array(kinds[0])(context, builder, args[0])
    shape = cgutils.unpack_tuple(builder, array.shape)
    if isinstance(kinds[1], types.BaseTuple):
        parts = list(zip(cgutils.unpack_tuple(builder, args[1]), kinds[1], strict=True))
    else:
        parts = [(args[1], kinds[1])]
    index = [context.cast(builder, part, kind, types.intp) for part, kind in parts]
    addresses = []
    for r in range(rows):
        moved = list(index)
        if r:
            wanted = builder.add(index[axis], I64(r))
            last = builder.sub(shape[axis], I64(1))
            moved[axis] = call(builder, "llvm.smin.i64", I64, wanted, last)
        addresses.append(cgutils.get_item_pointer(context, builder, kinds[0], array, moved))
    return addresses, builder.sub(shape[-1], index[-1])


def offset_by_bytes(builder: Any, address: Any, count: Any) -> Any:
    moved = builder.gep(builder.bitcast(address, I8.as_pointer()), [count])
    return builder.bitcast(moved, address.type)


def read(builder: Any, address: Any, vector: Any) -> Any:
    return builder.load(builder.bitcast(address, vector.as_pointer()), align=1, typ=vector)


def write(builder: Any, address: Any, vector: Any) -> None:
    builder.store(vector, builder.bitcast(address, vector.type.as_pointer()), align=1)


def emit_prefetch(builder: Any, address: Any, level: int) -> None:
    """Start fetching an address's line into that level of the cache. A wild one does no harm."""
    byte = builder.bitcast(address, I8.as_pointer())
    for_reading, locality, as_data = I32(0), I32(4 - level), I32(1)
    call(builder, "llvm.prefetch.p0", ir.VoidType(), byte, for_reading, locality, as_data)
