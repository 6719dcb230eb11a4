"""A linear-chain conditional random field (Lafferty et al., 2001)."""

from pyseg_kernels import Array, Backend

from .layer import Layer, Parameter


class CRF(Layer):
    """P(y) = exp(Σ_t emissions[t, y_t] + transitions[y_(t-1), y_t]) / Z

    Z is that exponential summed over every path whose moves are all `allowed` [K, K].
    """

    def __init__(self, ops: Backend, allowed: Array) -> None:
        self.ops = ops
        self.allowed = allowed
        self.transitions = Parameter(*allowed.shape)

    def loss(
        self, emissions: Array, lengths: Array, tags: Array, weight: float
    ) -> tuple[float, Array]:
        """-weight Σ log P(tags), and its gradient for emissions [N, K]."""
        transitions = self.transitions
        return self.ops.crf_loss(
            emissions, lengths, tags, transitions.value, self.allowed, weight, transitions.grad
        )
