"""The models that are timed. Their weights are random, which makes no difference to the time."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from pyseg.models.bert import SMALL, Bert
from pyseg.models.model import Model
from pyseg.models.punctuator import GROWN, LARGE, MEDIUM
from pyseg.models.shared.system import System
from pyseg.models.shared.transformer import Transformer
from pyseg.text.characters import MARKS
from pyseg.text.vocabulary import Vocabulary
from pyseg_kernels import reference

VOCABULARY = 10_000
SYSTEMS: dict[str, Transformer] = {
    "default": MEDIUM,
    "large": LARGE,
    "grown": GROWN,
    "bert-4x256": SMALL,
    "bert-12x768": Bert(layers=12, width=768, heads=12, hidden=3072, positions=512),
}


@lru_cache(1)
def random_model(system: System, pairs: bool = False, labels: tuple[str, ...] = MARKS) -> Model:
    model = Model(system, Vocabulary([""] * VOCABULARY), labels=labels, pairs=pairs)
    network = model.network(reference)
    rng = np.random.default_rng(0)
    for parameter in network.parameters().values():
        parameter.std = parameter.std or 0.02  # so that the checks see the biases too
        parameter.initialize(rng)
    return replace(model, weights=network.weights())


def forward_operations(a: Transformer, count: int, length: int) -> float:
    """In the blocks' matrix products, attention's included."""
    return 2.0 * count * length * a.layers * a.width * (4 * a.width + 2 * a.hidden + 2 * length)
