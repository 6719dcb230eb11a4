"""Reusable, aligned memory for the kernels' outputs.

A fresh array of a megabyte costs a page fault for every 4 KB, which rivals the arithmetic. So each
thread keeps the blocks that it has used. Every array and view holds a reference to its block, so a
block is free again exactly when Python has let go of them all.
"""

import sys
import threading
from collections import defaultdict
from math import prod

import numpy as np

from .. import Array

ALIGNMENT = 64  # a cache line, and the widest register
LARGEST_KEPT = 1 << 26  # bytes; a one-off giant goes back to the system

Block = tuple[Array, int]  # bytes, and the offset of the first aligned one


class _Blocks(threading.local):
    def __init__(self) -> None:
        self.by_size: defaultdict[int, list[Block]] = defaultdict(list)


def _new_block(size: int) -> Block:
    data = np.empty(size + ALIGNMENT, np.uint8)
    return data, -data.ctypes.data % ALIGNMENT


def _unused_count() -> int:
    block = _new_block(0)
    return sys.getrefcount(block[0])


_blocks = _Blocks()
_UNUSED = _unused_count()


def allocate(shape: tuple[int, ...], dtype: type = np.float32) -> Array:
    """An uninitialised array of 4-byte elements, with memory of its own."""
    return np.ndarray(shape, dtype, *_new_block(4 * prod(shape)))


def empty(shape: tuple[int, ...], dtype: type = np.float32) -> Array:
    """An uninitialised array of 4-byte elements, in the first free block of its size."""
    size = 1 << (4 * prod(shape) - 1).bit_length()
    if size > LARGEST_KEPT:
        return allocate(shape, dtype)
    blocks = _blocks.by_size[size]
    for block in blocks:
        if sys.getrefcount(block[0]) == _UNUSED:
            break
    else:
        block = _new_block(size)
        blocks.append(block)
    return np.ndarray(shape, dtype, *block)
