"""The Numba back end. Read product.py first: every other large kernel stands on its tile.

Kernels are written in terms of vectors and tiles, which these files add to Numba:

    target      what the processor offers, and so how large a vector and a tile are
    emit        the two types, and helpers that emit LLVM for them
    vector      arithmetic on them
    access      loads, stores, prefetches and transposes
    dot         the multiply-add, for each type of number and each instruction set
    levels      rounding to integers, and packing them
    bfloat16    rounding to bfloat16

Around them, jit compiles and caches, memory reuses arrays, and spinlock eases the wait for the GIL.
blocks joins the kernels of a whole Transformer into one, which team lets several threads run.
"""

# ruff: noqa: F401
from ..reference.device import (
    asynchronous,
    batched_updates,
    replayable,
    rows_at_a_time,
    send_to_host,
    to_device,
    to_host,
    translate_errors,
    workers,
)
from ..reference.embedding import bigram_buckets, scatter
from ..threads import parallel_map
from .attention import attention, attention_backward, training_attention
from .beams import keep_best
from .blocks import fuse_blocks, shares_a_batch
from .classes import class_linear
from .convolution import convolve, convolve_backward
from .dropout import dropout
from .embedding import embed
from .forward_backward import crf_loss, forward_backward, log_partition
from .linear import linear, linear_backward, pack, packed_linear
from .norm import add_layer_norm, add_layer_norm_backward
from .optimizers import adagrad_rows, adamw, muon
from .recurrent import gru, gru_backward, gru_step, lstm, lstm_backward
from .softmax import cross_entropy, log_probability
from .viterbi import nbest, viterbi
