"""Every operation in plain NumPy: the specification, and the oracle for the kernels."""

# ruff: noqa: F401
from .attention import attention, attention_backward, training_attention
from .beams import keep_best
from .blas import parallel_map
from .chain import crf_loss, forward_backward, log_partition, nbest, viterbi
from .classes import class_linear
from .convolution import convolve, convolve_backward
from .device import (
    asynchronous,
    batched_updates,
    fuse_blocks,
    replayable,
    rows_at_a_time,
    send_to_host,
    shares_a_batch,
    to_device,
    to_host,
    translate_errors,
    workers,
)
from .dropout import dropout
from .embedding import bigram_buckets, embed, scatter
from .linear import linear, linear_backward, pack, packed_linear
from .norm import add_layer_norm, add_layer_norm_backward
from .optimizers import adagrad_rows, adamw, muon
from .recurrent import gru, gru_backward, gru_step, lstm, lstm_backward
from .softmax import cross_entropy, log_probability
