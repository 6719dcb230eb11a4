"""Every Numba kernel against the reference: on primes, tile sizes ± 1, length 1, ragged batches."""

import sys
from copy import deepcopy

import numpy as np
import pytest

from pyseg.nn.attention import rotary_tables
from pyseg_kernels import Backend, cpu, reference
from pyseg_kernels.cpu.linear import matmul
from pyseg_kernels.cpu.memory import empty
from pyseg_kernels.reference.chain import Chain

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


@pytest.fixture
def rng(request):
    """Seeded by the test's name, so it sees the same numbers alone as after other tests."""
    return np.random.default_rng(list(request.node.name.encode()))


@pytest.fixture
def normal(rng):
    return lambda *shape, std=1.0: std * rng.standard_normal(shape, np.float32)


def assert_close(actual, expected, tolerance=2e-5):
    if isinstance(expected, tuple | list):
        for pair in zip(actual, expected, strict=True):
            assert_close(*pair, tolerance)
    elif expected is None:
        assert actual is None
    else:
        assert np.shape(actual) == np.shape(expected)
        scale = np.abs(expected).max(initial=1, where=np.isfinite(expected))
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


@pytest.mark.parametrize("ops", [cpu, reference])
def test_a_back_end_has_every_operation(ops):
    operations = [name for name in dir(Backend) if not name.startswith("_")]
    assert "linear_backward" in operations
    assert [name for name in operations if not callable(getattr(ops, name, None))] == []


@pytest.mark.parametrize("ops", [cpu, reference])
def test_a_precision_that_the_cpu_lacks_is_refused(ops):
    with pytest.raises(ValueError, match="fp32 or int8, not 'bf16'"):
        ops.pack(np.ones((2, 2), np.float32), "bf16")


@pytest.mark.parametrize(("m", "k", "n"), SHAPES)
def test_matmul(m, k, n, normal):
    for a in (normal(m, k), normal(k, m).T):
        for b in (normal(k, n), normal(n, k).T):
            assert_close(matmul(a, b), a @ b)


@pytest.mark.parametrize("gelu", [False, True])
@pytest.mark.parametrize(("m", "k", "n"), [*SHAPES, (1030, 40, 200), (150, 521, 801)])
@pytest.mark.parametrize("precision", PRECISIONS)
def test_linear(precision, m, k, n, gelu, normal):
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


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize(
    ("rows", "width", "size"), [(1, 1, 1), (7, 33, 31), (15, 64, 32), (5, 16, 105)]
)
def test_class_linear(precision, rows, width, size, normal):
    x, weight, bias = normal(6, rows, width), normal(width, 5 * size), normal(5 * size)
    classes = np.array([4, 0, 3, 1, 4, 2])
    ours, theirs = (
        ops.class_linear(x, classes, ops.pack(weight, precision), bias, size)
        for ops in (cpu, reference)
    )
    assert_close(ours, theirs)
    whole = (x @ weight + bias).reshape(6, rows, 5, size)
    assert_close(theirs, whole[range(6), :, classes], 0.03 if precision == "int8" else 2e-5)


def test_int8_neither_saturates_nor_divides_by_zero():
    x = np.repeat(np.float32([[1], [-1], [0]]), 512, axis=1)
    y = cpu.packed_linear(x, cpu.pack(x, "int8", transpose=True), np.zeros(3, np.float32), False)
    assert_close(y, x @ x.T)


@pytest.mark.parametrize("depth", [2, 7, 64])
def test_no_pair_of_weights_overflows_16_bits(depth, rng):
    """The worst case: neighbours of one sign, times the highest level."""
    weight = rng.uniform(0.5, 1, (depth, 5000)).astype(np.float32)
    levels, _ = reference.pack(weight, "int8")
    assert (levels[:-1:2] + levels[1::2]).max() == 128
    x = np.ones((1, depth), np.float32)
    bias = np.zeros(5000, np.float32)
    ours, theirs = (
        ops.packed_linear(x, ops.pack(weight, "int8"), bias, False) for ops in (cpu, reference)
    )
    np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("width", WIDTHS)
def test_layer_norm(width, normal):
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
def test_attention(lengths, heads, width, normal):
    qkv = normal(sum(lengths), 3, heads, width, std=2)
    dy = normal(sum(lengths), heads, width)
    for rotary in (None, rotary_tables(max(lengths), width)):
        check("attention", qkv, np.array(lengths), rotary)
        check("attention_backward", dy, qkv, np.array(lengths), rotary)


