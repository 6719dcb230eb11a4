"""The Transformer block."""

from pyseg_kernels import Array, Backend

from .attention import SelfAttention
from .basic import Convolution, Dropout, LayerNorm, Linear
from .layer import Backward, Layer, Rng


class FeedForward(Layer):
    """y = GELU(x W₁ + b₁) W₂ + b₂. With `convolution`, x is first mixed over that many positions."""

    def __init__(self, ops: Backend, width: int, hidden: int, convolution: int = 0) -> None:
        self.convolution = Convolution(ops, width, convolution) if convolution else None
        self.up = Linear(ops, width, hidden, gelu=True)
        self.down = Linear(ops, hidden, width, gain=0.5)

    def __call__(self, x: Array, lengths: Array) -> tuple[Array, Backward]:
        if self.convolution:
            x, convolution_backward = self.convolution(x, lengths)
        hidden, up_backward = self.up(x)
        y, down_backward = self.down(hidden)

        def backward(dy: Array) -> Array:
            dx = up_backward(down_backward(dy))
            return convolution_backward(dx) if self.convolution else dx

        return y, backward


class Block(Layer):
    """Attention, then the feed-forward, each as a residual step on a stream x and its normal form h:

        x <- x + dropout(f(h))   pre-norm: the stream itself is never normalised
        x <- h + dropout(f(h))   post-norm, as in BERT
        h <- LayerNorm(x)

    Passing on both x and h is what lets every sum be fused with the normalisation after it.
    """

    def __init__(
        self,
        ops: Backend,
        attention: SelfAttention,
        feed_forward: FeedForward,
        width: int,
        post_norm: bool,
        dropout: float,
        eps: float,
    ) -> None:
        self.attention, self.attention_norm = attention, LayerNorm(ops, width, eps)
        self.feed_forward, self.feed_forward_norm = feed_forward, LayerNorm(ops, width, eps)
        self.post_norm, self.dropout = post_norm, Dropout(ops, dropout)

    def __call__(
        self, x: Array, h: Array, lengths: Array, rng: Rng
    ) -> tuple[Array, Array, Backward]:
        x, h, attention_backward = self._step(
            self.attention, self.attention_norm, x, h, lengths, rng
        )
        x, h, feed_forward_backward = self._step(
            self.feed_forward, self.feed_forward_norm, x, h, lengths, rng
        )
        return x, h, lambda dx, dh: attention_backward(*feed_forward_backward(dx, dh))

    def _step(
        self,
        f: SelfAttention | FeedForward,
        norm: LayerNorm,
        x: Array,
        h: Array,
        lengths: Array,
        rng: Rng,
    ) -> tuple[Array, Array, Backward]:
        delta, f_backward = f(h, lengths)
        delta, dropout_backward = self.dropout(delta, rng)
        x, h, norm_backward = norm(h if self.post_norm else x, delta)

        def backward(dx: Array | None, dh: Array) -> tuple[Array | None, Array]:
            """None stands for a gradient of zero."""
            dsum = norm_backward(dx, dh)
            dh = f_backward(dropout_backward(dsum))
            if self.post_norm:
                dh += dsum
                return None, dh
            return dsum, dh

        return x, h, backward
