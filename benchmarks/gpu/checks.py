"""Every GPU operation against the reference: on primes, tile sizes ± 1 and ragged batches.

A machine with a GPU runs these before it times anything. The tests run them on an emulator.
"""

from collections.abc import Callable
from itertools import product as combinations
from typing import Any

import numpy as np

from pyseg.nn.attention import rotary_tables
from pyseg_kernels import Array, gpu, reference
from pyseg_kernels.gpu.autotune import CANDIDATES
from pyseg_kernels.gpu.cublas import cublas_product
from pyseg_kernels.gpu.cuda import BF16, cupy
from pyseg_kernels.gpu.launch import whole_packs
from pyseg_kernels.gpu.product import factor
from pyseg_kernels.interface import Rotary
from pyseg_kernels.reference.activation import gelu as exact_gelu

ROUNDING = 2.0**-6  # two steps of bf16, as a share of the largest value
SHAPES = [(1, 1, 1), (5, 7, 15), (127, 32, 129), (129, 161, 40), (37, 601, 8)]
WIDTHS = [1, 7, 64, 255, 264]
BATCHES = [[1], [5, 63, 1, 64], [2, 131]]

_rng = np.random.default_rng(0)


def activations(*shape: int, std: float = 1.0) -> Array:
    return (std * _rng.standard_normal(shape, np.float32)).astype(BF16)


def parameters(*shape: int, std: float = 1.0) -> Array:
    """In fp32, but with nothing to lose by rounding."""
    return activations(*shape, std=std).astype(np.float32)


def _each_float(function: Callable[[Array], Array], x: Any) -> Any:
    """Integers stay on the host, as lengths must."""
    if isinstance(x, list | tuple):
        return [_each_float(function, part) for part in x]
    return function(x) if isinstance(x, np.ndarray) and x.dtype in (BF16, np.float32) else x


def _widened(x: Any) -> Any:
    return _each_float(lambda array: array.astype(np.float32), x)


def assert_close(
    name: str, actual: Any, expected: Any, tolerance: float, before: Any = None
) -> None:
    """To within a share of the largest value, or of its change since `before`. NaN fails."""
    if isinstance(expected, list | tuple):
        for parts in zip(actual, expected, before or [None] * len(expected), strict=True):
            assert_close(name, *parts[:2], tolerance, parts[2])
    elif isinstance(actual, cupy.ndarray):
        found, size = _widened(actual.get()), np.abs(expected).max(initial=0)
        if before is not None and before.dtype != BF16:
            size = np.abs(expected - before).max(initial=0) + 1e-5 * size
        if found.shape != np.shape(expected):
            raise AssertionError(f"{name} gives {found.shape}, not {np.shape(expected)}")
        if not (error := np.abs(found - expected).max(initial=0)) <= tolerance * size + 1e-6:
            raise AssertionError(f"{name} {found.shape} is off by {error:.3g} in {size:.3g}")
    elif actual is not expected:
        raise AssertionError(f"{name} gives {actual!r}, which is not on the device")


def check(name: str, *arguments: Any, tolerance: float = ROUNDING, operation: Any = None) -> None:
    """Both back ends return the same, and leave the same in their arguments.

    `operation` takes a back end and the arguments, where the check is not just a call of `name`.
    """
    operation = operation or (lambda ops, *given: getattr(ops, name)(*given))
    ours, theirs = _each_float(cupy.asarray, arguments), _widened(arguments)
    assert_close(name, operation(gpu, *ours), operation(reference, *theirs), tolerance)
    assert_close(f"{name}'s argument", ours, theirs, tolerance, arguments)


def products(shapes: list[tuple[int, int, int]] = SHAPES) -> None:
    for (m, k, n), multiply in combinations(shapes, CANDIDATES):
        if multiply is cublas_product:
            n = whole_packs(n)
        name = multiply.__name__
        a = activations(m, k)
        b = parameters(k, n, std=k**-0.5)
        expected = _widened(a) @ b
        # The first row comes out near 1. A lone result near 0 would have no share to be within.
        bias = 1 - expected[0]
        z = cupy.empty((m, n), BF16)
        activated = cupy.empty((m, n), BF16)
        totals = parameters(m, n)
        multiply(factor(a), factor(b), z, bias, activated)
        assert_close(name, [z, activated], [expected + bias, exact_gelu(expected + bias)], ROUNDING)
        multiply(factor(a), factor(b), None, bias, z)
        assert_close(f"{name} with GELU alone", z, exact_gelu(expected + bias), ROUNDING)
        multiply(factor(a), factor(b.T).T, z)
        assert_close(f"{name} by a transpose", z, expected, ROUNDING)
        multiply(factor(a.T).T, factor(b), added := cupy.asarray(totals))
        assert_close(f"{name} of a transpose", added, totals + expected, 1e-3)


