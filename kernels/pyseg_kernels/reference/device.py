"""How work reaches the CPU, where there is little to do. gpu/device.py has the other side."""

from contextlib import AbstractContextManager, nullcontext
from typing import SupportsFloat

from .. import Array
from ..interface import BlockSeries, FrozenBlocks
from ..threads import thread_count


def asynchronous() -> bool:
    """Whether operations are only queued, so that reading a result waits for the device."""
    return False


def workers() -> int:
    """How many batches can go through a model at the same time."""
    return thread_count()


def rows_at_a_time(cached: int) -> int:
    """The rows in such a batch, given how many would stay in a core's cache."""
    return cached


def to_device(x: Array) -> Array:
    return x


def to_host(x: Array) -> Array:
    """As a NumPy array, with any floats in at least 32 bits."""
    return x


def send_to_host(loss: SupportsFloat) -> SupportsFloat:
    """Start copying a loss, so that a later float() need not wait for the work queued since."""
    return loss


def batched_updates() -> AbstractContextManager[None]:
    """Steps of `adamw` and `muon` inside this may be put off until its end."""
    return nullcontext()


def fuse_blocks(series: BlockSeries, precision: str) -> FrozenBlocks | None:
    """One operation that runs all the blocks at inference, if that is faster than their layers."""
    return None


def replayable(function: FrozenBlocks) -> FrozenBlocks:
    """The same function, which a device may record once and then replay without calling it."""
    return function


def shares_a_batch() -> bool:
    """Whether idle threads help with a batch that is going through fused blocks."""
    return False


def translate_errors() -> AbstractContextManager[None]:
    """Inside this, the device's running out of memory is a BackendError."""
    return nullcontext()
