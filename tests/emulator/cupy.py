"""The little of CuPy that pyseg uses, under the same names and with the same signatures."""

import ctypes
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace

import numpy as np

from .arrays import (
    OutOfMemoryError,
    asarray,
    context,
    empty,
    ndarray,
    on_device,
    queue,
    tally,
    zeros,
)

__all__ = ["RawModule", "asarray", "concatenate", "cuda", "empty", "exp", "ndarray", "zeros"]
__version__ = "14.0.0"

concatenate, exp = on_device(np.concatenate), on_device(np.exp)
# The device's clock is made up: a kernel takes one tick, and cuBLAS as many as a test likes.
machine = SimpleNamespace(compiler=None, clock=0, cublas_ticks=0.5)


def _argument(x):
    """Only these are safe: CuPy passes a Python number as 64 bits, and None as a wild pointer."""
    if isinstance(x, ndarray):
        return np.array(x.data.ptr, np.uint64)
    assert isinstance(x, np.generic), f"{x!r} has no definite type"
    return np.array(x)


class RawKernel:
    def __init__(self, entry):
        self.entry, self.max_dynamic_shared_size_bytes = (
            ctypes.cast(entry, ctypes.c_void_p),
            48 << 10,
        )

    def __call__(self, grid, block, args, *, shared_mem=0):
        assert all(type(x) is tuple for x in (grid, block, args))
        assert shared_mem <= self.max_dynamic_shared_size_bytes
        tally["launches"] += 1
        queue(partial(self._run, grid, block, list(map(_argument, args)), shared_mem))

    def _run(self, grid, block, arguments, shared_mem):
        """Like a real graph, a captured launch has addresses, and keeps no array alive."""
        values = np.array([x.ctypes.data for x in arguments], np.uint64)
        sizes = np.array([x.nbytes for x in arguments], np.uint64)
        machine.clock += 1
        shape = *(*grid, 1, 1)[:3], *block, shared_mem
        if failure := machine.compiler.launch(
            self.entry, *shape, values.ctypes.data, sizes.ctypes.data, len(arguments)
        ):
            raise RuntimeError(failure.decode())


class RawModule:
    def __init__(self, *, code, options=()):
        from pyseg_kernels.gpu.launch import declarations

        self.library = machine.compiler.load(code, declarations(code))

    def get_function(self, name):
        return RawKernel(getattr(self.library, f"run_{name}"))


class Graph:
    def __init__(self, actions):
        self.actions = actions

    def launch(self, stream=None):
        tally["graphs"] += 1
        for action in self.actions:
            action()


class Stream:
    def __init__(self, null=False, non_blocking=False):
        self.is_current = False

    def __enter__(self):
        self.is_current = True

    def __exit__(self, *error):
        self.is_current = False

    def begin_capture(self, mode=None):
        assert self.is_current, "kernels go to the current stream"
        context.capture = []

    def end_capture(self):
        actions, context.capture = context.capture, None
        return Graph(actions)


class MemoryPool:
    """It keeps all its memory. Any other is unmapped as soon as its array is gone."""

    def __init__(self):
        self.blocks = []

    def malloc(self, memory):
        self.blocks.append(memory)


@contextmanager
def using_allocator(allocator):
    context.allocator = allocator
    try:
        yield
    finally:
        context.allocator = None


class Event:
    done = True

    def __init__(self, block=False, disable_timing=False):
        self.time = None

    def record(self):
        self.time = machine.clock

    def synchronize(self):
        """This is a wait only if nothing has been queued since, so that the device runs dry."""
        tally["waits"] += self.time == machine.clock


class CUDARuntimeError(RuntimeError):
    def __init__(self, status):
        super().__init__(f"CUDA error {status}")
        self.status = status


class Device:
    id, compute_capability = 0, "90"

    def synchronize(self):
        tally["waits"] += 1

    @property
    def attributes(self):
        return {"MultiProcessorCount": 3}


cuda = SimpleNamespace(
    Device=Device,
    Event=Event,
    MemoryPool=MemoryPool,
    Stream=Stream,
    using_allocator=using_allocator,
    alloc_pinned_memory=bytearray,
    get_current_stream=lambda: SimpleNamespace(ptr=0),
    get_elapsed_time=lambda start, end: end.time - start.time,
    memory=SimpleNamespace(OutOfMemoryError=OutOfMemoryError),
    nvrtc=SimpleNamespace(getVersion=lambda: (13, 0)),
    runtime=SimpleNamespace(
        CUDARuntimeError=CUDARuntimeError,
        driverGetVersion=lambda: 13000,
        getDeviceCount=lambda: 1,
        getDeviceProperties=lambda device: {"name": b"An emulator"},
        memGetInfo=lambda: (1 << 30, 1 << 31),
    ),
)