@pytest.mark.parametrize("lengths", BATCHES)
@pytest.mark.parametrize(("heads", "width"), [(1, 2), (3, 14), (2, 32), (2, 66)])
def test_the_int8_path_agrees_bit_for_bit(lengths, heads, width, normal):
    lengths = np.array(lengths)
    qkv, x = normal(lengths.sum(), 3, heads, width, std=2), normal(lengths.sum(), width)
    check("add_layer_norm", x, normal(*x.shape), normal(width), normal(width), 1e-5, tolerance=0)
    weight, bias = normal(width, 37), normal(37)
    ours, theirs = (
        ops.packed_linear(x, ops.pack(weight, "int8"), bias, True) for ops in (cpu, reference)
    )
    assert_close(ours, theirs, tolerance=0)
    for rotary in (None, rotary_tables(lengths.max(), width)):
        ours, theirs = (
            ops.attention(qkv.copy(), lengths, rotary, "int8") for ops in (cpu, reference)
        )
        assert_close(ours, theirs, tolerance=0)
    check("convolve", x, lengths, normal(5, width), tolerance=0)
    exact = reference.attention(qkv, lengths)
    error = cpu.attention(qkv, lengths, precision="int8") - exact
    assert np.linalg.norm(error) < 0.03 * np.linalg.norm(exact)


@pytest.mark.parametrize("rotated", [False, True])
@pytest.mark.parametrize("lengths", [*BATCHES, [256, 23, 25], [513]])
@pytest.mark.parametrize(("heads", "width"), [(1, 2), (3, 14), (2, 64), (2, 66)])
def test_attention_beside_int8_training(lengths, heads, width, rotated, normal):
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
def test_int8_attention_does_not_overflow(length):
    qkv = np.full((length, 3, 1, 7), -3, np.float32)
    assert_close(cpu.attention(qkv, np.array([length]), precision="int8"), qkv[:, 2])


def test_attention_with_huge_scores(normal):
    check("attention", normal(9, 3, 2, 8, std=300), np.array([9]))


@pytest.mark.parametrize("lengths", BATCHES)
@pytest.mark.parametrize("width", [1, 32, 37])
def test_convolution(lengths, width, normal):
    x, taps = normal(sum(lengths), width), normal(5, width)
    check("convolve", x, np.array(lengths), taps)
    check("convolve_backward", normal(*x.shape), x, np.array(lengths), taps, normal(5, width))


@pytest.mark.parametrize("width", WIDTHS)
def test_elementwise(width, normal, rng):
    x = normal(11, width, std=5)
    assert_close(
        cpu.activation.gelu_backward(dy := normal(11, width), x),
        reference.activation.gelu_backward(dy, x),
    )
    check("dropout", x, 0.3, 2**63 - 5)
    check("cross_entropy", 10 * x, rng.integers(-1, width, 11), 0.1)
    check("log_probability", 10 * x, rng.integers(width, size=11))
    check("embed", x, rng.integers(11, size=8))


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("lengths", [[1], [5, 6, 7], [3, 1, 9, 2, 9, 4, 31]])
@pytest.mark.parametrize(("directions", "width"), [(1, 1), (2, 15), (2, 32), (1, 33)])
@pytest.mark.parametrize(("cell", "gates"), [("lstm", [4]), ("gru", [2, 1])])
def test_recurrences(cell, gates, directions, width, lengths, precision, normal):
    x, lengths = normal(sum(lengths), directions, sum(gates), width, std=3), np.array(lengths)
    x[0, 0, :, 0] = -1e4
    matrices = [normal(width, count * width, std=width**-0.5) for count in gates * directions]

    def forward(ops):
        values = x.copy()
        states = getattr(ops, cell)(values, lengths, [ops.pack(u, precision) for u in matrices])
        return [values, *states] if cell == "lstm" else [values, states]

    # A last bit of a gate can tip an int8 level of the state.
    tolerance, expected = 2e-5 if precision == "fp32" else 2e-2, forward(reference)
    assert_close(forward(cpu), expected, tolerance)
    grads = [normal(*matrix.shape) for matrix in matrices]
    check(f"{cell}_backward", normal(*expected[1].shape), *expected, lengths, matrices, grads)


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("ops", [cpu, reference])
@pytest.mark.parametrize(("count", "width"), [(1, 1), (30, 15), (101, 33)])
def test_gru_steps_add_up_to_the_recurrence(ops, count, width, precision, normal, rng):
    table, which = normal(7, 3, width), rng.integers(-1, 7, (count, 5))
    which[:, 0], which[:, 2] = rng.integers(7, size=count), -1
    matrices = [normal(width, n * width, std=width**-0.5) for n in (2, 1)]
    h, lengths = np.zeros((count, width), np.float32), (which >= 0).sum(1)
    for step in which.T.copy():
        ops.gru_step(table, step, h, [ops.pack(u, precision) for u in matrices])
    whole = reference.gru(
        table[which[which >= 0], None], lengths, [reference.pack(u, precision) for u in matrices]
    )
    assert_close(h, whole[lengths.cumsum() - 1, 0], 2e-5 if precision == "fp32" else 2e-2)