def _packed_linear(ops: Any, x: Array, weight: Array, bias: Array, gelu: bool) -> Array:
    return ops.packed_linear(x, ops.pack(weight), bias, gelu)


def _linear_both_ways(
    ops: Any, x: Array, weight: Array, bias: Array, gelu: bool, dy: Array, *gradients: Array
) -> tuple[Array, Array]:
    y, saved = ops.linear(x, ops.pack(weight), bias, gelu)
    return y, ops.linear_backward(dy, saved, ops.pack(weight, transpose=True), *gradients)


def linear() -> None:
    for (m, k, n), gelu in combinations([(33, 7, 15), (31, 16, 264)], (False, True)):
        forward = activations(m, k), parameters(k, n, std=k**-0.5), parameters(n), gelu
        backward = activations(m, n), parameters(k, n), parameters(n)
        check("packed_linear", *forward, operation=_packed_linear)
        check("linear", *forward, *backward, operation=_linear_both_ways)


def _attention_both_ways(
    ops: Any, dy: Array, qkv: Array, lengths: Array, *tables: Array
) -> tuple[Array, Array]:
    rotary = Rotary(*tables) if tables else None
    y, saved = ops.training_attention(qkv, lengths, rotary, "int8")
    return y, ops.attention_backward(dy, saved, lengths, rotary)


def attention(batches: list[list[int]] = BATCHES) -> None:
    for lengths, (heads, width) in combinations(
        map(np.array, batches), [(1, 6), (3, 32), (1, 40), (2, 64)]
    ):
        qkv = activations(lengths.sum(), 3, heads, width, std=1.5)
        dy = activations(len(qkv), heads, width)
        check("attention", qkv, lengths)
        check("attention_backward", dy, qkv, lengths, operation=_attention_both_ways)
        check(
            "rotary attention",
            dy,
            qkv,
            lengths,
            *rotary_tables(lengths.max(), width),
            operation=_attention_both_ways,
            tolerance=2 * ROUNDING,
        )
    check("attention", activations(70, 3, 1, 8, std=300), np.array([70]))


def convolution(batches: list[list[int]] = BATCHES) -> None:
    for lengths, width in combinations(map(np.array, batches), (1, 37, 264)):
        x, taps = activations(lengths.sum(), width), parameters(5, width)
        check("convolve", x, lengths, taps)
        check("convolve_backward", activations(*x.shape), x, lengths, taps, parameters(5, width))


def norm(rows: int = 37) -> None:
    for width in WIDTHS[1:]:
        x, dy, gain = (
            activations(rows, width) + BF16.type(1),
            activations(rows, width),
            parameters(width),
        )
        for other in (activations(rows, width), None):
            check("add_layer_norm", x, other, gain, parameters(width), 1e-5)
            check(
                "add_layer_norm_backward",
                other,
                dy,
                x,
                gain,
                1e-5,
                parameters(width),
                parameters(width),
            )


def activation(rows: int = 11) -> None:
    for width in WIDTHS:
        check("dropout", activations(rows, width), 0.3, 2**63 - 5)
        check("log_probability", activations(rows, width, std=5), _rng.integers(width, size=rows))
        check("cross_entropy", activations(rows, width, std=5), _rng.integers(-1, width, rows), 0.1)


