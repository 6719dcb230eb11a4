"""Linear maps of one shape, packed into one array so that a kernel can take them by number."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .. import Array
from .affine import Scales, affine_by_blocks
from .int8 import QuantizedRows, QuantizedWeight
from .jit import either
from .linear import pack
from .memory import allocate


class FloatStack(NamedTuple):
    bias: Array
    panels: Array


class QuantizedStack(NamedTuple):
    bias: Array
    panels: Array  # these three are those of `QuantizedWeight`
    scale: Array
    start: Array


Stack = FloatStack | QuantizedStack


def stack_linear(maps: Sequence[tuple[Array, Array]], precision: str) -> Stack:
    """From each map's weight and bias."""
    stacks: list[Array] = []
    for number, (weight, _) in enumerate(maps):
        packed = pack(weight, precision)
        parts = packed if isinstance(packed, QuantizedWeight) else [packed]
        if not stacks:
            stacks = [allocate((len(maps), *part.shape), part.dtype.type) for part in parts]
        for stack, part in zip(stacks, parts, strict=True):
            stack[number] = part
    biases = np.array([bias for _, bias in maps])
    return QuantizedStack(biases, *stacks) if precision == "int8" else FloatStack(biases, *stacks)


def _apply_floats(
    stack: FloatStack, number: int, x: Array, rounded: None, y: Array, gelu: bool
) -> None:
    affine_by_blocks(x, stack.panels[number], None, y, stack.bias[number], gelu, z=None)


def _apply_bytes(
    stack: QuantizedStack, number: int, x: Array, rounded: QuantizedRows, y: Array, gelu: bool
) -> None:
    quads = rounded.quads[: len(x)]
    scales = Scales(rounded.scale[: len(x)], stack.scale[number], stack.start[number])
    affine_by_blocks(quads, stack.panels[number], scales, y, stack.bias[number], gelu, z=None)


# y = x @ weight + bias, and then GELU if asked. For bytes, x must be in `rounded` already.
apply_linear = either({FloatStack: _apply_floats, QuantizedStack: _apply_bytes})
