"""Layers. Calling one returns its output and its backward pass, as a closure."""

from .attention import SelfAttention
from .basic import Convolution, Dropout, Embedding, LayerNorm, Linear
from .frozen import freeze
from .layer import Backward, Layer, Parameter, Rng, Table
from .transformer import Block, FeedForward

__all__ = [
    "Backward",
    "Block",
    "Convolution",
    "Dropout",
    "Embedding",
    "FeedForward",
    "Layer",
    "LayerNorm",
    "Linear",
    "Parameter",
    "Rng",
    "SelfAttention",
    "Table",
    "freeze",
]