def _class_linear(ops: Any, x: Array, classes: Array, weight: Array, bias: Array) -> Array:
    return ops.class_linear(x, classes, ops.pack(weight), bias, len(bias) // 5)


def classes() -> None:
    for width, size in ((1, 1), (33, 7), (64, 104)):
        layer = parameters(width, 5 * size), parameters(5 * size)
        check(
            "class_linear",
            activations(4, 3, width),
            np.array([4, 0, 2, 4]),
            *layer,
            operation=_class_linear,
        )


def embedding(rows: int = 300) -> None:
    for width in WIDTHS[:4]:
        table, ids = parameters(53, width), [_rng.integers(40, size=count) for count in (rows, 1)]
        check("embed", table, ids[0])
        check("embed", activations(53, width), ids[0])
        check("scatter", activations(9, width), _rng.permutation(20)[:9], 20)
        grads = [activations(len(part), width) for part in ids]
        check("adagrad_rows", table, ids, grads, parameters(53) ** 2, 0.1, tolerance=1e-3)


def optimizers(shapes: tuple[tuple[int, int], ...] = ((1, 1), (7, 33), (136, 31))) -> None:
    for shape in shapes:
        value, grad, mean = parameters(*shape), parameters(*shape), parameters(*shape)
        check("adamw", value, grad, mean, parameters(*shape) ** 2, 3, 0.1, 0.1, tolerance=1e-3)
        # Newton-Schulz steps magnify rounding.
        check("muon", value, grad, mean, 0.1, 0.1, tolerance=0.1)


def _check_packed(name: str, *arguments: Any) -> None:
    """For an operation whose last argument is a list of matrices to be packed."""

    def operation(ops: Any, *given: Any) -> Any:
        return getattr(ops, name)(*given[:-1], list(map(ops.pack, given[-1])))

    check(name, *arguments, operation=operation)


def recurrences(
    sizes: tuple[tuple[int, int, int], ...] = ((1, 1, 3), (17, 2, 13), (3, 1, 40)),
) -> None:
    for count, directions, width in sizes:
        lengths = np.append(_rng.integers(1, 7, count - 1), 9)
        h, c, dh = (activations(lengths.sum(), directions, width, std=0.5) for _ in range(3))
        for name, gates in (("lstm", (4,)), ("gru", (2, 1))):
            x = activations(len(h), directions, sum(gates), width)
            matrices = [parameters(width, n * width, std=width**-0.5) for n in gates * directions]
            _check_packed(name, x, lengths, matrices)
            if name == "gru":
                table, which = activations(5, 3, width), np.append(_rng.integers(-1, 5, count), 4)
                _check_packed("gru_step", table, which, activations(count + 1, width), matrices[:2])
            opened, grads = (
                _rng.random(x.shape).astype(BF16),
                [parameters(*u.shape) for u in matrices],
            )
            states = (h, c) if name == "lstm" else (h,)
            check(f"{name}_backward", dh, opened, *states, lengths, matrices, grads)


def crf(batches: list[list[int]] = BATCHES) -> None:
    for lengths, count in combinations(map(np.array, batches), (2, 14, 32)):
        tags, allowed = (
            _rng.integers(count - 1, size=lengths.sum()),
            _rng.random((count, count)) < 0.5,
        )
        allowed[tags[:-1], tags[1:]], allowed[:, -1] = True, False  # nothing leads to the last tag
        emissions, transitions = activations(len(tags), count, std=3), parameters(count, count)
        check(
            "crf_loss",
            emissions,
            lengths,
            tags,
            transitions,
            allowed,
            0.1,
            parameters(count, count),
        )


def batches() -> None:
    for lengths in map(np.array, [*BATCHES, [300, 999]]):
        ids = _rng.integers(2**17, size=lengths.sum())
        check("bigram_buckets", ids, lengths, 240_000, tolerance=0)


def crowded() -> None:
    """Sizes that fill a real GPU, where a race would show. They would take the emulator minutes."""
    many = [_rng.integers(1, 200, 150).tolist()]
    products([(16381, 192, 384), (136, 30011, 264), (4099, 201, 257)])
    for family in (attention, convolution, crf):
        family(many)
    for by_rows in (norm, activation, embedding):
        by_rows(20011)
    optimizers(((384, 1152), (1152, 384)))
    recurrences(((150, 2, 256),))


CHECKS: list[Callable[[], None]] = [
    products,
    linear,
    classes,
    attention,
    convolution,
    norm,
    activation,
    embedding,
    optimizers,
    recurrences,
    crf,
    batches,
]
