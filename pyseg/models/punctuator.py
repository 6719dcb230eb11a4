"""The shipped model: a small Transformer that is built for this one task.

    ids and hints -> embeddings -> pre-norm Transformer blocks -> marks, pairs and paragraphs

Read `bert.py` first. This differs from it in five ways.

- Pre-norm blocks, which stand a higher learning rate.
- Rotary positions (Su et al. 2021): attention sees how far apart two characters are.
- A short convolution before each feed-forward, since a break depends most on its neighbours.
- Embeddings of bigrams, so that a name or a set phrase costs one look-up.
- Embeddings of hints, which say what the edition shows in each gap (`text.hints`).

Its loss and its decoder are in `shared/marks.py`.
"""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from pyseg_kernels import Backend

from ..arrays import Array, first_rows
from ..nn import (
    Backward,
    Dropout,
    Embedding,
    FeedForward,
    Layer,
    LayerNorm,
    Linear,
    PreNormBlock,
    Rng,
    SelfAttention,
    no_backward,
)
from ..text.hints import SIZES
from .model import Model
from .shared.network import Encoder
from .shared.recipe import Recipe, Settings
from .shared.transformer import Transformer, TransformerEncoder


@dataclass(frozen=True, kw_only=True)
class Punctuator(Transformer):
    convolution: int = 5  # positions that are mixed before each feed-forward
    bigram_buckets: int
    bigram_width: int
    bigram_dropout: float = 0.0  # the share of the bigrams that training leaves out
    dropout: float = 0.0
    eps: float = 1e-5

    name: ClassVar = "punctuator"
    takes_hints: ClassVar = True

    def encoder(self, ops: Backend, model: Model) -> Encoder:
        return PunctuatorEncoder(ops, self, len(model.vocabulary.forms), model.layout)

    def fine_tuning(self) -> Settings:
        return Settings(
            batch_size=4096,
            learning_rate=1.5e-4,
            embedding_rate=0.01,
            muon=True,
            int8=True,
            augment=True,
            warmup_steps=10,
        )


class BigramEmbedding(Layer):
    """A narrow vector for each of the two bigrams that a character is in, projected to [N, C].

    There are too many bigrams to list, so they are hashed into buckets. A table this large can
    learn a corpus by heart, so training may leave some bigrams out.
    """

    def __init__(self, ops: Backend, config: Punctuator) -> None:
        self.ops = ops
        self.buckets = config.bigram_buckets
        self.dropout_rate = config.bigram_dropout
        self.embedding = Embedding(ops, config.bigram_buckets, config.bigram_width, std=0.0)
        self.projection = Linear(ops, 2 * config.bigram_width, config.width)

    def __call__(self, ids: Array, lengths: Array, rng: Rng) -> tuple[Array, Backward]:
        buckets = self.ops.bigram_buckets(ids, lengths, self.buckets)  # [N, 2]; 0 is no bigram
        if rng is not None and self.dropout_rate:
            # One draw for each gap, so that a bigram is left out for both of its characters.
            kept = rng.random(len(ids) + 1, np.float32) >= self.dropout_rate
            buckets *= self.ops.to_device(np.stack([kept[:-1], kept[1:]], 1))
        vectors, embedding_backward = self.embedding(buckets.ravel())  # [2N, bigram_width]
        y, projection_backward = self.projection(vectors.reshape(len(ids), -1))

        def backward(dy: Array) -> None:
            embedding_backward(projection_backward(dy))

        return y, backward


class HintEmbedding(Layer):
    """Adds to x [N, C] a vector for each hint. A character with no hint at all is left alone.

    The table starts at zero, so it can be added to a trained model without changing its results.
    """

    def __init__(self, ops: Backend, width: int) -> None:
        self.ops = ops
        self.embedding = Embedding(ops, int(SIZES.sum()), width, std=0.0)

    def add_to(self, x: Array, hints: Array) -> Backward:
        hinted = np.flatnonzero(hints.any(1))  # [M]
        # One table serves all F kinds of hint: each kind has its own run of rows.
        table_rows = (hints[hinted] + first_rows(SIZES)).T  # [F, M]
        vectors, embedding_backward = self.embedding(table_rows.ravel())
        rows = self.ops.to_device(hinted)
        x[rows] += vectors.reshape(len(SIZES), len(hinted), -1).sum(0)

        def backward(dx: Array) -> None:
            embedding_backward(self.ops.embed(dx, rows)[None].repeat(len(SIZES), 0))

        return backward


