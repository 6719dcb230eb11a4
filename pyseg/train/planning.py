"""From a recipe, or a model to start from, to the model that a run trains."""

from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from pyseg_kernels import reference

from ..arrays import Array, positions
from ..errors import PysegError, check_choice, require
from ..models import open_model
from ..models.model import Model
from ..models.registry import RECIPES
from ..models.shared.recipe import Settings
from ..text.tags import SCHEMES, Scheme
from ..text.vocabulary import Vocabulary
from .corpus import Corpus
from .growing import grow

ENOUGH_TO_COUNT = 2_000_000  # characters, for the frequencies of labels and tags
NEW_HEAD_RATE_FACTOR = 10  # at the gentle rate that suits a trained encoder, it would hardly start


@dataclass(frozen=True)
class Changes:
    """What the user changes in a recipe. None leaves a thing as it is."""

    tags: str | None = None
    layers: int | None = None
    width: int | None = None
    classes: int | None = None
    marks: int | None = None
    no_fold: str | None = None  # the forms that get ids of their own; "" for all of them
    # These change only the decoding, so they apply to a finished model too.
    sliding: int | None = None
    beam: int | None = None
    length_penalty: float | None = None
    combine: str | PathLike[str] | None = None
    combine_weight: float | None = None

    def given(self, *names: str) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in names}
        return {name: value for name, value in values.items() if value is not None}


class Plan(NamedTuple):
    """All that is settled before the corpus is read."""

    model: Model
    settings: Settings
    initial: Model | None  # the trained model that it starts from


def plan(recipe_name: str | None, init: str | PathLike[str] | None, changes: Changes) -> Plan:
    """Without a recipe, `init` goes on as the kind of model that it is."""
    check_choice("recipe", recipe_name or "default", RECIPES)
    recipe = RECIPES[recipe_name or "default"]
    sizes = changes.given("layers", "width", "classes")
    if init is None:
        initial = None
        model = replace(recipe.model, system=recipe.model.system.resized(**sizes))
        settings = recipe.settings
    else:
        for name in sizes | changes.given("no_fold", "marks"):
            raise PysegError(f"--init brings its own network; leave out --{name.replace('_', '-')}")
        initial = open_model(init, for_training=True)
        if recipe.grows:
            initial = grow(initial, recipe.model.system)
        model = initial.system.under_recipe(initial, recipe.model) if recipe_name else initial
        settings = recipe.settings
        if not recipe.continues:
            settings = replace(initial.system.fine_tuning(), pretrain=settings.pretrain)

    if changes.tags:
        check_choice("tags", changes.tags, SCHEMES)
        model = replace(model, tags=changes.tags, pairs=False, layout=False)
    if changes.marks:
        model = model.system.with_marks(model, changes.marks)
    if initial and model.tags != initial.tags:
        factor = max(settings.head_rate_factor, NEW_HEAD_RATE_FACTOR)
        settings = replace(settings, head_rate_factor=factor)
    if model.scheme:
        settings = replace(settings, augment=False)  # no tag stands for a heading's unmarked end
        model = _with_tag_pairs(model, np.zeros(model.scheme.allowed.shape, int))
    return Plan(with_decoding(model, changes), settings, initial)


def with_decoding(model: Model, changes: Changes) -> Model:
    """The model with the changes to its decoding, checked as a whole."""
    decoding = changes.given("sliding", "beam", "length_penalty")
    if changes.combine:
        model = replace(model, partner=open_model(changes.combine))
        decoding["partner_weight"] = 1.0
    if changes.combine_weight:
        require(model.partner, "--combine-weight needs a model to combine with; add --combine")
        decoding["partner_weight"] = changes.combine_weight
    model = replace(model, decoding=replace(model.decoding, **decoding))
    try:
        model.check()
    except PysegError as conflict:
        raise PysegError(f"{conflict}; change the options or the recipe") from None
    return model


def fit_to_corpus(plan: Plan, corpus: Corpus, no_fold: str | None = None) -> Model:
    """The planned model with its vocabulary, its tags' counts, and the weights it starts from."""
    model = plan.model
    paragraphs = corpus.paragraphs()
    if model.scheme:
        sample = paragraphs.sample(ENOUGH_TO_COUNT)
        model = _with_tag_pairs(model, _count_tag_pairs(sample, model.scheme))
    if plan.initial:
        return replace(model, weights=_kept_weights(plan.initial, model, corpus))

    # The rarest characters stay out, so that the model also learns to read an unknown one.
    at_least = 2 + paragraphs.size // 10_000_000
    vocabulary = Vocabulary.from_counts(
        corpus.counts, at_least, fold=no_fold != "", apart=no_fold or ""
    )
    return replace(model, system=model.system.sized_for(paragraphs.size), vocabulary=vocabulary)


def _with_tag_pairs(model: Model, counts: Array) -> Model:
    return replace(model, decoding=replace(model.decoding, tag_pairs=counts.tolist()))


def _count_tag_pairs(corpus: Corpus, scheme: Scheme) -> Array:
    """[K, K]: how often tag j follows tag i in a paragraph."""
    tags = scheme.encode(corpus.read()["mark"], corpus.lengths)
    later = np.flatnonzero(positions(corpus.lengths) > 0)
    counts = np.zeros(scheme.allowed.shape, int)
    np.add.at(counts, (tags[later - 1], tags[later]), 1)
    return counts


def _kept_weights(initial: Model, model: Model, corpus: Corpus) -> dict[str, Array]:
    """Those of `initial` that `model` has too. The trainer starts the others at random."""
    network = model.network(reference)
    parameters = network.parameters()
    weights = {
        name: value
        for name, value in initial.weights.items()
        if name in parameters and value.shape == parameters[name].value.shape
    }
    if network.head:
        weights |= _output_layer(initial, model, corpus, network.encoder.width)
    return weights


def _output_layer(initial: Model, model: Model, corpus: Corpus, width: int) -> dict[str, Array]:
    """Each output that `initial` has learnt keeps its columns. A new one starts at its prior.

    If it started at even odds, the encoder would spend its first steps learning the labels'
    frequencies, and would do so by making all its vectors alike.
    """
    same_meaning = (
        "head.weight" in initial.weights  # an imported encoder has no output layer
        and initial.tags == model.tags
        and initial.lstm == model.lstm
        and tuple(initial.labels) == tuple(model.labels)
    )
    learnt = initial.outputs if same_meaning else {}
    tokens = corpus.sample(ENOUGH_TO_COUNT).read()

    weight = np.zeros((width, model.output_size), np.float32)
    bias = np.zeros(model.output_size, np.float32)
    for name, columns in model.outputs.items():
        if name in learnt:
            weight[:, columns] = initial.weights["head.weight"][:, learnt[name]]
            bias[columns] = initial.weights["head.bias"][learnt[name]]
            continue
        if name == "tag":
            counts = np.sum(model.decoding.tag_pairs, 0)
        else:
            labels = tokens[name]
            counts = np.bincount(labels[labels >= 0], minlength=len(bias[columns]))
        bias[columns] = np.log((counts + 1) / (counts + 1).sum())
    return {"head.weight": weight, "head.bias": bias}
