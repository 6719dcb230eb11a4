"""Emitting LLVM for bfloat16, the upper half of a float32. NumPy lacks it, so it is held in uint16.

It has float32's range and eight bits of precision, so it needs no scale.
"""

from typing import Any

import numpy as np
from llvmlite import ir

from .emit import I16, I32, call, repeat, shuffle
from .target import BF16_ROUNDING, LANES

BF16 = np.uint16


class BFloatType(ir.Type):
    """LLVM's own type, which llvmlite lacks."""

    def _to_string(self) -> str:
        return "bfloat"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, BFloatType)

    def __hash__(self) -> int:
        return hash(BFloatType)


def to_bfloat16(builder: Any, floats: Any) -> Any:
    """Round a vector of floats to the nearest, ties to even."""
    halves = ir.VectorType(I16, LANES)
    if BF16_ROUNDING:
        low = shuffle(builder, floats, floats, range(LANES // 2))
        high = shuffle(builder, floats, floats, range(LANES // 2, LANES))
        name = "llvm.x86.avx512bf16.cvtne2ps2bf16.512"
        both = call(builder, name, ir.VectorType(BFloatType(), LANES), high, low)
        return builder.bitcast(both, halves)
    sixteen = repeat(builder, I32(16))
    bits = builder.bitcast(floats, ir.VectorType(I32, LANES))
    odd = builder.and_(builder.lshr(bits, sixteen), repeat(builder, I32(1)))
    rounded = builder.add(builder.add(bits, repeat(builder, I32(0x7FFF))), odd)
    return builder.trunc(builder.lshr(rounded, sixteen), halves)


def from_bfloat16(builder: Any, halves: Any) -> Any:
    """Put sixteen zero bits below each number."""
    spaced = [place for lane in range(LANES) for place in (LANES + lane, lane)]
    bits = shuffle(builder, halves, halves.type(None), spaced)
    return builder.bitcast(bits, ir.VectorType(ir.FloatType(), LANES))
