"""Enlarging a trained model."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.models import random_model
from pyseg import PysegError, Segmenter
from pyseg.models import open_model
from pyseg.models.bert import SMALL
from pyseg.models.punctuator import GROWN, TOY
from pyseg.models.registry import RECIPES
from pyseg.models.shared.loss import Batch
from pyseg.train.growing import grow
from pyseg.train.planning import Changes, plan
from pyseg.train.trainer import Trainer
from pyseg_kernels import reference

IDS = np.random.default_rng(0).integers(5, 99, size=(2, 17))
LARGER = replace(TOY, layers=5, width=96, heads=3, hidden=160)


@pytest.mark.parametrize("system", [TOY, replace(TOY, layers=3), LARGER])
def test_a_grown_model_computes_what_the_small_one_did(system):
    small = random_model(TOY)
    grown = grow(small, system)
    assert not grown.mismatch()
    before, after = (Segmenter(model, "numpy", "fp32").logits(IDS) for model in (small, grown))
    np.testing.assert_allclose(after, before, atol=1e-3)


@pytest.mark.parametrize(
    "system",
    [
        replace(LARGER, heads=2),
        replace(LARGER, bigram_buckets=5000),
        replace(LARGER, bigram_width=32),
        replace(LARGER, layers=1),
        SMALL,
    ],
)
def test_a_network_that_cannot_hold_the_small_one_is_refused(system):
    with pytest.raises(PysegError, match="only a smaller network"):
        grow(random_model(TOY), system)


def test_the_recipe_grows_the_shipped_model():
    planned = plan("grown", "default", Changes())
    assert planned.model.system == GROWN
    models = open_model("default"), planned.initial
    before, after = (Segmenter(model, "numpy", "fp32").logits(IDS) for model in models)
    np.testing.assert_allclose(after, before, atol=0.01)


def test_every_new_weight_goes_on_to_learn():
    grown = grow(random_model(TOY), LARGER)
    trainer = Trainer(reference, grown, replace(RECIPES["toy"].settings, weight_decay=0), seed=0)
    batch = Batch(IDS.ravel(), np.array([17, 17]), {"mark": IDS.ravel() % 3})
    for step in range(3):
        trainer.step(batch, step, schedule=1.0)
    for name, value in trainer.model_weights().items():
        if name.endswith(".weight"):
            assert (value != grown.weights[name]).mean() > 0.99, name
