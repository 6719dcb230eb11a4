"""Every Numba kernel against the reference: on primes, tile sizes ± 1, length 1 and ragged batches."""

from copy import deepcopy

import numpy as np
import pytest

from pyseg.nn.attention import rotary_tables
from pyseg_kernels import cpu, reference
from pyseg_kernels.cpu.linear import matmul
from pyseg_kernels.cpu.memory import empty
from pyseg_kernels.reference.chain import Chain

RNG = np.random.default_rng(0)
SHAPES = [
    (1, 1, 1),
    (5, 7, 15),
    (6, 16, 32),
    (7, 33, 31),
    (13, 31, 17),
    (127, 64, 65),
    (131, 257, 97),
    (401, 521, 9),
]
PRECISIONS = ["fp32", "int8"]
WIDTHS = [1, 7, 16, 31, 32, 33, 101]
BATCHES = [[1], [5, 6, 7], [31, 1, 32, 33], [2, 131]]


def normal(*shape, std=1.0):
    return std * RNG.standard_normal(shape, np.float32)


def assert_close(actual, expected, tolerance=2e-5):
    if isinstance(expected, tuple | list):
        for pair in zip(actual, expected, strict=True):
            assert_close(*pair, tolerance)
    elif expected is None:
        assert actual is None
    else:
        assert np.shape(actual) == np.shape(expected)
        scale = max(1, np.abs(expected).max())
        np.testing.assert_allclose(
            actual, expected, rtol=0, atol=tolerance * scale, equal_nan=False
        )


def check(name, *args, tolerance=2e-5):
    """Both back ends return the same, and leave the same in their arguments."""
    ours, theirs = deepcopy(args), deepcopy(args)
    assert_close(getattr(cpu, name)(*ours), getattr(reference, name)(*theirs), tolerance)
    assert_close(ours, theirs, tolerance)


@pytest.fixture(autouse=True)
def poisoned_memory():
    """Fill the reusable blocks with NaN, so that reading what was never written shows."""
    for block in [empty((2**power,)) for power in range(19) for _ in range(6)]:
        block.fill(np.nan)


def test_back_ends_offer_the_same_operations():
    assert all(callable(getattr(cpu, name)) for name in reference.__all__)


@pytest.mark.parametrize(("m", "k", "n"), SHAPES)
def test_matmul(m, k, n):
    for a in (normal(m, k), normal(k, m).T):
        for b in (normal(k, n), normal(n, k).T):
            assert_close(matmul(a, b), a @ b)


@pytest.mark.parametrize("gelu", [False, True])
@pytest.mark.parametrize(("m", "k", "n"), [*SHAPES, (1030, 40, 200), (150, 521, 801)])
@pytest.mark.parametrize("precision", PRECISIONS)
def test_linear(precision, m, k, n, gelu):
    x, weight, bias = normal(m, k), normal(k, n, std=k**-0.5), normal(n)
    dy, gradients = normal(m, n), (normal(k, n), normal(n))

    def run(ops):
        dweight, dbias = deepcopy(gradients)
        packed = ops.pack(weight, precision)
        y, saved = ops.linear(x, packed, bias, gelu)
        assert_close(y, ops.packed_linear(x, packed, bias, gelu))
        transposed = ops.pack(weight, precision, transpose=True)
        return y, ops.linear_backward(dy, saved, transposed, dweight, dbias), dweight, dbias

    # After GELU's slope the two sides differ in the last bit, which can tip an int8 level.
    tolerance = 5e-3 if gelu and precision == "int8" else 2e-5
    assert_close(run(cpu), run(reference), tolerance)


@pytest.mark.parametrize("pack", ["pack", "pack_int8"])
@pytest.mark.parametrize(
    ("rows", "width", "size"), [(1, 1, 1), (7, 33, 31), (15, 64, 32), (5, 16, 105)]
)
def test_class_linear(pack, rows, width, size):
    x, weight, bias = normal(6, rows, width), normal(width, 5 * size), normal(5 * size)
    classes = np.array([4, 0, 3, 1, 4, 2])
    ours, theirs = (
        ops.class_linear(x, classes, getattr(ops, pack)(weight), bias, size)
        for ops in (cpu, reference)
    )
    assert_close(ours, theirs)
    whole = (x @ weight + bias).reshape(6, rows, 5, size)
    assert_close(theirs, whole[range(6), :, classes], 0.03 if pack == "pack_int8" else 2e-5)


def test_int8_neither_saturates_nor_divides_by_zero():
    x = np.repeat(np.float32([[1], [-1], [0]]), 512, axis=1)
    y = cpu.packed_linear(
        x, cpu.pack_int8(np.ascontiguousarray(x.T)), np.zeros(3, np.float32), False
    )
    assert_close(y, x @ x.T)


