"""Every operation that a back end offers, in groups. `Backend`, at the end, is all of them.

Each is defined, with its mathematics, by the function of the same name in `reference`.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol, SupportsFloat

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]

# These differ between back ends, and only the one that made them may look inside.
type Packed = Any  # a weight, laid out for products in one precision
type Saved = Any  # what a forward pass keeps for its backward pass
type Loss = Any  # a float, or on a GPU an array with no axes; either can be added to another


class Rotary(NamedTuple):
    """The tables [T, D] that rotate queries and keys by their positions."""

    cos: Array
    sin: Array


class BlockWeights(NamedTuple):
    """Of one Transformer block. A linear map is (weight, bias), and a norm is (gain, bias)."""

    qkv: tuple[Array, Array]
    out: tuple[Array, Array]
    attention_norm: tuple[Array, Array]
    taps: Array | None  # of a convolution before the feed-forward
    up: tuple[Array, Array]
    down: tuple[Array, Array]
    feed_forward_norm: tuple[Array, Array]


class BlockSeries(NamedTuple):
    """All that a back end needs in order to run a series of blocks as one operation."""

    blocks: Sequence[BlockWeights]
    heads: int
    rotary: Rotary | None
    eps: float
    pre_norm: bool


# Blocks at inference: (x, norm(x), lengths) -> the last one's norm(x). It may overwrite its inputs.
type FrozenBlocks = Callable[[Array, Array, Array], Array]


class Chain(NamedTuple):
    """The scores of a linear chain of tags, in contiguous doubles."""

    transitions: Array  # [K, K], from and to
    start: Array  # [K]
    end: Array  # [K]

    @classmethod
    def over(cls, transitions: Array | float, allowed: Array) -> Chain:
        """With only the `allowed` [K, K] moves, and any tag at the start or the end."""
        free = np.zeros(len(allowed))
        return cls(np.where(allowed, transitions, -np.inf).astype(np.float64), free, free)


class Device(Protocol):
    """Moving arrays, and sharing out work."""

    def to_device(self, x: Array) -> Array: ...
    def to_host(self, x: Array) -> Array: ...
    def send_to_host(self, loss: SupportsFloat) -> SupportsFloat: ...
    def asynchronous(self) -> bool: ...
    def workers(self) -> int: ...
    def rows_at_a_time(self, cached: int) -> int: ...
    def translate_errors(self) -> AbstractContextManager[None]: ...
    def parallel_map[Item, Result](
        self, function: Callable[[Item], Result], items: Sequence[Item]
    ) -> list[Result]: ...


class Embeddings(Protocol):
    def embed(self, table: Array, ids: Array) -> Array: ...
    def scatter(self, values: Array, rows: Array, count: int) -> Array: ...
    def bigram_buckets(self, ids: Array, lengths: Array, buckets: int) -> Array: ...


class LinearMaps(Protocol):
    """The precision is chosen once, by `pack`. `packed_linear` is `linear` for inference."""

    def pack(self, weight: Array, precision: str = ..., transpose: bool = ...) -> Packed: ...
    def packed_linear(self, x: Array, packed: Packed, bias: Array, gelu: bool) -> Array: ...
    def linear(self, x: Array, packed: Packed, bias: Array, gelu: bool) -> tuple[Array, Saved]: ...
    def linear_backward(
        self, dy: Array, saved: Saved, packed_transpose: Packed, dweight: Array, dbias: Array
    ) -> Array: ...
    def class_linear(
        self, x: Array, classes: Array, packed: Packed, bias: Array, size: int
    ) -> Array: ...


class Attention(Protocol):
    def attention(
        self, qkv: Array, lengths: Array, rotary: Rotary | None = ..., precision: str = ...
    ) -> Array: ...
    def training_attention(
        self, qkv: Array, lengths: Array, rotary: Rotary | None, precision: str
    ) -> tuple[Array, Saved]: ...
    def attention_backward(
        self, dy: Array, saved: Saved, lengths: Array, rotary: Rotary | None = ...
    ) -> Array: ...


class Blocks(Protocol):
    """Two ways in which a back end may speed up a whole Transformer at inference."""

    def fuse_blocks(self, series: BlockSeries, precision: str) -> FrozenBlocks | None: ...
    def replayable(self, function: FrozenBlocks) -> FrozenBlocks: ...
    def shares_a_batch(self) -> bool: ...


class SmallLayers(Protocol):
    """Normalisation, convolution and dropout."""

    def add_layer_norm(
        self, x: Array, delta: Array | None, gain: Array, bias: Array, eps: float
    ) -> tuple[Array, Array]: ...
    def add_layer_norm_backward(
        self,
        ds: Array | None,
        dy: Array,
        s: Array,
        gain: Array,
        eps: float,
        dgain: Array,
        dbias: Array,
    ) -> Array: ...
    def convolve(self, x: Array, lengths: Array, taps: Array) -> Array: ...
    def convolve_backward(
        self, dy: Array, x: Array, lengths: Array, taps: Array, dtaps: Array
    ) -> Array: ...
    def dropout(self, x: Array, rate: float, seed: int) -> Array: ...


class Recurrences(Protocol):
    def lstm(self, x: Array, lengths: Array, matrices: Sequence[Packed]) -> tuple[Array, Array]: ...
    def lstm_backward(
        self,
        dhs: Array,
        gates: Array,
        hs: Array,
        cs: Array,
        lengths: Array,
        matrices: Sequence[Array],
        dmatrices: Sequence[Array],
    ) -> Array: ...
    def gru(self, x: Array, lengths: Array, matrices: Sequence[Packed]) -> Array: ...
    def gru_step(self, x: Array, which: Array, h: Array, matrices: Sequence[Packed]) -> None: ...
    def gru_backward(
        self,
        dhs: Array,
        gates: Array,
        hs: Array,
        lengths: Array,
        matrices: Sequence[Array],
        dmatrices: Sequence[Array],
    ) -> Array: ...


class Losses(Protocol):
    """A loss comes with its gradient."""

    def log_probability(self, logits: Array, targets: Array) -> Array: ...
    def cross_entropy(self, logits: Array, targets: Array, weight: float) -> tuple[Loss, Array]: ...
    def crf_loss(
        self,
        emissions: Array,
        lengths: Array,
        tags: Array,
        transitions: Array,
        allowed: Array,
        weight: float,
        dtransitions: Array,
    ) -> tuple[Loss, Array]: ...


class Optimizers(Protocol):
    def adamw(
        self,
        value: Array,
        grad: Array,
        mean: Array,
        square: Array,
        step: int,
        rate: float,
        decay: float,
    ) -> None: ...
    def muon(self, value: Array, grad: Array, mean: Array, rate: float, decay: float) -> None: ...
    def adagrad_rows(
        self, table: Array, ids: Sequence[Array], grads: Sequence[Array], square: Array, rate: float
    ) -> None: ...
    def batched_updates(self) -> AbstractContextManager[None]: ...


class Decoding(Protocol):
    """These always take and return arrays on the host."""

    def viterbi(self, emissions: Array, lengths: Array, chain: Chain) -> tuple[Array, Array]: ...
    def nbest(
        self, emissions: Array, lengths: Array, chain: Chain, n: int
    ) -> tuple[Array, Array]: ...
    def log_partition(self, emissions: Array, lengths: Array, chain: Chain) -> Array: ...
    def forward_backward(
        self, emissions: Array, lengths: Array, chain: Chain
    ) -> tuple[Array, Array, Array]: ...
    def keep_best(
        self, candidates: Array, recent: Array, merge: bool
    ) -> tuple[Array, Array, Array]: ...


class Backend(
    Device,
    Embeddings,
    LinearMaps,
    Attention,
    Blocks,
    SmallLayers,
    Recurrences,
    Losses,
    Optimizers,
    Decoding,
    Protocol,
):
    """What a model is written against. Each of the modules `reference`, `cpu` and `gpu` is one."""
