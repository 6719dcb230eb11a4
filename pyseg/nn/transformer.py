"""The Transformer block (Vaswani et al. 2017), with its normalisation after or before each part."""

from collections.abc import Sequence
from functools import partial

from pyseg_kernels import Array, Backend
from pyseg_kernels.interface import BlockSeries, BlockWeights, FrozenBlocks

from .attention import SelfAttention
from .basic import Convolution, Dropout, LayerNorm, Linear
from .layer import Backward, Layer, Rng


class FeedForward(Layer):
    """y = GELU(x W₁ + b₁) W₂ + b₂

    With `convolution`, each channel of x is first mixed over that many neighbouring positions.
    """

    def __init__(self, ops: Backend, width: int, hidden: int, convolution: int = 0) -> None:
        self.convolution = Convolution(ops, width, convolution) if convolution else None
        self.up = Linear(ops, width, hidden, gelu=True)
        self.down = Linear(ops, hidden, width, gain=0.5)

    def __call__(self, x: Array, lengths: Array) -> tuple[Array, Backward]:
        if self.convolution:
            x, convolution_backward = self.convolution(x, lengths)
        hidden, up_backward = self.up(x)  # [N, C] -> [N, hidden]
        y, down_backward = self.down(hidden)  # -> [N, C]

        def backward(dy: Array) -> Array:
            dx = up_backward(down_backward(dy))
            return convolution_backward(dx) if self.convolution else dx

        return y, backward


class Block(Layer):
    """The parts of a block. The two kinds below differ only in how they connect them.

    `LayerNorm` takes two inputs and returns both their sum and its normal form, so that a
    residual sum costs no pass over memory of its own.
    """

    def __init__(
        self,
        ops: Backend,
        attention: SelfAttention,
        feed_forward: FeedForward,
        width: int,
        dropout: float,
        eps: float,
    ) -> None:
        self.attention = attention
        self.attention_norm = LayerNorm(ops, width, eps)  # comes after the attention
        self.feed_forward = feed_forward
        self.feed_forward_norm = LayerNorm(ops, width, eps)  # comes after the feed-forward
        self.dropout = Dropout(ops, dropout)

    def block_weights(self) -> BlockWeights:
        def weight_and_bias(linear: Linear) -> tuple[Array, Array]:
            return linear.weight.value, linear.bias.value

        def gain_and_bias(norm: LayerNorm) -> tuple[Array, Array]:
            return norm.gain.value, norm.bias.value

        convolution = self.feed_forward.convolution
        return BlockWeights(
            qkv=weight_and_bias(self.attention.qkv),
            out=weight_and_bias(self.attention.out),
            attention_norm=gain_and_bias(self.attention_norm),
            taps=convolution.taps.value if convolution else None,
            up=weight_and_bias(self.feed_forward.up),
            down=weight_and_bias(self.feed_forward.down),
            feed_forward_norm=gain_and_bias(self.feed_forward_norm),
        )


class PostNormBlock(Block):
    """The original block, which BERT uses.

    x = norm(x + attention(x))
    x = norm(x + feed_forward(x))
    """

    def __call__(self, x: Array, lengths: Array, rng: Rng) -> tuple[Array, Backward]:
        attended, attention_backward = self.attention(x, lengths)
        attended, dropout1_backward = self.dropout(attended, rng)
        _, x, norm1_backward = self.attention_norm(x, attended)

        fed, feed_forward_backward = self.feed_forward(x, lengths)
        fed, dropout2_backward = self.dropout(fed, rng)
        _, x, norm2_backward = self.feed_forward_norm(x, fed)

        def backward(dy: Array) -> Array:
            # A sum passes its gradient to both of its terms, so x gets one by each path.
            dsum = norm2_backward(None, dy)
            dx = feed_forward_backward(dropout2_backward(dsum))
            dx += dsum

            dsum = norm1_backward(None, dx)
            dx = attention_backward(dropout1_backward(dsum))
            dx += dsum
            return dx

        return x, backward


class PreNormBlock(Block):
    """The block of GPT-2, which trains more stably (Xiong et al. 2020).

        x = x + attention(norm(x))
        x = x + feed_forward(norm(x))

    Each norm(x) is computed together with the sum that gives x. So a block is handed both x and
    `normed`, and hands both on.
    """

    def __call__(
        self, x: Array, normed: Array, lengths: Array, rng: Rng
    ) -> tuple[Array, Array, Backward]:
        attended, attention_backward = self.attention(normed, lengths)
        attended, dropout1_backward = self.dropout(attended, rng)
        x, normed, norm1_backward = self.attention_norm(x, attended)  # x = x + attended

        fed, feed_forward_backward = self.feed_forward(normed, lengths)
        fed, dropout2_backward = self.dropout(fed, rng)
        x, normed, norm2_backward = self.feed_forward_norm(x, fed)  # x = x + fed

        def backward(dx: Array | None, dnormed: Array) -> tuple[Array, Array]:
            """dx is None for the last block, whose x nothing reads."""
            dsum = norm2_backward(dx, dnormed)
            dnormed = feed_forward_backward(dropout2_backward(dsum))

            dsum = norm1_backward(dsum, dnormed)
            dnormed = attention_backward(dropout1_backward(dsum))
            return dsum, dnormed

        return x, normed, backward


AnyBlock = PostNormBlock | PreNormBlock


def _run_in_turn(blocks: Sequence[AnyBlock], x: Array, normed: Array, lengths: Array) -> Array:
    for block in blocks:
        if isinstance(block, PreNormBlock):
            x, normed, _ = block(x, normed, lengths, rng=None)
        else:
            normed, _ = block(normed, lengths, rng=None)
    return normed


def freeze_blocks(blocks: Sequence[AnyBlock], precision: str, fuse: bool = True) -> FrozenBlocks:
    """Prepare a series of like blocks for inference, and return a function that runs them all.

    With `fuse`, that may be a single kernel or a recording, which is faster but does not call the
    layers above. So turn it off if you change what a block computes.
    """
    first = blocks[0]
    ops = first.attention.ops
    series = BlockSeries(
        [block.block_weights() for block in blocks],
        first.attention.heads,
        first.attention.rotary,
        first.attention_norm.eps,
        pre_norm=isinstance(first, PreNormBlock),
    )
    if fuse and (fused := ops.fuse_blocks(series, precision)):
        return fused
    for block in blocks:
        block.freeze(precision)
    in_turn = partial(_run_in_turn, blocks)
    return ops.replayable(in_turn) if fuse else in_turn
