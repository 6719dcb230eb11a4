"""Feeding the GPU: one thread queues large batches, and runs ahead of the device."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, SupportsFloat

import numpy as np

from .. import Array, BackendError
from .cuda import BF16, cupy

ROWS = 98304  # in one batch, unless the environment says otherwise
ROWS_VARIABLE = "PYSEG_GPU_ROWS"


def asynchronous() -> bool:
    return True


def workers() -> int:
    return 1


def parallel_map[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item]
) -> list[Result]:
    return [function(item) for item in items]


def rows_at_a_time(cached: int = 0) -> int:
    """Memory grows with this. A step of more rows is taken in parts, whose gradients add up."""
    rows = os.environ.get(ROWS_VARIABLE, str(ROWS))
    if not (rows.isdecimal() and int(rows) > 0):
        raise BackendError(
            f"{ROWS_VARIABLE} is {rows!r}; set it to a number of rows, such as {ROWS}"
        )
    return int(rows)


def to_device(x: Array) -> Array:
    """CuPy copies through pinned memory, and returns without waiting."""
    return cupy.asarray(x, order="C")


def to_host(x: Any) -> Array:
    return (x.astype(np.float32) if x.dtype == BF16 else x).get()


class _Arriving:
    """A number on its way to the host. A copy made later would queue behind the next steps."""

    def __init__(self, number: Any) -> None:
        self.landing = np.frombuffer(cupy.cuda.alloc_pinned_memory(4), np.float32, 1)
        number.reshape(1).get(out=self.landing, blocking=False)
        self.landed = cupy.cuda.Event(disable_timing=True)
        self.landed.record()

    def __float__(self) -> float:
        self.landed.synchronize()
        return float(self.landing[0])


# Even a loss that nobody will read must keep its pinned memory until it lands.
# Otherwise that memory could be reused for an upload, which the loss would overwrite.
_in_flight: deque[_Arriving] = deque()


def send_to_host(loss: SupportsFloat) -> SupportsFloat:
    if not isinstance(loss, cupy.ndarray):
        return loss
    while _in_flight and _in_flight[0].landed.done:
        _in_flight.popleft()
    arriving = _Arriving(loss)
    _in_flight.append(arriving)
    return arriving


@contextmanager
def translate_errors() -> Iterator[None]:
    try:
        yield
    except cupy.cuda.memory.OutOfMemoryError as error:
        raise BackendError(
            f"the GPU has too little memory ({str(error).rstrip('.')}); "
            f"end other programs that nvidia-smi lists, or set {ROWS_VARIABLE} "
            f"below {rows_at_a_time()} to take fewer characters at a time"
        ) from None
