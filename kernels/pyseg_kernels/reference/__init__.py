"""Every operation in plain NumPy: the specification, and the oracle for the kernels."""

from .activation import cross_entropy, dropout, gelu, gelu_backward, log_probability, log_softmax, softmax
from .attention import attention, attention_backward, rotate
from .blas import parallel_map
from .chain import crf_loss, forward_backward, log_partition, nbest, viterbi
from .convolution import convolve, convolve_backward
from .int8 import int8_linear, int8_linear_backward, pack_int8, packed_int8_linear
from .int16 import int16_attention
from .linear import embed, linear, linear_backward, matmul, pack, packed_linear, scatter
from .norm import add_layer_norm, add_layer_norm_backward
from .optimizers import adagrad_rows, adamw, muon
from .recurrent import gru, gru_backward, lstm, lstm_backward

__all__ = [
    "adagrad_rows",
    "adamw",
    "add_layer_norm",
    "add_layer_norm_backward",
    "attention",
    "attention_backward",
    "convolve",
    "convolve_backward",
    "crf_loss",
    "cross_entropy",
    "dropout",
    "embed",
    "forward_backward",
    "gelu",
    "gelu_backward",
    "gru",
    "gru_backward",
    "int8_linear",
    "int8_linear_backward",
    "int16_attention",
    "linear",
    "linear_backward",
    "log_partition",
    "log_probability",
    "log_softmax",
    "lstm",
    "lstm_backward",
    "matmul",
    "muon",
    "nbest",
    "pack",
    "pack_int8",
    "packed_int8_linear",
    "packed_linear",
    "parallel_map",
    "rotate",
    "scatter",
    "softmax",
    "viterbi",
]
