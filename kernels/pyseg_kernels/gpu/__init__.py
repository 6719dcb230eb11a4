"""The CuPy back end: the operations of `reference` that networks need, as CUDA kernels.

Activations and their gradients are bfloat16, and every sum is taken in fp32. Parameters, their gradients
and the optimisers' moments are fp32. `lengths` is an array on the host, and other inputs may be.
An operation queues its kernels and returns: only `to_host` waits for the device.
"""

# ruff: noqa: F401
from typing import Any

from .. import backend
from .activation import cross_entropy, dropout, log_probability
from .attention import attention, attention_backward, rotate, training_attention
from .batches import bigram_buckets, cut, side_targets
from .chain import crf_loss
from .convolution import convolve, convolve_backward
from .device import (
    asynchronous,
    explaining,
    parallel_map,
    rows_at_a_time,
    send_to_host,
    to_device,
    to_host,
    workers,
)
from .embedding import adagrad_rows, embed, scatter
from .linear import class_linear, linear, linear_backward, pack, packed_linear
from .norm import add_layer_norm, add_layer_norm_backward
from .optimizers import adamw, muon, together
from .recurrent import gru, gru_backward, gru_step, lstm, lstm_backward

pack_int8 = pack


def __getattr__(name: str) -> Any:
    """Decoding works on scores that are back on the host, so it is Numba's."""
    if name in ("viterbi", "forward_backward"):
        return getattr(backend("numba"), name)
    raise AttributeError(f"the CuPy back end has no {name}")
