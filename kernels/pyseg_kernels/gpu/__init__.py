"""The CuPy back end: the operations that networks need, as CUDA kernels.

Activations and their gradients are bfloat16, and every sum is taken in fp32. Parameters, their
gradients and the optimisers' moments are fp32. `lengths` is an array on the host, and other inputs
may be. An operation queues its kernels and returns: only `to_host` waits for the device.
"""

# ruff: noqa: F401
from ..reference.device import fuse_blocks, shares_a_batch
from .activation import cross_entropy, dropout, log_probability
from .attention import attention, attention_backward, training_attention
from .chain import crf_loss
from .convolution import convolve, convolve_backward
from .decoding import forward_backward, keep_best, log_partition, nbest, viterbi
from .device import (
    asynchronous,
    parallel_map,
    rows_at_a_time,
    send_to_host,
    to_device,
    to_host,
    translate_errors,
    workers,
)
from .embedding import adagrad_rows, bigram_buckets, embed, scatter
from .graphs import replayable
from .linear import class_linear, linear, linear_backward, pack, packed_linear
from .norm import add_layer_norm, add_layer_norm_backward
from .optimizers import adamw, batched_updates, muon
from .recurrent import gru, gru_backward, gru_step, lstm, lstm_backward
