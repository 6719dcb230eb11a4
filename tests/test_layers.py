"""What layers do with their weights besides multiplying: packing, keeping and freezing them."""

import numpy as np
import pytest

from pyseg.nn import Layer, Linear, SelfAttention
from pyseg_kernels import cpu, reference


class Stack(Layer):
    def __init__(self, ops):
        self.layers = [Linear(ops, 8, 8), Linear(ops, 8, 8)]


@pytest.fixture(params=[reference, cpu], ids=["numpy", "numba"])
def stack(request, rng):
    stack = Stack(request.param)
    stack.initialize(rng)
    return stack


@pytest.fixture
def x(rng):
    return rng.standard_normal((5, 8), np.float32)


def test_freeze_reaches_a_linear_held_in_a_list(stack, x):
    stack.freeze("int8")
    for layer in stack.layers:
        y, backward = layer(x)
        assert 1e-4 < np.abs(y - x @ layer.weight.value).max() < 0.1  # rounded, but not far
        with pytest.raises(RuntimeError, match="frozen"):
            backward(y)


def test_frozen_attention_has_no_backward_pass(x):
    attention = SelfAttention(reference, width=8, heads=2)
    attention.freeze("fp32")
    y, backward = attention(x, np.array([5]))
    with pytest.raises(RuntimeError, match="frozen"):
        backward(y)


def test_int8_training_packs_a_weight_once_until_it_changes(stack, x):
    stack.use_int8(True)
    layer = stack.layers[1]

    def both_ways():
        y, backward = layer(x)
        return np.stack([y, backward(x)])

    before = both_ways()
    layer.weight.value *= 2
    np.testing.assert_array_equal(both_ways(), before)
    stack.weights_changed()
    np.testing.assert_array_equal(both_ways(), 2 * before)


def test_fp32_training_always_reads_the_present_weight(stack, x):
    layer = stack.layers[0]
    before, _ = layer(x)
    layer.weight.value *= 2
    np.testing.assert_array_equal(layer(x)[0], 2 * before)
