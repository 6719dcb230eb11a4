"""A vector type for Numba: LANES values of 32 bits that live in registers.

Each function here emits a few LLVM instructions, and LLVM splits the vector over whatever registers
the processor has. The kernels are written once, in these terms. `+ - * /` work lane by lane, and a
scalar stands for a vector of copies of itself.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from .target import LANES

Vector: TypeAlias = Any  # in annotations: a value that exists only in compiled code
Emitter: TypeAlias = tuple[Any, Callable[..., Any]]  # a Numba signature, and the code that emits the call

I8, I16, I32, I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))

# Floats near this one are whole numbers, so adding it rounds, and leaves the result in the low bits.
ROUNDER = 1.5 * 2**23


class VectorType(types.Type):
    def __init__(self, dtype: types.Type) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), LANES))


FLOATS, INTS = VectorType(types.float32), VectorType(types.int32)


# Helpers that emit LLVM.


def call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    """Call the LLVM intrinsic `name`."""
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def shuffle(builder: Any, a: Any, b: Any, lanes: Any) -> Any:
    """The listed lanes of a and b laid end to end."""
    lanes = list(lanes)
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(I32, len(lanes)), lanes))


def repeat(builder: Any, scalar: Any) -> Any:
    first = builder.insert_element(ir.VectorType(scalar.type, LANES)(ir.Undefined), scalar, I32(0))
    return shuffle(builder, first, first, [0] * LANES)


def as_vectors(context: Any, builder: Any, kinds: Any, args: Any, dtype: Any = types.float32) -> list[Any]:
    return [
        arg if isinstance(kind, VectorType) else repeat(builder, context.cast(builder, arg, kind, dtype))
        for kind, arg in zip(kinds, args, strict=True)
    ]


def locate(context: Any, builder: Any, signature: Any, args: Any) -> tuple[Any, Any]:
    """For the arguments (array, index, ...): the element's address, and how many are left in its row."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, args[0])
    if isinstance(index_type, types.BaseTuple):
        parts = zip(cgutils.unpack_tuple(builder, args[1]), index_type, strict=True)
        index = [context.cast(builder, part, kind, types.intp) for part, kind in parts]
    else:
        index = [context.cast(builder, args[1], index_type, types.intp)]
    address = cgutils.get_item_pointer(context, builder, array_type, array, index)
    return address, builder.sub(cgutils.unpack_tuple(builder, array.shape)[-1], index[-1])


def read(builder: Any, address: Any, vector_type: Any) -> Any:
    return builder.load(builder.bitcast(address, vector_type.as_pointer()), align=4, typ=vector_type)


def write(builder: Any, address: Any, vector: Any) -> None:
    builder.store(vector, builder.bitcast(address, vector.type.as_pointer()), align=4)


def _first_lanes(builder: Any, count: Any) -> Any:
    lane = ir.Constant(ir.VectorType(I32, LANES), list(range(LANES)))
    return builder.icmp_signed("<", lane, repeat(builder, builder.trunc(count, I32)))


def _suffix(dtype: types.Type) -> str:
    return f"v{LANES}{'f' if dtype == types.float32 else 'i'}32.p0"


# Memory. The last axis must be contiguous. Like a slice, an access stops at the end of the row.


@intrinsic
def load_full(typing: Any, array: Any, index: Any) -> Emitter:
    """The LANES elements from array[index] on, where the caller knows that they all exist."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, _ = locate(context, builder, signature, args)
        return read(builder, address, context.get_value_type(signature.return_type))

    return VectorType(array.dtype)(array, index), emit


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Emitter:
    """The LANES elements from array[index] on, with zeros past the end of the row."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, left = locate(context, builder, signature, args)
        vector = context.get_value_type(signature.return_type)
        result = cgutils.alloca_once(builder, vector)
        with builder.if_else(builder.icmp_signed(">=", left, I64(LANES)), likely=True) as (whole, part):
            with whole:
                builder.store(read(builder, address, vector), result)
            with part:
                name, mask = f"llvm.masked.load.{_suffix(array.dtype)}", _first_lanes(builder, left)
                builder.store(call(builder, name, vector, address, I32(4), mask, vector(None)), result)
        return builder.load(result)

    return VectorType(array.dtype)(array, index), emit


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Emitter:
    """Write a vector from array[index] on, as far as the end of the row."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address, left = locate(context, builder, signature, args)
        with builder.if_else(builder.icmp_signed(">=", left, I64(LANES)), likely=True) as (whole, part):
            with whole:
                write(builder, address, args[2])
            with part:
                name, mask = f"llvm.masked.store.{_suffix(array.dtype)}", _first_lanes(builder, left)
                call(builder, name, ir.VoidType(), args[2], address, I32(4), mask)

    return types.void(array, index, VectorType(array.dtype)), emit


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Emitter:
    """Start fetching array[index] into the level 2 cache. An index out of bounds does no harm."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(locate(context, builder, signature, args)[0], I8.as_pointer())
        call(builder, "llvm.prefetch.p0", ir.VoidType(), address, I32(0), I32(2), I32(1))

    return types.void(array, index), emit


# Arithmetic.


