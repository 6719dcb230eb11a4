"""From a recipe, or a model to start from, and the options, to the model that a run trains."""

from argparse import Namespace
from dataclasses import fields, replace
from typing import Any

import numpy as np

from pyseg_kernels import Array, reference
from pyseg_kernels.reference.sequences import positions, run_rows

from ..errors import PysegError, check_choice
from ..models import open_model
from ..models.language import LanguageArchitecture
from ..models.model import AnyArchitecture, Model
from ..models.templates import TEMPLATES, TemplateArchitecture
from ..models.transformer import Architecture
from ..text.tags import Scheme
from ..text.vocabulary import Vocabulary
from .corpus import Corpus
from .recipes import MARK_SETS, RECIPES, Settings, fine_tuning

COUNTED = 2_000_000  # characters that are enough to count labels in
NEW_HEAD_GAIN = 10  # at the gentle rate that suits a trained body, a new head would hardly start


def _given(args: Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}


def _resized(architecture: AnyArchitecture, sizes: dict[str, int]) -> AnyArchitecture:
    """A Transformer keeps the width of its heads, and the proportion of its feed-forward."""
    if unknown := sizes.keys() - {field.name for field in fields(architecture)}:
        raise PysegError(f"this recipe has no --{min(unknown)}; leave it out")
    changes: dict[str, Any] = dict(sizes)
    if isinstance(architecture, Architecture) and (width := sizes.get("width")):
        head = architecture.width // architecture.heads
        if width % (head if width > head else 2):
            raise PysegError(
                f"--width must be a multiple of {head}, or an even number below it, not {width}"
            )
        changes |= {
            "heads": max(1, width // head),
            "hidden": architecture.hidden * width // architecture.width,
        }
    return replace(architecture, **changes)


def _inherit(initial: Model, wanted: Model) -> Model:
    """`wanted`'s heads on `initial`'s network."""
    network, other = initial.architecture, wanted.architecture
    if network.kind != other.kind:
        raise PysegError(
            f"--init has a {network.kind} network and --recipe a {other.kind} one; leave one out"
        )
    if isinstance(network, Architecture) and isinstance(other, Architecture):
        network = replace(network, lstm=other.lstm, segments=network.segments or other.segments)
    if isinstance(network, LanguageArchitecture):  # whose marks are inputs too
        wanted = replace(wanted, labels=initial.labels)
    window = min(wanted.window, network.max_length - 3)  # pre-training has one more frame
    return replace(wanted, architecture=network, vocabulary=initial.vocabulary, window=window)


def plan(args: Namespace) -> tuple[Model, Settings, Model | None]:
    """All that the options settle before the corpus is read: the model, its settings, and --init's model."""
    name = args.recipe or ("default" if args.corpus else "toy")
    check_choice("recipe", name, RECIPES)
    model, settings = RECIPES[name].model(Vocabulary([""] * 5)), RECIPES[name].settings
    sizes, initial = _given(args, "layers", "width", "classes"), None
    if args.init:
        if fixed := sizes | _given(args, "no_fold", "marks"):
            raise PysegError(
                f"--init brings its own network; leave out --{min(fixed).replace('_', '-')}"
            )
        initial = open_model(args.init, for_training=True)
        model = _inherit(initial, model) if args.recipe else initial
        settings = replace(fine_tuning(initial), pretrain=settings.pretrain)
    model = replace(model, architecture=_resized(model.architecture, sizes))
    if args.tags:
        model = replace(model, tags=args.tags, pairs=False)
    if initial and model.tags != initial.tags:
        settings = replace(settings, head_gain=max(settings.head_gain, NEW_HEAD_GAIN))
    if args.marks:
        if not isinstance(model.architecture, LanguageArchitecture):
            raise PysegError("--marks is for --recipe gru-lm; a tagger takes --tags")
        model = replace(model, labels=MARK_SETS[args.marks])
    if model.scheme:
        settings = replace(
            settings, augment=False
        )  # a scheme has no tag for a heading's unmarked end
        model = _with_tag_pairs(model, np.zeros(model.scheme.allowed.shape, int))
    return with_decoding(model, args), settings, initial


def with_decoding(model: Model, args: Namespace) -> Model:
    """The options that can change at any time, after training too."""
    changes = _given(args, "sliding", "beam", "length_penalty")
    if args.combine:
        model, changes["partner_weight"] = replace(model, partner=open_model(args.combine)), 1.0
    if args.combine_weight:
        if not model.partner:
            raise PysegError("--combine-weight needs a model to combine with; add --combine")
        changes["partner_weight"] = args.combine_weight
    model = replace(model, decoding=replace(model.decoding, **changes))
    if conflict := model.conflict():
        raise PysegError(f"{conflict}; change the options or the recipe")
    return model


def _with_tag_pairs(model: Model, counts: Array) -> Model:
    return replace(model, decoding=replace(model.decoding, tag_pairs=counts.tolist()))


def _count_tag_pairs(corpus: Corpus, scheme: Scheme) -> Array:
    every = slice(None, None, 1 + len(corpus.tokens) // COUNTED)
    lengths = corpus.lengths[every]
    tags = scheme.encode(corpus.read(run_rows(corpus.starts[every], lengths))[1][:, 0], lengths)
    counts, later = np.zeros(scheme.allowed.shape, int), np.flatnonzero(positions(lengths))
    np.add.at(counts, (tags[later - 1], tags[later]), 1)
    return counts


def _log_shares(model: Model, corpus: Corpus) -> Array:
    """Of each output, among those that it shares a softmax with."""
    if model.scheme:
        counts = [np.sum(model.decoding.tag_pairs, 0)]
    else:
        labels = corpus.read(slice(None, None, 1 + len(corpus.tokens) // COUNTED))[1].T
        sizes = (columns.stop - columns.start for columns in model.columns)
        counts = [
            np.bincount(y[y >= 0], minlength=size) for size, y in zip(sizes, labels, strict=False)
        ]
    return np.concatenate([np.log((1 + n) / (1 + n).sum(), dtype="f") for n in counts])


def _kept_weights(initial: Model, model: Model, corpus: Corpus) -> dict[str, Array]:
    """Those of `initial` that still mean the same. The trainer starts the others at random."""

    def outputs(m: Model) -> tuple[object, ...]:
        return m.tags, tuple(m.labels), m.pairs, getattr(m.architecture, "lstm", False)

    blank = model.tagger(reference).weights()
    same_head = outputs(initial) == outputs(model) and np.any(initial.weights.get("head.weight", 1))
    kept = {
        name: value
        for name, value in initial.weights.items()
        if name in blank
        and value.shape == blank[name].shape
        and (same_head or not name.startswith(("head.", "crf.")))
    }
    if not same_head and "head.bias" in blank:
        # From even odds, the encoder would learn the outputs' shares first, by making all its own alike.
        kept |= {"head.weight": blank["head.weight"], "head.bias": _log_shares(model, corpus)}
    return kept


def fit_to_corpus(
    model: Model, initial: Model | None, corpus: Corpus, no_fold: str | None
) -> Model:
    """The planned model with its vocabulary, the counts of its tags, and any weights that it starts from."""
    if model.scheme:
        model = _with_tag_pairs(model, _count_tag_pairs(corpus, model.scheme))
    if initial:
        return replace(model, weights=_kept_weights(initial, model, corpus))
    if isinstance(model.architecture, TemplateArchitecture):  # a small corpus has few features
        buckets = min(model.architecture.buckets, 2 * len(TEMPLATES) * len(corpus.tokens))
        model = replace(model, architecture=TemplateArchitecture(buckets))
    # The rarest characters stay out, so that the model also learns what to do with an unknown one.
    at_least = 2 + len(corpus.tokens) // 10_000_000
    vocabulary = Vocabulary.from_counts(
        corpus.counts, at_least, fold=no_fold != "", apart=no_fold or ""
    )
    return replace(model, vocabulary=vocabulary)
