"""Layers. Calling one returns its output and its backward pass, as a closure."""

from .attention import SelfAttention
from .basic import Convolution, Dropout, Embedding, LayerNorm, Linear, no_backward
from .crf import CRF
from .layer import Backward, Layer, Parameter, Rng, Table, Weight
from .recurrent import GRU, LSTM
from .transformer import FeedForward, PostNormBlock, PreNormBlock, freeze_blocks

__all__ = [
    "CRF",
    "GRU",
    "LSTM",
    "Backward",
    "Convolution",
    "Dropout",
    "Embedding",
    "FeedForward",
    "Layer",
    "LayerNorm",
    "Linear",
    "Parameter",
    "PostNormBlock",
    "PreNormBlock",
    "Rng",
    "SelfAttention",
    "Table",
    "Weight",
    "freeze_blocks",
    "no_backward",
]