def _define_operator(symbol: Any, instruction: str) -> None:
    @type_callable(symbol)
    def infer(typing: Any) -> Any:
        return lambda a, b: FLOATS if FLOATS in (a, b) else None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, instruction)(*as_vectors(context, builder, signature.args, args))

    for pair in ((VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType)):
        lower_builtin(symbol, *pair)(emit)


for _name in ("add", "sub", "mul", "truediv"):
    for _symbol in (_name, "i" + _name):
        _define_operator(getattr(operator, _symbol), "f" + _name[-3:])


def _on_floats(result: Any, arguments: tuple[Any, ...], body: Callable[..., Any]) -> Emitter:
    """An intrinsic whose arguments all become float vectors before body(builder, ...) sees them."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return body(builder, *as_vectors(context, builder, signature.args, args))

    return result(*arguments), emit


def _llvm(name: str) -> Callable[..., Any]:
    return lambda builder, *args: call(builder, f"llvm.{name}.v{LANES}f32", args[0].type, *args)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), b, a)


def _smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), b, a)


@intrinsic
def splat(typing: Any, x: Any) -> Emitter:
    """A float in every lane."""
    return _on_floats(FLOATS, (x,), lambda builder, x: x)


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Emitter:
    """a * b + c, in one instruction."""
    return _on_floats(FLOATS, (a, b, c), _llvm("fmuladd"))


@intrinsic
def maximum(typing: Any, a: Any, b: Any) -> Emitter:
    """The larger. A NaN in `a` is passed on."""
    return _on_floats(FLOATS, (a, b), _larger)


@intrinsic
def minimum(typing: Any, a: Any, b: Any) -> Emitter:
    """The smaller. A NaN in `a` is passed on."""
    return _on_floats(FLOATS, (a, b), _smaller)


@intrinsic
def absolute(typing: Any, x: Any) -> Emitter:
    return _on_floats(FLOATS, (x,), _llvm("fabs"))


@intrinsic
def sqrt(typing: Any, x: Any) -> Emitter:
    return _on_floats(FLOATS, (x,), _llvm("sqrt"))


@intrinsic
def shift_to_exponent(typing: Any, x: Any) -> Emitter:
    """The floats whose sign and exponent are the low nine bits of x's."""

    def body(builder: Any, x: Any) -> Any:
        bits = builder.bitcast(x, ir.VectorType(I32, LANES))
        return builder.bitcast(builder.shl(bits, repeat(builder, I32(23))), x.type)

    return _on_floats(FLOATS, (x,), body)


# Across lanes.


@intrinsic
def keep(typing: Any, x: Any, count: Any, fill: Any) -> Emitter:
    """The first `count` lanes of x, and `fill` in the rest."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        x, _, fill = as_vectors(context, builder, signature.args, args)
        return builder.select(_first_lanes(builder, args[1]), x, fill)

    return FLOATS(x, types.intp, fill), emit


@intrinsic
def swap_pairs(typing: Any, x: Any) -> Emitter:
    """(a, b, c, d, ...) -> (b, a, d, c, ...)"""
    return _on_floats(FLOATS, (x,), lambda builder, x: shuffle(builder, x, x, (i ^ 1 for i in range(LANES))))


def _fold(builder: Any, x: Any, combine: Callable[..., Any]) -> Any:
    while (half := x.type.count // 2) > 0:
        x = combine(
            builder, shuffle(builder, x, x, range(half)), shuffle(builder, x, x, range(half, 2 * half))
        )
    return builder.extract_element(x, I32(0))


@intrinsic
def total(typing: Any, x: Any) -> Emitter:
    """The sum of the lanes."""
    return _on_floats(types.float32, (x,), lambda builder, x: _fold(builder, x, ir.IRBuilder.fadd))


@intrinsic
def largest(typing: Any, x: Any) -> Emitter:
    """The largest lane."""
    return _on_floats(types.float32, (x,), lambda builder, x: _fold(builder, x, _larger))


@intrinsic
def transpose_8x8(typing: Any, source: Any, index: Any, target: Any, target_index: Any) -> Emitter:
    """Copy the 8 × 8 block at source[index] to target[target_index], with its last two axes exchanged."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def rows(first: int) -> list[Any]:
            kinds, values = signature.args[first : first + 2], args[first : first + 2]
            address, _ = locate(context, builder, types.void(*kinds), values)
            strides = context.make_array(kinds[0])(context, builder, values[0]).strides
            stride = cgutils.unpack_tuple(builder, strides)[-2]
            return [cgutils.pointer_add(builder, address, builder.mul(stride, I64(r))) for r in range(8)]

        block = [read(builder, row, ir.VectorType(ir.FloatType(), 8)) for row in rows(0)]
        for _ in range(3):  # three perfect shuffles of 64 elements exchange the row and column numbers
            zips = ([0, 8, 1, 9, 2, 10, 3, 11], [4, 12, 5, 13, 6, 14, 7, 15])
            block = [shuffle(builder, block[r], block[r + 4], lanes) for r in range(4) for lanes in zips]
        for row, vector in zip(rows(2), block, strict=True):
            write(builder, row, vector)

    return types.void(source, index, target, target_index), emit
