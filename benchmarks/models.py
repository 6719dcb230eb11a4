"""The models that are timed. Their weights are random, which makes no difference to the time."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from pyseg.models.model import AnyArchitecture, Model
from pyseg.models.transformer import Architecture
from pyseg.text.characters import MARKS
from pyseg.text.vocabulary import Vocabulary
from pyseg.train.recipes import BERT, DEFAULT, LARGE
from pyseg_kernels import reference

VOCABULARY = 10_000
ARCHITECTURES = {
    "default": DEFAULT,
    "large": LARGE,
    "bert-4x256": BERT,
    "bert-12x768": Architecture(layers=12, width=768, heads=12, hidden=3072, max_length=512),
}


@lru_cache(1)
def random_model(
    architecture: AnyArchitecture, pairs: bool = False, labels: tuple[str, ...] = MARKS
) -> Model:
    model = Model(architecture, Vocabulary([""] * VOCABULARY), labels=labels, pairs=pairs)
    tagger = model.tagger(reference)
    for parameter in tagger.parameters().values():
        parameter.std = parameter.std or 0.02  # so that the checks see the biases too
    tagger.initialize(np.random.default_rng(0))
    return replace(model, weights=tagger.weights())


def forward_operations(a: Architecture, count: int, length: int) -> float:
    """In the blocks' matrix products, attention's included."""
    return 2.0 * count * length * a.layers * a.width * (4 * a.width + 2 * a.hidden + 2 * length)
