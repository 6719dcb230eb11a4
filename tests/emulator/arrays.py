"""Device arrays that, like CuPy's, do not mix with NumPy's. Waits for the device are counted."""

import ctypes
import math
import mmap
import operator
from collections import Counter
from functools import partial
from types import SimpleNamespace

import numpy as np

tally = Counter()  # of "waits", "launches" and "bytes"
_mprotect = ctypes.CDLL(None).mprotect


class OutOfMemoryError(MemoryError):
    pass


limits = SimpleNamespace(allocation=math.inf)
# While a graph is being captured, the list of its actions; and the pool that memory comes from.
context = SimpleNamespace(capture=None, allocator=None)


def queue(action):
    """Do it now, unless a graph is being captured."""
    if context.capture is None:
        action()
    else:
        context.capture.append(action)


def refuse_in_capture(what):
    assert context.capture is None, f"{what} cannot be captured in a graph"


def empty(shape, dtype=float):
    """Full of NaN, and followed by a page that cannot be touched."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    if size > limits.allocation:
        raise OutOfMemoryError(
            f"Out of memory allocating {size:,} bytes (allocated so far: 0 bytes)."
        )
    room = -(-(size + 16) // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, room + mmap.PAGESIZE), np.uint8)
    memory[:room] = 0xFF
    _mprotect(ctypes.c_void_p(memory.ctypes.data + room), ctypes.c_size_t(mmap.PAGESIZE), 0)
    if context.allocator:
        context.allocator(memory)
    start = (room - size) // 16 * 16
    return ndarray(memory[start : start + size].view(dtype).reshape(shape))


def zeros(shape, dtype=float):
    array = empty(shape, dtype)
    array[...] = 0
    return array


def asarray(a, dtype=None, order=None):
    on_device = isinstance(a, ndarray)
    values = a.memory if on_device else np.asarray(a)
    dtype = values.dtype if dtype is None else dtype
    if on_device and values.dtype == dtype and (order is None or values.flags.c_contiguous):
        return a
    refuse_in_capture("a copy")
    tally["bytes"] += 0 if on_device else values.nbytes
    array = empty(values.shape, dtype)
    array.memory[...] = values.astype(dtype)
    return array


def _unwrap(x):
    if isinstance(x, np.ndarray):
        raise TypeError("Unsupported type <class 'numpy.ndarray'>")
    if isinstance(x, list | tuple):
        return type(x)(map(_unwrap, x))
    return x.memory if isinstance(x, ndarray) else x


def _wrap(result):
    """A view stays a view, and a new array moves to guarded memory."""
    if result is None:
        return None
    base = result = np.asarray(result)
    while isinstance(base, np.ndarray):
        base = base.base
    if base is not None:
        return ndarray(result)
    refuse_in_capture("arithmetic outside a kernel")
    array = empty(result.shape, result.dtype)
    array.memory[...] = result
    return array


def on_device(function):
    return lambda *args, **options: _wrap(function(*_unwrap(args), **options))


def _index(key):
    """An index may be on the host. The size of what a mask selects has to be waited for."""
    parts = [
        x.memory if isinstance(x, ndarray) else x
        for x in (key if isinstance(key, tuple) else (key,))
    ]
    tally["waits"] += any(isinstance(x, np.ndarray) and x.dtype == bool for x in parts)
    return tuple(parts)


class ndarray:
    __array_ufunc__ = None

    def __init__(self, memory):
        self.memory = memory
        self.shape, self.dtype, self.size, self.ndim = (
            memory.shape,
            memory.dtype,
            memory.size,
            memory.ndim,
        )
        self.flags, self.data = memory.flags, SimpleNamespace(ptr=memory.ctypes.data)

    def __array__(self, *args, **options):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __array_function__(self, function, types, args, options):
        if function is np.empty_like:
            return empty(args[0].shape, args[0].dtype)
        return on_device(function)(*args, **options) if function in FUNCTIONS else NotImplemented

    def __len__(self):
        return len(self.memory)

    def __iter__(self):
        return (self[i] for i in range(len(self)))

    def __getitem__(self, key):
        return _wrap(self.memory[_index(key)])

    def __setitem__(self, key, value):
        queue(partial(self.memory.__setitem__, _index(key), _unwrap(value)))

    def get(self, out=None, blocking=True):
        tally["waits"] += blocking
        if out is None:
            return self.memory.copy()
        out[...] = self.memory
        return out

    def __float__(self):
        return float(self.get())

    def __bool__(self):
        return bool(self.get())

    T = property(on_device(np.transpose))


FUNCTIONS = {np.concatenate, np.zeros_like}
for _name in ("astype", "copy", "fill", "max", "ravel", "repeat", "reshape", "sum", "swapaxes"):
    setattr(ndarray, _name, on_device(getattr(np.ndarray, _name)))
for _name in ("add", "iadd", "imul", "itruediv", "matmul", "mul", "neg", "sub"):
    setattr(ndarray, f"__{_name}__", on_device(getattr(operator, _name)))
ndarray.__radd__, ndarray.__rmul__ = ndarray.__add__, ndarray.__mul__