@pytest.mark.parametrize("width", WIDTHS)
def test_layer_norm(width):
    x, gain = 3 + normal(7, width), normal(width)
    for other in (None, normal(7, width)):
        check("add_layer_norm", x, other, gain, normal(width), 1e-3)
        check(
            "add_layer_norm_backward",
            other,
            normal(7, width),
            x,
            gain,
            1e-3,
            normal(width),
            normal(width),
        )


@pytest.mark.parametrize("lengths", BATCHES)
@pytest.mark.parametrize(("heads", "width"), [(1, 2), (3, 14), (2, 32), (2, 66)])
def test_attention(lengths, heads, width):
    qkv = normal(sum(lengths), 3, heads, width, std=2)
    check("rotate", qkv, np.array(lengths), *rotary_tables(max(lengths), width))
    check("attention", qkv, np.array(lengths))
    check("attention_backward", normal(sum(lengths), heads, width), qkv, np.array(lengths))


@pytest.mark.parametrize("lengths", BATCHES)
@pytest.mark.parametrize(("heads", "width"), [(1, 2), (3, 14), (2, 32), (2, 66)])
def test_the_int8_path_agrees_bit_for_bit(lengths, heads, width):
    lengths = np.array(lengths)
    qkv, x = normal(lengths.sum(), 3, heads, width, std=2), normal(lengths.sum(), width)
    check("add_layer_norm", x, normal(*x.shape), normal(width), normal(width), 1e-5, tolerance=0)
    weight, bias = normal(width, 37), normal(37)
    ours, theirs = (
        ops.packed_linear(x, ops.pack(weight, "int8"), bias, True) for ops in (cpu, reference)
    )
    assert_close(ours, theirs, tolerance=0)
    check("rotate", qkv, lengths, *rotary_tables(lengths.max(), width), tolerance=0)
    check("int16_attention", qkv, lengths, tolerance=0)
    check("convolve", x, lengths, normal(5, width), tolerance=0)
    assert_close(cpu.int16_attention(qkv, lengths), reference.attention(qkv, lengths), 0.02)


@pytest.mark.parametrize("rotated", [False, True])
@pytest.mark.parametrize("lengths", [*BATCHES, [256, 23, 25], [513]])
@pytest.mark.parametrize(("heads", "width"), [(1, 2), (3, 14), (2, 64), (2, 66)])
def test_attention_beside_int8_training(lengths, heads, width, rotated):
    """Where the processor has bfloat16 products, this is a kernel of its own."""
    lengths = np.array(lengths)
    qkv, dy = normal(lengths.sum(), 3, heads, width), normal(lengths.sum(), heads, width)
    rotary = rotary_tables(lengths.max(), width) if rotated else None

    def run(ops):
        y, saved = ops.training_attention(qkv.copy(), lengths, rotary, "int8")
        return y, ops.attention_backward(dy, saved, lengths, rotary)

    for ours, theirs in zip(run(cpu), run(reference), strict=True):
        assert np.linalg.norm(ours - theirs) < 0.01 * np.linalg.norm(theirs)


@pytest.mark.parametrize("length", [512, 601])
def test_int16_attention_does_not_overflow(length):
    qkv = np.full((length, 3, 1, 7), -3, np.float32)
    assert_close(cpu.int16_attention(qkv, np.array([length])), qkv[:, 2])


def test_attention_with_huge_scores():
    check("attention", normal(9, 3, 2, 8, std=300), np.array([9]))


@pytest.mark.parametrize("lengths", BATCHES)
@pytest.mark.parametrize("width", [1, 32, 37])
def test_convolution(lengths, width):
    x, taps = normal(sum(lengths), width), normal(5, width)
    check("convolve", x, np.array(lengths), taps)
    check("convolve_backward", normal(*x.shape), x, np.array(lengths), taps, normal(5, width))


@pytest.mark.parametrize("width", WIDTHS)
def test_elementwise(width):
    x = normal(11, width, std=5)
    assert_close(
        cpu.activation.gelu_backward(dy := normal(11, width), x),
        reference.activation.gelu_backward(dy, x),
    )
    check("dropout", x, 0.3, 2**63 - 5)
    check("cross_entropy", 10 * x, RNG.integers(-1, width, 11), 0.1)
    check("log_probability", 10 * x, RNG.integers(width, size=11))
    check("embed", x, RNG.integers(11, size=8))


