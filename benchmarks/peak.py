"""The machine's peak: the register tile alone, on data in the level 1 cache, on every thread."""

import time

import llvmlite.binding
import numpy as np

from pyseg_kernels import Array
from pyseg_kernels.cpu.access import store
from pyseg_kernels.cpu.dot import zeros_for
from pyseg_kernels.cpu.jit import kernel
from pyseg_kernels.cpu.memory import allocate
from pyseg_kernels.cpu.product import tile
from pyseg_kernels.cpu.target import BYTE_DOT, LANES, ROWS
from pyseg_kernels.threads import parallel_map, thread_count

DEPTH, REPEATS = 192, 20_000
BURSTS = 3  # the fastest counts, since the first may have to compile or wake the threads


@kernel
def _spin(a: Array, panels: Array, out: Array) -> None:
    for _ in range(REPEATS):
        store(out, (0, 0), tile(a, 0, panels, 0, zeros_for(a)))


def processor() -> str:
    threads = "1 thread" if thread_count() == 1 else f"{thread_count()} threads"
    return f"{llvmlite.binding.get_host_cpu_name()}, {threads}, {BYTE_DOT}"


def peak(precision: str) -> float:
    """Operations a second at this moment, counting a multiply-add as two."""
    dtype, products = (np.int32, 4) if precision == "int8" else (np.float32, 1)
    a, panels = np.ones((ROWS, DEPTH), dtype), allocate((1, DEPTH, LANES), dtype)
    panels[:] = 1
    times = []
    for _ in range(BURSTS):
        started = time.perf_counter()
        parallel_map(
            lambda _: _spin(a, panels, allocate((ROWS, LANES), dtype)), range(thread_count())
        )
        times.append(time.perf_counter() - started)
    return 2 * products * ROWS * DEPTH * LANES * REPEATS * thread_count() / min(times)
