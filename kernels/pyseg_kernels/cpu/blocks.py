"""All of a Transformer's blocks as one kernel, for inference.

It computes just what `pyseg.nn.transformer` does with one operation after another. But a few rows
go through several operations while they are in the cache, no Python runs in between, and idle
threads can help with a lone sequence (see team.py). A block has three stages:

    ATTEND          q, k, v and attention          divided between the threads by heads
    PROJECT         projection, sum and norm       by rows
    FEED_FORWARD    the rest, sum and norm         by rows

They are apart because attention and the convolution read the rows of other threads.
"""

import threading
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .. import Array
from ..interface import BlockSeries, BlockWeights, Rotary
from ..threads import threads_to_use
from .affine import LEVEL_2
from .attention import AnyScratch, attention_scratch, rotate_and_attend
from .convolution import convolve_rows
from .int8 import QuantizedRows, quads_in, quantize_rows, room_for_rows
from .jit import Specialized, inline, kernel
from .memory import empty
from .norm import add_and_normalize
from .spinlock import acquire_spinlock, release_spinlock
from .stacks import Stack, apply_linear, stack_linear
from .target import BYTE_SPEED, LANES, ROWS
from .team import claim, finish_part, run_as_team, wait_for_stage

ATTEND, PROJECT, FEED_FORWARD = range(3)
STAGES = 3
# The rows that go through a stage at a time. They read the whole of its weights, so there are
# more if those do not stay in the cache.
FEW_ROWS = 8 * ROWS
MANY_ROWS = 32 * ROWS
WORTH_A_HELPER = 150_000 * LANES  # multiply-adds that take about as long as waking one


class _Weights(NamedTuple):
    """Of L blocks, stacked."""

    qkv: Stack  # L H maps, one for each head
    out: Stack
    up: Stack
    down: Stack
    norms: Array  # [L, 2, 2, C]: after attention and after the feed-forward; gain and bias
    taps: Array  # [L, size, C], where a size of 0 is no convolution
    heads: int
    rotary: Rotary | None
    eps: float
    pre_norm: bool


class _Activations(NamedTuple):
    """What the threads share."""

    lengths: Array  # [B]
    x: Array  # [N, C]: what pre-norm blocks add to. Post-norm blocks add to their parts' inputs.
    normed: Array  # [N, C]: a block's input, and then its output
    rounded: QuantizedRows | None  # `normed` in bytes
    middle: Array  # [N, C]: what the heads give, and then the feed-forward's input


class _Scratch(NamedTuple):
    """One thread's own."""

    qkv: Array  # [N, 3D]
    attention: AnyScratch
    narrow: Array  # [rows at a time, C]
    hidden: Array  # [rows at a time, hidden]
    rounded_narrow: QuantizedRows | None
    rounded_hidden: QuantizedRows | None


@inline
def _attend(weights: _Weights, block: int, head: int, shared: _Activations, own: _Scratch) -> None:
    width = own.qkv.shape[1] // 3
    qkv = own.qkv[: len(shared.normed)]
    number = block * weights.heads + head
    apply_linear(weights.qkv, number, shared.normed, shared.rounded, qkv, gelu=False)
    first = 0
    for length in shared.lengths:
        rows = slice(first, first + length)
        q = qkv[rows, :width]
        k = qkv[rows, width : 2 * width]
        v = qkv[rows, 2 * width :]
        out = shared.middle[rows, head * width : (head + 1) * width]
        rotate_and_attend(q, k, v, weights.rotary, own.attention, out)
        first += length


@inline
def _round(x: Array, rounded: QuantizedRows | None, first: int) -> None:
    """Into the rows from `first` on, if the products are in bytes."""
    if rounded is not None:
        quantize_rows(x, QuantizedRows(rounded.quads[first:], rounded.scale[first:]))


@inline
def _linear(
    x: Array, room: QuantizedRows | None, stack: Stack, block: int, y: Array, gelu: bool
) -> None:
    _round(x, room, 0)
    apply_linear(stack, block, x, room, y, gelu)


@inline
def _project(
    weights: _Weights, block: int, rows: slice, shared: _Activations, own: _Scratch
) -> None:
    middle = shared.middle[rows]
    attended = own.narrow[: len(middle)]
    _linear(middle, own.rounded_narrow, weights.out, block, attended, gelu=False)

    residual = shared.x[rows] if weights.pre_norm else shared.normed[rows]
    norm = weights.norms[block, 0]
    add_and_normalize(residual, attended, norm[0], norm[1], weights.eps, s=residual, y=middle)


@inline
def _feed_forward(
    weights: _Weights, block: int, rows: slice, shared: _Activations, own: _Scratch
) -> None:
    inputs = shared.middle[rows]
    fed = own.narrow[: len(inputs)]
    hidden = own.hidden[: len(inputs)]
    if weights.taps.size:
        convolve_rows(shared.middle, shared.lengths, weights.taps[block], rows.start, fed)
        inputs = fed
    _linear(inputs, own.rounded_narrow, weights.up, block, hidden, gelu=True)
    _linear(hidden, own.rounded_hidden, weights.down, block, fed, gelu=False)

    residual = shared.x[rows] if weights.pre_norm else shared.middle[rows]
    sums = residual if weights.pre_norm else fed  # the convolution still needs `middle`
    norm = weights.norms[block, 1]
    normed = shared.normed[rows]
    add_and_normalize(residual, fed, norm[0], norm[1], weights.eps, s=sums, y=normed)
    _round(normed, shared.rounded, rows.start)