@pytest.mark.parametrize("merge", [False, True])
@pytest.mark.parametrize(
    ("beam", "choices", "history"), [(1, 1, 1), (2, 7, 1), (15, 2, 6), (37, 3, 3)]
)
def test_keep_best_breaks_ties_alike(beam, choices, history, merge, rng):
    candidates = rng.choice([-np.inf, -3, -2, -1, 0, 1], (9, beam, choices))
    recent = rng.integers(-1, 1, (9, beam, history))
    found = (ops.keep_best(candidates.copy(), recent, merge) for ops in (cpu, reference))
    for ours, theirs in zip(*found, strict=True):
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("lengths", BATCHES)
@pytest.mark.parametrize("tags", [1, 6, 17])
def test_chains(lengths, tags, normal, rng):
    emissions, lengths, moves = (
        normal(sum(lengths), tags, std=9),
        np.array(lengths),
        normal(tags, tags),
    )
    check(
        "viterbi",
        emissions,
        lengths,
        Chain(moves.astype(float), *rng.random((2, tags))),
        tolerance=0,
    )
    path, allowed = rng.integers(tags, size=len(emissions)), rng.random((tags, tags)) < 0.5
    allowed[path[:-1], path[1:]] = allowed[0, 0] = True
    check("crf_loss", emissions, lengths, path, moves, allowed, 0.3, normal(tags, tags))


@pytest.mark.parametrize("lengths", [[3000], [1, 2999], [2999, 1], [7, 900, 1, 1100, 992]])
def test_threads_share_a_large_batch_of_chains(lengths, monkeypatch, normal, rng):
    monkeypatch.setattr("pyseg_kernels.threads._count", 3)
    monkeypatch.setattr(sys.modules["pyseg_kernels.cpu.forward_backward"], "WORTH_A_THREAD", 1000)
    chain = Chain(rng.standard_normal((17, 17)), *rng.random((2, 17)))
    check("forward_backward", normal(3000, 17), np.array(lengths), chain)


@pytest.mark.parametrize("forbidden", [-np.inf, -1e4, -100.0])
@pytest.mark.parametrize("std", [1, 30, 1000])
@pytest.mark.parametrize("tags", [1, 3, 14, 37])
def test_forward_backward_with_forbidden_and_extreme_scores(tags, std, forbidden, normal, rng):
    """In one batch, some sequences take the scaled kernel and others the logarithmic one."""
    lengths = np.array([1, 2, 300, 17, 5, 40])
    emissions = rng.standard_normal((lengths.sum(), tags))
    emissions[:320] *= std
    chain = Chain(rng.standard_normal((tags, tags)), *rng.standard_normal((2, tags)))
    for scores in (emissions, *chain):
        scores[rng.random(scores.shape) < 0.3] = forbidden
        scores[..., 0] = 0  # some path is always allowed
    check("log_partition", emissions, lengths, chain, tolerance=1e-12)
    check("forward_backward", emissions, lengths, chain, tolerance=1e-9)


def test_a_path_that_falls_far_behind_can_still_win():
    """Every score is moderate, but the second tag's probability underflows on the way."""
    stay = Chain.over(0.0, np.eye(2, dtype=bool))
    emissions = np.repeat([[0.0, -100.0], [-100.0, 0.0]], [10, 11], axis=0)
    log_z, p, _ = cpu.forward_backward(emissions, np.array([21]), stay)
    assert log_z == pytest.approx(-1000)
    np.testing.assert_allclose(p[:, 1], 1)


def test_a_chain_with_no_path_has_a_log_partition_of_minus_infinity():
    stay = Chain.over(0.0, np.eye(2, dtype=bool))
    emissions = np.array([[0, -np.inf], [-np.inf, 0], [0, 0], [0, 0]])
    log_z = cpu.log_partition(emissions, np.array([3, 1]), stay)
    np.testing.assert_allclose(log_z, [-np.inf, np.log(2)])


@pytest.mark.parametrize("shape", [(40, 100), (100, 40)])
@pytest.mark.parametrize("rank", [0, 1, 40])
def test_muon_is_stable_at_any_rank(shape, rank, normal):
    """Working on the Gram matrix squares the condition number."""
    grad = normal(shape[0], rank) @ normal(rank, shape[1])
    value, mean = np.zeros((2, *shape), np.float32)
    check("muon", value, grad, mean, 1.0, 0.0, tolerance=0.02)


def test_a_weight_that_has_gone_nan_shows_in_int8(normal):
    """Rounding makes some byte of it, so the scale has to carry the news."""
    packed = cpu.pack(np.full((40, 9), np.nan, np.float32), "int8")
    assert np.isnan(cpu.packed_linear(normal(3, 40), packed, normal(9), False)).all()


def test_nan_reaches_the_loss(normal):
    logits = normal(3, 8)
    logits[1, 2] = np.nan
    assert np.isnan(cpu.cross_entropy(logits, np.array([0, 0, 0]), 1.0)[0])


@pytest.mark.parametrize("shape", [(1, 1), (7, 33), (64, 31), (75, 201)])
def test_optimizers(shape, normal, rng):
    value, grad, mean = normal(*shape), normal(*shape), normal(*shape)
    check("adamw", value, grad, mean, normal(*shape) ** 2, 3, 0.1, 0.1)
    check("muon", value, grad, mean, 0.1, 0.1, tolerance=1e-4)
    ids = [rng.integers(shape[0], size=count) for count in (20, 1)]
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
