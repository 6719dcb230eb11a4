"""The kernel that runs all of a Transformer's blocks, against the layers that it stands for."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from pyseg.nn import FeedForward, PostNormBlock, PreNormBlock, SelfAttention, freeze_blocks
from pyseg_kernels import cpu, reference, threads
from pyseg_kernels.cpu import blocks as fused
from pyseg_kernels.cpu import team

BATCHES = [[1], [5, 6, 7], [31, 1, 32, 33], [2, 211]]
SIZES = [(2, 1, 1), (42, 3, 37), (128, 2, 97)]  # width, heads and hidden


def frozen(ops, pre_norm, sizes, precision, fuse=True):
    width, heads, hidden = sizes
    rng = np.random.default_rng(0)
    blocks = []
    for _ in range(2):
        attention = SelfAttention(ops, width, heads, rotary_length=256 * pre_norm)
        feed_forward = FeedForward(ops, width, hidden, convolution=5 * (width != 128))
        kind = PreNormBlock if pre_norm else PostNormBlock
        block = kind(ops, attention, feed_forward, width, dropout=0.0, eps=1e-3)
        for parameter in block.parameters().values():
            parameter.std = parameter.std or 0.1  # so that the biases and the gains count
        block.initialize(rng)
        blocks.append(block)
    return freeze_blocks(blocks, precision, fuse)


def run(blocks, width, lengths):
    x, normed = np.random.default_rng(1).standard_normal((2, sum(lengths), width), np.float32)
    (result,) = threads.parallel_map(lambda _: blocks(x, normed, np.array(lengths)), [0])
    return result


@pytest.fixture
def three_threads(monkeypatch):
    """Even the least work is shared."""
    monkeypatch.setattr(threads, "_count", 3)
    monkeypatch.setattr(fused, "WORTH_A_HELPER", 1)


@pytest.mark.usefixtures("three_threads")
@pytest.mark.parametrize("sizes", SIZES)
@pytest.mark.parametrize("pre_norm", [False, True])
@pytest.mark.parametrize(("precision", "tolerance"), [("int8", 0), ("fp32", 1e-4)])
def test_it_agrees_with_the_reference(pre_norm, sizes, precision, tolerance, monkeypatch):
    ours = frozen(cpu, pre_norm, sizes, precision)
    theirs = frozen(reference, pre_norm, sizes, precision)
    for count in (1, 3):
        monkeypatch.setattr(threads, "_count", count)
        for lengths in BATCHES:
            expected = run(theirs, sizes[0], lengths)
            found = run(ours, sizes[0], lengths)
            np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance, equal_nan=False)


def test_the_layers_give_the_same_without_it():
    results = [
        run(frozen(cpu, True, SIZES[1], "int8", fuse), 42, [9, 40]) for fuse in (True, False)
    ]
    np.testing.assert_array_equal(*results)


@pytest.mark.usefixtures("three_threads")
def test_it_does_not_wait_for_helpers_that_come_late_or_never(monkeypatch):
    blocks = frozen(cpu, True, SIZES[1], "int8")
    expected = run(blocks, 42, [50])
    offered = []
    monkeypatch.setattr(team, "offer", offered.append)
    found = run(blocks, 42, [50])
    np.testing.assert_array_equal(found, expected)

    assert len(offered) == 2
    late = threading.Thread(target=offered[0])
    late.start()
    late.join()
    np.testing.assert_array_equal(found, expected)


@pytest.mark.usefixtures("three_threads")
def test_many_callers_can_share_it():
    blocks = frozen(cpu, True, SIZES[2], "int8")
    batches = [[length, 3] for length in range(20, 60)]
    expected = [run(blocks, 128, lengths) for lengths in batches]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda lengths: run(blocks, 128, lengths), batches))
    for pair in zip(found, expected, strict=True):
        np.testing.assert_array_equal(*pair)
