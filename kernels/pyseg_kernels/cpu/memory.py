"""Reusable, aligned memory for the kernels' outputs.

A fresh array of a megabyte costs a page fault for every 4 KB, which rivals the arithmetic. So each
thread keeps the blocks that it has used. A view keeps the array that it came from alive, so a block
is free again exactly when that array is gone.
"""

import mmap
import sys
import threading
import weakref
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from math import prod

import numpy as np

from .. import Array

ALIGNMENT = 64  # a cache line, and the widest register
LARGEST_KEPT = 1 << 26  # bytes; a one-off giant goes back to the system
LARGEST_POOLED_WEIGHT = 1 << 20  # bytes, as are the next two
HUGE_PAGE = 1 << 21
SMALLEST_IN_HUGE_PAGES = 1 << 17
KEPT_SCRATCH = 256  # sets of arrays, for each kernel
MOST_SCRATCH_ROWS = 2048  # in a set that is kept


_ITEM_SIZES: dict[type, int] = {
    dtype: np.dtype(dtype).itemsize
    for dtype in (np.uint16, np.float32, np.int32, np.uint32, np.float64)
}


@dataclass(slots=True)
class _Block:
    memory: bytearray | mmap.mmap
    offset: int
    lease: _Lease | None = None  # kept here because a weak reference must outlive its object


class _Lease(weakref.ref[Array]):
    """A weak reference to the array that is using a block."""

    __slots__ = ("block",)
    block: _Block


class _Pool(threading.local):
    def __init__(self) -> None:
        self.blocks: list[_Block] = []
        self.unused: defaultdict[int, list[_Block]] = defaultdict(list)  # by size
        self.ended: defaultdict[int, list[_Lease]] = defaultdict(list)  # by size, latest last


_pool = _Pool()


def _to_boundary(memory: bytearray | mmap.mmap | Array, alignment: int) -> int:
    """How many bytes lie before the first aligned one."""
    return -np.frombuffer(memory, np.uint8).ctypes.data % alignment


def _new_blocks(size: int) -> list[_Block]:
    """One or more, of a size that is a power of two.

    Linux can map memory in pages of 2 MB, and then the processor looks up far fewer addresses.
    """
    if size < SMALLEST_IN_HUGE_PAGES:
        memory = bytearray(size + ALIGNMENT)
        return [_Block(memory, _to_boundary(memory, ALIGNMENT))]
    length = max(size, HUGE_PAGE)
    region = mmap.mmap(-1, length + HUGE_PAGE, access=mmap.ACCESS_COPY)  # private after a fork
    if sys.platform == "linux":
        with suppress(OSError):  # its kernel may have been built without them
            region.madvise(mmap.MADV_HUGEPAGE)
    first = _to_boundary(region, HUGE_PAGE)
    return [_Block(region, offset) for offset in range(first, first + length, size)]


def _unused_block(size: int) -> _Block:
    unused = _pool.unused[size]
    if not unused:
        unused += _new_blocks(size)
        _pool.blocks += unused
    return unused.pop()


def allocate(shape: tuple[int, ...], dtype: type = np.float32) -> Array:
    """An uninitialised array with memory of its own."""
    memory = np.empty(_ITEM_SIZES[dtype] * prod(shape) + ALIGNMENT, np.uint8)
    return np.ndarray(shape, dtype, memory, _to_boundary(memory, ALIGNMENT))


def empty(shape: tuple[int, ...], dtype: type = np.float32) -> Array:
    """An uninitialised array, in the block that was freed last, and may still be in the cache."""
    size = 1 << (_ITEM_SIZES[dtype] * prod(shape) - 1).bit_length()
    if size > LARGEST_KEPT:
        return allocate(shape, dtype)
    ended = _pool.ended[size]
    block = ended.pop().block if ended else _unused_block(size)
    array: Array = np.ndarray(shape, dtype, block.memory, block.offset)
    block.lease = _Lease(array, ended.append)  # Python calls this when the array is gone
    block.lease.block = block
    return array


def scratch_for[Scratch](make: Callable[[int, int], Scratch]) -> Callable[[int, int], Scratch]:
    """Keeps what make(rows, width) returns, for each thread, and makes it with rows to spare.

    On a short sequence, finding a kernel's scratch arrays anew would take as long as the kernel.
    Nothing may be left in them that is needed after it returns.
    """

    @lru_cache(KEPT_SCRATCH)
    def kept(thread: int, row_bits: int, width: int) -> Scratch:
        return make(1 << row_bits, width)

    def scratch(rows: int, width: int) -> Scratch:
        if rows > MOST_SCRATCH_ROWS:
            return make(rows, width)
        return kept(threading.get_ident(), (rows - 1).bit_length(), width)

    return scratch


def room_for_weight(shape: tuple[int, ...], dtype: type = np.float32) -> Array:
    """Training packs its weights again at every step, so small ones come from the pool.

    A large one is likelier to be packed once for inference, and should be freed with its model.
    """
    small = _ITEM_SIZES[dtype] * prod(shape) <= LARGEST_POOLED_WEIGHT
    return empty(shape, dtype) if small else allocate(shape, dtype)


def zeros(shape: tuple[int, ...], dtype: type = np.float32) -> Array:
    array = empty(shape, dtype)
    array.fill(0)
    return array
