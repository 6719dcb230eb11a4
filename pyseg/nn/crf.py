"""A linear-chain conditional random field."""

from pyseg_kernels import Array, Backend

from .layer import Layer, Parameter


class CRF(Layer):
    """P(y) = exp(Σ_t emissions[t, y_t] + transitions[y_(t-1), y_t]) / Z, over the `allowed` [K, K] moves."""

    def __init__(self, ops: Backend, allowed: Array) -> None:
        self.ops, self.allowed = ops, allowed
        self.transitions = Parameter(*allowed.shape)

    def loss(
        self, emissions: Array, lengths: Array, tags: Array, weight: float
    ) -> tuple[float, Array]:
        """-weight Σ log P(tags), and its gradient for emissions [N, K]."""
        transitions = self.transitions
        return self.ops.crf_loss(
            emissions, lengths, tags, transitions.value, self.allowed, weight, transitions.grad
        )