@inline
def _share_of_rows(rows: int, part: int, parts: int) -> tuple[int, int]:
    """Its first row, and the row after its last. The parts meet between tiles."""
    tiles = -(-rows // ROWS)
    return ROWS * (tiles * part // parts), ROWS * (tiles * (part + 1) // parts)


@kernel
def _run(
    weights: _Weights, shared: _Activations, own: _Scratch, progress: Array, thread: int
) -> bool:
    """Stage 0 comes before the first block, and only rounds its input."""
    release_spinlock()
    parts = len(progress) - 1
    for stage in range(1 + STAGES * len(weights.norms)):
        block, step = divmod(stage - 1, STAGES)
        for turn in range(parts):
            part = (thread + turn) % parts
            if not claim(progress, stage, part):
                continue
            if stage > 0 and step == ATTEND:
                for head in range(part, weights.heads, parts):
                    _attend(weights, block, head, shared, own)
            else:
                first, stop = _share_of_rows(len(shared.normed), part, parts)
                for top in range(first, stop, len(own.narrow)):
                    rows = slice(top, min(top + len(own.narrow), stop))
                    if stage == 0:
                        _round(shared.normed[rows], shared.rounded, top)
                    elif step == PROJECT:
                        _project(weights, block, rows, shared, own)
                    else:
                        _feed_forward(weights, block, rows, shared, own)
            finish_part(progress)
        if not wait_for_stage(progress, stage):
            return False
    if thread == 0:  # a helper has no further kernel to run, and would never release it
        acquire_spinlock()
    return True


def _by_head(x: Array, heads: int) -> list[Array]:
    """[..., 3C] -> for each head, its [..., 3D] of q, k and v."""
    parts = x.reshape(*x.shape[:-1], 3, heads, -1)
    return [parts[..., head, :].reshape(*x.shape[:-1], -1) for head in range(heads)]


def _stack(series: BlockSeries, precision: str) -> _Weights:
    blocks: Sequence[BlockWeights] = series.blocks
    heads = series.heads
    qkv = [
        pair
        for weight, bias in (block.qkv for block in blocks)
        for pair in zip(_by_head(weight, heads), _by_head(bias, heads), strict=True)
    ]
    norms = [(block.attention_norm, block.feed_forward_norm) for block in blocks]
    no_taps = np.zeros((0, len(blocks[0].out[1])), np.float32)
    return _Weights(
        qkv=stack_linear(qkv, precision),
        out=stack_linear([block.out for block in blocks], precision),
        up=stack_linear([block.up for block in blocks], precision),
        down=stack_linear([block.down for block in blocks], precision),
        norms=np.array(norms),
        taps=np.array([no_taps if block.taps is None else block.taps for block in blocks]),
        heads=heads,
        rotary=series.rotary,
        eps=series.eps,
        pre_norm=series.pre_norm,
    )


class _KeptScratch(threading.local):
    """Each thread's, with the rows and the longest sequence that it has room for."""

    scratch: _Scratch
    rows = 0
    longest = 0


class FusedBlocks:
    def __init__(self, series: BlockSeries, precision: str) -> None:
        self.weights = _stack(series, precision)
        self.precision = precision
        self.width, self.hidden = series.blocks[0].up[0].shape
        self.head_width = self.width // series.heads
        self.run = Specialized(_run)
        self.kept = _KeptScratch()

        multiply_adds = len(series.blocks) * self.width * (4 * self.width + 2 * self.hidden)
        self.row_cost = multiply_adds / (BYTE_SPEED if precision == "int8" else 1)

    def __call__(self, x: Array, normed: Array, lengths: Array) -> Array:
        # `self.run` does not check its arguments' types.
        x = np.ascontiguousarray(x, np.float32)
        normed = np.ascontiguousarray(normed, np.float32)
        lengths = np.ascontiguousarray(lengths, np.int64)

        rows = len(x)
        rounded = self._room_for_bytes(rows, self.width)
        shared = _Activations(lengths, x, normed, rounded, middle=empty(x.shape))
        longest = max(lengths.tolist())

        def take_part(progress: Array, thread: int) -> bool:
            own = self._scratch(rows, longest)
            return bool(self.run(self.weights, shared, own, progress, thread))

        worthwhile = min(int(rows * self.row_cost // WORTH_A_HELPER), -(-rows // ROWS))
        run_as_team(take_part, max(1, min(threads_to_use(), worthwhile)))
        return normed

    def _scratch(self, rows: int, longest: int) -> _Scratch:
        kept = self.kept
        if rows > kept.rows or longest > kept.longest:
            rows = max(rows, kept.rows)
            longest = max(longest, kept.longest)
            kept.scratch = self._new_scratch(rows, longest)
            kept.rows = rows
            kept.longest = longest
        return kept.scratch

    def _new_scratch(self, rows: int, longest: int) -> _Scratch:
        stays_in_cache = self.weights.up.panels[0].size <= LEVEL_2
        size = FEW_ROWS if stays_in_cache else MANY_ROWS
        return _Scratch(
            qkv=empty((rows, 3 * self.head_width)),
            attention=attention_scratch(longest, self.head_width, self.precision),
            narrow=empty((size, self.width)),
            hidden=empty((size, self.hidden)),
            rounded_narrow=self._room_for_bytes(size, self.width),
            rounded_hidden=self._room_for_bytes(size, self.hidden),
        )

    def _room_for_bytes(self, rows: int, width: int) -> QuantizedRows | None:
        return room_for_rows(rows, quads_in(width)) if self.precision == "int8" else None


def fuse_blocks(series: BlockSeries, precision: str) -> FusedBlocks:
    return FusedBlocks(series, precision)


def shares_a_batch() -> bool:
    return True
