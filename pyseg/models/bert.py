"""BERT (Devlin et al. 2019), which Yu et al. (2019) pre-train and then fine-tune to find breaks.

    ids -> embeddings -> post-norm Transformer blocks -> a score for each tag

Pre-training (`shared/pretraining.py`) restores masked characters. Fine-tuning (`shared/tags.py`)
predicts the tags, alone or under a CRF, with or without a BiLSTM before the output layer. A BERT
that is imported from Hugging Face predicts marks instead (`shared/marks.py`).

The network is the standard one. Its initial weights are not: see `start_on_neighbours`.
"""

from dataclasses import dataclass, replace
from itertools import cycle
from typing import ClassVar

import numpy as np

from pyseg_kernels import Backend

from ..arrays import Array, positions
from ..nn import (
    Backward,
    Dropout,
    Embedding,
    FeedForward,
    Layer,
    LayerNorm,
    PostNormBlock,
    Rng,
    SelfAttention,
    no_backward,
)
from .model import Model
from .shared.network import Encoder
from .shared.recipe import Recipe, Settings
from .shared.transformer import Transformer, TransformerEncoder

# For `start_on_neighbours`.
POSITION_CHANNELS = 32
AMPLITUDE = 1.4  # which gives a sinusoid the variance of the other channels, 1
FREQUENCIES = (0.9 * np.pi, 0.9 * np.pi / 40)  # the highest and the lowest, in radians a position
SHARPNESS = 1.6  # multiplies the queries and the keys
OFFSETS = (1, -1, 2, -2, 3, -3)  # where the heads look, in turn


@dataclass(frozen=True, kw_only=True)
class Bert(Transformer):
    dropout: float = 0.1
    eps: float = 1e-12
    imported: bool = False  # whether it was pre-trained elsewhere

    name: ClassVar = "bert"

    def encoder(self, ops: Backend, model: Model) -> Encoder:
        return BertEncoder(ops, self, len(model.vocabulary.forms))

    def fine_tuning(self) -> Settings:
        if not self.imported:
            return replace(SETTINGS, learning_rate=0.001, embedding_rate=0.15, warmup_steps=50)
        # A published BERT needs a low learning rate. Its new output layer needs a high one.
        return Settings(
            batch_size=1024,
            learning_rate=5e-5,
            embedding_rate=0.001,
            muon=False,
            head_rate_factor=40,
            warmup_steps=10,
        )


class BertEmbeddings(Layer):
    """x = norm(character + segment + position)"""

    def __init__(self, ops: Backend, config: Bert, vocabulary_size: int) -> None:
        self.characters = Embedding(ops, vocabulary_size, config.width)
        self.positions = Embedding(ops, config.positions, config.width)
        self.segments = Embedding(ops, 2, config.width, std=0.0) if config.segments else None
        self.norm = LayerNorm(ops, config.width, config.eps)
        self.dropout = Dropout(ops, config.dropout)

    def __call__(
        self, ids: Array, lengths: Array, rng: Rng, segments: Array | None
    ) -> tuple[Array, Backward]:
        x, characters_backward = self.characters(ids)  # [N] -> [N, C]
        if self.segments:
            segment_ids = np.zeros_like(ids) if segments is None else segments
            segment_vectors, segments_backward = self.segments(segment_ids)
            x += segment_vectors
        position_vectors, positions_backward = self.positions(positions(lengths))
        _, x, norm_backward = self.norm(x, position_vectors)  # which adds the two
        x, dropout_backward = self.dropout(x, rng)

        def backward(dx: Array) -> None:
            dsum = norm_backward(None, dropout_backward(dx))
            characters_backward(dsum)
            positions_backward(dsum)
            if self.segments:
                segments_backward(dsum)

        return x, backward


