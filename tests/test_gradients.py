"""Every backward pass against float64 finite differences, under a random upstream gradient."""

import math
from dataclasses import replace

import numpy as np
import pytest

from pyseg import nn
from pyseg.models.bert import Bert
from pyseg.models.bigru import BiGru
from pyseg.models.bilstm_crf import BiLstmCrf
from pyseg.models.gru_lm import GruLm
from pyseg.models.model import Model
from pyseg.models.ngram_crf import NgramCrf
from pyseg.models.punctuator import Punctuator
from pyseg.models.registry import RECIPES
from pyseg.models.shared.loss import Batch
from pyseg.text.hints import SIZES
from pyseg.text.vocabulary import Vocabulary
from pyseg_kernels import reference as ops
from pyseg_kernels.reference.activation import coarse_gelu, gelu

LENGTHS = np.array([3, 1, 5])
ROWS, WIDTH = 9, 8
SHAPE = {"layers": 2, "width": WIDTH, "heads": 2, "hidden": 11, "positions": 5, "dropout": 0.2}
BERT = Bert(**SHAPE)
PUNCTUATOR = Punctuator(**SHAPE, bigram_buckets=13, bigram_width=3)


def assert_gradient(loss, x, gradient, name="x"):
    expected = np.zeros_like(x)
    for index in np.ndindex(x.shape):
        centre = x[index]
        x[index] = centre + 1e-6
        above = loss()
        x[index] = centre - 1e-6
        expected[index] = (above - loss()) / 2e-6
        x[index] = centre
    np.testing.assert_allclose(
        gradient, expected, rtol=1e-4, atol=2e-5, equal_nan=False, err_msg=name
    )


def randomize(layer, rng):
    for parameter in layer.parameters().values():
        parameter.value = 0.5 * rng.standard_normal(parameter.value.shape)
        parameter.grad = np.zeros_like(parameter.value)


def assert_parameter_gradients(layer, loss):
    for parameter in layer.parameters().values():
        for ids, rows in getattr(parameter, "row_grads", ()):
            np.add.at(parameter.grad, ids, rows)
    gradients = {name: parameter.grad.copy() for name, parameter in layer.parameters().items()}
    for name, value in layer.weights().items():
        assert_gradient(loss, value, gradients[name], name)


def check(layer, call, inputs=1):
    """call(*xs) returns the layer's outputs, then its backward pass."""
    rng = np.random.default_rng(0)
    randomize(layer, rng)
    xs = [rng.standard_normal((ROWS, WIDTH)) for _ in range(inputs)]
    *ys, backward = call(*xs)
    dys = [rng.standard_normal(y.shape) for y in ys]
    dxs = backward(*dys)

    def loss():
        return sum((y * dy).sum() for y, dy in zip(call(*xs)[:-1], dys, strict=True))

    assert_parameter_gradients(layer, loss)
    for i, x in enumerate(xs):
        dx = dxs[i] if isinstance(dxs, tuple) else dxs
        assert_gradient(loss, x, np.zeros_like(x) if dx is None else dx)


def same_dropout():
    return np.random.default_rng(1)


@pytest.mark.parametrize("gelu", [False, True])
def test_linear(gelu):
    layer = nn.Linear(ops, WIDTH, 5, gelu)
    check(layer, layer)


@pytest.mark.parametrize("inputs", [1, 2])
def test_layer_norm(inputs):
    layer = nn.LayerNorm(ops, WIDTH, 1e-5)
    check(layer, layer, inputs)


def test_embedding():
    layer = nn.Embedding(ops, 4, WIDTH)
    check(layer, lambda: layer(np.array([2, 0, 2, 3])), inputs=0)


def test_a_convolution_of_even_size_gives_no_wrong_gradient():
    layer = nn.Convolution(ops, 3, 4)
    layer.taps.value = np.ones((4, 3))
    y, backward = layer(np.ones((5, 3)), np.array([5]))
    with pytest.raises(ValueError, match="odd size"):
        backward(y)


def test_dropout():
    layer = nn.Dropout(ops, 0.4)
    check(layer, lambda x: layer(x, same_dropout()))


@pytest.mark.parametrize(
    "layer",
    [
        nn.Convolution(ops, WIDTH, 5),
        nn.SelfAttention(ops, WIDTH, 2),
        nn.SelfAttention(ops, WIDTH, 2, rotary_length=5),
        nn.FeedForward(ops, WIDTH, 7, convolution=3),
        nn.LSTM(ops, WIDTH, 3),
        nn.GRU(ops, WIDTH, 3),
        nn.GRU(ops, WIDTH, 2, directions=1),
    ],
)
def test_layers_over_sequences(layer):
    check(layer, lambda x: layer(x, LENGTHS))


@pytest.mark.parametrize(("kind", "inputs"), [(nn.PostNormBlock, 1), (nn.PreNormBlock, 2)])
def test_block(kind, inputs):
    attention, feed_forward = nn.SelfAttention(ops, WIDTH, 2), nn.FeedForward(ops, WIDTH, 7)
    block = kind(ops, attention, feed_forward, WIDTH, dropout=0.2, eps=1e-5)
    check(block, lambda *xs: block(*xs, LENGTHS, same_dropout()), inputs)


@pytest.mark.parametrize("system", [BERT, PUNCTUATOR])
def test_network(system, rng):
    network = Model(system, Vocabulary([""] * 6), tags="bi").network(ops)
    ids = rng.integers(6, size=ROWS)
    check(network, lambda: network(ids, LENGTHS, same_dropout()), inputs=0)


