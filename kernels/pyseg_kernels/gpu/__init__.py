"""The CuPy back end: the operations of `reference` as CUDA kernels.

Activations and their gradients are bfloat16, and every sum is taken in fp32. Parameters, their gradients
and the optimisers' moments are fp32. `lengths` is an array on the host, and other inputs may be.
An operation queues its kernels and returns: none of them waits for the device.
"""

# ruff: noqa: F401
from .activation import cross_entropy, dropout
from .attention import attention, attention_backward, rotate
from .convolution import convolve, convolve_backward
from .embedding import adagrad_rows, embed
from .linear import linear, linear_backward, matmul, pack, packed_linear
from .norm import add_layer_norm, add_layer_norm_backward
from .optimizers import adamw, muon, together
