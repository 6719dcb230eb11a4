"""Linear layers. The kernels for floats are here, and those for bytes in int8.py."""

from typing import NamedTuple

import numpy as np

from .. import Array
from ..reference.linear import Saved, check_precision
from ..threads import parallel_map, threads_to_use
from . import int8
from .access import load, store
from .activation import gelu_backward
from .affine import affine_by_blocks
from .int8 import QuantizedRows, QuantizedWeight, quantized_affine
from .jit import inline, kernel, subroutine
from .memory import empty, room_for_weight
from .product import add_product, pack_columns, pack_rows, panel_shape, whole_vectors
from .spinlock import acquire_spinlock, release_spinlock
from .target import BYTE_SPEED, LANES, ROWS

DEPTH = 128  # rows of a batch taken at a time in a weight's gradient, so that a panel fits level 1
WORTH_A_THREAD = 400_000 * LANES  # multiply-adds that take a few times as long as waking one

Packed = Array | QuantizedWeight


@kernel
def _pack(b: Array, transposed: bool, panels: Array) -> None:
    if transposed:
        pack_columns(b, panels)
    else:
        pack_rows(b, panels)


def pack_into(b: Array, panels: Array) -> Array:
    """Pack b [K, N], whichever of its axes is contiguous."""
    transposed = not b.flags.c_contiguous
    _pack(np.ascontiguousarray(b.T) if transposed else b, transposed, panels)
    return panels


def pack_briefly(b: Array) -> Array:
    """Pack b into reusable memory, for one product or a few."""
    return pack_into(b, empty(panel_shape(*b.shape)))


def pack(weight: Array, precision: str = "fp32", transpose: bool = False) -> Packed:
    check_precision(precision)
    if transpose:
        weight = weight.T
    if precision == "int8":
        return int8.quantize_weight(pack_briefly(weight))
    return pack_into(weight, room_for_weight(panel_shape(*weight.shape)))


@kernel
def _forward(
    x: Array, panels: Array, bias: Array | None, y: Array, gelu: bool, z: Array | None
) -> None:
    release_spinlock()
    affine_by_blocks(x, panels, None, y, bias, gelu, z)
    acquire_spinlock()


def _multiply_into(a: Array, panels: Array, out: Array) -> None:
    _forward(a, panels, bias=None, y=out, gelu=False, z=None)


def linear(x: Array, packed: Packed, bias: Array, gelu: bool) -> tuple[Array, Saved | int8.Saved]:
    if isinstance(packed, QuantizedWeight):
        return int8.linear(x, packed, bias, gelu)
    y = empty((len(x), len(bias)))
    z = empty(y.shape) if gelu else None
    _forward(x, packed, bias, y, gelu, z)
    return y, Saved(x, z)


@kernel
def add_transposed_product(
    x: Array, dz: Array, panels: Array, out: Array, column_sums: Array | None
) -> None:
    """out += x.T @ dz, and column_sums += dz.sum(0)."""
    for top in range(0, len(x), DEPTH):
        pack_rows(dz[top : top + DEPTH], panels)
        add_product(x[top : top + DEPTH].T, panels, out)
        if column_sums is not None:
            for p in range(len(panels)):
                sums = load(column_sums, p * LANES)
                for k in range(min(DEPTH, len(x) - top)):
                    sums += load(panels, (p, k, 0))
                store(column_sums, p * LANES, sums)


def linear_backward(
    dy: Array, saved: Saved | int8.Saved, packed_transpose: Packed, dweight: Array, dbias: Array
) -> Array:
    if isinstance(saved, int8.Saved):
        assert isinstance(packed_transpose, QuantizedWeight)
        return int8.linear_backward(dy, saved, packed_transpose, dweight, dbias)
    assert isinstance(packed_transpose, np.ndarray)
    dz = dy if saved.z is None else gelu_backward(dy, saved.z)
    add_transposed_product(saved.x, dz, empty(panel_shape(DEPTH, len(dbias))), dweight, dbias)
    dx = empty(saved.x.shape)
    _multiply_into(dz, packed_transpose, dx)
    return dx


def _linear_into(x: Array, packed: Packed, bias: Array, gelu: bool, y: Array) -> None:
    if isinstance(packed, QuantizedWeight):
        int8.linear_into(x, packed, bias, gelu, y)
    else:
        _forward(x, packed, bias, y, gelu, None)


def _worthwhile_threads(x: Array, packed: Packed, outputs: int) -> int:
    speed = BYTE_SPEED if isinstance(packed, QuantizedWeight) else 1
    return int(x.size * outputs / speed // WORTH_A_THREAD)


def packed_linear(x: Array, packed: Packed, bias: Array, gelu: bool) -> Array:
    """The rows of a large product are shared with any threads that would be idle."""
    y = empty((len(x), len(bias)))
    parts = threads_to_use()
    if parts > 1:
        parts = min(parts, _worthwhile_threads(x, packed, len(bias)))
    if parts < 2:
        _linear_into(x, packed, bias, gelu, y)
        return y
    size = ROWS * -(-len(x) // (parts * ROWS))
    shares = [slice(top, top + size) for top in range(0, len(x), size)]
    parallel_map(lambda rows: _linear_into(x[rows], packed, bias, gelu, y[rows]), shares)
    return y


def matmul(a: Array, b: Array) -> Array:
    """a @ b, for any strides."""
    out = empty((a.shape[0], b.shape[1]))
    if a.flags.c_contiguous:
        _multiply_into(a, pack_briefly(b), out)
    else:
        out.fill(0)
        panels = empty(panel_shape(DEPTH, b.shape[1]))
        a_transposed = np.ascontiguousarray(a.T)
        add_transposed_product(a_transposed, np.ascontiguousarray(b), panels, out, None)
    return out


class Factor(NamedTuple):
    """A packed weight, for a kernel that serves both precisions. The other's fields are None."""

    floats: Array | None
    bytes: QuantizedWeight | None
    room: QuantizedRows | None  # for the left factor's bytes


def factor(packed: Packed, most_rows: int) -> Factor:
    if isinstance(packed, QuantizedWeight):
        return Factor(None, packed, int8.room_for_rows(most_rows, packed.depth))
    return Factor(packed, None, None)


@subroutine
def _times(
    x: Array,
    floats: Array | None,
    quantized: QuantizedWeight | None,
    room: QuantizedRows | None,
    first_panel: int,
    bias: Array | None,
    y: Array,
) -> None:
    """Numba drops a branch on None only for an argument, so a Factor's fields come apart."""
    panels = slice(first_panel, first_panel + whole_vectors(y.shape[1]) // LANES)
    columns = slice(first_panel * LANES, None)
    if floats is not None:
        affine_by_blocks(x, floats[panels], None, y, bias, gelu=False, z=None)
    if quantized is not None and room is not None:
        scale = quantized.scale[columns]
        start = quantized.start[columns]
        part = QuantizedWeight(quantized.panels[panels], scale, start)
        quantized_affine(x, part, bias, room, y, gelu=False, z=None)


@inline
def times(x: Array, weight: Factor, out: Array) -> None:
    """out = x @ weight"""
    _times(x, weight.floats, weight.bytes, weight.room, first_panel=0, bias=None, y=out)


@inline
def affine_from_panel(x: Array, weight: Factor, bias: Array, first_panel: int, out: Array) -> None:
    """out = x @ weight + bias, in as many columns as it has, from those of `first_panel` on."""
    _times(
        x, weight.floats, weight.bytes, weight.room, first_panel, bias[first_panel * LANES :], out
    )
