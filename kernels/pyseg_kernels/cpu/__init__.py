"""The Numba back end: the operations of `reference`, with the hot ones replaced by float32 kernels."""

# ruff: noqa: F401
from functools import partial

from ..reference import scatter
from ..reference.batches import bigram_buckets, cut, side_targets
from ..reference.device import (
    asynchronous,
    explaining,
    rows_at_a_time,
    send_to_host,
    to_device,
    to_host,
    together,
    workers,
)
from ..threads import parallel_map
from .attention import attention, attention_backward, rotate, training_attention
from .beams import keep_best
from .chain import crf_loss, forward_backward, log_partition, nbest, viterbi
from .classes import class_linear
from .convolution import convolve, convolve_backward
from .dropout import dropout
from .embedding import embed
from .int16 import int16_attention
from .linear import linear, linear_backward, pack, packed_linear
from .norm import add_layer_norm, add_layer_norm_backward
from .optimizers import adagrad_rows, adamw, muon
from .recurrent import gru, gru_backward, gru_step, lstm, lstm_backward
from .softmax import cross_entropy, log_probability

pack_int8 = partial(pack, precision="int8")