class PunctuatorEmbeddings(Layer):
    """x = character + hints + bigrams. Returns both x and norm(x), as the blocks take them."""

    def __init__(self, ops: Backend, config: Punctuator, vocabulary_size: int, hints: bool) -> None:
        # Nothing normalises x itself, so large embeddings would drown what the blocks add to it.
        self.characters = Embedding(ops, vocabulary_size, config.width, std=0.2)
        self.bigrams = BigramEmbedding(ops, config)
        self.hints = HintEmbedding(ops, config.width) if hints else None
        self.segments = Embedding(ops, 2, config.width, std=0.0) if config.segments else None
        self.norm = LayerNorm(ops, config.width, config.eps)
        self.dropout = Dropout(ops, config.dropout)

    def __call__(
        self, ids: Array, lengths: Array, rng: Rng, segments: Array | None, hints: Array | None
    ) -> tuple[Array, Array, Backward]:
        x, characters_backward = self.characters(ids)  # [N] -> [N, C]
        term_backwards = [characters_backward]
        if self.hints and hints is not None and hints.any():
            term_backwards.append(self.hints.add_to(x, hints))
        if self.segments:
            segment_ids = np.zeros_like(ids) if segments is None else segments
            segment_vectors, segments_backward = self.segments(segment_ids)
            x += segment_vectors
            term_backwards.append(segments_backward)
        bigram_vectors, bigrams_backward = self.bigrams(ids, lengths, rng)
        term_backwards.append(bigrams_backward)

        x, normed, norm_backward = self.norm(x, bigram_vectors)  # which adds the two
        normed, dropout_backward = self.dropout(normed, rng)

        def backward(dx: Array | None, dnormed: Array) -> None:
            dsum = norm_backward(dx, dropout_backward(dnormed))
            for term_backward in term_backwards:
                term_backward(dsum)

        return x, normed, backward


class PunctuatorEncoder(TransformerEncoder):
    embeddings: PunctuatorEmbeddings
    blocks: list[PreNormBlock]

    def __init__(self, ops: Backend, config: Punctuator, vocabulary_size: int, hints: bool) -> None:
        self.width = config.width
        self.embeddings = PunctuatorEmbeddings(ops, config, vocabulary_size, hints)
        self.blocks = [
            PreNormBlock(
                ops,
                SelfAttention(ops, config.width, config.heads, rotary_length=config.positions),
                FeedForward(ops, config.width, config.hidden, config.convolution),
                config.width,
                config.dropout,
                config.eps,
            )
            for _ in range(config.layers)
        ]

    def __call__(
        self,
        ids: Array,
        lengths: Array,
        rng: Rng = None,
        segments: Array | None = None,
        hints: Array | None = None,
    ) -> tuple[Array, Backward]:
        x, normed, embeddings_backward = self.embeddings(ids, lengths, rng, segments, hints)
        if self.frozen_blocks:
            return self.frozen_blocks(x, normed, lengths), no_backward

        backwards = []
        for block in self.blocks:
            x, normed, block_backward = block(x, normed, lengths, rng)
            backwards.append(block_backward)

        def backward(dnormed: Array) -> None:
            dx = None  # only norm(x) leaves the last block
            for block_backward in reversed(backwards):
                dx, dnormed = block_backward(dx, dnormed)
            embeddings_backward(dx, dnormed)

        return normed, backward


TOY = Punctuator(
    layers=2,
    width=64,
    heads=2,
    hidden=128,
    positions=128,
    bigram_buckets=4096,
    bigram_width=16,
    dropout=0.2,
)
MEDIUM = Punctuator(
    layers=8, width=192, heads=6, hidden=768, positions=128, bigram_buckets=240_000, bigram_width=32
)
LARGE = replace(
    MEDIUM,
    layers=9,
    width=256,
    heads=4,
    positions=256,
    bigram_buckets=480_000,
    bigram_dropout=0.6,
)
GROWN = replace(LARGE, layers=10, width=384, heads=6, hidden=896, bigram_dropout=0.5)
SHIPPED = Model(LARGE, pairs=True, layout=True, window=254)

RECIPES = {
    # From scratch, in hours on a CPU.
    "default": Recipe(
        Model(MEDIUM, pairs=True, layout=True, threshold=0.45),
        Settings(
            batch_size=8192,
            learning_rate=0.003,
            embedding_rate=0.1,
            muon=True,
            int8=True,
            augment=True,
            distance_weight=0.2,
        ),
    ),
    # The shipped model's first stage. A GPU sees the corpus many times over, so masking and
    # weight decay keep the model from learning it by heart.
    "large": Recipe(
        SHIPPED,
        Settings(
            batch_size=81920,
            learning_rate=0.0025,
            embedding_rate=0.1,
            muon=True,
            augment=True,
            weight_decay=0.15,
            distance_weight=0.2,
            mask_rate=0.28,
            warmup_steps=300,
        ),
    ),
    # Its second stage, on a CPU. Small batches are noisy, and averaging the weights makes up
    # for that.
    "continued": Recipe(
        SHIPPED,
        Settings(
            batch_size=16384,
            learning_rate=0.0005,
            embedding_rate=0.03,
            muon=True,
            int8=True,
            augment=True,
            weight_decay=0.05,
            warmup_steps=30,
            average_steps=1500,
        ),
        continues=True,
    ),
    # A second stage for a GPU, which has the time for a larger network.
    "grown": Recipe(
        replace(SHIPPED, system=GROWN),
        Settings(
            batch_size=81920,
            learning_rate=0.0015,
            embedding_rate=0.06,
            muon=True,
            augment=True,
            weight_decay=0.1,
            distance_weight=0.2,
            mask_rate=0.2,
            warmup_steps=300,
            decay_share=0.8,
            average_steps=300,
        ),
        continues=True,
        grows=True,
    ),
    "toy": Recipe(
        Model(TOY),
        Settings(
            batch_size=512,
            learning_rate=0.003,
            embedding_rate=0.1,
            muon=True,
            distance_weight=0.2,
            warmup_steps=10,
        ),
    ),
}