def test_a_layer_finds_layers_in_any_collection():
    layer = nn.Layer()
    layer.sizes = [3, 5]
    layer.pair = (nn.Linear(ops, 3, 5),)
    layer.named = {"a": nn.Embedding(ops, 3, 5)}
    assert list(layer.parameters()) == ["pair.0.weight", "pair.0.bias", "named.a.table"]


def test_cross_entropy(rng):
    logits, targets = rng.standard_normal((4, 5)), np.array([4, -1, 0, 2])
    assert_gradient(
        lambda: ops.cross_entropy(logits, targets, 0.3)[0],
        logits,
        ops.cross_entropy(logits, targets, 0.3)[1],
    )


def test_the_loss_on_marks_with_hints_and_auxiliary_losses(rng, monkeypatch):
    system = replace(PUNCTUATOR, layers=1, bigram_dropout=0.3)
    model = Model(system, Vocabulary([""] * 6), pairs=True, layout=True)
    objective = system.loss(ops, model, RECIPES["large"].settings)
    labels = {name: rng.integers(-1, 2, ROWS) for name in model.outputs}
    labels["mark"] = np.array([-1, 2, -1, -1, -1, 1, 0, 5, -1])
    hints = rng.integers(SIZES, size=(ROWS, len(SIZES))) * (rng.random((ROWS, 1)) < 0.5)
    batch = Batch(rng.integers(6, size=ROWS), LENGTHS, labels, hints, mask_rate=0.7)
    terms, cross_entropy = [], ops.cross_entropy
    monkeypatch.setattr(
        ops, "cross_entropy", lambda *args: terms.append(cross_entropy(*args)) or terms[-1]
    )

    def loss():
        terms.clear()
        objective(batch, 0.25, same_dropout())
        return sum(term for term, _ in terms)

    randomize(objective, rng)
    loss()
    assert_parameter_gradients(objective, loss)


WINDOWS = np.array([3, 7, 5])
SIX_TAGS = np.array([-1, 5, -1, -1, 2, 3, 4, 0, 1, -1, -1, 0, 4, 5, -1])
TINY_BERT = replace(BERT, layers=1, width=4, hidden=3, positions=8)


@pytest.mark.parametrize(
    ("system", "fields"),
    [
        (BiLstmCrf(2, 2, 0.2), {"tags": "six", "crf": True}),
        (BiGru(1, 3, 0.0), {"tags": "six"}),
        (NgramCrf(11), {"tags": "six", "crf": True}),
        (TINY_BERT, {"lstm": True, "tags": "six", "crf": True}),
        (GruLm(2, 3, classes=3), {"labels": ("", "，", "。")}),
    ],
)
def test_the_papers_losses(system, fields, rng):
    objective = system.loss(
        ops, Model(system, Vocabulary([""] * 7), **fields), RECIPES["bert"].settings
    )
    batch = Batch(rng.integers(7, size=15), WINDOWS, {"tag": SIX_TAGS, "mark": SIX_TAGS})
    randomize(objective, rng)
    objective(batch, 0.25, same_dropout())
    assert_parameter_gradients(objective, lambda: objective(batch, 0.25, same_dropout()))


def test_pretraining_teaches_the_encoder_its_two_tasks_alone(rng, monkeypatch):
    model = Model(replace(TINY_BERT, segments=True), Vocabulary([""] * 7), window=5, tags="six")
    objective, batch = (
        model.system.loss(ops, model, RECIPES["bert-pretrain"].settings),
        Batch(rng.integers(7, size=15), WINDOWS, {"tag": SIX_TAGS, "mark": SIX_TAGS}),
    )
    terms, cross_entropy = [], ops.cross_entropy
    monkeypatch.setattr(
        ops, "cross_entropy", lambda *args: terms.append(cross_entropy(*args)) or terms[-1]
    )

    def loss():
        terms.clear()
        objective(batch, 0.25, same_dropout())
        _, (follows, _), (masked, _) = terms
        return follows + masked

    randomize(objective, rng)
    loss()
    for parameter in objective.network.head.parameters().values():
        assert parameter.grad.any()
        parameter.grad[:] = 0
    assert_parameter_gradients(objective, loss)


def test_gelu_is_the_exact_one():
    x = np.linspace(-12, 12, 4001)
    exact = [value * (1 + math.erf(value / math.sqrt(2))) / 2 for value in x]
    np.testing.assert_allclose(gelu(x), exact, rtol=0, atol=1e-7)
    np.testing.assert_allclose(coarse_gelu(x), exact, rtol=0, atol=1.3e-3)


def test_dropout_keeps_the_mean_and_drops_its_share():
    y = ops.dropout(np.ones(100_000), 0.25, seed=3)
    assert (y == 0).mean() == pytest.approx(0.25, abs=0.01)
    assert y.mean() == pytest.approx(1, abs=0.01)


def test_int8_gradients_are_close_to_exact_ones(rng):
    """Rounding has no slope, so these are compared with the gradients that were checked above."""
    x, weight, dy = (rng.standard_normal(shape) for shape in ((50, 30), (30, 20), (50, 20)))
    results = []
    for precision in ("fp32", "int8"):
        dweight, dbias = np.zeros((30, 20)), np.zeros(20)
        _, saved = ops.linear(x, ops.pack(weight / 6, precision), np.zeros(20), gelu=True)
        transposed = ops.pack(weight / 6, precision, transpose=True)
        results.append((ops.linear_backward(dy, saved, transposed, dweight, dbias), dweight, dbias))
    for exact, rounded in zip(*results, strict=True):
        assert np.linalg.norm(rounded - exact) < 0.02 * np.linalg.norm(exact)
