"""Every operation in plain NumPy: the specification, and the oracle for the kernels."""

from functools import partial

from .attention import attention, attention_backward, rotate, training_attention
from .batches import bigram_buckets, cut, side_targets
from .beams import keep_best
from .blas import parallel_map
from .chain import crf_loss, forward_backward, log_partition, nbest, viterbi
from .classes import class_linear
from .convolution import convolve, convolve_backward
from .device import (
    asynchronous,
    explaining,
    rows_at_a_time,
    send_to_host,
    to_device,
    to_host,
    together,
    workers,
)
from .dropout import dropout
from .embedding import embed, scatter
from .int16 import int16_attention
from .linear import linear, linear_backward, pack, packed_linear
from .norm import add_layer_norm, add_layer_norm_backward
from .optimizers import adagrad_rows, adamw, muon
from .recurrent import gru, gru_backward, gru_step, lstm, lstm_backward
from .softmax import cross_entropy, log_probability

pack_int8 = partial(pack, precision="int8")

__all__ = [
    "adagrad_rows",
    "adamw",
    "add_layer_norm",
    "add_layer_norm_backward",
    "asynchronous",
    "attention",
    "attention_backward",
    "bigram_buckets",
    "class_linear",
    "convolve",
    "convolve_backward",
    "crf_loss",
    "cross_entropy",
    "cut",
    "dropout",
    "embed",
    "explaining",
    "forward_backward",
    "gru",
    "gru_backward",
    "gru_step",
    "int16_attention",
    "keep_best",
    "linear",
    "linear_backward",
    "log_partition",
    "log_probability",
    "lstm",
    "lstm_backward",
    "muon",
    "nbest",
    "pack",
    "pack_int8",
    "packed_linear",
    "parallel_map",
    "rotate",
    "rows_at_a_time",
    "scatter",
    "send_to_host",
    "side_targets",
    "to_device",
    "to_host",
    "together",
    "training_attention",
    "viterbi",
    "workers",
]
