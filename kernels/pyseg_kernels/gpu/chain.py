"""The CRF's loss. Decoding is left to the CPU, which has the text."""

import numpy as np

from .. import Array, BackendError
from .cuda import cupy
from .launch import Kernel, activations, constant
from .layout import per_batch

MOST_TAGS = constant("chain.cu", "WARP")

_crf_loss = Kernel("chain.cu", "crf_loss")


@per_batch
def _starts(lengths: Array) -> Array:
    return np.append(0, lengths.cumsum())


def crf_loss(
    emissions: Array,
    lengths: Array,
    tags: Array,
    transitions: Array,
    allowed: Array,
    weight: float,
    dtransitions: Array,
) -> tuple[Array, Array]:
    count = len(transitions)
    if count > MOST_TAGS:
        raise BackendError(
            f"the GPU takes a CRF of up to {MOST_TAGS} tags, not {count}; choose --backend numba"
        )
    alphas = cupy.empty(emissions.shape, np.float32)
    loss = cupy.zeros((), np.float32)
    inputs = emissions, _starts(lengths), tags, transitions, allowed
    demissions = activations(*emissions.shape)
    _crf_loss(len(lengths), *inputs, weight, count, alphas, loss, demissions, dtransitions)
    return loss, demissions