def start_on_neighbours(embeddings: BertEmbeddings, attentions: list[SelfAttention]) -> None:
    """Change random weights so that each head starts by looking at a neighbouring character.

    From random weights, BERT spends millions of characters on finding out which positions are
    neighbours. So some channels are given to sinusoids p(t) = (cos ωt, sin ωt), for several ω, as
    in Vaswani et al. (2017). Turning p(t) by the angle ωd gives p(t + d). A head whose query is
    p(t + d) and whose key is p(s) has the score Σ cos ω(t + d - s), which peaks at s = t + d.
    """
    position_table = embeddings.positions.table.value  # [T, C]
    length, width = position_table.shape
    heads = attentions[0].heads
    pairs = min(POSITION_CHANNELS, width // heads, width // 4) // 2
    cosines = np.arange(pairs)  # the numbers of their channels
    sines = pairs + cosines
    frequencies = np.geomspace(*FREQUENCIES, pairs)

    angles = np.arange(length)[:, None] * frequencies
    position_table[:] = 0
    position_table[:, cosines] = AMPLITUDE * np.cos(angles)
    position_table[:, sines] = AMPLITUDE * np.sin(angles)
    embeddings.characters.table.value[:, : 2 * pairs] = 0

    offsets = cycle(OFFSETS)
    for attention in attentions:
        weight = attention.qkv.weight.value.reshape(width, 3, heads, -1)  # [C, 3, H, D]
        for head in range(heads):
            turn = next(offsets) * frequencies
            cos = np.diag(np.cos(turn))
            sin = np.diag(np.sin(turn))
            query, key, _ = weight[: 2 * pairs, :, head, : 2 * pairs].swapaxes(0, 1)
            query[:] = SHARPNESS * np.block([[cos, sin], [-sin, cos]])
            key[:] = SHARPNESS * np.eye(2 * pairs)


class BertEncoder(TransformerEncoder):
    embeddings: BertEmbeddings
    blocks: list[PostNormBlock]

    def __init__(self, ops: Backend, config: Bert, vocabulary_size: int) -> None:
        self.width = config.width
        self.embeddings = BertEmbeddings(ops, config, vocabulary_size)
        self.blocks = [
            PostNormBlock(
                ops,
                SelfAttention(ops, config.width, config.heads),
                FeedForward(ops, config.width, config.hidden),
                config.width,
                config.dropout,
                config.eps,
            )
            for _ in range(config.layers)
        ]

    def initialize(self, rng: np.random.Generator) -> None:
        super().initialize(rng)
        start_on_neighbours(self.embeddings, [block.attention for block in self.blocks])

    def __call__(
        self, ids: Array, lengths: Array, rng: Rng = None, segments: Array | None = None
    ) -> tuple[Array, Backward]:
        """Without `segments` [N], every character is in the first passage."""
        x, embeddings_backward = self.embeddings(ids, lengths, rng, segments)
        if self.frozen_blocks:
            return self.frozen_blocks(x, x, lengths), no_backward

        backwards = []
        for block in self.blocks:
            x, block_backward = block(x, lengths, rng)
            backwards.append(block_backward)

        def backward(dx: Array) -> None:
            for block_backward in reversed(backwards):
                dx = block_backward(dx)
            embeddings_backward(dx)

        return x, backward


# Yu et al. have dropout, and the tags B and I. A CPU does not see its text twice, so dropout only
# slows it down. And six tags teach more from each character.
SMALL = Bert(layers=4, width=256, heads=4, hidden=1024, positions=128, dropout=0.0)
TAGGER = Model(SMALL, tags="six", window=64)
SETTINGS = Settings(
    batch_size=4096,
    learning_rate=0.002,
    embedding_rate=0.7,
    muon=True,
    int8=True,
    warmup_steps=200,
)

RECIPES = {
    "bert-pretrain": Recipe(
        replace(TAGGER, system=replace(SMALL, segments=True)), replace(SETTINGS, pretrain=True)
    ),
    "bert": Recipe(TAGGER, SETTINGS),
    "bert-crf": Recipe(replace(TAGGER, crf=True), SETTINGS),
    "bert-bilstm-crf": Recipe(replace(TAGGER, lstm=True, crf=True), SETTINGS),
}
