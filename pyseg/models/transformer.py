"""The Transformer tagger: ids -> embeddings -> blocks -> a score for each label at each gap.

Standard BERT and the default model are the same code with different options.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pyseg_kernels import Array, Backend
from pyseg_kernels.reference.sequences import positions

from ..nn import (
    LSTM,
    Backward,
    Block,
    Dropout,
    Embedding,
    FeedForward,
    Layer,
    LayerNorm,
    Linear,
    Rng,
    SelfAttention,
)
from .network import Encoding, Network


@dataclass(frozen=True)
class Architecture:
    """The defaults of the options give BERT."""

    layers: int
    width: int
    heads: int
    hidden: int
    max_length: int  # of a sequence of ids
    post_norm: bool = True
    rotary: bool = False  # rotary positions in attention, in place of learned ones
    convolution: int = 0  # positions mixed before each feed-forward
    bigram_buckets: int = 0
    bigram_width: int = 0
    bigram_dropout: float = 0.0  # the share of whole bigrams that training leaves out
    dropout: float = 0.1
    eps: float = 1e-12
    segments: bool = False  # an embedding for each of the two passages that pre-training shows
    lstm: bool = False  # a BiLSTM after the last block

    kind: ClassVar = "transformer"
    batch_gain: ClassVar = 1  # multiplies the rows that a thread takes at a time

    def network(self, ops: Backend, vocabulary_size: int, outputs: int) -> Network:
        return Network(
            Encoder(ops, self, vocabulary_size), Linear(ops, self.width, outputs, gain=0.1)
        )


class Bigrams(Layer):
    """A narrow embedding of the two bigrams that each character is in, projected to the model's width.

    Names and set phrases then cost a look-up, not layers of attention. A table this large can also learn
    a corpus by heart, so training may leave some bigrams out, for both of their characters.
    """

    def __init__(self, ops: Backend, a: Architecture) -> None:
        self.ops, self.buckets, self.dropout = ops, a.bigram_buckets, a.bigram_dropout
        self.embedding = Embedding(ops, a.bigram_buckets, a.bigram_width, std=0.0)
        self.projection = Linear(ops, 2 * a.bigram_width, a.width)

    def __call__(self, ids: Array, lengths: Array, rng: Rng) -> tuple[Array, Backward]:
        buckets = self.ops.bigram_buckets(
            ids, lengths, self.buckets
        )  # [N, 2], where 0 is no bigram
        if rng is not None and self.dropout:
            kept = rng.random(len(ids) + 1, np.float32) >= self.dropout
            buckets *= self.ops.to_device(np.stack([kept[:-1], kept[1:]], 1))
        pairs, embedding_backward = self.embedding(buckets.ravel())
        y, projection_backward = self.projection(pairs.reshape(len(ids), -1))
        return y, lambda dy: embedding_backward(projection_backward(dy))


class Embeddings(Layer):
    """x = characters + positions + bigrams + segments, as far as there are any, and h = LayerNorm(x)."""

    def __init__(self, ops: Backend, a: Architecture, vocabulary_size: int) -> None:
        # Without post-norm these go into the stream as they are, where large ones would drown the blocks.
        self.characters = Embedding(ops, vocabulary_size, a.width, std=1.0 if a.post_norm else 0.2)
        self.positions = None if a.rotary else Embedding(ops, a.max_length, a.width)
        self.bigrams = Bigrams(ops, a) if a.bigram_buckets else None
        self.segments = Embedding(ops, 2, a.width, std=0.0) if a.segments else None
        self.norm, self.dropout = LayerNorm(ops, a.width, a.eps), Dropout(ops, a.dropout)

    def __call__(
        self, ids: Array, lengths: Array, rng: Rng, segments: Array | None
    ) -> tuple[Array, Array, Backward]:
        x, characters_backward = self.characters(ids)
        terms = []
        if self.positions:
            terms.append(self.positions(positions(lengths)))
        if self.bigrams:
            terms.append(self.bigrams(ids, lengths, rng))
        if self.segments:
            terms.append(self.segments(np.zeros_like(ids) if segments is None else segments))
        for term, _ in terms[1:]:
            x += term
        x, h, norm_backward = self.norm(
            x, terms[0][0] if terms else None
        )  # the first sum comes free
        h, dropout_backward = self.dropout(h, rng)

        def backward(dx: Array | None, dh: Array) -> None:
            dsum = norm_backward(dx, dropout_backward(dh))
            characters_backward(dsum)
            for _, term_backward in terms:
                term_backward(dsum)

        return x, h, backward


class Encoder(Encoding):
    """The embeddings and the blocks. Without `segments` [N], everything is in the first passage."""

    def __init__(self, ops: Backend, a: Architecture, vocabulary_size: int) -> None:
        self.embeddings = Embeddings(ops, a, vocabulary_size)
        self.blocks = [
            Block(
                ops,
                SelfAttention(ops, a.width, a.heads, a.max_length if a.rotary else 0),
                FeedForward(ops, a.width, a.hidden, a.convolution),
                a.width,
                a.post_norm,
                a.dropout,
                a.eps,
            )
            for _ in range(a.layers)
        ]
        self.lstm = LSTM(ops, a.width, a.width // 2) if a.lstm else None

    def __call__(
        self, ids: Array, lengths: Array, rng: Rng = None, segments: Array | None = None
    ) -> tuple[Array, Backward]:
        x, h, embeddings_backward = self.embeddings(ids, lengths, rng, segments)
        backwards = []
        for block in self.blocks:
            x, h, block_backward = block(x, h, lengths, rng)
            if rng is not None:
                backwards.append(block_backward)
            # In inference this frees the block's activations, so the next reuses their cache.
            del block_backward
        if self.lstm:
            h, lstm_backward = self.lstm(h, lengths)

        def backward(dh: Array) -> None:
            if rng is None:
                raise RuntimeError("the backward pass needs a forward pass that was given an rng")
            if self.lstm:
                dh = lstm_backward(dh)
            dx = None  # nothing reads the stream after the last block
            for block_backward in reversed(backwards):
                dx, dh = block_backward(dx, dh)
            embeddings_backward(dx, dh)

        return h, backward
