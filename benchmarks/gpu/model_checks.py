"""Every kind of model, a small one of each, trained and run on the GPU and on the reference."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from pyseg.inference.labeller import Labeller
from pyseg.models.bert import SMALL as BERT
from pyseg.models.bigru import BiGru
from pyseg.models.bilstm_crf import BiLstmCrf
from pyseg.models.gru_lm import GruLm
from pyseg.models.model import Model
from pyseg.models.ngram_crf import NgramCrf
from pyseg.models.punctuator import LARGE, MEDIUM
from pyseg.models.registry import RECIPES
from pyseg.models.shared.loss import Batch
from pyseg.models.shared.recipe import Settings
from pyseg.models.shared.system import System
from pyseg.nn import Table
from pyseg.train.batches import Batches
from pyseg.train.corpus import Corpus, open_corpus
from pyseg.train.planning import Plan, fit_to_corpus
from pyseg.train.trainer import Trainer
from pyseg.train.training import SAMPLE
from pyseg_kernels import Array, gpu, reference, threads

from ..timing import check

_BERT = replace(BERT, layers=1, width=32, heads=2, hidden=48)
SMALL: dict[str, System] = {
    "default": replace(
        MEDIUM, layers=2, width=32, heads=1, hidden=48, bigram_buckets=999, bigram_width=4
    ),
    "large": replace(
        LARGE, layers=1, width=32, heads=1, hidden=48, bigram_buckets=999, bigram_width=4
    ),
    "bert-pretrain": replace(_BERT, segments=True),
    "bert": _BERT,
    "bert-bilstm-crf": _BERT,
    "bilstm-crf": BiLstmCrf(layers=2, width=12, dropout=0.1),
    "bigru": BiGru(layers=1, width=20, dropout=0.0),
    "gru-lm": GruLm(embedding=12, width=16, classes=3),
    "crf": NgramCrf(buckets=9999),
}
STEPS = 3


def small_run(name: str, corpus: Corpus) -> tuple[Model, Settings]:
    recipe = RECIPES[name]
    model = replace(recipe.model, system=SMALL[name], window=20)
    settings = replace(
        recipe.settings, batch_size=150, int8=False, augment=False, learning_rate=0.01
    )
    return fit_to_corpus(Plan(model, settings, None), corpus), settings


def gradients(trainer: Trainer, batch: Batch) -> dict[str, Array]:
    """A table's are those of the rows that it looked up, in turn."""
    trainer.loss(batch, 1 / batch.characters, np.random.default_rng(0))
    return {
        name: trainer.ops.to_host(p.row_grads[0][1] if isinstance(p, Table) else p.grad)
        for name, p in trainer.loss.parameters().items()
    }


def _training(name: str, corpus: Corpus) -> Model:
    """The first gradients agree, and so do the losses after the optimisers have used them."""
    model, settings = small_run(name, corpus)
    batch = Batches(corpus, model, settings, seed=0)[0]
    ours, theirs = (Trainer(ops, model, settings, seed=0) for ops in (gpu, reference))
    found = gradients(ours, batch)
    for parameter, expected in gradients(theirs, batch).items():
        if expected.any():
            check(f"{name}: the gradient of {parameter}", found[parameter], expected, 0.05)
    our_losses, their_losses = (
        np.array([float(trainer.step(batch, step, 1.0)) for step in range(STEPS)])
        for trainer in (ours, theirs)
    )
    check(f"{name}: the losses", our_losses, their_losses, 0.02)
    check(
        f"{name}: the fall in the loss",
        our_losses - our_losses[0],
        their_losses - their_losses[0],
        0.1,
    )
    return replace(model, weights=theirs.loss.network.weights())


def model_agrees(name: str) -> None:
    count = threads.thread_count()
    threads.set_threads(1)  # so that both draw the same dropout
    try:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            corpus = open_corpus([SAMPLE], "utf-8", Path(folder))
            model = _training(name, corpus)
            text = corpus.tokens["code"][:40], np.array([1, 9, 30])
    finally:
        threads.set_threads(count)
    ours, theirs = Labeller(model, "cupy"), Labeller(model, "numpy", "fp32")
    # A Transformer's second batch of one shape is recorded as a graph, and the third replays it.
    for ids in np.random.default_rng(0).integers(len(model.vocabulary.forms), size=(3, 2, 19)):
        check(f"{name}: the logits", ours.logits(ids), theirs.logits(ids), 0.03)
    check(
        f"{name}: the probabilities of a break",
        ours.label(*text).breaks,
        theirs.label(*text).breaks,
        0.05,
    )
