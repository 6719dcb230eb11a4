"""Arithmetic on vectors and tiles. The kernels are written once, in these terms.

Everything works lane by lane, `+ - * /` included, and broadcasts as in NumPy: a scalar stands for a
vector of copies of itself, and a vector for a tile of copies. A tile's rows are independent, so the
processor overlaps them, and a long formula runs at its throughput and not its latency.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, type_callable

from .emit import (
    I32,
    TILE,
    VECTOR,
    Emitter,
    Registers,
    call,
    lanes_below,
    repeat,
    row_by_row,
    shuffle,
    widest,
)
from .target import LANES

# For annotations. These values exist only in compiled code.
type Vector = Any
type Tile = Any

# Floats near this one are whole numbers. So adding it rounds, and puts the result in the low bits.
ROUNDER = 1.5 * 2**23


def _define_operator(symbol: Any, instruction: Callable[..., Any]) -> None:
    def result_type(a: Any, b: Any) -> Registers | None:
        return widest((a, b)) if isinstance(a, Registers) or isinstance(b, Registers) else None

    type_callable(symbol)(lambda typing: result_type)
    for pair in ((Registers, Registers), (Registers, types.Number), (types.Number, Registers)):
        lower_builtin(symbol, *pair)(row_by_row(instruction))


for _plain, _in_place, _instruction in (
    (operator.add, operator.iadd, ir.IRBuilder.fadd),
    (operator.sub, operator.isub, ir.IRBuilder.fsub),
    (operator.mul, operator.imul, ir.IRBuilder.fmul),
    (operator.truediv, operator.itruediv, ir.IRBuilder.fdiv),
):
    _define_operator(_plain, _instruction)
    _define_operator(_in_place, _instruction)


def _lanewise(body: Callable[..., Any], *arguments: Any) -> Emitter:
    """An intrinsic that applies `body` to each row of its arguments."""
    return widest(arguments)(*arguments), row_by_row(body)


def _llvm(name: str) -> Callable[..., Any]:
    """A body that calls LLVM's own function of that name, for floats or doubles."""

    def body(builder: Any, *vectors: Any) -> Any:
        vector = vectors[0].type
        suffix = f"v{LANES}{vector.element.intrinsic_name}"
        return call(builder, f"llvm.{name}.{suffix}", vector, *vectors)

    return body


def _unchanged(builder: Any, x: Any) -> Any:
    return x


def _smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), b, a)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), b, a)


@intrinsic
def splat(typing: Any, x: Any) -> Emitter:
    """A vector of one float."""
    return VECTOR(x), row_by_row(_unchanged)


@intrinsic
def fill(typing: Any, x: Any) -> Emitter:
    """A tile of one float, or of one vector."""
    dtype = x.dtype if isinstance(x, Registers) else types.float32
    return Registers(dtype, TILE.rows)(x), row_by_row(_unchanged)


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Emitter:
    """a * b + c, in one instruction."""
    return _lanewise(_llvm("fmuladd"), a, b, c)


@intrinsic
def maximum(typing: Any, a: Any, b: Any) -> Emitter:
    """The larger. A NaN in `a` is passed on."""
    return _lanewise(_larger, a, b)


@intrinsic
def minimum(typing: Any, a: Any, b: Any) -> Emitter:
    """The smaller. A NaN in `a` is passed on."""
    return _lanewise(_smaller, a, b)


@intrinsic
def larger_magnitude(typing: Any, x: Any, top: Any) -> Emitter:
    """max(|x|, top), for a `top` that is not negative. A NaN in either is passed on.

    Floats without a sign are in the same order as their bits, in which NaN is the largest of all.
    """

    def body(builder: Any, x: Any, top: Any) -> Any:
        integers = ir.VectorType(I32, LANES)
        both = [builder.bitcast(value, integers) for value in (_llvm("fabs")(builder, x), top)]
        return builder.bitcast(call(builder, f"llvm.smax.v{LANES}i32", integers, *both), x.type)

    return _lanewise(body, x, top)


@intrinsic
def sqrt(typing: Any, x: Any) -> Emitter:
    return _lanewise(_llvm("sqrt"), x)


@intrinsic
def widen(typing: Any, x: Any) -> Emitter:
    """To doubles, which can be added to other doubles."""
    doubles = ir.VectorType(ir.DoubleType(), LANES)
    emit = row_by_row(lambda builder, x: builder.fpext(x, doubles))
    return Registers(types.float64, x.rows)(x), emit


@intrinsic
def narrow(typing: Any, x: Any) -> Emitter:
    """Back to floats."""
    floats = ir.VectorType(ir.FloatType(), LANES)
    emit = row_by_row(lambda builder, x: builder.fptrunc(x, floats))
    return Registers(types.float32, x.rows)(x), emit


@intrinsic
def shift_to_exponent(typing: Any, x: Any) -> Emitter:
    """The floats whose sign and exponent are the low nine bits of x's."""

    def body(builder: Any, x: Any) -> Any:
        bits = builder.bitcast(x, ir.VectorType(I32, LANES))
        return builder.bitcast(builder.shl(bits, repeat(builder, I32(23))), x.type)

    return _lanewise(body, x)


@intrinsic
def keep(typing: Any, x: Any, count: Any, other: Any) -> Emitter:
    """The first `count` lanes of x, and `other` in the rest."""

    def body(builder: Any, x: Any, count: Any, other: Any) -> Any:
        return builder.select(lanes_below(builder, count), x, other)

    return _lanewise(body, x, types.int32, other)


@intrinsic
def swap_pairs(typing: Any, x: Any) -> Emitter:
    """(a, b, c, d, ...) -> (b, a, d, c, ...)"""
    return _lanewise(lambda builder, x: shuffle(builder, x, x, (i ^ 1 for i in range(LANES))), x)


def _across(combine: Callable[..., Any]) -> Callable[..., Any]:
    """A body that combines a vector's two halves until one lane is left, and repeats that."""

    def body(builder: Any, x: Any) -> Any:
        while x.type.count > 1:
            half = x.type.count // 2
            low = shuffle(builder, x, x, range(half))
            high = shuffle(builder, x, x, range(half, 2 * half))
            x = combine(builder, low, high)
        return shuffle(builder, x, x, [0] * LANES)

    return body


@intrinsic
def total(typing: Any, x: Any) -> Emitter:
    """Each row's sum, in all of its lanes."""
    return _lanewise(_across(ir.IRBuilder.fadd), x)


@intrinsic
def largest(typing: Any, x: Any) -> Emitter:
    """Each row's largest value, in all of its lanes."""
    return _lanewise(_across(_larger), x)


@intrinsic
def first_lane(typing: Any, x: Any) -> Emitter:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.extract_element(builder.extract_value(args[0], 0), I32(0))

    return types.float32(VECTOR), emit


@intrinsic
def sum_rows(typing: Any, tile: Any, count: Any) -> Emitter:
    """The sum of a tile's first `count` rows."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums = builder.extract_value(args[0], 0)
        for r in range(1, TILE.rows):
            counted = builder.icmp_signed(">", args[1], I32(r))
            more = builder.fadd(sums, builder.extract_value(args[0], r))
            sums = builder.select(counted, more, sums)
        return cgutils.pack_array(builder, [sums])

    return VECTOR(TILE, types.int32), emit
