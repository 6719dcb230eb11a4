"""How a back end's device wants to be fed. For the CPU there is little to do: `gpu.device` has the rest."""

from contextlib import AbstractContextManager, nullcontext
from typing import SupportsFloat

from .. import Array
from ..threads import thread_count


def asynchronous() -> bool:
    """Whether operations are only queued, so that looking at a result means waiting for the device."""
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
    """Starts a loss on its way, so that a later float() of it need not wait for the work queued since."""
    return loss


def together() -> AbstractContextManager[None]:
    """Steps of `adamw` and `muon` inside this may be put off until its end."""
    return nullcontext()


def explaining() -> AbstractContextManager[None]:
    """Inside this, the device's running out of memory is a BackendError."""
    return nullcontext()
