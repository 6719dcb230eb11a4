"""The CUDA source itself, run on the emulator through the real launch code."""

from importlib import import_module

import numpy as np
import pytest
from emulator.arrays import tally
from emulator.fixtures import compiler, gpu, stand_in  # noqa: F401

# ruff: noqa: F811
FAMILIES = [
    "products",
    "linear",
    "classes",
    "attention",
    "convolution",
    "norm",
    "activation",
    "embedding",
    "optimizers",
    "recurrences",
    "crf",
    "batches",
]


@pytest.fixture(scope="module")
def checks(gpu):
    return import_module("benchmarks.gpu.checks")


@pytest.fixture(autouse=True)
def own_seed(checks, request, monkeypatch):
    """A test sees the same numbers whether it runs alone or after others."""
    monkeypatch.setattr(checks, "_rng", np.random.default_rng(list(request.node.name.encode())))


@pytest.mark.parametrize("family", FAMILIES)
def test_kernels_agree_with_the_reference(checks, family):
    assert [check.__name__ for check in checks.CHECKS] == FAMILIES
    getattr(checks, family)()


@pytest.mark.parametrize("wrong", [1.03, np.nan])
def test_the_checks_can_fail(checks, stand_in, wrong):
    with pytest.raises(AssertionError, match="off by"):
        checks.assert_close(
            "it", stand_in.asarray(np.float32([1, wrong])), np.ones(2), checks.ROUNDING
        )


def test_nan_reaches_the_loss(gpu):
    logits = np.zeros((3, 8), np.float32)
    logits[1, 2] = np.nan
    assert np.isnan(float(gpu.cross_entropy(logits, np.zeros(3, int), 1.0)[0]))


def test_optimisers_take_their_steps_together(gpu, checks, stand_in):
    shapes = [(9, 16), (16, 9), (9, 16), (9, 16)]
    arrays = [
        [checks.parameters(*shape) ** power for power in (1, 1, 1, 1, 1, 1, 2)] for shape in shapes
    ]

    def step():
        on_device = [list(map(stand_in.asarray, own)) for own in arrays]
        for i, own in enumerate(on_device):
            gpu.muon(*own[:3], 0.1 * i, 0.2)
            gpu.adamw(*own[3:], i + 1, 0.1, 0.2 * i)
        return on_device

    singly = step()
    tally.clear()
    with gpu.batched_updates():
        jointly = step()
        assert not tally["launches"]
    assert tally["launches"] == 1 + 2 * 18
    checks.assert_close("together", jointly, [[x.get() for x in own] for own in singly], 1e-6)


@pytest.mark.parametrize(("ticks", "later_calls"), [(0.5, 5), (2, 0)])
def test_the_faster_product_wins_without_a_wait(
    gpu, checks, stand_in, monkeypatch, ticks, later_calls
):
    from pyseg_kernels.gpu.autotune import ROUNDS, Autotuner

    monkeypatch.setattr(stand_in.machine, "cublas_ticks", ticks)
    multiply = Autotuner()
    a = checks.factor(checks.activations(8, 8))
    out = stand_in.zeros((8, 8), np.float32)
    tally.clear()
    with monkeypatch.context() as busy:
        busy.setattr(stand_in.Event, "done", False)
        for _ in range(2 * ROUNDS + 1):
            multiply(a, a, out)
        assert multiply.fastest is None
    for _ in range(5):
        multiply(a, a, out)
    assert (tally["cublas"], tally["waits"]) == (ROUNDS + later_calls, 0)
    square = np.linalg.matrix_power(a.data.get().astype(np.float32), 2)
    checks.assert_close("every product, once", out, (2 * ROUNDS + 6) * square, 1e-5)


def test_a_product_that_cublas_lacks_is_made_by_our_kernel(gpu, checks, stand_in, monkeypatch):
    from pyseg_kernels.gpu.autotune import TRIALS, Autotuner

    monkeypatch.setattr("emulator.cublas.cublasLtMatmul", lambda *arguments: 15)
    multiply = Autotuner()
    a = checks.factor(checks.activations(8, 8))
    out = stand_in.zeros((8, 8), np.float32)
    for _ in range(TRIALS + 1):
        multiply(a, a, out)
    square = np.linalg.matrix_power(a.data.get().astype(np.float32), 2)
    checks.assert_close("every product, once", out, (TRIALS + 1) * square, 1e-5)


def test_a_kernel_will_not_write_to_the_wrong_array(gpu, checks, stand_in):
    x, gain = checks.activations(2, 8), checks.parameters(8)
    for wrong in (gain, stand_in.zeros(8, np.float64), stand_in.zeros(16, np.float32)[::2]):
        with pytest.raises(TypeError, match="contiguous device array of float32"):
            gpu.add_layer_norm_backward(None, x, x, gain, 1e-5, wrong, wrong)


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("x[threadIdx.x + 1] = 1;", "beyond the end"),
        ("*(float4*)(x + 1) = {};", "misaligned"),
        ("if (warp()) __syncthreads();", "part of a block"),
        ("if (lane()) warp_sum(1.0f);", "part of a warp"),
        (
            "__shared__ float y[THREADS];\n"
            "y[threadIdx.x] = 1; x[threadIdx.x] = y[threadIdx.x ^ 32];",
            "NaN",
        ),
    ],
)
def test_the_emulator_exposes_faults(gpu, stand_in, body, complaint):
    from pyseg_kernels.gpu.launch import source

    code = f"{source('common.cuh')}\nKERNEL(THREADS) faulty(float* x) {{\n{body}\n}}"
    kernel, x = (
        stand_in.RawModule(code=code).get_function("faulty"),
        stand_in.zeros(256, np.float32),
    )
    with pytest.raises((RuntimeError, AssertionError), match=complaint):
        kernel((1,), (256,), (x,))
        assert np.isfinite(x.get()).all(), "NaN"