@pytest.mark.parametrize("pack", ["pack", "pack_int8"])
@pytest.mark.parametrize("lengths", [[1], [5, 6, 7], [3, 1, 9, 2, 9, 4, 31]])
@pytest.mark.parametrize(("directions", "width"), [(1, 1), (2, 15), (2, 32), (1, 33)])
@pytest.mark.parametrize(("cell", "gates"), [("lstm", [4]), ("gru", [2, 1])])
def test_recurrences(cell, gates, directions, width, lengths, pack):
    x, lengths = normal(sum(lengths), directions, sum(gates), width, std=3), np.array(lengths)
    x[0, 0, :, 0] = -1e4
    matrices = [normal(width, count * width, std=width**-0.5) for count in gates * directions]

    def forward(ops):
        values = x.copy()
        states = getattr(ops, cell)(values, lengths, list(map(getattr(ops, pack), matrices)))
        return [values, *states] if cell == "lstm" else [values, states]

    # A last bit of a gate can tip an int8 level of the state.
    tolerance, expected = 2e-5 if pack == "pack" else 2e-2, forward(reference)
    assert_close(forward(cpu), expected, tolerance)
    grads = [normal(*matrix.shape) for matrix in matrices]
    check(f"{cell}_backward", normal(*expected[1].shape), *expected, lengths, matrices, grads)


@pytest.mark.parametrize("pack", ["pack", "pack_int8"])
@pytest.mark.parametrize("ops", [cpu, reference])
@pytest.mark.parametrize(("count", "width"), [(1, 1), (30, 15), (101, 33)])
def test_gru_steps_add_up_to_the_recurrence(ops, count, width, pack):
    table, which = normal(7, 3, width), RNG.integers(-1, 7, (count, 5))
    which[:, 0], which[:, 2] = RNG.integers(7, size=count), -1
    matrices = [normal(width, n * width, std=width**-0.5) for n in (2, 1)]
    h, lengths = np.zeros((count, width), np.float32), (which >= 0).sum(1)
    for step in which.T.copy():
        ops.gru_step(table, step, h, list(map(getattr(ops, pack), matrices)))
    whole = reference.gru(
        table[which[which >= 0], None], lengths, list(map(getattr(reference, pack), matrices))
    )
    assert_close(h, whole[lengths.cumsum() - 1, 0], 2e-5 if pack == "pack" else 2e-2)


@pytest.mark.parametrize("merge", [False, True])
@pytest.mark.parametrize(
    ("beam", "choices", "history"), [(1, 1, 1), (2, 7, 1), (15, 2, 6), (37, 3, 3)]
)
def test_keep_best_breaks_ties_alike(beam, choices, history, merge):
    candidates = RNG.choice([-np.inf, -3, -2, -1, 0, 1], (9, beam, choices))
    recent = RNG.integers(-1, 1, (9, beam, history))
    found = (ops.keep_best(candidates.copy(), recent, merge) for ops in (cpu, reference))
    for ours, theirs in zip(*found, strict=True):
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("lengths", BATCHES)
@pytest.mark.parametrize("tags", [1, 6, 17])
def test_chains(lengths, tags):
    emissions, lengths, moves = (
        normal(sum(lengths), tags, std=9),
        np.array(lengths),
        normal(tags, tags),
    )
    check(
        "viterbi",
        emissions,
        lengths,
        Chain(moves.astype(float), *RNG.random((2, tags))),
        tolerance=0,
    )
    path, allowed = RNG.integers(tags, size=len(emissions)), RNG.random((tags, tags)) < 0.5
    allowed[path[:-1], path[1:]] = allowed[0, 0] = True
    check("crf_loss", emissions, lengths, path, moves, allowed, 0.3, normal(tags, tags))


@pytest.mark.parametrize("lengths", [[3000], [1, 2999], [2999, 1], [7, 900, 1, 1100, 992]])
def test_threads_share_a_large_batch_of_chains(lengths, monkeypatch):
    monkeypatch.setattr("pyseg_kernels.threads._count", 3)
    chain = Chain(RNG.standard_normal((17, 17)), *RNG.random((2, 17)))
    check("forward_backward", normal(3000, 17), np.array(lengths), chain)


def test_nan_reaches_the_loss():
    logits = normal(3, 8)
    logits[1, 2] = np.nan
    assert np.isnan(cpu.cross_entropy(logits, np.array([0, 0, 0]), 1.0)[0])


@pytest.mark.parametrize("shape", [(1, 1), (7, 33), (64, 31), (75, 201)])
def test_optimizers(shape):
    value, grad, mean = normal(*shape), normal(*shape), normal(*shape)
    check("adamw", value, grad, mean, normal(*shape) ** 2, 3, 0.1, 0.1)
    check("muon", value, grad, mean, 0.1, 0.1, tolerance=1e-4)
    ids = [RNG.integers(shape[0], size=count) for count in (20, 1)]
    check(
        "adagrad_rows",
        value,
        ids,
        [normal(len(part), shape[1]) for part in ids],
        normal(shape[0]) ** 2,
        0.1,
    )


def test_memory_is_reused_only_when_nothing_views_it():
    first = empty((1000,))
    address, view = first.ctypes.data, first[3:].reshape(-1, 1)
    del first
    assert empty((1000,)).ctypes.data != address
    del view
    assert empty((1000,)).ctypes.data == address
    assert address % 64 == 0
