"""Every operation in plain NumPy: the specification, and the oracle for the kernels."""

from .attention import attention, attention_backward, rotate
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
from .int8 import int8_linear, int8_linear_backward, pack_int8, packed_int8_linear
from .int16 import int16_attention
from .linear import embed, linear, linear_backward, pack, packed_linear, scatter
from .norm import add_layer_norm, add_layer_norm_backward
from .optimizers import adagrad_rows, adamw, muon
from .recurrent import gru, gru_backward, gru_step, lstm, lstm_backward
from .softmax import cross_entropy, log_probability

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
    "int8_linear",
    "int8_linear_backward",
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
    "packed_int8_linear",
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
    "viterbi",
    "workers",
]
